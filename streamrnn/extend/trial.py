"""The checks on one design of learner, over a short stream."""

import copy
import math
import pickle
import warnings
from typing import Any

import numpy as np

from streamrnn.models.base.arguments import Floats
from streamrnn.models.learner import OnlineLearner
from streamrnn.rnn.optimizers.sgd import SGD

TICKS = 24
NUDGE, TOLERANCE = 1e-6, 1e-5
MOST_NUDGED = 8  # entries of each array of weights
BAD_READINGS = math.nan, math.inf, 1e20, -1e200, 1e-40


class Trial:
    def __init__(self, subject: str, X: Floats, D: Floats, elapsed: Floats, **options: Any) -> None:
        self.subject, self.X, self.D, self.elapsed, self.options = subject, X, D, elapsed, options
        self.rng = np.random.default_rng(options["seed"])

    def learner(self, rate: float, **options: Any) -> OnlineLearner:
        return OnlineLearner(self.X.shape[1], self.D.shape[1], optimizer=SGD(rate), **self.options, **options)

    def run(self, learner: OnlineLearner, start: int = 0, stop: int = TICKS) -> Floats:
        rows = slice(start, stop)
        resets = np.arange(TICKS)[rows] == TICKS - 3
        return learner.run(self.X[rows], self.D[rows], elapsed=self.elapsed[rows], resets=resets)

    def require(self, holds: Any, complaint: str) -> None:
        if not holds:
            raise AssertionError(f"{self.subject}: {complaint}")

    def check_gradient(self, ticks: int, advice: str) -> None:
        learner, X, D = self.learner(0, scale=False), self.X[:ticks], self.D[:ticks]
        # A weight that starts at zero would hide a wrong product.
        weights = {name: w + 0.1 * self.rng.normal(size=w.shape) for name, w in learner.get_weights().items()}
        learner.set_weights(weights)

        def loss(name: str, nudge: Floats) -> float:
            twin = copy.deepcopy(learner)
            twin.set_weights({name: weights[name] + nudge})
            twin.run(X, D, elapsed=self.elapsed[:ticks], resets=np.zeros(ticks))
            stats = twin.stats
            self.require(not stats.skipped_updates, "its state or its derivatives are not finite")
            self.require(math.isfinite(stats.recent_loss), "the loss is not finite. A missing target is NaN")
            return stats.recent_loss * int((~np.isnan(D)).any(axis=1).sum())  # so far, it is a plain mean

        for name, gradient in learner.gradient(X, D, elapsed=self.elapsed[:ticks]).items():
            for entry in self.rng.permutation(gradient.size)[: max(MOST_NUDGED, len(gradient))]:
                nudge = NUDGE * (np.arange(gradient.size) == entry).reshape(gradient.shape)
                above, below = loss(name, nudge), loss(name, -nudge)
                slope, claimed = (above - below) / (2 * NUDGE), gradient.flat[entry]
                place = ", ".join(map(str, np.unravel_index(entry, gradient.shape)))
                self.require(
                    abs(claimed - slope) <= TOLERANCE * (abs(slope) + 1e-3 * abs(above)),
                    f"the gradient by {name}[{place}] is {claimed:.6g}, "
                    f"but finite differences give {slope:.6g}. {advice}",
                )

    def check_promises(self) -> None:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of how well it learns
            whole, stepped, halted, spoiled = (self.learner(0.01) for _ in range(4))
            expected = self.run(whole)
            self.require(np.isfinite(expected).all(), "its outputs are not finite")
            self.require(not whole.stats.skipped_updates, "its state or its derivatives are not finite")
            for t, (x, d) in enumerate(zip(self.X, self.D, strict=True)):
                if t == TICKS - 3:
                    stepped.reset()
                foreseen = stepped.predict(x, self.elapsed[t])
                self.require((foreseen == expected[t]).all(), "an output depends on its own tick's target")
                output = stepped.step(x, d, elapsed=self.elapsed[t])
                self.require((output == expected[t]).all(), "step and run give different outputs")

            self.run(halted, stop=7)
            resumed = self.run(pickle.loads(pickle.dumps(halted)), start=7)
            self.require(
                (resumed == expected[7:]).all(),
                "it does not resume exactly from a checkpoint. Each setting must be a dataclass field",
            )

            self.run(spoiled)
            outputs = spoiled.run(np.outer(BAD_READINGS, self.X[0]), np.resize(self.D, (5, self.D.shape[1])))
            arrays = outputs, self.run(spoiled), *spoiled.get_weights().values()
            self.require(
                all(np.isfinite(array).all() for array in arrays), "bad readings leave it not finite"
            )

    def check_float32(self) -> None:
        single, double = (self.run(self.learner(0, scale=False, dtype=it)) for it in ("float32", "float64"))
        self.require(np.allclose(single, double, 1e-3, 1e-3), "its outputs in float32 are far from float64's")
