"""Blocks: classes that declare a piece of a model's state, and the kernels that work on it.

    class Counter(Block):
        size: int = setting()
        counts: Vector = state("size")

        @kernel
        def add(self, index: int) -> None:
            self.counts[index] += 1

That one declaration gives the kernels their views, and checkpoints and memory estimates their contents.
An instance holds settings only. Inside a kernel, `self` is a pair of addresses: the block's plan, a table
of its settings, offsets and kernels, and the model's buffer. Kernels are called through the plan, so a
subclass may override them, and their callers need no recompiling. A `ClassVar` integer is a constant.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from streamrnn.compiler.extend import define_method, extend_attributes, primitive
from streamrnn.compiler.kernels import Function, memoized
from streamrnn.compiler.signatures import annotations_of, numba_type, signature_of
from streamrnn.compiler.translation import call_kernel
from streamrnn.linalg.views import FactorType, Int, MatrixType, VectorType, ViewType, make_view

Size = int | str
"""A number, or the name of a setting such as "n_units" or "cell.n_units"."""


@dataclass(frozen=True)
class Field:
    role: Literal["setting", "state", "scratch", "constant"]
    shape: tuple[Size, ...] = ()
    initial: float = 0
    most: Size | None = None
    since: int = 1
    square: int = 0

    @property
    def n_words(self) -> int:
        """In a plan."""
        return PLAN_WORDS[len(self.shape) + (self.role == "constant")]


def setting() -> Any:
    """A number or another block, given to the constructor and never changed."""
    return Field("setting")


def state(*shape: Size, initial: float = 0, most: Size | None = None, since: int = 1, square: int = 0) -> Any:
    """A value that lasts between ticks, and is saved.

    Loading holds an integer between zero and `most`, so any that serves as an index must declare it.
    `since` is the checkpoint format that added the field: from an older file it gets `initial`.
    With `square`, a matrix uses and saves only the squares of that size on or below its diagonal.
    """
    return Field("state", shape, initial, most, since, square)


def scratch(*shape: Size) -> Any:
    """Room to work in, which holds nothing between calls from Python."""
    return Field("scratch", shape)


def constant() -> Any:
    """A `shared_vector`, given to the constructor. All models share it: a buffer holds only its address."""
    return Field("constant")


def kernel(method: Function) -> Function:
    """A compiled method. Its annotations are its signature."""
    method.is_kernel = True  # type: ignore[attr-defined]
    return method


class Block:
    SPECIALIZED: ClassVar[bool] = False
    """Whether inherited kernels are compiled again for each subclass, because they read its constants."""

    def __init__(self, **settings: Any) -> None:
        declared = {
            name for name, (_, it) in fields(type(self)).items() if it.role in ("setting", "constant")
        }
        if absent := declared - settings.keys():
            raise TypeError(f"{type(self).__name__} needs the settings {sorted(absent)}")
        if unknown := settings.keys() - declared:
            raise TypeError(f"{type(self).__name__} declares no settings called {sorted(unknown)}")
        vars(self).update(settings)

    @classmethod
    def numba_type(cls, real: Any) -> "BlockType":
        return BlockType(cls, real)

    @classmethod
    def interface(cls) -> tuple[Any, ...]:
        """All that a kernel which uses this class can depend on."""
        return _interface(cls)

    def own_dtype(self) -> str | None:
        """The dtype of this block and those under it, if it is not its parent's."""
        return None

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        """Set first values that are not constants. `values` has this block's fields as NumPy views."""


Item = TypeVar("Item", bound=Block)


class Blocks(tuple[Item, ...], Generic[Item]):
    """A setting that holds several blocks. Kernels get one with `item(blocks, index)`."""

    of: ClassVar[type[Block]]

    def __class_getitem__(cls, of: Any) -> Any:
        return type(f"Blocks[{of.__name__}]", (cls,), {"of": of})

    @classmethod
    def numba_type(cls, real: Any) -> "BlocksType":
        return BlocksType(cls.of, real)

    @classmethod
    def interface(cls) -> tuple[Any, ...]:
        return (cls.of,)


@memoized
def fields(cls: type[Block]) -> dict[str, tuple[Any, Field]]:
    """Each field's annotation and declaration, those of base classes first."""
    return {
        name: (annotations_of(base)[name], member)
        for base in reversed(cls.__mro__)
        for name, member in list(vars(base).items())  # which reading the annotations may add to
        if isinstance(member, Field)
    }


@memoized
def slots(cls: type[Block]) -> dict[str, int]:
    """Where each field and kernel is in a plan. A base class's plan is the start of its subclasses'."""
    found: dict[str, int] = {}
    position = 0
    for base in reversed(cls.__mro__):
        for name, member in vars(base).items():
            if name not in found and (isinstance(member, Field) or hasattr(member, "is_kernel")):
                found[name] = position
                position += member.n_words if isinstance(member, Field) else 1
    return found


@memoized
def kernels(cls: type[Block]) -> dict[str, Any]:
    return {name: getattr(cls, name) for name in slots(cls) if name not in fields(cls)}


@memoized
def _interface(cls: type[Block]) -> tuple[Any, ...]:
    declared: dict[str, tuple[list[Any], str, int]]
    declared = {
        name: ([kind], f"{field.role} {field.most}", len(field.shape))
        for name, (kind, field) in fields(cls).items()
    }
    declared |= {name: (list(annotations_of(it).values()), "kernel", 0) for name, it in kernels(cls).items()}
    constants = [(name, value) for name in dir(cls) if isinstance(value := getattr(cls, name), int)]
    constants = [(name, value) for name, value in constants if not name.startswith("__")]
    kinds = dict.fromkeys(kind for entry in declared.values() for kind in entry[0])
    return repr((slots(cls), declared, constants)), *(kind for kind in kinds if hasattr(kind, "interface"))


PLAN_WORDS = 1, 2, 4
"""By the number of axes: an offset, then a vector's length or a matrix's rows, columns and stride."""


class _HandleType(types.Type):  # type: ignore[misc]
    def __init__(self, block: type[Block], real: Any) -> None:
        self.block, self.real = block, real
        super().__init__(f"{type(self).__name__}({block.__module__}.{block.__qualname__}, {real})")

    @property
    def key(self) -> Any:
        """Not the name, which a class that is defined again in a notebook shares with its predecessor."""
        return self.block, self.real


class BlockType(_HandleType):
    pass


class BlocksType(_HandleType):
    pass


_HANDLE = [("plan", types.CPointer(types.int64)), ("buffer", types.CPointer(types.int8))]
for _kind in (BlockType, BlocksType):
    register_model(_kind)(lambda manager, kind: models.StructModel(manager, kind, _HANDLE))


def _plan_word(builder: Any, handle: Any, position: Any) -> Any:
    word = builder.load(builder.gep(builder.extract_value(handle, 0), [position]))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


def _with_plan(builder: Any, handle: Any, plan: Any) -> Any:
    return builder.insert_value(handle, builder.inttoptr(plan, Int.as_pointer()), 0)


def _location(builder: Any, owner: BlockType, handle: Any, name: str, element: Any) -> Any:
    """By the names of this instruction and of a constant's address, `export/` makes fields read-only data."""
    offset = _plan_word(builder, handle, Int(slots(owner.block)[name]))
    location = builder.gep(builder.extract_value(handle, 1), [offset], name=f"field.{name}.at")
    return builder.bitcast(location, element.as_pointer())


def _attribute_type(owner: BlockType, name: str) -> Any:
    if name in fields(owner.block):
        return numba_type(fields(owner.block)[name][0], owner.real)
    if name in slots(owner.block):
        return _method(name)(owner)
    constant = getattr(owner.block, name, None)
    return numba_type(type(constant), owner.real) if isinstance(constant, int) else None


def _get_attribute(context: Any, builder: Any, owner: BlockType, handle: Any, name: str) -> Any:
    kind = _attribute_type(owner, name)
    if name not in fields(owner.block):
        return context.get_constant(kind, getattr(owner.block, name))
    field, slot = fields(owner.block)[name][1], slots(owner.block)[name]
    words = [_plan_word(builder, handle, Int(slot + i)) for i in range(field.n_words)]
    if isinstance(kind, _HandleType):
        return _with_plan(builder, handle, words[0])
    if isinstance(kind, ViewType):
        location = _location(builder, owner, handle, name, Int)
        data = builder.load(location, name="constant.at") if field.role == "constant" else location
        return make_view(context, builder, kind, data, *words[1:])
    word = words[0] if field.role == "setting" else builder.load(_location(builder, owner, handle, name, Int))
    if field.most in fields(owner.block):  # so that an index into one slot is a constant, once that is known
        most = _plan_word(builder, handle, Int(slots(owner.block)[field.most]))
        word = builder.select(builder.icmp_unsigned("==", most, Int(0)), most, word)
    if kind == types.float64:
        return builder.bitcast(word, ir.DoubleType())
    return context.cast(builder, word, types.int64, kind)


def _set_attribute(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (owner, given), (handle, value) = signature.args, arguments
    field = fields(owner.block)[name][1]
    if field.role in ("setting", "constant") or field.shape:
        raise TypeError(f"a kernel cannot assign to {owner.block.__name__}.{name}")
    stored = types.float64 if _attribute_type(owner, name) == types.float64 else types.int64
    value = context.cast(builder, value, given, stored)
    builder.store(value, _location(builder, owner, handle, name, value.type))


def _passes_as(given: Any, declared: Any) -> Any:
    """The type that an argument is passed as. A block is its own base class, bit for bit."""
    if isinstance(given, BlockType) and issubclass(given.block, declared.block):
        return given
    if isinstance(given, VectorType | MatrixType | FactorType) and given != declared:
        raise TypeError(f"a kernel takes {declared}, not {given}")
    return declared


@memoized
def _method(name: str) -> Any:
    def typer(owner: BlockType, *given: Any) -> Any:
        declared = signature_of(getattr(owner.block, name), owner.real)
        return declared.return_type(
            owner, *(_passes_as(*pair) for pair in zip(given, declared.args, strict=True))
        )

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _plan_word(builder, arguments[0], Int(slots(signature.args[0].block)[name]))
        may_inline = not vars(builder).pop("is_next_call_rare", False)
        return call_kernel(context, builder, address, signature, arguments, may_inline)

    return define_method(BlockType, name, typer, codegen)


extend_attributes(BlockType, _attribute_type, _get_attribute, _set_attribute)


@primitive(lambda blocks, index: BlockType(blocks.block, blocks.real))
def item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`item(blocks, index)`."""
    return _with_plan(builder, arguments[0], _plan_word(builder, *arguments))


@primitive(lambda block: block)
def rarely(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`rarely(block).method(...)`: a call that a usual tick does not make, and that is never inlined."""
    builder.is_next_call_rare = True
    return arguments[0]


def opener(cls: type[Block]) -> Any:
    """Makes `open(plan, buffer)`, with which compiled code gets a block of this class from two addresses."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        plan, buffer = map(builder.inttoptr, arguments, (Int.as_pointer(), cgutils.voidptr_t))
        return cgutils.make_anonymous_struct(builder, [plan, buffer])

    return primitive(lambda plan, buffer: BlockType(cls, types.float64))(codegen)
