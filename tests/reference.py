"""A slow, obvious twin of the learner, written from the mathematics. It imports nothing from the package.

A cell states only its forward equations. Their derivatives come from complex-step differentiation, which
is exact to rounding, so no derivation done by hand is shared with the kernels. Every Jacobian is dense.
"""

from dataclasses import dataclass

import numpy as np


def logistic(s):
    return 0.5 + 0.5 * np.tanh(s / 2)


def relu(s):
    return np.where(s.real > 0, s, 0)


ACTIVATIONS = {"tanh": np.tanh, "logistic": logistic, "relu": relu}


def jacobian(function, arguments, name):
    """The derivative of function(**arguments) by one argument, as f'(a) = Im f(a + i step) / step."""
    step = 1e-100
    size = len(arguments[name])
    # Row j of the batch has element j nudged.
    batch = {key: np.tile(value, (size, 1)).astype(complex) for key, value in arguments.items()}
    batch[name] += 1j * step * np.eye(size)
    return function(**batch).imag.T / step


def flatten(arrays):
    return np.concatenate([arrays[name].ravel() for name in sorted(arrays)])


def unflatten(vector, like):
    names = sorted(like)
    pieces = np.split(vector, np.cumsum([like[name].size for name in names])[:-1])
    return {name: piece.reshape(like[name].shape) for name, piece in zip(names, pieces, strict=True)}


# Cells


@dataclass
class Cell:
    """advance() gives the next state from recurrent = W h, driven = U x + b, and the state itself."""

    n: int

    states_per_unit = 1
    unit_weights = ()  # weights that act outside the two products
    has_readout = True
    teacher_forcing = False

    def features(self, state):
        return state[..., : self.n]


@dataclass
class Elman(Cell):
    activation: str

    def advance(self, recurrent, driven, state):
        return ACTIVATIONS[self.activation](recurrent + driven)


@dataclass
class WilliamsZipser(Elman):
    teacher_forcing: bool

    has_readout = False


class GRU(Cell):
    unit_weights = ("b_hn",)

    def advance(self, recurrent, driven, state, b_hn):
        recurrent_r, recurrent_u, recurrent_g = np.split(recurrent, 3, axis=-1)
        driven_r, driven_u, driven_g = np.split(driven, 3, axis=-1)
        reset = logistic(recurrent_r + driven_r)
        update = logistic(recurrent_u + driven_u)
        candidate = np.tanh(driven_g + reset * (recurrent_g + b_hn))
        return (1 - update) * candidate + update * state


class LSTM(Cell):
    states_per_unit = 2

    def advance(self, recurrent, driven, state):
        i, f, g, o = np.split(recurrent + driven, 4, axis=-1)
        memory = logistic(f) * state[..., self.n :] + logistic(i) * np.tanh(g)
        return np.concatenate([logistic(o) * np.tanh(memory), memory], axis=-1)


class LRU(Cell):
    states_per_unit = 2
    unit_weights = ("nu", "theta")

    def advance(self, driven, state, nu, theta):
        # In real arithmetic, because the imaginary axis is taken by the complex step.
        radius, angle = np.exp(-np.exp(nu)), np.exp(theta)
        real, imaginary = np.split(state, 2, axis=-1)
        turned = [
            radius * (np.cos(angle) * real - np.sin(angle) * imaginary),
            radius * (np.sin(angle) * real + np.cos(angle) * imaginary),
        ]
        gamma = np.sqrt(1 - radius**2)
        return np.concatenate(turned, axis=-1) + np.concatenate([gamma, gamma], axis=-1) * driven

    def features(self, state):
        return np.tanh(state)


# One tick


@dataclass
class Tick:
    """What a tick leaves for the algorithms. Gradients by the weights are flat."""

    by_weights: np.ndarray  # d state / d weights, holding the previous state
    by_state: np.ndarray  # d state / d previous state, not counting the path through W
    by_recurrent: np.ndarray | None  # d state / d (W h)
    unforced: np.ndarray  # which elements of the previous state were the network's own
    error: np.ndarray  # d loss / d state
    readout_gradient: np.ndarray
    has_target: bool

    def transition(self, weights):
        """d state / d previous state, from the stored pointwise derivatives and today's W."""
        total = self.by_state.copy()
        if self.by_recurrent is not None:
            total[:, : weights["W"].shape[1]] += self.by_recurrent @ weights["W"]
        return total * self.unforced


def advance(cell, weights, state, x):
    """The next state, and the three derivatives of it that a Tick stores."""
    h = state[: cell.n]
    arguments = {"driven": weights["U"] @ x + weights["b"], "state": state}
    arguments |= {name: weights[name] for name in cell.unit_weights}
    if "W" in weights:
        arguments["recurrent"] = weights["W"] @ h
    by = {name: jacobian(cell.advance, arguments, name) for name in arguments}

    by_weight = {name: np.zeros((len(state), value.size)) for name, value in weights.items()}
    by_weight |= {name: by[name] for name in cell.unit_weights}
    by_weight |= {"U": np.kron(by["driven"], x), "b": by["driven"]}
    if "W" in weights:
        by_weight["W"] = np.kron(by["recurrent"], h)
    by_weights = np.hstack([by_weight[name] for name in sorted(weights)])
    return cell.advance(**arguments), by_weights, by["state"], by.get("recurrent")


def squash(loss, logits):
    if loss == "cross_entropy":
        odds = np.exp(logits - logits.max())
        return odds / odds.sum()
    return logistic(logits) if loss == "binary" else logits


def targets_present(loss, d):
    present = ~np.isnan(d)
    return present & present.all(axis=-1, keepdims=True) if loss == "cross_entropy" else present


def total_loss(loss, Y, D):
    present = targets_present(loss, D)
    y, d = Y[present], D[present]
    if loss == "squared":
        return 0.5 * np.sum((y - d) ** 2)
    if loss == "binary":
        return -np.sum(d * np.log(y) + (1 - d) * np.log(1 - y))
    return -np.sum(d * np.log(y))


# Algorithms: gradient() covers the newest `fresh` of the ticks since the last reset, once every `period`.


class RTRL:
    """With a period above 1 this is what FP/BPTT must equal, since no weight moves inside a block."""

    def __init__(self, period=1):
        self.period = period

    def gradient(self, ticks, fresh, weights):
        if fresh == len(ticks):
            self.sensitivity = np.zeros_like(ticks[0].by_weights)
        total = 0
        for tick in ticks[-fresh:]:
            self.sensitivity = self.kept(
                tick.transition(weights) @ self.sensitivity + tick.by_weights, weights
            )
            total = total + tick.error @ self.sensitivity + tick.readout_gradient
        return total

    def kept(self, sensitivity, weights):
        return sensitivity


class SnAp1(RTRL):
    """RTRL that forgets each weight's effect on every unit but its own."""

    def __init__(self, n):
        super().__init__()
        self.n = n

    def kept(self, sensitivity, weights):
        unit_of_weight = flatten({name: np.indices(w.shape)[0] for name, w in weights.items()}) % self.n
        unit_of_state = np.arange(len(sensitivity)) % self.n
        return sensitivity * (unit_of_state[:, None] == unit_of_weight)


class BPTT:
    """A window of None is unbounded, and a period of None waits for the reset."""

    def __init__(self, window, period):
        self.window, self.period = window, period

    def gradient(self, ticks, fresh, weights):
        total, eps = 0, np.zeros_like(ticks[-1].error)
        for age, tick in enumerate(ticks[::-1][: self.window]):
            if age < fresh:
                eps = eps + tick.error
                total = total + tick.readout_gradient
            total = total + eps @ tick.by_weights
            eps = eps @ tick.transition(weights)
        return total


# Optimisers: step() returns what to subtract from the flat weights.


def clipped(gradient, clip):
    norm = np.linalg.norm(gradient)
    return gradient * clip / norm if clip is not None and norm > clip else gradient


class SGD:
    def __init__(self, lr, momentum, clip):
        self.lr, self.momentum, self.clip = lr, momentum, clip
        self.velocity = 0

    def step(self, gradient):
        self.velocity = self.momentum * self.velocity + clipped(gradient, self.clip)
        return self.lr * self.velocity


class Adam:
    def __init__(self, lr, clip):
        self.lr, self.clip = lr, clip
        self.mean = self.square = self.updates = 0

    def step(self, gradient):
        gradient = clipped(gradient, self.clip)
        self.updates += 1
        self.mean = 0.9 * self.mean + 0.1 * gradient
        self.square = 0.999 * self.square + 0.001 * gradient**2
        mean, square = self.mean / (1 - 0.9**self.updates), self.square / (1 - 0.999**self.updates)
        return self.lr * mean / (np.sqrt(square) + 1e-8)


class Frozen:
    """Adds up the gradients and moves nothing."""

    total = 0

    def step(self, gradient):
        self.total = self.total + gradient
        return 0


# The learner


class Learner:
    def __init__(self, cell, algorithm, optimizer, loss, weights):
        self.cell, self.algorithm, self.optimizer, self.loss = cell, algorithm, optimizer, loss
        self.weights = weights
        self.fresh = 0
        self.reset()

    def reset(self):
        self.update()
        self.state = np.zeros(self.cell.n * self.cell.states_per_unit)
        self.unforced = np.ones(len(self.state), bool)
        self.lagged = np.zeros(self.weights["A"].shape[1] if "A" in self.weights else 0)
        self.ticks = []

    def update(self):
        if self.fresh:
            gradient = self.algorithm.gradient(self.ticks, self.fresh, self.weights)
            if any(tick.has_target for tick in self.ticks[-self.fresh :]):
                self.weights = unflatten(flatten(self.weights) - self.optimizer.step(gradient), self.weights)
        self.fresh = 0

    def step(self, x, d):
        self.state, *derivatives = advance(self.cell, self.weights, self.state, x)
        self.lagged = np.concatenate([x, self.lagged])[: len(self.lagged)]
        present = targets_present(self.loss, d)
        y, error, readout_gradient = self.read_out(d, present)
        self.ticks.append(Tick(*derivatives, self.unforced, error, readout_gradient, present.any()))
        if self.cell.teacher_forcing:
            self.unforced = np.concatenate([~present, np.ones(self.cell.n - len(d), bool)])
            self.state[~self.unforced] = d[present]
        self.fresh += 1
        if self.fresh == self.algorithm.period:
            self.update()
        return y

    def read_out(self, d, present):
        """The output, and the loss's direct derivatives by the state and by the weights."""
        features = self.cell.features(self.state)
        V = self.weights["V"] if self.cell.has_readout else np.eye(len(d), len(features))
        A = self.weights.get("A", np.zeros((len(d), 0)))
        y = squash(self.loss, V @ features + A @ self.lagged + self.weights.get("c", 0))
        miss = np.where(present, y - d, 0)
        error = miss @ V @ jacobian(self.cell.features, {"state": self.state}, "state")
        direct = {"V": np.outer(miss, features), "A": np.outer(miss, self.lagged), "c": miss}
        return y, error, flatten({name: direct.get(name, 0 * w) for name, w in self.weights.items()})

    def run(self, X, D, resets=None):
        outputs = []
        for t in range(len(X)):
            if resets is not None and resets[t]:
                self.reset()
            outputs.append(self.step(X[t], D[t]))
        return np.array(outputs)


def gradient(cell, algorithm, loss, weights, X, D):
    """The sum of the algorithm's gradients over one sequence, with the weights frozen."""
    learner = Learner(cell, algorithm, Frozen(), loss, weights)
    learner.run(X, D)
    learner.reset()
    return unflatten(learner.optimizer.total + np.zeros_like(flatten(weights)), weights)
