"""Stacking (Breiman, 1996): the weights, none negative, under which experts' errors best cancel.

With C the mean product of their errors, over its least diagonal entry, the weights are v / sum(v) for the

    v >= 0  that minimises  v'(C + L)v / 2 - sum(v)

L is diagonal. It spreads the weight among experts that are alike, and holds back the poor ones, whose errors
may cancel by luck.
"""

import math
from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, copy, dot, fill, lanes, total, zero_pack
from streamrnn.runtime.block import Block, kernel, setting, state

LEAST_SQUARE = 1e-300


class Stacking(Block):
    """Each cell is one situation, such as an output or a horizon, with weights of its own."""

    n_experts: int = setting()
    n_cells: int = setting()
    n_products: int = setting()
    evenness: float = setting()  # L, for the best expert
    solve_after: float = setting()  # the share of a cell's evidence that must be new
    evidence: Vector64 = state("n_cells")
    unsolved: Vector64 = state("n_cells")
    products: Matrix64 = state("n_products", "n_experts")  # a C for each cell
    solutions: Matrix64 = state("n_cells", "n_experts")
    weights: Matrix64 = state("n_cells", "n_experts")

    def __init__(self, n_experts: int, n_cells: int, evenness: float, solve_after: float) -> None:
        sizes = {"n_experts": n_experts, "n_cells": n_cells, "n_products": n_cells * n_experts}
        super().__init__(**sizes, evenness=evenness, solve_after=solve_after)

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.weights[...] = 1 / self.n_experts

    @kernel
    def take(self, cell: int, errors: Matrix64, amount: float) -> float:
        """Take errors, a row for each output that shares the weights. Returns their share of the evidence.

        To forget, lower `evidence`.
        """
        self.evidence[cell] += amount
        rate, n = amount / self.evidence[cell], self.n_experts
        products = self.products[cell * n : (cell + 1) * n]
        follow_products(products, errors, rate)
        self.unsolved[cell] += rate
        if self.unsolved[cell] >= self.solve_after:
            self.unsolved[cell] = 0.0
            self.sweep(cell, products)
        return float(rate)

    @kernel
    def sweep(self, cell: int, products: Matrix64) -> None:
        """One pass of coordinate descent, from the last solution."""
        solution, least = self.solutions[cell], math.inf
        evenness = self.evenness + 1 / max(self.evidence[cell], 1.0)
        for row in range(self.n_experts):
            least = min(least, products[row, row] + LEAST_SQUARE)
        for row in range(self.n_experts):
            square, solution[row] = min((products[row, row] + LEAST_SQUARE) / least, 1e100), 0.0
            pull = max(1 - dot(products[row], solution) / least, 0.0)
            solution[row] = min(pull / (square * (1 + evenness * square)), 1e3)
        copy(self.weights[cell], solution)
        normalize(self.weights[cell])


@inline
def follow_products(products: Matrix64, errors: Matrix64, rate: float) -> None:
    """Move C toward the sum of the outer products of the rows of `errors`."""
    for k in range(errors.rows):
        keep, others = 1 - rate if k == 0 else 1.0, errors[k]
        for row in range(products.rows):
            means, pull = products[row], rate * others[row]
            for i in lanes(means):
                means[i] = keep * means[i] + pull * others[i]


@inline
def disagreement(predictions: Matrix64, weights: Vector64, squares: Vector64) -> float:
    """Set each expert's squared distance from the weighted mean, and return the mean of those."""
    fill(squares, 0.0)
    for k in range(predictions.rows):
        row, mean = predictions[k], dot(weights, predictions[k])
        for i in lanes(squares):
            squares[i] += (row[i] - mean) * (row[i] - mean)
    return dot(weights, squares)


@inline
def discount(weights: Vector64, squares: Vector64, tolerated: float) -> None:
    """An expert whose squared distance is `tolerated` loses half its weight."""
    for i in lanes(weights):
        weights[i] *= tolerated / (tolerated + squares[i])
    normalize(weights)


@inline
def normalize(weights: Vector64) -> None:
    sums = zero_pack(weights)
    for i in lanes(weights):
        sums += weights[i]
    whole = total(sums)
    for i in lanes(weights):
        weights[i] = weights[i] / whole
    if not whole > 0:
        fill(weights, 1 / len(weights))
