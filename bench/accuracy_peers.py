"""Other online learners, each with one configuration for all streams.

A peer's `predict(x)` gives its features and a prediction, and `learn(features, y)` gets the features back
once the target has arrived.
"""

from functools import partial

import numpy as np
from reservoirpy import nodes
from river import linear_model, optim, preprocessing, time_series
from scipy.linalg import blas


class RunningScale:
    def __init__(self, size):
        self.count, self.mean, self.squares, self.std = 0, np.zeros(size), np.zeros(size), np.ones(size)

    def add(self, value):
        self.count += 1
        before = value - self.mean
        self.mean += before / self.count
        self.squares += before * (value - self.mean)
        self.std = np.where(self.squares > 0, np.sqrt(self.squares / self.count), 1.0)

    def to_standard(self, value):
        return (value - self.mean) / self.std

    def to_units(self, value):
        return self.mean + self.std * value


class Persistence:
    def __init__(self, stream):
        self.value = 0.0

    def predict(self, x):
        return None, self.value

    def learn(self, features, y):
        self.value = y


class RunningMean(Persistence):
    count = 0

    def learn(self, features, y):
        self.count += 1
        self.value = self.value + (y - self.value) / self.count


class OnLags:
    """Keeps the latest inputs, and the scales of inputs and targets."""

    def __init__(self, stream, lags):
        self.n_inputs, self.n_outputs = stream.inputs.shape[1], stream.targets.shape[1]
        self.lags, self.recent = lags, None
        self.input_scale, self.target_scale = RunningScale(self.n_inputs), RunningScale(self.n_outputs)

    def raw_lags(self, x):
        earlier = np.tile(x, (self.lags, 1)) if self.recent is None else self.recent
        self.recent = np.vstack([x, earlier[:-1]])
        return self.recent

    def standard_lags(self, x):
        self.input_scale.add(x)
        return self.input_scale.to_standard(self.raw_lags(x)).ravel()

    def standard_target(self, y):
        self.target_scale.add(y)
        return self.target_scale.to_standard(y)


class LeastSquares(OnLags):
    """Recursive least squares, on one triangle of the covariance so that it stays symmetric."""

    def __init__(self, stream, lags, forgetting):
        super().__init__(stream, lags)
        size, self.forgetting = lags * self.n_inputs + 1, forgetting
        self.weights, self.covariance = np.zeros((size, self.n_outputs)), np.eye(size, order="F")

    def predict(self, x):
        features = np.append(self.standard_lags(x), 1.0)
        return features, self.target_scale.to_units(features @ self.weights)

    def learn(self, features, y):
        direction = blas.dsymv(1.0, self.covariance, features)
        rate = 1 / (self.forgetting + features @ direction)
        self.weights += np.outer(rate * direction, self.standard_target(y) - features @ self.weights)
        self.covariance = blas.dsyr(-rate, direction, a=self.covariance, overwrite_a=True)
        self.covariance /= self.forgetting


class EchoState(OnLags):
    """ReservoirPy: 100 units, and a least-squares readout of them, the input and a constant."""

    def __init__(self, stream, forgetting):
        super().__init__(stream, lags=1)
        inputs = {"input_scaling": 0.3 / np.sqrt(self.n_inputs), "input_connectivity": 1.0}
        bias = np.random.default_rng(0).uniform(-0.5, 0.5, 100)
        self.reservoir = nodes.Reservoir(100, lr=0.8, sr=0.9, bias=bias, seed=0, **inputs)
        self.readout = nodes.RLS(alpha=0.1, forgetting=forgetting, fit_bias=False, output_dim=self.n_outputs)

    def predict(self, x):
        scaled = self.standard_lags(x)
        features = np.concatenate([self.reservoir.step(scaled), scaled, [1.0]])
        return features, self.target_scale.to_units(self.readout.step(features))

    def learn(self, features, y):
        self.readout.partial_fit(features[None], self.standard_target(y)[None])


class RiverLinear(OnLags):
    """River's scaler and linear regression on 32 lags. Its default step diverges on most streams."""

    def __init__(self, stream, step=None):
        super().__init__(stream, lags=32)
        step = step or 0.03 / (self.lags * self.n_inputs)
        self.scaler = preprocessing.StandardScaler()
        self.models = [linear_model.LinearRegression(optim.SGD(step)) for _ in range(self.n_outputs)]

    def predict(self, x):
        raw = dict(enumerate(self.raw_lags(x).ravel().tolist()))
        self.scaler.learn_one(raw)
        features = self.scaler.transform_one(raw)
        return features, self.target_scale.to_units(np.array([m.predict_one(features) for m in self.models]))

    def learn(self, features, y):
        for model, target in zip(self.models, self.standard_target(y).tolist(), strict=True):
            model.learn_one(features, target)


class Snarimax:
    """River's SNARIMAX(8, 1, 2) for each target, iterated to the horizon. It learns as values arrive."""

    def __init__(self, stream):
        def model():
            regression = linear_model.LinearRegression(optim.SGD(0.001), intercept_lr=0.001)
            return time_series.SNARIMAX(8, 1, 2, regressor=preprocessing.StandardScaler() | regression)

        self.stream, self.models = stream, [model() for _ in stream.target_columns]

    def predict(self, x):
        for model, value in zip(self.models, x[self.stream.target_columns].tolist(), strict=True):
            model.learn_one(value)
        return None, [model.forecast(self.stream.horizon)[-1] for model in self.models]

    def learn(self, features, y):
        pass


TIMED_PEER = "echo state 0.9999"


def peers_for(stream):
    peers = {
        "River linear": RiverLinear,
        "River linear, default step": partial(RiverLinear, step=0.01),
        "RLS(32) 0.999": partial(LeastSquares, lags=32, forgetting=0.999),
        "RLS(32) 0.9999": partial(LeastSquares, lags=32, forgetting=0.9999),
        "RLS(4) 0.999": partial(LeastSquares, lags=4, forgetting=0.999),
        "echo state 0.999": partial(EchoState, forgetting=0.999),
        TIMED_PEER: partial(EchoState, forgetting=0.9999),
    }
    if stream.horizon:
        return {"persistence": Persistence, "SNARIMAX": Snarimax, **peers}
    return {"running mean": RunningMean, **peers}
