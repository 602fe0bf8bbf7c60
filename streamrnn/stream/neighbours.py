"""A fixed number of examples, and which of them are nearest to a new one."""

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
