"""What replaces float64 on a microcontroller is run here, against the CPU's own arithmetic."""

import ctypes

import numpy as np
import pytest

from streamrnn.compiler import machine
from streamrnn.linalg.emulation import with_doubles_as_integers

LOOP = """
declare double @sqrt(double)
declare double @llvm.fabs.f64(double)
define void @apply(ptr %pairs, ptr %results, i64 %count) {{
first:
  br label %body
body:
  %i = phi i64 [0, %first], [%next, %body]
  %at_x = getelementptr [2 x double], ptr %pairs, i64 %i, i64 0
  %at_y = getelementptr [2 x double], ptr %pairs, i64 %i, i64 1
  %x = load double, ptr %at_x
  %y = load double, ptr %at_y
  %result = {}
  %to = getelementptr {kind}, ptr %results, i64 %i
  store {kind} %result, ptr %to
  %next = add i64 %i, 1
  %is_done = icmp eq i64 %next, %count
  br i1 %is_done, label %last, label %body
last:
  ret void
}}"""
RELATIONS = {"eq": np.equal, "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
RELATIONS["ne"] = np.not_equal


def emulated(instruction, pairs, dtype):
    text = LOOP.format(instruction, kind="i1" if dtype is bool else "double")
    rewritten = with_doubles_as_integers(text, "riscv32")
    assert f"%result = {instruction}" not in rewritten
    loader, results = machine.Loader(), np.zeros(len(pairs), dtype)
    loader.load(machine.object_code(machine.parse(rewritten)))
    apply = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)(loader.address("apply"))
    apply(pairs.ctypes.data, results.ctypes.data, len(pairs))
    return results


@pytest.fixture(scope="module")
def pairs():
    """Any bits at all, ordinary numbers, squares and their neighbours, and every pair of the edges."""
    rng, tiny = np.random.default_rng(0), np.finfo(float).tiny
    squares = rng.integers(1, 2**26, 20_000).astype(float) ** 2
    near = np.concatenate([squares, np.nextafter(squares, 0), np.nextafter(squares, np.inf)])
    edges = np.array(
        [0, tiny / 8, tiny, 2.0**-501, 2.0**-500, 1, 2, 3, 4, 2.0**500, 2.0**501, np.inf, np.nan]
    )
    edges = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf)])
    edges = np.concatenate([edges, -edges])
    return np.vstack([
        rng.integers(0, 2**64, (60_000, 2), np.uint64).view(float),
        rng.normal(size=(60_000, 2)),
        np.column_stack([near, np.tile(np.sqrt(squares), 3)]),
        np.stack(np.meshgrid(edges, edges), -1).reshape(-1, 2),
    ])  # fmt: skip


@pytest.mark.parametrize(
    ("instruction", "reference"),
    [
        ("fdiv double %x, %y", np.divide),
        ("call double @sqrt(double %x)", lambda x, y: np.sqrt(x)),
        ("call double @llvm.fabs.f64(double %x)", lambda x, y: np.abs(x)),
    ],
)
def test_arithmetic_keeps_every_bit(pairs, instruction, reference):
    with np.errstate(all="ignore"):
        found, expected = emulated(instruction, pairs, float), reference(*pairs.T)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


def test_comparisons_treat_nan_and_signs_as_the_cpu_does(pairs):
    has_nan = np.isnan(pairs).any(axis=1)
    expected = {"uno": has_nan, "ord": ~has_nan}
    for name, relation in RELATIONS.items():
        expected |= {f"o{name}": relation(*pairs.T) & ~has_nan, f"u{name}": relation(*pairs.T) | has_nan}
    for predicate, values in expected.items():
        assert (emulated(f"fcmp {predicate} double %x, %y", pairs, bool) == values).all(), predicate
