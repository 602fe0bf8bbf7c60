"""The core's limit: nothing but the library's own vector multiply-add, on registers."""

from functools import reduce

import numba
from numba import types
from numba.core import cgutils
from timing import Job

from streamrnn.compiler.extend import primitive
from streamrnn.linalg import total
from streamrnn.linalg.hardware import HOST
from streamrnn.linalg.packs import PackType, broadcast, fused

LANES = HOST.pack_bytes // 8
# Two FMA units with a latency of five need ten independent chains. A tile's sums always fit in registers.
CHAINS = max(12, HOST.tile_rows * HOST.tile_packs)


@primitive(lambda repeats, growth: PackType(types.float64))
def _chains(context, builder, signature, arguments):
    repeats, growth = arguments
    factor = broadcast(builder, growth, LANES)
    # No two chains or lanes are alike, and each product depends on the last, so LLVM can drop none.
    starts = [[1.0 + chain * LANES + lane for lane in range(LANES)] for chain in range(CHAINS)]
    chains = [cgutils.alloca_once_value(builder, factor.type(start)) for start in starts]
    with cgutils.for_range(builder, repeats):
        for chain in chains:
            value = builder.load(chain)
            builder.store(fused(builder, value, factor, value), chain)
    return reduce(builder.fadd, map(builder.load, chains))


@numba.njit
def multiply_add(repeats, growth):
    return total(_chains(repeats, growth))


def peak_job(repeats: int = 1_000_000) -> Job:
    """Its ticks are floating-point operations, two for each multiply-add."""
    return Job(lambda: multiply_add(repeats, 1e-9), 2 * LANES * CHAINS * repeats)
