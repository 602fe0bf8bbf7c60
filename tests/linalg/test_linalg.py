"""The micro-kernels alone, against NumPy."""

from itertools import product

import numpy as np
import pytest

from streamrnn import linalg
from streamrnn.compiler.kernels import compile_entry
from streamrnn.compiler.translation import CHECKED
from streamrnn.linalg import Matrix, Matrix64, Vector, Vector64, lanes
from streamrnn.linalg.hardware import HOST
from streamrnn.linalg.small import SIDE, add_to_diagonals, by_diagonals, diagonal_product
from streamrnn.linalg.symmetric import downdate_and_multiply
from streamrnn.runtime.block import Block, kernel, opener, scratch, setting, state
from streamrnn.runtime.layout import Layout

DTYPES = ["float64", "float32"]


class Probe(Block):
    is_float32: bool = setting()

    def own_dtype(self):
        return "float32" if self.is_float32 else "float64"

    @kernel
    def go(self, choice: int) -> None:
        raise NotImplementedError


_open = opener(Probe)


def _go(plan: int, buffer: int, choice: int) -> int:
    _open(plan, buffer).go(choice)
    return 0


def probe(cls, dtype, **sizes):
    """A block's fields, and a function that runs its kernel."""
    layout = Layout(cls(is_float32=dtype == "float32", **sizes))
    buffer, entry = layout.new_buffer(0), compile_entry(_go)
    return layout.values(buffer), lambda choice=0: entry(layout.plan.address, buffer.ctypes.data, choice)


class Products(Probe):
    """Results are a row and a column short of their fields, so that a stray store shows."""

    m: int = setting()
    k: int = setting()
    n: int = setting()
    a: Matrix = state("m", "k")
    a_transposed: Matrix = state("k", "m")
    b: Matrix = state("k", "n")
    c: Matrix = state("m", "n")
    c_transposed: Matrix = state("n", "m")
    square: Matrix = state("m", "m")
    spare: Matrix = scratch("m", linalg.PANEL_COLUMNS)

    @kernel
    def go(self, choice: int) -> None:
        m, n, add = self.m - 1, self.n - 1, choice % 2 == 1
        c, b = self.c[:m, :n], self.b[:, :n]
        if choice < 2:
            linalg.multiply(c, self.a[:m], b, add)
        elif choice < 4:
            linalg.multiply(c, self.a_transposed[:, :m].T, b, add)
        elif choice < 6:
            linalg.vector_matrix(self.c[0, :n], self.a[0], b, add)
        elif choice < 10:
            linalg.matrix_vector(self.square[0, :m], self.a[:m], self.a[m], add, choice // 2)
        elif choice < 12:
            linalg.scaled_transpose(c, self.square[m, :m], self.c_transposed[:n, :m], add)
        else:
            linalg.transform(c, self.square[:m, :m], self.spare)


@pytest.mark.parametrize("dtype", DTYPES)
def test_products_of_any_size(dtype):
    rng = np.random.default_rng(0)
    for m, k, n in [(1, 0, 1), (1, 1, 1), (5, 3, 150), (4, 2, 36), *rng.integers(1, 75, (40, 3)).tolist()]:
        fields, go = probe(Products, dtype, m=m + 1, k=k, n=n + 1)
        for choice in range(13):
            for name in ("a", "b", "c", "c_transposed", "square"):
                getattr(fields, name)[...] = rng.normal(size=getattr(fields, name).shape)
            fields.a_transposed[...] = fields.a.T
            a, b, c, square = (getattr(fields, name).astype(float) for name in ("a", "b", "c", "square"))
            keep = choice % 2
            if choice < 4:
                c[:m, :n] = keep * c[:m, :n] + a[:m] @ b[:, :n]
            elif choice < 6:
                c[0, :n] = keep * c[0, :n] + a[0] @ b[:, :n]
            elif choice < 10:
                square[0, :m] = keep * square[0, :m] + a[:m] @ a[m]
            elif choice < 12:
                c[:m, :n] = keep * c[:m, :n] + square[m, :m, None] * fields.c_transposed[:n, :m].T
            else:
                c[:m, :n] = square[:m, :m] @ c[:m, :n]
            go(choice)
            tolerance = 200 * np.finfo(dtype).eps
            np.testing.assert_allclose(fields.c, c, atol=tolerance, rtol=tolerance)
            np.testing.assert_allclose(fields.square, square, atol=tolerance, rtol=tolerance)


class Small(Probe):
    """Results are one short of their fields, so that a stray store shows."""

    m: int = setting()
    n: int = setting()
    a: Matrix = state("m", "n")
    x: Vector = state("n")
    y: Vector = state("m")

    @kernel
    def go(self, choice: int) -> None:
        m, n = self.m - 1, self.n - 1
        if choice == 2:
            add_to_diagonals(self.a[:m, :n], self.x)
        diagonals = by_diagonals(self.a[:m, :n], 100)
        if choice < 2 and diagonals.rows:
            diagonal_product(self.y[:m], diagonals, self.x[:n], choice == 1)


def small_case(dtype, m, n):
    fields, go = probe(Small, dtype, m=m + 1, n=n + 1)
    rng = np.random.default_rng([m, n])
    for field in (fields.a, fields.x, fields.y):
        field[...] = rng.integers(-9, 10, field.shape)  # so that every sum is exact
    return fields, go, *(field.copy() for field in (fields.a, fields.x, fields.y))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_product_by_diagonals_of_every_small_size(dtype):
    most = SIDE * HOST.pack_bytes // np.dtype(dtype).itemsize
    for m, n in product({*range(1, min(most, 9) + 2), most - 1, most, most + 1}, repeat=2):
        fields, go, a, x, y = small_case(dtype, m, n)
        for keep in (1, 0):
            if max(m, n) <= most:
                y[:m] = keep * y[:m] + a[:m, :n] @ x[:n]
            go(keep)
            np.testing.assert_array_equal(fields.y, y)


@pytest.mark.parametrize("dtype", DTYPES)
def test_adding_to_the_diagonals_of_squares(dtype):
    for m, n_squares in product(range(1, 8), (1, 4, 9)):
        fields, go, a, x, _ = small_case(dtype, m, m * n_squares)
        a[:m, :-1] += np.hstack([np.diag(values) for values in x[:-1].reshape(-1, m)])
        go(2)
        np.testing.assert_array_equal(fields.a, a)


class Symmetric(Probe):
    n: int = setting()
    p: Matrix64 = state("n", "n")
    u: Vector64 = state("n")
    x: Vector64 = state("n")
    y: Vector64 = state("n")

    @kernel
    def go(self, choice: int) -> None:
        downdate_and_multiply(self.p, self.u, self.x, self.y)


@pytest.mark.parametrize("n", [8, 24, 72])
def test_a_symmetric_matrix_needs_only_its_lower_squares(n):
    fields, go = probe(Symmetric, "float64", n=n)
    rng = np.random.default_rng(n)
    full = (root := rng.normal(size=(n, n))) + root.T
    kept = np.arange(n)[:, None] // 8 >= np.arange(n) // 8
    fields.p[...], (fields.u[:], fields.x[:]) = np.where(kept, full, np.nan), rng.normal(size=(2, n))
    go()
    full -= np.outer(fields.u, fields.u)
    np.testing.assert_allclose(fields.p[kept], full[kept], atol=1e-14)
    np.testing.assert_allclose(fields.y, full @ fields.x, atol=1e-12)


class Elementary(Probe):
    n: int = setting()
    x: Vector = state("n")
    y: Matrix = state(6, "n")

    @kernel
    def go(self, choice: int) -> None:
        x, y = self.x, self.y
        for i in lanes(x):
            y[0, i], y[1, i], y[2, i] = linalg.tanh(x[i]), linalg.exp(x[i]), linalg.logistic(x[i])
            y[3, i] = linalg.expm1_of_negative(x[i])
            y[4, i], y[5, i] = linalg.cos_sin(x[i])


def elementary(x, dtype):
    fields, go = probe(Elementary, dtype, n=len(x))
    fields.x[:] = x
    go()
    return fields.x.astype(np.longdouble), fields.y


@pytest.mark.parametrize("dtype", DTYPES)
def test_elementary_functions_are_good_to_a_few_ulp_over_their_whole_range(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    sizes = [
        np.exp(rng.uniform(np.log(info.tiny), np.log(info.max) - 0.1, 20_001)),
        rng.uniform(0, 3, 50_000),
    ]
    sizes.append(rng.uniform(0, 1.1 * np.log(info.max), 50_000))
    x, y = elementary(np.concatenate([sign * size for size in sizes for sign in (1, -1)]), dtype)
    with np.errstate(all="ignore"):
        exact = np.tanh(x), np.exp(x), 1 / (1 + np.exp(-x)), np.expm1(x)
        for ours, truth, domain in zip(y, exact, (True, True, True, x <= 0), strict=False):
            rounded = truth.astype(dtype)
            finite = np.isfinite(rounded) & domain
            assert (abs(ours - truth) / np.spacing(abs(rounded)))[finite].max() < 4
            np.testing.assert_array_equal(ours[np.isinf(rounded) & domain], np.inf)
    angles = abs(x) < 1100  # as far as LRU goes
    assert abs(y[4:] - [np.cos(x), np.sin(x)])[:, angles].max() < 2 * info.eps


@pytest.mark.parametrize("dtype", DTYPES)
def test_elementary_functions_at_zero_infinity_and_nan(dtype):
    _, y = elementary([0.0, -0.0, np.inf, -np.inf, np.nan], dtype)
    np.testing.assert_array_equal(
        y[:3], [[0, 0, 1, -1, np.nan], [1, 1, np.inf, 0, np.nan], [0.5, 0.5, 1, 0, np.nan]]
    )
    assert np.signbit(y[0, :2]).tolist() == [False, True]


class Overreach(Probe):
    short: Vector = state(5)
    long: Vector = state(64)

    @kernel
    def go(self, choice: int) -> None:
        if choice == 0:
            self.short[5] = 1.0
        elif choice == 1:
            linalg.copy(self.long, self.short)
        elif choice == 2:
            linalg.fill(self.short[2:6], 1.0)
        else:
            linalg.vector_matrix(self.long, self.short, linalg.as_matrix(self.long, 5, 12), False)


@pytest.mark.skipif(not CHECKED, reason="needs NUMBA_BOUNDSCHECK=1")
@pytest.mark.parametrize("choice", range(4))
def test_bounds_checks_catch_scalars_packs_slices_and_tiles(choice):
    with pytest.raises(IndexError):
        probe(Overreach, "float64")[1](choice)
