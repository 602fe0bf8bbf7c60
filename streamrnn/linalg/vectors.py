"""Operations on vectors that are too short to be worth a call."""

from streamrnn.compiler.kernels import inline
from streamrnn.linalg.packs import lanes, total_of_first, zero_pack
from streamrnn.linalg.views import Matrix, Vector, Vector64, address_of, is_float64, moved_to


@inline
def fill(vector: Vector, value: float) -> None:
    for i in lanes(vector):
        vector[i] = value


@inline
def clear(matrix: Matrix) -> None:
    for row in range(matrix.rows):
        fill(matrix[row], 0.0)


@inline
def set_identity(matrix: Matrix) -> None:
    clear(matrix)
    for row in range(matrix.rows):
        matrix[row, row] = 1.0


@inline
def copy(target: Vector, source: Vector) -> None:
    for i in lanes(target):
        target[i] = source[i]


@inline
def add_scaled(target: Vector, factor: float, source: Vector) -> None:
    for i in lanes(target):
        target[i] += factor * source[i]


@inline
def dot(a: Vector, b: Vector) -> float:
    """Takes a long vector's four quarters side by side, so that no sum waits for the one before."""
    sums, quarter = zero_pack(a), len(a) >> 6 << 4
    if quarter:
        second = third = fourth = sums
        for i in lanes(a[:quarter]):
            sums += a[i] * b[i]
            second += a[i + quarter] * b[i + quarter]
            third += a[i + 2 * quarter] * b[i + 2 * quarter]
            fourth += a[i + 3 * quarter] * b[i + 3 * quarter]
        sums = (sums + second) + (third + fourth)
    for i in lanes(a[4 * quarter :]):
        sums += a[i + 4 * quarter] * b[i + 4 * quarter]
    return float(total_of_first(sums, len(a)))


@inline
def widen(target: Vector64, source: Vector) -> None:
    """`copy`, from a vector of either dtype."""
    if is_float64(source):
        copy(target, moved_to(target, address_of(source)))
    else:
        for i in range(len(target)):
            target[i] = source[i]


@inline
def add_wide(target: Vector, source: Vector64) -> None:
    """target += source, for a target of either dtype."""
    if is_float64(target):
        add_scaled(moved_to(source[: len(target)], address_of(target)), 1.0, source)
    else:
        for i in range(len(target)):
            target[i] += source[i]
