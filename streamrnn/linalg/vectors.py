"""Operations on vectors that are too short to be worth a call."""

from streamrnn.jit.compiler import inline
from streamrnn.linalg.packs import lanes, total, zero_pack
from streamrnn.linalg.views import Matrix, Vector


@inline
def fill(vector: Vector, value: float) -> None:
    for i in lanes(vector):
        vector[i] = value


@inline
def clear(matrix: Matrix) -> None:
    for row in range(matrix.rows):
        fill(matrix[row], 0.0)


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
    sums = zero_pack(a)
    for i in lanes(a):
        sums += a[i] * b[i]
    return float(total(sums))
