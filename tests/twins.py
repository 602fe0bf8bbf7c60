"""Sets a learner and its twin from `reference` the same seeded problem."""

from dataclasses import dataclass, field

import numpy as np
import reference

from streamrnn import (
    BPTT,
    FPBPTT,
    GRU,
    LRU,
    LSTM,
    RTRL,
    SGD,
    Adam,
    Elman,
    EpochwiseBPTT,
    OnlineLearner,
    SnAp1,
    WilliamsZipser,
)

ACTIVATIONS = ["tanh", "logistic", "relu"]
LOSSES = ["squared", "cross_entropy", "binary"]
# Below, at and past the vector widths, none a multiple of one.
ODD_SIZES = [1, 3, 7, 9, 17, 33]


def forced(n_hidden):
    return WilliamsZipser(n_hidden, teacher_forcing=True)


CELLS = [Elman, WilliamsZipser, forced, GRU, LSTM, LRU]


def describe(value):
    """A short test id for a part or a cell's constructor."""
    return getattr(value, "__name__", None) or repr(value).replace(" ", "")


def twin_cell(cell):
    match cell:
        case WilliamsZipser():
            return reference.WilliamsZipser(cell.n_hidden, cell.activation, cell.teacher_forcing)
        case Elman():
            return reference.Elman(cell.n_hidden, cell.activation)
    return {GRU: reference.GRU, LSTM: reference.LSTM, LRU: reference.LRU}[type(cell)](cell.n_hidden)


def twin_algorithm(algorithm, cell):
    match algorithm:
        case RTRL():
            return reference.RTRL()
        case FPBPTT():
            return reference.RTRL(period=algorithm.h)
        case SnAp1():
            return reference.SnAp1(cell.n_hidden)
        case EpochwiseBPTT():
            return reference.BPTT(window=None, period=None)
    return reference.BPTT(window=algorithm.h, period=algorithm.stride)


def twin_optimizer(optimizer):
    if isinstance(optimizer, Adam):
        return reference.Adam(optimizer.lr, optimizer.clip)
    return reference.SGD(optimizer.lr, optimizer.momentum, optimizer.clip)


@dataclass
class Problem:
    """A network, its weights and a sequence. `density` is the share of targets that are present."""

    cell: object
    loss: str = "squared"
    n_inputs: int = 2
    n_outputs: int = 2
    lags: int = 0
    length: int = 23
    density: float = 0.7
    seed: int = 0
    weights: dict = field(init=False, repr=False)
    X: np.ndarray = field(init=False, repr=False)
    D: np.ndarray = field(init=False, repr=False)

    def __post_init__(self):
        rng = np.random.default_rng(self.seed)
        if isinstance(self.cell, WilliamsZipser):
            self.n_outputs = min(self.n_outputs, self.cell.n_hidden)
        self.weights = {name: random_weight(rng, name, shape) for name, shape in self.weight_shapes().items()}
        self.X = rng.normal(size=(self.length, self.n_inputs))
        # Inside the range of every activation, and valid as probabilities.
        self.D = rng.uniform(0.05, 0.95, size=(self.length, self.n_outputs))
        if self.loss == "cross_entropy":
            self.D /= self.D.sum(axis=1, keepdims=True)
        self.D[rng.random(self.D.shape) > self.density] = np.nan

    def weight_shapes(self):
        n, kind = self.cell.n_hidden, type(self.cell)
        rows = n * {GRU: 3, LSTM: 4, LRU: 2}.get(kind, 1)
        shapes = {"U": (rows, self.n_inputs), "b": (rows,)}
        shapes |= {"nu": (n,), "theta": (n,)} if kind is LRU else {"W": (rows, n)}
        if kind is GRU:
            shapes["b_hn"] = (n,)
        if kind is not WilliamsZipser:
            shapes |= {"V": (self.n_outputs, 2 * n if kind is LRU else n), "c": (self.n_outputs,)}
        if self.lags:
            shapes["A"] = (self.n_outputs, self.lags * self.n_inputs)
        return shapes

    def learner(self, algorithm, optimizer=None, **settings):
        learner = OnlineLearner(
            self.n_inputs,
            self.n_outputs,
            cell=self.cell,
            algorithm=algorithm,
            optimizer=optimizer or SGD(0.05),
            loss=self.loss,
            lags=self.lags,
            scale=False,
            **settings,
        )
        learner.set_weights(self.weights)
        return learner

    def twin(self, algorithm, optimizer):
        parts = twin_cell(self.cell), twin_algorithm(algorithm, self.cell), twin_optimizer(optimizer)
        return reference.Learner(*parts, self.loss, self.weights)

    def gradient(self, algorithm, **settings):
        return self.learner(algorithm, **settings).gradient(self.X, self.D)

    def twin_gradient(self, algorithm):
        parts = twin_cell(self.cell), twin_algorithm(algorithm, self.cell)
        return reference.gradient(*parts, self.loss, self.weights, self.X, self.D)

    def true_gradient(self):
        return self.twin_gradient(EpochwiseBPTT())


def random_weight(rng, name, shape):
    """Nothing starts at zero, where a wrong product would go unseen, and memory is long enough to matter."""
    if name == "nu":
        return rng.uniform(-3, -0.5, shape)
    return rng.normal(size=shape) * (0.9 / np.sqrt(shape[1]) if len(shape) == 2 else 0.4)


def random_problem(seed):
    """A problem and an algorithm with every setting drawn at random."""
    rng = np.random.default_rng(seed)

    def pick(options):
        return options[rng.integers(len(options))]

    n, activation, h = pick(range(1, 21)), pick(ACTIVATIONS), pick(range(1, 25))
    williams_zipser = WilliamsZipser(n, activation, teacher_forcing=pick([False, True]))
    cell = pick([Elman(n, activation), williams_zipser, GRU(n), LSTM(n), LRU(n)])
    loss, lags = ("squared", 0) if cell is williams_zipser else (pick(LOSSES), pick([0, 0, 1, 4]))
    problem = Problem(
        cell,
        loss,
        n_inputs=pick(range(1, 10)),
        n_outputs=pick(range(2 if loss == "cross_entropy" else 1, 6)),
        lags=lags,
        length=pick(range(1, 41)),
        density=pick([0.3, 0.8, 1.0]),
        seed=seed,
    )
    strided = BPTT(h, stride=pick(range(1, h + 1)))
    return problem, pick([RTRL(), BPTT(h), strided, BPTT(None), EpochwiseBPTT(), FPBPTT(h), SnAp1()])


def assert_close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def assert_same_weights(actual, expected, tolerance=1e-9):
    assert {name: w.shape for name, w in actual.items()} == {name: w.shape for name, w in expected.items()}
    for name in expected:
        np.testing.assert_allclose(
            actual[name], expected[name], rtol=tolerance, atol=tolerance, equal_nan=False, err_msg=name
        )


def distance(actual, expected):
    """Between two sets of weights or gradients, relative to the size of the second."""
    actual, expected = reference.flatten(actual), reference.flatten(expected)
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def finite_differences(learner, loss, step=1e-6):
    """The derivative of `loss()` by each of a learner's weights. Each call starts from a reset."""

    def at(flat):
        learner.set_weights(reference.unflatten(flat, weights))
        learner.reset()
        return loss()

    weights = learner.get_weights()
    flat = reference.flatten(weights)
    slopes = [(at(flat + nudge) - at(flat - nudge)) / (2 * step) for nudge in step * np.eye(len(flat))]
    learner.set_weights(weights)
    learner.reset()
    return reference.unflatten(np.array(slopes), weights)
