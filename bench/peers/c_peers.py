"""Builds the C peers with GCC, for the CPU that Numba compiles for."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numba
import numpy as np

PLAIN, TUNED = (Path(__file__).with_name(name) for name in ("elman.c", "elman_tuned.c"))
# GCC's own choice of a width is not always the faster.
VECTOR_WIDTHS = "-mprefer-vector-width=256", "-mprefer-vector-width=512"


@cache
def _library(source: Path, units: int, flags: tuple[str, ...]) -> ctypes.CDLL:
    options = ["-O3", f"-march={numba.config.CPU_NAME or 'native'}", "-ffast-math", "-fopenmp-simd", *flags]
    with tempfile.TemporaryDirectory() as folder:
        built = f"{folder}/peer.so"
        # Linked apart: with -ffast-math, loading it would make the whole process flush subnormals.
        subprocess.run(
            ["gcc", *options, "-fPIC", f"-DN={units}", "-c", source, "-o", built + ".o"], check=True
        )
        subprocess.run(["gcc", "-shared", built + ".o", "-o", built, "-lm"], check=True)
        return ctypes.CDLL(built)


def c_run(source: Path, algorithm: str, weights: dict, rate: float, *flags: str) -> Callable:
    """A `run` that starts from these weights. `algorithm` is "rtrl" or "bptt"."""
    function = getattr(_library(source, len(weights["b"]), flags), algorithm)
    function.argtypes = [*[ctypes.c_void_p] * 5, ctypes.c_long, ctypes.c_double]
    w, v = (
        np.vstack([weights["W"].T, weights["U"].T, weights["b"]]).copy(),
        np.append(weights["V"], weights["c"]),
    )

    def run(X: np.ndarray, D: np.ndarray) -> np.ndarray:
        Y = np.empty_like(D)
        function(*(array.ctypes.data for array in (w, v, X, D, Y)), len(X), rate)
        return Y

    return run
