"""Columns by name, missing values in any form, and options that cannot be assigned."""

import copy
import pickle
from collections import deque

import numpy as np
import pandas as pd
import polars as pl
import pytest
from subjects import assert_same_state

from streamrnn import SGD, Elman, Fleet, OnlineLearner

pytestmark = pytest.mark.filterwarnings("error")

X, D = np.random.default_rng(0).normal(size=(40, 3)), np.random.default_rng(1).normal(size=(40, 2))
INPUTS, TARGETS = pd.DataFrame(X, columns=["b", "c", "a"]), pd.DataFrame(D, columns=[7, 3])


def small(**options):
    return OnlineLearner(3, 2, cell=Elman(3), **options)


def pair():
    """A learner with names, and its twin with none."""
    named, plain = small(), small()
    np.testing.assert_array_equal(named.run(INPUTS, TARGETS), plain.run(X, D))
    return named, plain


def as_mapping(frame):
    return frame.to_dict("list")


@pytest.mark.parametrize("form", [pd.DataFrame, as_mapping, lambda frame: pl.DataFrame(as_mapping(frame))])
@pytest.mark.parametrize("duplicate", [lambda model: model, copy.deepcopy, pickle.dumps])
def test_columns_in_another_order_are_matched_by_name(form, duplicate):
    named, plain = pair()
    named = pickle.loads(copied) if isinstance(copied := duplicate(named), bytes) else copied
    np.testing.assert_array_equal(named.run(form(INPUTS[["a", "b", "c"]]), TARGETS[[3, 7]]), plain.run(X, D))
    assert_same_state(named, plain)


def test_a_row_may_be_a_mapping_or_a_frames_row_and_an_absent_name_is_missing():
    named, plain = pair()
    np.testing.assert_array_equal(named.predict({"a": 1, "b": 2}), plain.predict([2, None, 1]))
    np.testing.assert_array_equal(named.step({"a": 1, "b": 2}, {3: 5}), plain.step([2, None, 1], [None, 5]))
    named.learn({7: 1}), plain.learn([1, None])
    named.step(INPUTS[["c", "a", "b"]].iloc[4], TARGETS[[3, 7]].iloc[4]), plain.step(X[4], D[4])
    named.step(INPUTS["a"][5:8], {}), plain.step(X[5:8, 2])
    named.run({"c": X[:, 1]}, {}), plain.run(X * [np.nan, 1, np.nan])
    assert_same_state(named, plain)


def test_a_frame_with_other_names_is_read_by_position_with_a_warning():
    named, plain = pair()
    with pytest.warns(RuntimeWarning, match="read by position") as caught:
        outputs = named.run(INPUTS.set_axis(["a", "b", "z"], axis=1))
    np.testing.assert_array_equal(outputs, plain.run(X))
    assert caught[0].filename == __file__


def test_a_mapping_with_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match=r"names among \['b', 'c', 'a'\], not 'z'"):
        pair()[0].step({"a": 1, "z": 2})
    with pytest.raises(ValueError, match="all 3 names the first time"):
        small().step({"a": 1})


def test_a_call_that_fails_or_changes_nothing_gives_no_names():
    learner = small()
    learner.predict({"a": 1, "b": 2, "c": 3})
    copy.deepcopy(learner).run(INPUTS)
    with pytest.raises(ValueError, match="D must"):
        learner.run(INPUTS, D[1:])
    assert pickle.dumps(learner) == pickle.dumps(small())


def test_a_fleets_models_share_their_names():
    fleet, plain = Fleet(small()), small()
    fleet.step("first", {"b": 1, "c": 2, "a": 3})
    fleet = pickle.loads(pickle.dumps(fleet))
    np.testing.assert_array_equal(fleet.run(["next"] * 40, INPUTS[["a", "b", "c"]], D), plain.run(X, D))
    (other := small()).step({"a": 1, "b": 2, "c": 3})
    with pytest.raises(ValueError, match="columns of x must be"):
        fleet["other"] = other
    assert "other" not in fleet


MASKED = np.ma.array([1.0, 9.0, 3.0], mask=[0, 1, 0])


@pytest.mark.parametrize(
    "row",
    [
        [1, pd.NA, 3],
        (1, np.ma.masked, 3),
        MASKED,
        MASKED.astype(int),
        list(MASKED),
        np.array([1, pd.NA, 3]),
        pd.array([1, None, 3]),
        pd.Series([1, None, 3], dtype="Float32"),
    ],
    ids=lambda row: type(row).__name__,
)
def test_na_and_masked_values_are_missing_in_every_call(row):
    def calls(row):
        learner, fleet = OnlineLearner(3, 3, cell=Elman(3)), Fleet(OnlineLearner(3, 3, cell=Elman(3)))
        learner.run(X, X), learner.step(row, row), learner.step(row), learner.learn(row)
        learner.run([row, X[0], row], deque([row, row, X[1]]))
        fleet.run([1, 1], [row, row], (row, row)), fleet.step(1, row, row)
        return learner, fleet[1], learner.predict(row)

    ours, expected = calls(row), calls([1, np.nan, 3])
    assert_same_state(ours[0], expected[0]), assert_same_state(ours[1], expected[1])
    np.testing.assert_array_equal(ours[2], expected[2])


@pytest.mark.parametrize("missing", [pd.NA, np.ma.masked])
def test_a_lone_missing_value_serves_as_an_input_or_a_class(missing):
    learner = OnlineLearner(1, 3, cell=Elman(3), loss="cross_entropy")
    learner.step(missing, missing), learner.run([missing, 1], [2, missing])
    assert (learner.stats.missing_inputs, learner.stats.targets) == (2, 1)


def test_an_option_cannot_be_assigned():
    learner, fleet = small(), Fleet(small())
    for model, name in ((learner, "optimizer"), (learner, "n_inputs"), (fleet, "threads")):
        with pytest.raises(AttributeError, match=f"{name} is fixed"):
            setattr(model, name, SGD(0.1))
    learner.label, fleet.max_bytes = "pump", 10**6
    assert (learner.label, fleet.max_bytes) == ("pump", 10**6)
