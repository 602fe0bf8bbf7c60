"""The models that the conformance suite runs on.

Parts are found among the package's exports, so a new one joins the suite by being exported. Each cell meets
each algorithm, and the optimisers go round those pairs in turn. What depends on a part, and not on a pair,
is tested on `EACH_PART`.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pytest

import streamrnn
from streamrnn import BPTT, LRU, AutoLearner, Elman, Forecaster, Monitor, OnlineLearner, Stack, WilliamsZipser
from streamrnn.models.learner.design import LearnerDesign
from streamrnn.rnn.network.algorithm import Algorithm
from streamrnn.rnn.network.cell import Cell
from streamrnn.rnn.network.loss import Loss
from streamrnn.rnn.network.optimizer import Optimizer

REQUIRED_SETTINGS = {"n_hidden": 6, "h": 5, "lr": 0.002, "q": 0.5, "layers": (LRU(6), LRU(6))}
EPOCH = 20


def exported(kind):
    """One of each exported part of this kind, with defaults for all settings that have them."""
    classes = [part for part in map(streamrnn.__dict__.get, streamrnn.__all__) if isinstance(part, type)]
    return [
        part(
            **{
                f.name: REQUIRED_SETTINGS[f.name]
                for f in dataclasses.fields(part)
                if f.default is dataclasses.MISSING
            }
        )
        for part in classes
        if issubclass(part, kind)
    ]


@dataclasses.dataclass
class Subject:
    """Makes models of one input and one output, and drives any of them in the same way."""

    name: str
    make: Callable
    takes_readings: bool = False  # by `update`, as a Forecaster and a Monitor do
    predicts: bool = True
    unbounded: bool = False
    raw_targets: bool = False  # never scaled
    takes_late_targets: bool = True

    def run(self, model, x, d):
        """Predictions of d[t], each made before d[t] was seen. A monitor gives its last score."""
        if self.takes_readings:
            return np.concatenate([[0.0], self.all_outputs(model, x, d)[:-1, 0]])
        resets = (model.ticks + np.arange(len(x))) % EPOCH == 0 if self.unbounded else None
        return model.run(x, d, resets=resets)[:, 0]

    def all_outputs(self, model, x, d):
        if self.takes_readings:
            return np.hstack(
                [field.reshape(len(d), math.prod(field.shape[1:])) for field in self._arrays(model.run(d, x))]
            )
        return self.run(model, x, d)[:, None]

    def step(self, model, x, d):
        if self.takes_readings:
            return np.hstack([np.ravel(field) for field in self._arrays(model.update(d, x))])
        if self.unbounded and model.ticks % EPOCH == 0:
            model.reset()
        return model.step(x, d)

    def _arrays(self, results):
        return results if self.predicts else [results.scores]


def _label(setting):
    if not dataclasses.is_dataclass(setting) or isinstance(setting, Stack):
        return str(setting)
    values = [
        getattr(setting, f.name) for f in dataclasses.fields(setting) if getattr(setting, f.name) != f.default
    ]
    return f"{type(setting).__name__}({','.join(map(str, values))})"


def learner_subject(**settings):
    cell, algorithm = settings.get("cell", Elman(16)), settings.get("algorithm", streamrnn.RTRL())
    return Subject(
        "-".join(map(_label, settings.values())) or "defaults",
        partial(OnlineLearner, 1, **settings),
        unbounded=algorithm._keeps_all_history(),
        raw_targets=cell._output_range() is not None,
        takes_late_targets=not getattr(cell, "teacher_forcing", False),
    )


def reading_subject(name, make, predicts=True):
    return Subject(
        name, partial(make, n_inputs=1), takes_readings=True, predicts=predicts, takes_late_targets=False
    )


def _brisk(optimizer, cell, algorithm):
    """With a rate at which the pair learns the plant in a few thousand ticks."""
    if not hasattr(optimizer, "lr"):
        return optimizer
    if isinstance(optimizer, streamrnn.SGD):
        rate = 1.0 if cell._output_range() else 0.005  # unscaled targets give small gradients
        rate *= 0.4 if isinstance(algorithm, streamrnn.UORO) else 1  # whose gradients are noisy
    else:
        rate = (0.02 if cell._output_range() else 0.003) * (4 if algorithm._waits_for_reset() else 1)
    return dataclasses.replace(optimizer, lr=rate)


def _pairs():
    optimizers = itertools.cycle(exported(Optimizer))
    for cell, algorithm in itertools.product(exported(Cell), exported(Algorithm)):
        for optimizer in itertools.islice(optimizers, len(exported(Optimizer))):
            try:
                LearnerDesign(1, 1, cell, algorithm, optimizer).build()
            except ValueError:  # a pairing that is refused with its reason
                continue
            yield learner_subject(
                cell=cell, algorithm=algorithm, optimizer=_brisk(optimizer, cell, algorithm)
            )
            break
        if algorithm == exported(Algorithm)[-1]:
            next(optimizers)


def _with_each_part(subjects):
    """Few of them, among which is every part."""
    chosen, unseen = [], {type(part) for kind in (Cell, Algorithm, Optimizer) for part in exported(kind)}

    def new_parts(subject):
        return unseen & set(map(type, subject.make.keywords.values()))

    while new_parts(best := max(subjects, key=lambda subject: len(new_parts(subject)))):
        chosen.append(best)
        unseen -= new_parts(best)
    assert not unseen
    return chosen


_PAIRS = list(_pairs())
_VARIED = [
    learner_subject(),
    learner_subject(dtype="float32", lags=3),
    learner_subject(cell=Elman(6, "relu"), algorithm=BPTT(None)),
    learner_subject(cell=Elman(6), algorithm=BPTT(6, stride=3), optimizer=streamrnn.SGD(0.001, momentum=0.5)),
    learner_subject(cell=Elman(6), optimizer=streamrnn.Kalman(), dtype="float32"),
    learner_subject(cell=WilliamsZipser(6, "tanh", teacher_forcing=True)),
    learner_subject(cell=Stack(streamrnn.GRU(4), Elman(4)), algorithm=BPTT(5)),
    *(learner_subject(loss=loss) for loss in exported(Loss)),
    Subject("linear", partial(OnlineLearner, 1, cell=None, lags=12)),
    Subject("traced", partial(OnlineLearner, 1, cell=Elman(6), trace_decay=0.9), takes_late_targets=False),
]
_UNTUNED = [
    Subject("AutoLearner", partial(AutoLearner, 1)),
    Subject(
        "AutoLearner-prompt", partial(AutoLearner, 1, max_delay=6, min_delay=0), takes_late_targets=False
    ),
    reading_subject("Forecaster", Forecaster),
    reading_subject("Forecaster-path", partial(Forecaster, 1, range(1, 7))),
    reading_subject("Forecaster-learners", partial(Forecaster, 1, [1, 3], learner=OnlineLearner)),
    reading_subject("Monitor", Monitor, predicts=False),
]
SUBJECTS = [*_VARIED, *_PAIRS, *_UNTUNED]
EACH_PART = [*_VARIED, *_with_each_part(_PAIRS), *_UNTUNED]
EACH_CLASS = [SUBJECTS[0], *_UNTUNED]


def plant(ticks, seed, subject=None):
    """y(t) = 0.8 y(t-1) + tanh(u(t-1)) + noise. Targets that are never scaled are put between 0 and 1."""
    rng = np.random.default_rng(seed)
    u, y = rng.normal(size=ticks), 0.03 * rng.normal(size=ticks)
    drive = np.tanh(u)
    for t in range(1, ticks):
        y[t] += 0.8 * y[t - 1] + drive[t - 1]
    return u, (0.5 + y / 8 if subject and subject.raw_targets else y)


def gappy(ticks, subject, seed=0):
    x, d = plant(ticks, seed, subject)
    rng = np.random.default_rng(seed)
    x[rng.random(ticks) < 0.1], d[rng.random(ticks) < 0.3] = np.nan, np.nan
    return x, d


def for_each(subjects):
    return pytest.mark.parametrize("subject", subjects, ids=lambda subject: subject.name)


def saved_arrays(model):
    return {name: place.view(model._buffer).copy() for name, place in model._layout.saved.items()}


def assert_same_state(a, b):
    first, second = saved_arrays(a), saved_arrays(b)
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


def is_specialized(model):
    """Whether the table that its kernels are called through has any but the general ones."""
    plan, code = model._layout.plan, model._layout.code
    table = code._tables[code.addresses.index(model._table_address)]
    return any(table[at] != kernel.address() for at, (*_, kernel) in plan.calls.items())
