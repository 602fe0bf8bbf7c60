"""Vectors, matrices and their micro-kernels: the only code that knows the hardware."""

from streamrnn.linalg import indexing  # noqa: F401  (gives the views their square brackets)
from streamrnn.linalg.elementary import (
    at_least,
    at_most,
    cos_sin,
    exp,
    expm1_of_negative,
    is_positive,
    logistic,
    sqrt,
    tanh,
)
from streamrnn.linalg.packs import lanes, total, zero_pack
from streamrnn.linalg.products import (
    PANEL_COLUMNS,
    matrix_vector,
    multiply,
    scaled_transpose,
    transform,
    vector_matrix,
)
from streamrnn.linalg.vectors import add_scaled, clear, copy, dot, fill
from streamrnn.linalg.views import Matrix, Matrix64, Vector, Vector64, as_matrix

__all__ = [
    "PANEL_COLUMNS", "Matrix", "Matrix64", "Vector", "Vector64", "add_scaled", "as_matrix", "at_least",
    "at_most", "clear", "copy", "cos_sin", "dot", "exp", "expm1_of_negative", "fill", "is_positive", "lanes",
    "logistic", "matrix_vector", "multiply", "scaled_transpose", "sqrt", "tanh", "total", "transform",
    "vector_matrix", "zero_pack",
]  # fmt: skip
