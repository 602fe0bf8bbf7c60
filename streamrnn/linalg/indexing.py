"""What square brackets do on vectors and matrices."""

import operator
from typing import Any

from numba import types
from numba.core import cgutils

from streamrnn.compiler.extend import extend_operator
from streamrnn.linalg.hardware import pack_width
from streamrnn.linalg.packs import LanesType, PackType, as_pack, llvm_pack, load_pack, store_pack
from streamrnn.linalg.views import Int, MatrixType, VectorType, View, ViewType, make_view

_OPEN_END = Int(2**63 - 1)  # how Numba spells the missing end of a slice


def _item_type(view: Any, index: Any) -> Any:
    if not isinstance(view, VectorType | MatrixType):
        return None
    if isinstance(view, VectorType):
        row, column = types.int64, index
    else:
        row, column = index if isinstance(index, types.BaseTuple) else (index, types.slice2_type)
    if isinstance(row, types.SliceType):
        return view
    if isinstance(column, types.SliceType):
        return VectorType(view.real)
    if isinstance(column, LanesType):
        return PackType(view.real) if column.real == view.real else None
    return view.real


def _assignment_type(view: Any, index: Any, value: Any) -> Any:
    item = _item_type(view, index)
    if item is None or isinstance(item, ViewType):
        return None
    return types.none if value == item or isinstance(value, types.Number | types.Boolean) else None


def _resolve(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[View, Any, Any]:
    """The view, and its index on both axes: an integer, lanes, a slice, or None for the whole axis."""
    (kind, index_kind), index = signature.args[:2], arguments[1]
    if isinstance(kind, VectorType):
        row, column = Int(0), index
    elif isinstance(index_kind, types.BaseTuple):
        row, column = cgutils.unpack_tuple(builder, index, 2)
    else:
        row, column = index, None
    return View(context, builder, kind, arguments[0]), row, column


def _span(view: View, index: Any, limit: Any) -> tuple[Any, Any]:
    """The start and length of a slice."""
    if index is None:
        return Int(0), limit
    builder = view.builder
    start, stop = builder.extract_value(index, 0), builder.extract_value(index, 1)
    count = builder.sub(builder.select(builder.icmp_signed("==", stop, _OPEN_END), limit, stop), start)
    view.check(start, count, limit)
    return start, count


def _whole_or_masked(view: View, index: Any, access: Any) -> None:
    """Masking is slow on most CPUs and delays the next load on the rest, so whole packs avoid it."""
    start, left = (view.builder.extract_value(index, member) for member in (0, 1))
    if pack_width(view.real) == 1:
        access(start, None)
        return
    is_whole = view.builder.icmp_signed(">=", left, Int(pack_width(view.real)))
    with view.builder.if_else(is_whole, likely=True) as (whole, partial):
        with whole:
            access(start, None)
        with partial:
            access(start, left)


def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    view, row, column = _resolve(context, builder, signature, arguments)
    item = signature.return_type
    if isinstance(item, PackType):
        slot = cgutils.alloca_once(builder, llvm_pack(view.real))
        _whole_or_masked(view, column, lambda at, left: builder.store(load_pack(view, row, at, left), slot))
        return builder.load(slot)
    if not isinstance(item, ViewType):
        return builder.load(view.address(row, column, Int(1)))
    first, columns = _span(view, column, view.columns)
    if isinstance(item, VectorType):
        return make_view(context, builder, item, view.address(row, first, columns), columns)
    top, rows = _span(view, row, view.rows)
    return make_view(context, builder, item, view.pointer(top, first), rows, columns, view.row_stride)


def _set_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    view, row, column = _resolve(context, builder, signature, arguments)
    value, kind = arguments[2], signature.args[2]
    if isinstance(_item_type(*signature.args[:2]), PackType):
        pack = as_pack(context, builder, value, kind, view.real)
        _whole_or_masked(view, column, lambda at, left: store_pack(view, row, at, pack, left))
    else:
        builder.store(context.cast(builder, value, kind, view.real), view.address(row, column, Int(1)))
    return context.get_dummy_value()


extend_operator(operator.getitem, _item_type, _get_item, (ViewType, types.Any))
extend_operator(operator.setitem, _assignment_type, _set_item, (ViewType, types.Any, types.Any))
