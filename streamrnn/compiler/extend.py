"""Teaches Numba new operations. Its typing templates are private, and are used only here."""

import inspect
from collections.abc import Callable
from typing import Any

from numba import typeof, types
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_getattr_generic, lower_setattr_generic

Typer = Callable[..., Any]
"""Maps argument types to a result type, to a whole signature if they need casting, or to None to decline."""
Codegen = Callable[..., Any]
"""Emits LLVM instructions, given `(context, builder, signature, arguments)`."""


def _template(key: Any, typer: Typer) -> Any:
    def generic(self: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        receiver = getattr(self, "this", None)
        result = typer(*arguments) if receiver is None else typer(receiver, *arguments)
        if isinstance(result, types.Type):
            return result(*map(types.unliteral, arguments))
        if receiver is None:
            return result
        return templates.signature(result.return_type, *result.args[1:], recvr=receiver)

    return type("Template", (templates.AbstractTemplate,), {"key": key, "generic": generic})


def extend_operator(operator: Any, typer: Typer, codegen: Codegen, *patterns: tuple[Any, ...]) -> None:
    """Make a function work on arguments of the type classes in any of the patterns."""
    templates.infer_global(operator, types.Function(_template(operator, typer)))
    for pattern in patterns:
        lower_builtin(operator, *pattern)(codegen)


def extend_function(function: Any, typer: Typer, codegen: Codegen) -> None:
    """Make a Python function callable from kernels, with its keywords and defaults."""
    parameters = inspect.signature(function)

    def generic(self: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        (bound := parameters.bind(*arguments, **keywords)).apply_defaults()
        given = [types.unliteral(it) if isinstance(it, types.Type) else typeof(it) for it in bound.args]
        return typer(*given).replace(pysig=parameters)

    template = type("Template", (templates.AbstractTemplate,), {"key": function, "generic": generic})
    templates.infer_global(function, types.Function(template))
    lower_builtin(function, types.VarArg(types.Any))(codegen)


def primitive(typer: Typer) -> Callable[[Codegen], Any]:
    """Kernels call the decorated code generator by its name, with the arguments that `typer` takes."""

    def register(codegen: Codegen) -> Any:
        extend_operator(codegen, typer, codegen, (types.VarArg(types.Any),))
        codegen.typer = typer  # type: ignore[attr-defined]
        return codegen

    return register


def extend_attributes(owner: Any, typer: Typer, getter: Codegen, setter: Codegen | None = None) -> None:
    """Give a type class the attributes that `typer(type, name)` accepts."""
    members = {"key": owner, "generic_resolve": lambda self, receiver, name: typer(receiver, name)}
    templates.infer_getattr(type("Attributes", (templates.AttributeTemplate,), members))
    lower_getattr_generic(owner)(getter)
    if setter:
        lower_setattr_generic(owner)(setter)


def define_method(owner: Any, name: str, typer: Typer, codegen: Codegen) -> Callable[[Any], Any]:
    """Returns what gives, for a receiver's type, the type of its attribute `name`."""
    template = _template((owner, name), typer)
    lower_builtin((owner, name), owner, types.VarArg(types.Any))(codegen)
    return lambda receiver: types.BoundFunction(template, receiver)


def raise_unless(context: Any, builder: Any, condition: Any, message: str) -> None:
    with builder.if_then(builder.not_(condition), likely=False):
        context.call_conv.return_user_exc(builder, IndexError, (message,))
