"""The vectors and matrices that kernels see: a pointer and a shape.

Unlike NumPy arrays they own nothing, count no references and take no negative index, so they are free to
make and quick to compile. `NUMBA_BOUNDSCHECK=1` checks every access, whole packs included.
"""

from typing import TYPE_CHECKING, Any, ClassVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_cast, models, register_model

from streamrnn.compiler.extend import extend_attributes, extend_operator, primitive, raise_unless
from streamrnn.compiler.translation import CHECKED
from streamrnn.linalg.hardware import current

Int = cgutils.intp_t


class ViewType(types.Type):  # type: ignore[misc]
    members: ClassVar[tuple[str, ...]]

    def __init__(self, real: Any) -> None:
        self.real = real
        super().__init__(f"{type(self).__name__}({real})")


class VectorType(ViewType):
    members = ("columns",)


class MatrixType(ViewType):
    members = ("rows", "columns", "row_stride")


class FactorType(ViewType):
    members = ("rows", "columns", "row_stride", "column_stride")


def _model(manager: Any, view: ViewType) -> Any:
    members = [("data", types.CPointer(view.real)), *((name, types.int64) for name in view.members)]
    return models.StructModel(manager, view, members)


for _kind in (VectorType, MatrixType, FactorType):
    register_model(_kind)(_model)


class _Annotation:
    kind: ClassVar[type[ViewType]]
    real: ClassVar[Any] = None

    @classmethod
    def numba_type(cls, real: Any) -> ViewType:
        return cls.kind(cls.real or real)

    if TYPE_CHECKING:

        def __getitem__(self, index: Any) -> Any: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...
        def __len__(self) -> int: ...


class Vector(_Annotation):
    """Adjacent numbers of the network's dtype. Takes an integer, a slice or lanes as its index."""

    kind = VectorType


class Vector64(Vector):
    """A vector that is float64 whatever the network's dtype."""

    real = types.float64


class Vector32(Vector):
    """A vector that is float32 whatever the network's dtype."""

    real = types.float32


class Factor(_Annotation):
    """The left side of a product: a matrix or its transpose."""

    kind: ClassVar[type[ViewType]] = FactorType
    rows: int
    columns: int


class Matrix(Factor):
    """Rows that are vectors. Takes a row, `[row, column]`, `[row, lanes]` or slices as its index."""

    kind = MatrixType
    T: Factor


class Matrix64(Matrix):
    """A matrix that is float64 whatever the network's dtype."""

    real = types.float64


class Matrix32(Matrix):
    """A matrix that is float32 whatever the network's dtype."""

    real = types.float32


class View:
    """Any view while code is being generated. A vector is a matrix of one row."""

    def __init__(self, context: Any, builder: Any, kind: ViewType, value: Any) -> None:
        # Long loops go by packs already, and LLVM's own vectorising would only slow the short ones.
        builder.function.attributes.add("noimplicitfloat")
        self.context, self.builder, self.real = context, builder, kind.real
        self.rows, self.columns, self.row_stride, self.column_stride = Int(1), Int(0), Int(0), Int(1)
        self.data = builder.extract_value(value, 0)
        for position, name in enumerate(kind.members, 1):
            setattr(self, name, builder.extract_value(value, position))

    def check(self, start: Any, count: Any, limit: Any) -> None:
        if CHECKED:
            b = self.builder
            fits = b.icmp_unsigned("<=", count, b.sub(limit, start))
            inside = b.and_(b.icmp_unsigned("<=", start, limit), fits)
            raise_unless(self.context, b, inside, "a kernel reached outside a view")

    def pointer(self, row: Any, column: Any) -> Any:
        b = self.builder
        if current().counter_bits < Int.width:  # in narrowing a whole sum, LLVM would lose sight of its steps
            (row, down), (column, across) = _split(row), _split(column)
            corner = b.gep(
                b.gep(self.data, [b.mul(row, self.row_stride)]), [b.mul(column, self.column_stride)]
            )
            return b.gep(corner, [b.add(b.mul(down, self.row_stride), b.mul(across, self.column_stride))])
        return b.gep(self.data, [b.add(b.mul(row, self.row_stride), b.mul(column, self.column_stride))])

    def address(self, row: Any, column: Any, count: Any) -> Any:
        """Where `count` numbers are about to be read or written."""
        self.check(row, Int(1), self.rows)
        self.check(column, count, self.columns)
        return self.pointer(row, column)


def _split(index: Any) -> tuple[Any, Any]:
    """Into what varies, and a constant that was added to it."""
    if getattr(index, "opname", None) == "add" and isinstance(index.operands[1], ir.Constant):
        return index.operands[0], index.operands[1]
    return index, Int(0)


def make_view(context: Any, builder: Any, kind: ViewType, address: Any, *shape: Any) -> Any:
    """A view at a pointer or an integer address. `shape` follows the kind's `members`."""
    convert = builder.inttoptr if address.type == Int else builder.bitcast
    data = convert(address, context.get_value_type(kind.real).as_pointer())
    return cgutils.make_anonymous_struct(builder, [data, *shape])


def _as_factor(context: Any, builder: Any, source: ViewType, target: ViewType, value: Any) -> Any:
    view = View(context, builder, source, value)
    return make_view(context, builder, target, view.data, *(getattr(view, name) for name in target.members))


lower_cast(MatrixType, FactorType)(_as_factor)


def _attribute_type(matrix: ViewType, name: str) -> Any:
    return {"rows": types.int64, "columns": types.int64, "T": FactorType(matrix.real)}.get(name)


def _attribute(context: Any, builder: Any, kind: ViewType, value: Any, name: str) -> Any:
    view = View(context, builder, kind, value)
    if name != "T":
        return getattr(view, name)
    shape = view.columns, view.rows, view.column_stride, view.row_stride
    return make_view(context, builder, FactorType(kind.real), view.data, *shape)


extend_attributes(MatrixType, _attribute_type, _attribute)
extend_operator(
    len,
    lambda view: types.int64 if isinstance(view, VectorType) else None,
    lambda context, builder, signature, arguments: builder.extract_value(arguments[0], 1),
    (VectorType,),
)


@primitive(lambda vector, rows, columns: MatrixType(vector.real))
def as_matrix(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`as_matrix(vector, rows, columns)`: the start of a vector, read row by row."""
    vector, (rows, columns) = View(context, builder, signature.args[0], arguments[0]), arguments[1:]
    data = vector.address(Int(0), Int(0), builder.mul(rows, columns))
    return make_view(context, builder, signature.return_type, data, rows, columns, columns)


@primitive(lambda address, size: VectorType(types.float64))
def vector_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`vector_at(address, size)`: float64 numbers in memory that the caller vouches for."""
    return make_view(context, builder, signature.return_type, *arguments)


@primitive(lambda view: types.int64)
def address_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`address_of(view)`: of its first number."""
    return builder.ptrtoint(builder.extract_value(arguments[0], 0), Int)


@primitive(lambda view, address: view)
def moved_to(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`moved_to(view, address)`: a view of the same shape, in memory that the caller vouches for."""
    view, address = arguments
    return builder.insert_value(view, builder.inttoptr(address, view.type.elements[0]), 0)


@primitive(lambda: types.none)
def arguments_are_apart(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Promises that nothing written through one of this kernel's views is reached in any other way.

    Then values can stay in registers from one step of a loop to the next.
    """
    numbers = [context.get_value_type(real).as_pointer() for real in (types.float32, types.float64)]
    for argument in builder.function.args[2:]:
        if argument.type in numbers:
            argument.add_attribute("noalias")
    return context.get_dummy_value()


@primitive(lambda vector: types.boolean)
def is_float64(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`is_float64(vector)`: a constant."""
    return context.get_constant(types.boolean, signature.args[0].real == types.float64)
