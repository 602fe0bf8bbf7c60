"""Fleet: each key is a model of its own."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from subjects import assert_same_state, plant

import streamrnn
from streamrnn import BPTT, FPBPTT, AutoLearner, Elman, Fleet, Forecaster, Monitor, OnlineLearner
from streamrnn.models.fleet import numbering, workers

X, D = plant(3000, 0)
KEYS = np.random.default_rng(0).zipf(1.5, 3000) % 23
TEMPLATES = {
    "learner": lambda: OnlineLearner(1, cell=Elman(8), algorithm=FPBPTT(3), max_delay=2),
    "auto": lambda: AutoLearner(1),
    "forecaster": lambda: Forecaster(1, [1, 3], n_inputs=1),
}


def columns(results):
    fields = results if isinstance(results, tuple) else [results]
    return np.column_stack([field.reshape(len(field), -1) for field in fields])


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("kind", TEMPLATES)
def test_each_key_gets_what_a_warm_solo_model_would_whatever_the_others_get(kind, threads):
    template = TEMPLATES[kind]()
    template.run(X[:100], D[:100])
    fleet = Fleet(template, threads=threads)
    x = np.where(KEYS == 2, np.resize([1e200, np.nan, -1e20], 3000), X)
    results = np.vstack(
        [columns(fleet.run(KEYS[rows], x[rows], D[rows])) for rows in np.split(np.arange(3000), [7])]
    )
    assert list(fleet.keys()) == list(dict.fromkeys(KEYS.tolist()))
    for key in fleet:
        solo = copy.deepcopy(template)
        own = np.equal(KEYS, key)
        np.testing.assert_array_equal(results[own], columns(solo.run(x[own], D[own])))
        assert_same_state(fleet[key], solo)


def test_single_calls_and_resets_mirror_the_template():
    ran, stepped, resets = Fleet(OnlineLearner(1)), Fleet(OnlineLearner(1)), np.arange(200) % 17 == 16
    expected = ran.run(KEYS[:200], X[:200], D[:200], resets=resets)
    for t in range(200):
        if resets[t] and KEYS[t] in stepped:
            stepped.reset(KEYS[t])
        assert stepped.predict(KEYS[t], X[t]) == stepped.step(KEYS[t], X[t]) == expected[t]
        stepped.learn(KEYS[t], D[t])
    forecasts = Fleet(Forecaster())
    assert forecasts.update("a", 3.0).mean == 3
    with pytest.raises(TypeError, match="Forecaster, which has no step"):
        forecasts.step("b", 1.0)
    assert list(forecasts) == ["a"]


def test_keys():
    fleet = Fleet(OnlineLearner(1))
    fleet.run([7, "7", np.int8(7), np.str_("7"), 2**70], X[:5])
    fleet.run(np.array(["7", "b"]), X[:2])
    assert [(type(key), fleet[key].ticks) for key in fleet] == [(int, 2), (str, 3), (int, 1), (str, 1)]
    for keys in ([7.0], [True], [None], np.array([7.0]), "7"):
        with pytest.raises(TypeError, match="keys must be"):
            fleet.run(keys, X[:1])
    with pytest.raises(ValueError, match="one key for each of the 2 rows"):
        fleet.run(["c"], X[:2])
    with pytest.raises(ValueError, match="x must"):
        fleet.step("c", [1, 2])
    for call in (lambda: fleet["c"], lambda: fleet.learn("c", 1), lambda: fleet.__delitem__("c")):
        with pytest.raises(KeyError):
            call()
    assert len(fleet) == 4


@pytest.mark.parametrize(
    ("dtype", "least"), [(np.int8, -128), (np.int8, 0), (np.uint64, 2**64 - 128), (np.int64, -(2**63))]
)
def test_an_array_of_integers_is_the_same_as_a_list_of_them(dtype, least):
    span = 256 if least == -128 else 128
    keys = [least + offset for offset in np.random.default_rng(0).integers(0, span, 1500).tolist()]
    listed, packed = Fleet(OnlineLearner(1)), Fleet(OnlineLearner(1))
    expected = listed.run(keys, X[:1500], D[:1500])
    np.testing.assert_array_equal(packed.run(np.array(keys, dtype), X[:1500], D[:1500]), expected)
    assert list(packed) == list(listed)


@pytest.mark.parametrize("dtype", ["U3", ">U4", "U9"])
def test_an_array_of_text_is_the_same_as_its_keys_numbers(dtype):
    """The names differ only in their last character, or in their length, and are not adjacent in memory."""
    names = ["", *("é" * (int(dtype[-1]) - 1) + last for last in ["", *"abcdefghijklmnopqrstu"])]
    numbered, named = Fleet(OnlineLearner(1)), Fleet(OnlineLearner(1))
    keys = np.array(names, dtype)[KEYS].repeat(2)[::2]
    np.testing.assert_array_equal(named.run(keys, X, D), numbered.run(KEYS, X, D))
    assert list(named) == [names[key] for key in numbered]


@pytest.mark.parametrize("n_keys", [5, 200, 2000])
def test_rows_are_grouped_across_pieces_however_many_keys_there_are(n_keys, monkeypatch):
    """Keys that fit the first table, the second, and neither. Every table of a run has its own rows."""
    monkeypatch.setattr(numbering, "_USUAL_KEYS", 15)
    monkeypatch.setattr(workers, "MOST_ROWS", 701)
    rng, template = np.random.default_rng(0), OnlineLearner(1, cell=Elman(3))
    keys, resets, weights = rng.integers(n_keys, size=3000), rng.random(3000) < 0.05, rng.random(3000)
    outputs = Fleet(template, threads=2).run(keys, X, D, resets=resets, weights=weights)
    for key in np.unique(keys)[::3]:
        own = keys == key
        expected = copy.deepcopy(template).run(X[own], D[own], resets=resets[own], weights=weights[own])
        np.testing.assert_array_equal(outputs[own], expected)


def test_a_live_model_outlasts_growth_and_its_own_deletion():
    fleet = Fleet(OnlineLearner(1))
    fleet.step("a", 1.0)
    live = fleet["a"]
    fleet.run(range(1000), X[:1000]), live.step(2.0)
    assert fleet["a"].ticks == 2
    del fleet["a"]
    fleet.step("b", 1.0), live.step(3.0)
    assert (live.ticks, fleet["b"].ticks, "a" in fleet) == (3, 1, False)


def test_the_memory_limit_refuses_a_new_key_and_loses_nothing():
    template = OnlineLearner(1)
    fleet = Fleet(template, max_bytes=2 * template._layout.nbytes)
    fleet.step("a", 1.0)
    with pytest.raises(MemoryError, match="no room for the new key 'c'"):
        fleet.run(["a", "b", "c"], X[:3])
    assert (list(fleet), fleet["a"].ticks) == (["a"], 1)
    fleet.max_bytes *= 2
    assert len(fleet.run(["a", "b", "c"], X[:3])) == len(fleet) == 3


@pytest.mark.parametrize("kind", TEMPLATES)
def test_one_checkpoint_holds_the_whole_fleet_and_its_template(kind, tmp_path):
    template = TEMPLATES[kind]()
    template.run(X[:50], D[:50])
    fleet = Fleet(template, threads=2, max_bytes=10**9)
    assert len(pickle.loads(pickle.dumps(fleet))) == 0
    fleet.run([*KEYS[:500].tolist(), "=\n7", "\ud800"], X[:502], D[:502])
    del fleet[3]
    fleet.save(tmp_path / "fleet")
    twins = streamrnn.load(tmp_path / "fleet"), copy.deepcopy(fleet)
    expected = columns(fleet.run(KEYS[500:900], X[500:900], D[500:900]))
    for twin in twins:
        np.testing.assert_array_equal(columns(twin.run(KEYS[500:900], X[500:900], D[500:900])), expected)
        assert (list(twin), twin.max_bytes) == (list(fleet), 10**9)


def test_a_template_that_grows_is_refused():
    with pytest.raises(ValueError, match="cannot keep all history"):
        Fleet(OnlineLearner(1, algorithm=BPTT(None)))


def test_assignment_puts_a_copy_in_a_keys_place():
    fleet, trained = Fleet(OnlineLearner(1)), OnlineLearner(1, seed=3)
    trained.run(X[:50], D[:50]), fleet.step("a", 1.0)
    live = fleet["a"]
    fleet["a"] = fleet["b"] = trained
    expected = trained.run(X[50:60], D[50:60])
    np.testing.assert_array_equal(live.run(X[50:60], D[50:60]), expected)
    np.testing.assert_array_equal(fleet.run(["b"] * 10, X[50:60], D[50:60]), expected)
    with pytest.raises(ValueError, match="design of the template"):
        fleet["c"] = OnlineLearner(1, cell=Elman(3))
    with pytest.raises(TypeError, match="holds models"):
        fleet["c"] = fleet
    assert list(fleet) == ["a", "b"]


def test_a_format_1_learner_joins_a_fleet_whose_template_prints_the_same(tmp_path):
    old = streamrnn.load(Path(__file__).parents[2] / "stored/v1/elman-rtrl-adam.npz")
    fleet = Fleet(eval(repr(old), vars(streamrnn).copy()))
    fleet["old"] = old
    fleet.save(tmp_path / "fleet.npz")
    x, d = (np.random.default_rng(0).normal(size=(40, n)) for n in (old._root.n_inputs, old._root.n_targets))
    x[:25], d[:25] = 0.0, 0.0  # A new learner would take what follows for a start-up.
    found = streamrnn.load(tmp_path / "fleet.npz").run(["old"] * 40, x, d)
    np.testing.assert_array_equal(found, old.run(x, d))


@pytest.mark.parametrize("kind", [Forecaster, Monitor])
@pytest.mark.parametrize("is_stepped", [False, True])
def test_a_new_key_has_its_own_clock_unless_it_continues_the_templates(kind, is_stepped):
    template = kind(interval=60)
    template.run(D[:300], times=60.0 * np.arange(1000, 1300))
    fleet, starts = Fleet(template), {"earlier": 0, "within": 1100, "next": 1300, "later": 1500}
    keys = list(starts) * 10
    times = 60.0 * (np.array([starts[key] for key in keys]) + np.arange(40) // 4)
    if is_stepped:
        for key, value, time in zip(keys, D, times, strict=False):
            fleet.update(key, value, time=time)
    else:
        for rows in slice(0, 2), slice(2, 40):
            fleet.run(keys[rows], D[rows], times=times[rows])
    for number, key in enumerate(starts):
        solo = copy.deepcopy(template)
        if key != "next":
            solo.reset()
        solo.run(D[number:40:4], times=times[number::4])
        assert_same_state(fleet[key], solo)
        assert (fleet[key].ticks, fleet[key].stats.late) == (310, 0)


def test_freezing_reaches_every_model_and_those_to_come():
    fleet = Fleet(OnlineLearner(1))
    fleet.step("a", 1.0), fleet.freeze(), fleet.step("b", 1.0)
    assert pickle.loads(pickle.dumps(fleet)).frozen and fleet["a"].frozen and fleet["b"].frozen
    fleet["a"].unfreeze()
    assert not fleet.frozen and fleet["b"].frozen
    fleet.unfreeze(), fleet.step("c", 1.0)
    assert not any(fleet[key].frozen for key in fleet)


def test_equal_keys_that_are_different_objects_are_one_key():
    names = [f"sensor-{number % 3}" for number in range(6)]
    fleet = Fleet(OnlineLearner(1))
    fleet.run(names * 50, X[:300]), fleet.run(np.array(names * 100, object)[::-2], X[:300])
    assert [(key, fleet[key].ticks) for key in fleet] == [(name, 200) for name in names[:3]]
