"""A fixed number of examples, and which of them are nearest to a new one."""

import math

from streamrnn.linalg import Matrix64, Vector64, copy, fill, lanes
from streamrnn.linalg.views import Matrix32, Vector32
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.search import lowest


class Examples(Block):
    """An example is some features, by which it is found, and the targets that came with them.

    Each feature is a row of float32, so a search is one pass over each. Features should be standardised.
    """

    capacity: int = setting()
    last_slot: int = setting()
    n_features: int = setting()
    n_targets: int = setting()
    n_nearest: int = setting()
    count: int = state(most="capacity")
    next_slot: int = state(most="last_slot")
    features: Matrix32 = state("n_features", "capacity")
    targets: Matrix64 = state("capacity", "n_targets")
    distances: Vector32 = scratch("capacity")
    # What `search` found, nearest first.
    nearest_slots: Vector64 = scratch("n_nearest")
    nearest_distances: Vector64 = scratch("n_nearest")

    def __init__(self, capacity: int, n_features: int, n_targets: int, n_nearest: int) -> None:
        sizes = {"n_features": n_features, "n_targets": n_targets, "n_nearest": n_nearest}
        super().__init__(capacity=capacity, last_slot=capacity - 1, **sizes)

    @kernel
    def remember(self, features: Vector64, targets: Vector64) -> None:
        """Once the memory is full, this replaces the oldest example."""
        slot = self.next_slot
        for row in range(self.n_features):
            self.features[row, slot] = features[row]
        copy(self.targets[slot], targets)
        self.count = max(self.count, slot + 1)
        self.next_slot = slot + 1 if slot < self.last_slot else 0

    @kernel
    def search(self, query: Vector64, weights: Vector64) -> int:
        """Find the nearest by the sum of `weight * difference ** 2`, and return how many there are.

        A feature whose weight is zero is not read, so it may be NaN.
        """
        distances = self.distances[: self.count]
        fill(distances, 0.0)
        for row in range(self.n_features):
            stored, wanted, weight = self.features[row], query[row], weights[row]
            if weight > 0:
                for i in lanes(distances):
                    difference = stored[i] - wanted
                    distances[i] += weight * difference * difference
        return lowest(distances, self.nearest_slots, self.nearest_distances, False)


class NeighbourRegression(Block):
    """Means of the targets of the few nearest examples, and of many.

    With d an example's squared distance over that of the first one left out, its weight is (1 - d)^2 / d.
    That falls to zero as it leaves the nearest, so the means do not jump as the query moves.
    """

    examples: Examples = setting()
    n_few: int = setting()
    softness: float = setting()  # added to d
    found: int = scratch()
    metric: Vector64 = state("examples.n_features", initial=1)  # each feature's weight in the distance
    distances: Vector64 = scratch("examples.n_nearest")

    @kernel
    def predict(self, query: Vector64, means: Matrix64) -> None:
        self.found = self.examples.search(query, self.metric)
        self.average(query, means)

    @kernel
    def predict_without(self, n_latest: int, query: Vector64, means: Matrix64) -> None:
        """After `predict`, on the same query: what it would give without the latest examples."""
        examples, is_clean = self.examples, True
        coarse, oldest = examples.distances, examples.next_slot - min(n_latest, examples.count)
        fill(coarse[max(oldest, 0) : examples.next_slot], math.inf)
        fill(coarse[examples.capacity + min(oldest, 0) :], math.inf)
        for rank in range(self.found):
            is_clean &= coarse[int(examples.nearest_slots[rank])] < math.inf
        if not is_clean:
            older = coarse[: examples.count]
            self.found = lowest(older, examples.nearest_slots, examples.nearest_distances, False)
        self.average(query, means)

    @kernel
    def average(self, query: Vector64, means: Matrix64) -> None:
        examples, distances = self.examples, self.distances
        # The search is in float32, which is too coarse for a derivative by the query.
        fill(distances, 0.0)
        for i in range(examples.n_features):
            stored, wanted, weight = examples.features[i], query[i], self.metric[i]
            for rank in range(self.found if weight > 0 else 0):
                distances[rank] += weight * (stored[int(examples.nearest_slots[rank])] - wanted) ** 2
        for row in range(2):
            count, whole = self.found if row else min(self.found, self.n_few + 1), 0.0
            fill(means[row], 0.0)
            for rank in range(count):
                d = min(distances[rank] / distances[count - 1], 1.0) if distances[count - 1] > 0 else 0.0
                weight = (1 - d) ** 2 / (d + self.softness) + 1e-12  # which counts if all are as far
                whole += weight
                for k in range(means.columns):
                    means[row, k] += weight * examples.targets[int(examples.nearest_slots[rank]), k]
            for k in range(means.columns):
                means[row, k] = means[row, k] / whole if count else math.nan
