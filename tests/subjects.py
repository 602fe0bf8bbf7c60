"""The models that the conformance suite runs on.

Parts are found among the package's exports, so a new one joins the suite by being exported. Each cell meets
each algorithm, and the optimisers go round those pairs in turn.
"""

import dataclasses
import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

import streamrnn
from streamrnn import BPTT, AutoLearner, Elman, Forecaster, OnlineLearner, WilliamsZipser
from streamrnn.learner.design import LearnerDesign
from streamrnn.network.algorithm import Algorithm
from streamrnn.network.cell import Cell
from streamrnn.network.optimizer import Optimizer

REQUIRED_SETTINGS = {"n_hidden": 6, "h": 5, "lr": 0.002}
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
    is_forecaster: bool = False
    unbounded: bool = False
    raw_targets: bool = False  # never scaled
    takes_late_targets: bool = True

    def run(self, model, x, d):
        """Predictions of d[t], each made before d[t] was seen."""
        if self.is_forecaster:
            return np.concatenate([[0.0], model.run(d, x).mean[:-1, 0]])
        resets = (model.ticks + np.arange(len(x))) % EPOCH == 0 if self.unbounded else None
        return model.run(x, d, resets=resets)[:, 0]

    def all_outputs(self, model, x, d):
        if self.is_forecaster:
            return np.column_stack(model.run(d, x))
        return self.run(model, x, d)[:, None]

    def step(self, model, x, d):
        if self.is_forecaster:
            return np.hstack(model.update(d, x))
        if self.unbounded and model.ticks % EPOCH == 0:
            model.reset()
        return model.step(x, d)


def _label(setting):
    if not dataclasses.is_dataclass(setting):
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


def _pairs():
    optimizers = itertools.cycle(exported(Optimizer))
    for cell, algorithm in itertools.product(exported(Cell), exported(Algorithm)):
        for optimizer in itertools.islice(optimizers, len(exported(Optimizer))):
            try:
                LearnerDesign(1, 1, cell, algorithm, optimizer).build()
            except ValueError:  # a pairing that is refused with its reason
                continue
            if cell._output_range() and hasattr(optimizer, "lr"):  # unscaled targets give small gradients
                optimizer = dataclasses.replace(
                    optimizer, lr=0.1 if isinstance(optimizer, streamrnn.SGD) else 0.01
                )
            yield learner_subject(cell=cell, algorithm=algorithm, optimizer=optimizer)
            break
        if algorithm == exported(Algorithm)[-1]:
            next(optimizers)


SUBJECTS = [
    learner_subject(),
    learner_subject(dtype="float32", lags=3),
    learner_subject(cell=Elman(6, "relu"), algorithm=BPTT(None)),
    learner_subject(cell=Elman(6), algorithm=BPTT(6, stride=3), optimizer=streamrnn.SGD(0.001, momentum=0.5)),
    learner_subject(cell=Elman(6), optimizer=streamrnn.Kalman(), dtype="float32"),
    learner_subject(cell=WilliamsZipser(6, "tanh", teacher_forcing=True)),
    *_pairs(),
    Subject("AutoLearner", partial(AutoLearner, 1)),
    Subject("Forecaster", partial(Forecaster, n_inputs=1), is_forecaster=True, takes_late_targets=False),
]


def plant(ticks, seed, subject=None):
    """y(t) = 0.8 y(t-1) + tanh(u(t-1)) + noise. Targets that are never scaled are put between 0 and 1."""
    rng = np.random.default_rng(seed)
    u, y = rng.normal(size=ticks), 0.03 * rng.normal(size=ticks)
    drive = np.tanh(u)
    for t in range(1, ticks):
        y[t] += 0.8 * y[t - 1] + drive[t - 1]
    return u, (0.5 + y / 8 if subject and subject.raw_targets else y)


def saved_arrays(model):
    return {name: place.view(model._buffer).copy() for name, place in model._layout.saved.items()}


def assert_same_state(a, b):
    first, second = saved_arrays(a), saved_arrays(b)
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)
