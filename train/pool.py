"""Recent examples, which are drawn at random and slowly replaced, as recording one costs more than a use."""

import numpy as np
import torch

from train.examples import examples_of_a_stream

NORM_RATE = 0.06


class Pool:
    """Errors are divided by their stream's usual ones, so that each stream counts alike.

    The usual error comes from earlier draws. Taken from the same draw, it would discount large outcomes, and
    so bias the mean of a skewed stream.
    """

    def __init__(self, capacity, seed, first_stream):
        self.capacity, self.seed, self.n_streams = capacity, seed, first_stream
        self.arrays, self.n_added = {}, 0
        self.streams = torch.zeros(capacity, dtype=torch.long)
        self.norms, self.visits = torch.ones(capacity, 2), torch.zeros(capacity)

    def fill_to(self, count):
        while self.n_added < count:
            self.n_streams += 1
            if examples := examples_of_a_stream(np.random.default_rng([self.seed, self.n_streams])):
                self._add({name: torch.from_numpy(array) for name, array in examples.items()})

    def _add(self, examples):
        slots = (self.n_added + torch.arange(len(examples["places"]))) % self.capacity
        for name, array in examples.items():
            if name not in self.arrays:
                self.arrays[name] = torch.zeros(self.capacity, *array.shape[1:], dtype=array.dtype)
            self.arrays[name][slots] = array
        stream = self.n_streams % self.capacity
        self.streams[slots], self.norms[stream], self.visits[stream] = stream, 0.3, 1
        self.n_added += len(slots)

    def draw(self, size):
        slots = torch.randint(min(self.n_added, self.capacity), (size,))
        return {name: array.index_select(0, slots) for name, array in self.arrays.items()}, self.streams[
            slots
        ]

    def note(self, streams, errors):
        """`errors` has each example's mean squared error and mean pinball loss."""
        self.visits[streams] += 1
        rate = (1 / (self.visits[streams, None] - 0.9)).clamp(NORM_RATE, 1)
        self.norms[streams] += rate * (errors - self.norms[streams])
