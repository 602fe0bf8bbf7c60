"""pandas and Polars frames and series, with their nulls, as the arguments of `run`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from streamrnn import AutoLearner, Fleet, Forecaster, OnlineLearner

COLUMNS = {
    "real": [None if tick % 7 == 3 else np.sin(tick).item() for tick in range(60)],
    "whole": [None if tick % 5 == 4 else tick % 3 for tick in range(60)],
    "flag": [None if tick % 11 == 2 else tick % 2 == 0 for tick in range(60)],
    "key": ["a", "b", "c"] * 20,
}
NUMERIC = ["real", "whole", "flag"]
ARRAY = np.array([COLUMNS[name] for name in NUMERIC], float).T
FRAMES = {
    "pandas": lambda: pd.DataFrame(COLUMNS, index=range(60, 0, -1)),
    "pandas nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "polars": lambda: pl.DataFrame(COLUMNS),
}


@pytest.fixture(params=FRAMES)
def frame(request):
    return FRAMES[request.param]()


def test_frames(frame):
    given = frame[NUMERIC]
    assert_array_equal(OnlineLearner(3, 3).run(given, given), OnlineLearner(3, 3).run(ARRAY, ARRAY))


@pytest.mark.parametrize("name", NUMERIC)
def test_series(frame, name):
    expected = AutoLearner(1).run(ARRAY[:, NUMERIC.index(name)], ARRAY[:, 0])
    assert_array_equal(AutoLearner(1).run(frame[name], frame["real"]), expected)


def test_class_labels(frame):
    ours, theirs = (OnlineLearner(1, 3, loss="cross_entropy") for _ in range(2))
    assert_array_equal(ours.run(frame["real"], frame["whole"]), theirs.run(ARRAY[:, 0], ARRAY[:, 1]))


def test_a_fleet_of_forecasters(frame):
    ours, theirs = (Fleet(Forecaster(n_inputs=2)) for _ in range(2))
    forecast = ours.run(frame["key"], frame["real"], frame[["whole", "flag"]])
    assert_array_equal(forecast.mean, theirs.run(COLUMNS["key"], ARRAY[:, 0], ARRAY[:, 1:]).mean)
    assert list(ours.keys()) == ["a", "b", "c"]


def test_a_column_of_text_is_refused(frame):
    learner = OnlineLearner(2)
    with pytest.raises(ValueError, match="X must hold real numbers, not text"):
        learner.run(frame[["real", "key"]])
    assert learner.ticks == 0
