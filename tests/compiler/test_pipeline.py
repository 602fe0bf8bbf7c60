"""The shortened pipeline gives what Numba's own does, and each of its short cuts is really taken."""

import gc
import inspect
import itertools
import math

import numba
import numpy as np
import pytest

from streamrnn.compiler import lowering, pipeline, translation
from streamrnn.compiler.kernels import compile_entry, inline
from streamrnn.linalg.views import vector_at


@inline
def mixture(out, a, b):
    whole, single = int(a) if abs(a) < 9 else 3, np.float32(b)
    out[0], out[1], out[2], out[3] = min(a, b), max(a, b), max(whole, b, 0.5), min(whole, 2) // 2
    out[4], out[5], out[6], out[7] = a**2, single**2, whole**2, max(single, single) * single
    out[8], out[9] = int(a > b), len(out[:3]) + 10 * len(out[whole + 9 :]) + 100 * len(out[1:4])
    turns, index = range(whole, 2), -7
    for index in turns:
        for other in range(index):
            out[11] += 1 + other
    for other in turns if a > b else range(5, whole, -2):
        out[12] += other * 1 + 0 * other
    for position, other in enumerate(range(whole)):
        out[13] += position * other
    out[14] = index + 100 * len(turns)

    def inner(value):
        return value + whole

    out[10] = inner(a)


def _call_mixture(address: int) -> int:
    numbers = vector_at(address, 20)
    mixture(numbers, numbers[18], numbers[19])
    return 0


def test_it_computes_what_numbas_own_pipeline_does():
    entry, reference = compile_entry(_call_mixture), numba.njit(mixture)
    for pair in itertools.product([-2.7, -0.0, 0.0, 1.1, 5.5, math.inf, math.nan], repeat=2):
        ours, theirs = np.r_[np.zeros(18), pair], np.r_[np.zeros(18), pair]
        entry(ours.ctypes.data), reference(theirs, *pair)
        assert list(map(repr, ours)) == list(map(repr, theirs))


@inline
def _counted(step):
    return len(range(0, 6, step))


def _call_counted(step: int) -> int:
    return _counted(step)


def test_an_exception_passes_out_of_a_helper():
    assert compile_entry(_call_counted)(2) == 3
    with pytest.raises(IndexError):  # as which an entry reports any
        compile_entry(_call_counted)(0)


def _short_cuts(address: int, a: float) -> float:
    numbers = vector_at(address, 9)
    for index in range(3):
        a += numbers[index]
    return max(numbers[1:][int(a)], min(a, 1)) ** 2


def test_each_override_is_called_and_nothing_is_compiled_apart(monkeypatch):
    """If Numba renamed one, results would be right, and compiling would be slow."""
    classes = (
        pipeline._StandardFunction,
        pipeline._Typing,
        pipeline._StripPhis,
        lowering._Builder,
        lowering.Lower,
    )
    unused = {(cls, name) for cls in classes for name, it in vars(cls).items() if inspect.isfunction(it)}
    for cls, name in list(unused):
        override = vars(cls)[name]

        def watched(*arguments, key=(cls, name), override=override, **options):
            unused.discard(key)
            return override(*arguments, **options)

        monkeypatch.setattr(cls, name, watched)
    with translation.lock:
        translated = translation.translate(_short_cuts, (numba.int64, numba.float64))
        text = str(translation.module_of(translated, "entry"))
    assert not unused and text.count("define ") == 1 and "range() arg 3" not in text


@pytest.mark.parametrize("is_enabled", [False, True])
def test_the_garbage_collector_is_left_as_it_was_even_by_an_error(is_enabled):
    gc.enable() if is_enabled else gc.disable()
    try:
        with pytest.raises(numba.core.errors.TypingError):
            translation.translate(_short_cuts, (numba.int64, numba.types.none))
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
