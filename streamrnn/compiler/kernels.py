"""Turns annotated functions into machine code, through the cache.

Every kernel is compiled and cached on its own, and reaches the others through their addresses. So the
time to compile is the sum over the parts in use, not the product.
"""

import inspect
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache as _cache
from functools import cached_property
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba import types

from streamrnn.compiler import builtin, cache, machine, translation, workers
from streamrnn.compiler.extend import extend_function
from streamrnn.compiler.fingerprint import fingerprint
from streamrnn.compiler.signatures import signature_of

Function = TypeVar("Function", bound=Callable[..., Any])

_addresses: dict[str, int] = {}  # of the kernels that are loaded, by symbol
called_by_symbol: dict[str, "Kernel"] = {}
"""Those that others call by these symbols, and not through a plan. Each loads with its first caller."""


def memoized(function: Function) -> Function:
    """`functools.cache`, keeping the signature for type checkers."""
    return cast(Function, _cache(function))


def inline(function: Function) -> Function:
    """A helper that is compiled into each kernel that calls it. It takes the types that it is given."""
    translated: dict[Any, Any] = {}

    def for_types(*arguments: Any) -> Any:
        if (key := (arguments, fingerprint(function), machine.foreign.get())) not in translated:
            translated[key] = translation.translate(function, arguments, inlined=True)
        return translated[key]

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return translation.call_helper(context, builder, for_types(*signature.args), arguments)

    extend_function(function, lambda *arguments: for_types(*arguments).signature, codegen)
    return function


@dataclass(frozen=True)
class Kernel:
    """A function, or a method of `owner`, in a network of this dtype."""

    function: Any
    dtype: str = "float64"
    owner: type | None = None

    @cached_property
    def signature(self) -> Any:
        return signature_of(self.function, getattr(types, self.dtype), self.owner)

    @cached_property
    def symbol(self) -> str:
        """Of the machine code, and of its entry in the cache."""
        return f"{self.function.__name__}_{fingerprint(self.function, self.owner, self._variant())}"

    def bitcode(self) -> bytes:
        """Not yet optimised, for linking with others."""
        with translation.lock:
            return cache.read(self.symbol + ".bc") or self._translate().as_bitcode()

    def compile(self) -> bytes:
        if (code := cache.read(self.symbol)) is None:
            with translation.lock:
                module = self._translate()
                cache.write(self.symbol + ".bc", module.as_bitcode())
                machine.optimize(module)
                cache.write(self.symbol, code := machine.object_code(module))
        return code

    def address(self) -> int:
        """Valid for the life of the process."""
        if self.symbol not in _addresses:
            with translation.lock:
                if self.symbol not in _addresses:
                    code = self.compile()
                    for symbol, callee in list(called_by_symbol.items()):
                        if symbol.encode() in code:
                            binding.add_symbol(symbol, callee.address())
                    _loader().load(code)
                    _addresses[self.symbol] = _loader().address(self.symbol)
        return _addresses[self.symbol]

    def _variant(self) -> str:
        return self.dtype

    def _translate(self, symbol: str | None = None) -> Any:
        translated = translation.translate(self.function, self.signature.args, self.signature.return_type)
        module = translation.module_of(translated, symbol or self.symbol)
        machine.hide_all_but(module, [symbol or self.symbol])
        return module

    def __getstate__(self) -> dict[str, Any]:
        """A worker names its code for itself, as the package may have changed since this process began."""
        return {name: vars(self)[name] for name in inspect.signature(type(self)).parameters}


@dataclass(frozen=True)
class Entry(Kernel):
    """A function for Python to call. With `nogil`, other threads run meanwhile.

    A `direct` one is a C function of words, which converts nothing.
    """

    nogil: bool = False
    direct: bool = False

    def callable(self) -> Callable[..., int]:
        return builtin.builtin_at(self.address(), self.function.__name__)

    def _variant(self) -> str:
        return f"entry, nogil={self.nogil}, direct={self.direct}"

    def _translate(self, symbol: str | None = None) -> Any:
        module = super()._translate("kernel")
        wrapper = builtin.wrapper_text(self.function, "kernel", self.symbol, self.nogil, self.direct)
        module.link_in(machine.parse(wrapper))
        machine.hide_all_but(module, [self.symbol])
        return module


@memoized
def _loader() -> machine.Loader:
    return machine.Loader()


def compile_in_parallel(kernels: Iterable[Kernel]) -> None:
    """Put those in the cache that another process could import. The rest compile when they are needed."""
    if numba.config.DISABLE_JIT:
        raise RuntimeError("streamrnn's kernels cannot run as plain Python: unset NUMBA_DISABLE_JIT")
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        raise RuntimeError("streamrnn needs the GIL to keep threads out of a model: set PYTHON_GIL=1")
    absent = [
        kernel
        for kernel in dict.fromkeys(kernels)
        if (kernel.owner or kernel.function).__module__.startswith("streamrnn.")
        and kernel.symbol not in _addresses
        and cache.read(kernel.symbol) is None
    ]
    if absent:
        workers.run_all([kernel.compile for kernel in absent])


def compile_entry(function: Any, nogil: bool = False) -> Callable[..., int]:
    return Entry(function, nogil=nogil).callable()
