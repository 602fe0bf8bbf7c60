"""The searches, against sorting."""

import numpy as np
import pytest

from streamrnn.compiler.kernels import compile_entry
from streamrnn.linalg import Vector64
from streamrnn.runtime.block import Block, kernel, opener, setting, state
from streamrnn.runtime.layout import Layout
from streamrnn.stream.neighbours import Examples
from streamrnn.stream.search import lowest, lowest_dips

REMEMBER, SEARCH, LOWEST, DIPS, INNER_DIPS = range(5)


class Searcher(Block):
    examples: Examples = setting()
    size: int = setting()
    features: Vector64 = state(5)
    weights: Vector64 = state(5)
    targets: Vector64 = state(1)
    values: Vector64 = state("size")
    places: Vector64 = state(10)
    found: Vector64 = state(10)

    @kernel
    def go(self, choice: int) -> int:
        if choice == REMEMBER:
            self.examples.remember(self.features, self.targets)
            return 0
        if choice == SEARCH:
            return self.examples.search(self.features, self.weights)
        if choice == INNER_DIPS:
            return lowest_dips(self.values, 2, self.size - 1, 20.0, self.places, self.found)
        return lowest(self.values, self.places, self.found, choice == DIPS)


_open = opener(Searcher)


def _go(plan: int, buffer: int, choice: int) -> int:
    return _open(plan, buffer).go(choice)


def searcher(size):
    layout = Layout(Searcher(examples=Examples(size, 5, 1, 8), size=size))
    buffer, entry = layout.new_buffer(0), compile_entry(_go)
    return layout.values(buffer), lambda choice: entry(layout.plan.address, buffer.ctypes.data, choice)


@pytest.mark.parametrize("size", [1, 7, 64, 203])
def test_the_nearest_of_the_latest_examples_are_found(size):
    rng, (fields, go) = np.random.default_rng(size), searcher(size)
    points = rng.normal(size=(2 * size + 3, 5))
    points[:, 2], fields.weights[:] = np.nan, [1, 0.5, 0, 2, 3]
    for number, point in enumerate(points):
        fields.features[:], fields.targets[:] = point, number
        kept = np.arange(max(number - size, 0), number)
        distances = np.nansum(fields.weights * (points[kept] - point) ** 2, axis=1)
        count, memory = go(SEARCH), fields.examples
        slots = memory.nearest_slots[:count].astype(int)
        assert list(memory.targets[slots, 0]) == list(kept[np.argsort(distances)[:8]])
        np.testing.assert_allclose(memory.nearest_distances[:count], np.sort(distances)[:8], rtol=1e-4)
        go(REMEMBER)


@pytest.mark.parametrize("size", [1, 2, 63, 65, 1000])
@pytest.mark.parametrize("choice", [LOWEST, DIPS, INNER_DIPS])
def test_the_lowest_values_and_dips_are_found(size, choice):
    rng, (fields, go) = np.random.default_rng(size), searcher(size)
    for _ in range(20):
        values = rng.integers(-5, 60, size).astype(float)
        values[rng.random(size) < 0.1] = np.inf if choice == INNER_DIPS else rng.choice([np.nan, np.inf])
        fields.values[:] = values
        padded = np.r_[np.inf, np.where(np.isnan(values), np.inf, values), np.inf]
        is_dip = (padded[:-2] > values) & (padded[2:] >= values)
        if choice == INNER_DIPS:
            is_dip &= (np.arange(size) >= 2) & (np.arange(size) < size - 1) & (values < 20)
        candidates = np.flatnonzero(np.isfinite(values) if choice == LOWEST else is_dip)
        expected = candidates[np.argsort(values[candidates], kind="stable")[:10]]
        count = go(choice)
        assert list(fields.places[:count]) == list(expected)
        assert list(fields.found[:count]) == list(values[expected])
