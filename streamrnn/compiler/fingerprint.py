"""Names for compiled code that change whenever the code should.

A kernel's name is a digest of the code that is running, not of files that may have changed since: its
bytecode, and every constant, helper and block that it can reach. The code generators cannot be
followed in that way, so their files are read as they are imported.
"""

import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

from streamrnn.compiler import machine
from streamrnn.compiler.signatures import annotations_of

_GENERATORS = "compiler", "linalg", "runtime"
_SOURCES = [
    hashlib.sha256(file.read_bytes()).hexdigest()
    for folder in _GENERATORS
    for file in sorted((files("streamrnn") / folder).iterdir(), key=str)
    if file.name.endswith((".py", ".pyc"))
]
_LIBRARIES = {*sys.stdlib_module_names, "numba", "numpy", "llvmlite"}


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@cache
def _build() -> str:
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    return digest(_SOURCES, versions, machine.target(), numba.config.BOUNDSCHECK)


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that code mentions."""
    return set(code.co_names).union(*(names_in(item) for item in code.co_consts if type(item) is CodeType))


def globals_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """What a function takes from outside itself, through modules too."""
    names = sorted(names_in(function.__code__))
    scopes = [function.__globals__]
    for scope in scopes:
        for name in filter(scope.__contains__, names):
            yield name, (value := scope[name])
            is_new_module = isinstance(value, ModuleType) and all(vars(value) is not seen for seen in scopes)
            if is_new_module and not _is_from_library(value.__name__):
                scopes.append(vars(value))
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    yield from ((name, cell.cell_contents) for name, cell in cells)


def _is_from_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _parts(value: Any) -> list[Any]:
    """What decides the code that a value compiles to. Text stands for itself, and the rest is followed."""
    value = getattr(value, "py_func", value)  # a function that the user gave to Numba
    if isinstance(value, CodeType):
        shape = value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, value.co_argcount
        return [repr(shape), *value.co_consts]
    if isinstance(value, tuple):
        return [repr((len(value), getattr(value, "_fields", None))), *value]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, np.ndarray):
        return [repr((value.dtype, value.shape, value.tobytes()))]
    if isinstance(value, ModuleType):
        return [value.__name__]
    if not isinstance(value, FunctionType | type):
        return [repr(value)]
    parts: list[Any] = [f"{value.__module__}.{value.__qualname__}"]
    if isinstance(value, type):
        return [*parts, *value.interface()] if hasattr(value, "interface") else parts
    if _is_from_library(value.__module__):
        return parts
    if hasattr(value, "typer"):  # a primitive, which stands for the types that it gives
        return [*parts, value.__code__, *(cell.cell_contents for cell in value.typer.__closure__ or ())]
    return [*parts, value.__code__, value.__defaults__, *globals_of(value)]


def fingerprint(function: Any, *more: Any) -> str:
    """A digest of a function and of anything else that its code depends on, with the build's settings."""
    waiting = [function, *annotations_of(function).values(), *more]
    numbers: dict[int, int] = {}
    texts = []
    for value in waiting:
        if isinstance(value, str):
            texts.append(value)
        elif id(value) in numbers:
            texts.append(f"#{numbers[id(value)]}")
        else:
            if isinstance(value, FunctionType | type):
                numbers[id(value)] = len(numbers)
            waiting += (parts := _parts(value))
            texts.append(f"[{len(parts)}]")
    return digest(_build(), texts)
