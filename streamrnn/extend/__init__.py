"""All that a cell or a loss of your own needs. These names keep working in later releases."""

from streamrnn.compiler.kernels import inline
from streamrnn.extend.checks import check_cell, check_loss
from streamrnn.linalg import (
    Matrix,
    Vector,
    Vector64,
    at_least,
    at_most,
    cos_sin,
    exp,
    is_positive,
    lanes,
    logistic,
    sqrt,
    tanh,
)
from streamrnn.rnn.network.cell import Cell, CellBlock, Weights
from streamrnn.rnn.network.loss import Loss, LossBlock
from streamrnn.runtime.block import kernel, setting

__all__ = [
    "Cell", "CellBlock", "Loss", "LossBlock", "Matrix", "Vector", "Vector64", "Weights", "at_least",
    "at_most", "check_cell", "check_loss", "cos_sin", "exp", "inline", "is_positive", "kernel", "lanes",
    "logistic", "setting", "sqrt", "tanh",
]  # fmt: skip
