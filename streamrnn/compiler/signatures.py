"""What a kernel's annotations mean to Numba."""

import inspect
from typing import Any

from numba import types

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}


def annotations_of(owner: Any) -> dict[str, Any]:
    """Those of a function, or a class's own, however this Python stores them."""
    return inspect.get_annotations(owner, eval_str=True)


def numba_type(annotation: Any, real: Any) -> Any:
    """What an annotation means in a kernel whose network computes in `real`."""
    if annotation is None:
        return types.none
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if not hasattr(annotation, "numba_type"):
        raise TypeError(f"a kernel works on int, float, bool, Vector, Matrix and blocks, not {annotation!r}")
    return annotation.numba_type(real)


def signature_of(function: Any, real: Any, owner: Any = None) -> Any:
    """The signature that a function's annotations give. `owner` is the class of `self`, for a method."""
    annotations, code = annotations_of(function), function.__code__
    names = [name for name in code.co_varnames[: code.co_argcount] if name != "self"]
    if absent := [name for name in [*names, "return"] if name not in annotations]:
        raise TypeError(f"the kernel {function.__qualname__} needs an annotation for {absent[0]!r}")
    parameters = [*([owner] if owner else []), *(annotations[name] for name in names)]
    return numba_type(annotations["return"], real)(*(numba_type(each, real) for each in parameters))
