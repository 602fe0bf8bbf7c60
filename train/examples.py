"""Training examples, recorded from simulated streams by the forecaster's own kernels.

An example is a window of ticks, a few origins within it, and for each origin a few steps and their outcomes.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from streamrnn.linalg import Vector64, as_matrix, copy
from streamrnn.linalg.views import address_of, moved_to
from streamrnn.models.base.model import Model, Tables
from streamrnn.models.forecaster.pretrained import features
from streamrnn.models.forecaster.pretrained.features import N_GIVEN, N_INPUTS, N_STEP_ROWS, Features
from streamrnn.models.forecaster.pretrained.lags import N_KEYS, N_LAGS, N_OFFSETS
from streamrnn.models.forecaster.pretrained.summary import N_SIZES
from streamrnn.runtime.block import kernel, setting
from streamrnn.runtime.root import Design, ModelBlock
from streamrnn.stream.clock import DAY
from train.simulator.noise import log_uniform, pick
from train.simulator.series import MONDAY, simulate

WINDOW, BURN_IN, N_ORIGINS, N_STEPS = 40, 20, 3, 8
# What the recorder is told of a tick: the addresses to write to, if any, and about the tick.
INPUTS_AT, ORIGIN_AT, GAP, DAY_TYPE, IS_BREAK, N_ORDERS = range(6)


def origin_record(n_steps):
    return np.dtype(
        [
            ("steps", "f4", (N_STEP_ROWS, n_steps)),
            ("keys", "f4", (N_KEYS, N_LAGS)),
            ("offsets", "f4", (N_OFFSETS, N_LAGS)),
            ("sizes", "f4", N_SIZES),
        ]
    )


class Recorder(ModelBlock):
    features: Features = setting()
    n_steps: int = setting()

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        own = self.features
        if inputs[IS_BREAK]:
            own.forget()
            own.summary.learned = 0
        own.history.skip(int(inputs[GAP]) - 1)
        own.take(targets[0], inputs[GAP], inputs[DAY_TYPE], True)
        results[0] = own.summary.scale
        if inputs[INPUTS_AT]:
            own.lags.choose(own.period)
            own.describe_tick()
            copy(moved_to(own.inputs, int(inputs[INPUTS_AT])), own.inputs)
        if inputs[ORIGIN_AT]:
            table = as_matrix(moved_to(own.history.values, int(inputs[ORIGIN_AT])), N_STEP_ROWS, self.n_steps)
            own.describe_steps(table)
            at = address_of(table) + 4 * N_STEP_ROWS * self.n_steps
            for row in range(N_KEYS + N_OFFSETS):
                source = own.lags.keys[row] if row < N_KEYS else own.lags.offsets[row - N_KEYS]
                copy(moved_to(source, at + 4 * row * N_LAGS), source)
            copy(moved_to(own.sizes, at + 4 * (N_KEYS + N_OFFSETS) * N_LAGS), own.sizes)
        return 0

    @kernel
    def reset(self) -> int:
        self.features.restart()
        return 0


@dataclass(frozen=True)
class RecorderDesign(Design):
    interval: float
    n_steps: int

    def build(self):
        sizes = {"n_inputs": N_ORDERS, "n_targets": 1, "n_results": 1, "n_steps": self.n_steps}
        return Recorder(features=Features(self.interval), **sizes)


class _Recording(Model):
    _design_class = RecorderDesign


@cache
def _recorder(interval, n_steps):
    return _Recording(RecorderDesign(interval, n_steps), seed=0)


def record(series, described, origins, steps, first=0):
    """The inputs of the readings `described`, and a record and a scale for each of `origins` among them.

    Both count readings, not ticks. `steps` has a row for each origin, and must lie within the series.
    At the reading `first`, the model is reset: all that stays of those before is its history.
    """
    ticks, interval = np.flatnonzero(~np.isnan(series.values)), series.interval or 0.0
    days = (series.times - MONDAY) / DAY
    day_types = ((days % 7 >= 5) | series.is_holiday) * (0 < interval <= DAY)
    inputs = np.zeros((len(described), N_INPUTS), np.float32)
    records = np.zeros(len(origins), origin_record(steps.shape[1]))
    ahead = ticks[origins, None] + steps
    records["steps"][:, :N_GIVEN] = np.stack([steps, day_types[ahead], days[ahead] % 1], axis=1)

    ticks = ticks[: described[-1] + 1]
    orders = np.zeros((len(ticks), N_ORDERS))
    orders[described, INPUTS_AT] = inputs.ctypes.data + inputs.strides[0] * np.arange(len(inputs))
    orders[origins, ORIGIN_AT] = records.ctypes.data + records.strides[0] * np.arange(len(records))
    orders[:, GAP], orders[:, DAY_TYPE] = np.diff(ticks, prepend=ticks[0] - 1), day_types[ticks]
    orders[first, IS_BREAK] = 1
    recorder = _recorder(float(interval), steps.shape[1])
    recorder.reset()
    scales = recorder._run_tables(Tables(orders, series.values[ticks, None] - series.values[ticks[0]]))
    return inputs, records, scales[origins, 0]


def _longest_step(rng, period):
    kind = pick(rng, {"next": 1, "short": 2, "season": 5 if period else 0, "any": 3, "long": 1})
    if kind == "season":
        return min(round(period * rng.choice([1, 1, 2 if period < 20 else 1])), 288)
    low, high = {"next": (1, 2), "short": (2, 8), "any": (8, 64), "long": (64, 1000)}[kind]
    return int(log_uniform(rng, low, high))


def _replace_start(rng, series, count):
    """What came before a reset may be the same stream, out of step if it has no clock, or another site."""
    values = series.values
    if rng.random() < 0.5:
        other = simulate(rng, count, series.interval).values
        size = np.abs(np.nan_to_num(values)).mean() / (np.abs(np.nan_to_num(other)).mean() + 1e-12)
        values[:count] = (
            other * size * rng.choice([1, log_uniform(rng, 0.3, 3), log_uniform(rng, 0.001, 1000)])
        )
    elif not series.interval:
        values[:count] = np.roll(values[:count], rng.integers(count))


def examples_of_a_stream(rng):
    """Arrays with a first axis for the windows, by name. None if the stream turns out to be of no use."""
    length = int(
        log_uniform(rng, *pick(rng, {(45, 300): 3, (300, 1500): 4, (1500, features.CAPACITY * 1.2): 2.5}))
    )
    n_earlier = int(log_uniform(rng, 100, features.CAPACITY)) if rng.random() < 0.12 else 0
    length += n_earlier
    series = simulate(rng, length + min(length - n_earlier, 1000))
    if n_earlier:
        _replace_start(rng, series, n_earlier)
    longest = min(_longest_step(rng, series.period), len(series.values) - length)
    ticks = np.flatnonzero(~np.isnan(series.values[:length]))
    first = np.searchsorted(ticks, n_earlier)
    if len(ticks) - first < WINDOW:
        return None
    n_windows = 3 + int(np.sqrt(length - n_earlier) / 3)
    ends = (len(ticks) - first) * rng.random(n_windows) ** 1.3
    starts = first + np.where(ends < WINDOW, 0, ends.astype(int) - WINDOW + 1)
    # A stream's first window needs no burn-in, and teaches how to start.
    burn_in = np.where(starts == first, 1, BURN_IN)[:, None]
    places = burn_in + ((WINDOW - burn_in) * rng.random((n_windows, N_ORIGINS))).astype(int)
    described, windows = np.unique(starts[:, None] + np.arange(WINDOW), return_inverse=True)
    origins, which = np.unique(starts[:, None] + places, return_inverse=True)
    steps = 1 + (longest * rng.random((len(origins), N_STEPS)) ** 1.25).astype(int)
    inputs, records, scales = record(series, described, origins, steps, first)
    changes = series.values[ticks[origins, None] + steps] - series.values[ticks[origins, None]]
    unit = np.sqrt(np.mean(np.nan_to_num(changes) ** 2))
    if not unit > 0:
        return None
    which = which.reshape(places.shape)
    return {
        "inputs": inputs[windows.reshape(n_windows, WINDOW)],
        "is_first": starts == first,
        "places": places,
        **{name: records[name][which] for name in records.dtype.names},
        "scales": (scales[which] / unit).astype(np.float32),
        "changes": (changes[which] / unit).astype(np.float32),
    }
