"""RTRL on an Elman network in NumPy, with every array and view made ahead of the tick."""

import numpy as np


class NumpyRTRL:
    def __init__(self, weights: dict, rate: float) -> None:
        self.rate = rate
        self.weights = np.column_stack([weights["W"], weights["U"], weights["b"]])
        self.readout = np.column_stack([weights["V"], weights["c"]])
        n, width = self.weights.shape
        self.z, self.features = np.zeros(width), np.zeros(n + 1)
        self.z[-1] = self.features[-1] = 1
        self.views = (
            *(self.z[:n], self.z[n:-1], self.features[:n]),
            *(self.weights[:, :n], self.readout[:, :n], self.weights.reshape(-1)),
        )
        # The product cannot be taken in place, so two copies of p take turns. Each comes with its diagonal.
        self.earlier, self.spare = (
            (p.reshape(n, -1), np.einsum("iij->ij", p)) for p in np.zeros((2, n, n, width))
        )

    def step(self, x: np.ndarray, d: np.ndarray) -> np.ndarray:
        fed_back, inputs, h, recurrent, from_units, flat_weights = self.views
        fed_back[...], inputs[...] = h, x
        np.tanh(self.weights.dot(self.z), out=h)
        y = self.readout.dot(self.features)
        error, slope = self.rate * (y - d), (1 - h * h)[:, None]

        p, own_unit = self.spare
        (slope * recurrent).dot(self.earlier[0], out=p)
        own_unit += slope * self.z
        self.earlier, self.spare = self.spare, self.earlier

        flat_weights -= error.dot(from_units).dot(p)
        self.readout -= error[:, None] * self.features
        return y
