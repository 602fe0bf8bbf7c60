"""Sets of lanes as the bits of an integer, to visit the few numbers of a long vector that pass a test.

for i in lanes(x):
    found = lanes_below(i, x[i], limit)
    while found:
        at, found = first_of(i, found), found & (found - 1)
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamrnn.compiler.extend import primitive
from streamrnn.linalg.hardware import pack_width
from streamrnn.linalg.packs import as_pack, smaller
from streamrnn.linalg.views import Int


@primitive(lambda index, a, b: types.int64)
def lanes_below(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`lanes_below(i, a, b)`: those of the lanes i in which a < b. Either may be a number."""
    real, pairs = signature.args[0].real, zip(arguments[1:], signature.args[1:], strict=True)
    is_below = builder.fcmp_ordered("<", *(as_pack(context, builder, *pair, real) for pair in pairs))
    bits = builder.zext(builder.bitcast(is_below, ir.IntType(pack_width(real))), Int)
    count = smaller(builder, builder.extract_value(arguments[0], 1), Int(pack_width(real)))
    return builder.and_(bits, builder.sub(builder.shl(Int(1), count), Int(1)))


@primitive(lambda index, bits: types.int64)
def first_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`first_of(i, bits)`: the place in its vector of the first of these lanes."""
    index, bits = arguments
    return builder.add(builder.extract_value(index, 0), builder.cttz(bits, cgutils.true_bit))
