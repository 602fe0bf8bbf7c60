"""AutoLearner: it finds the members that fit, however often targets come."""

import json
from pathlib import Path

import numpy as np
import pytest
from plants import nrmse, only, smooth
from subjects import plant

from streamrnn import AutoLearner

DATA = Path(__file__).parents[4] / "shared" / "data"


def leader(learner, output=0):
    return max(learner.blend, key=lambda name: learner.blend[name][output])


def test_each_output_gets_the_members_that_suit_it():
    x, dynamic = plant(4000, 0)
    drifting = np.sin(np.arange(4000) / 40) * x
    learner = AutoLearner(1, 2)
    D = np.column_stack([dynamic, drifting])
    errors = (learner.run(x, D) - D)[-1000:].std(axis=0) / D.std(axis=0)
    assert (errors < 0.15).all()
    assert leader(learner, 0) in ("elman", "latest_errors") and leader(learner, 1) == "linear_tracking"
    np.testing.assert_allclose(sum(learner.blend.values()), 1)


@pytest.mark.parametrize(("n_inputs", "n_outputs"), [(100, 100), (100, 1), (1, 100), (300, 2)])
def test_it_stays_usable_when_wide(n_inputs, n_outputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, n_inputs))
    D = X @ rng.normal(size=(n_inputs, n_outputs))
    learner = AutoLearner(n_inputs, n_outputs)
    assert (learner.run(X, D) - D)[-100:].std() < 0.3 * D.std()
    assert learner._layout.nbytes < 40e6


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((10**7, 10**7), {}),
        ((1, 10**7), {"loss": "cross_entropy"}),
        ((1, 1), {"max_delay": 10**9}),
        ((1, 1), {"max_bytes": 10**5}),
    ],
)
def test_too_large_a_state_is_refused_before_it_is_made(sizes, options):
    with pytest.raises(ValueError, match=r"needs about [\d,]+ bytes, and max_bytes is"):
        AutoLearner(*sizes, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "hinge"}, "loss must be one of"),
        ({"loss": "cross_entropy"}, "n_outputs of 2 or more"),
        ({"coverage": 90}, "coverage must be"),
        ({"coverage": 0}, "coverage must be"),
        ({"max_delay": 3, "min_delay": 4}, "min_delay must be at most max_delay"),
        ({"min_delay": -1}, "min_delay must be a whole number"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        AutoLearner(1, **options)


def test_its_repr_makes_it_again():
    assert repr(AutoLearner(2)) == "AutoLearner(2, 1, max_delay=0)"
    text = "AutoLearner(1, 2, loss='binary', coverage=0.5, max_delay=3, min_delay=1)"
    assert repr(eval(text)) == text


def test_when_targets_stop_the_weight_leaves_the_members_that_copy_them():
    x = smooth(np.random.default_rng(0), 5000, pole=0.995)[:, 0]
    d = np.abs(x) + np.sin(2 * x)  # so slow that the last target is nearly right
    learner = AutoLearner(1)
    learner.run(x[:4000], d[:4000])
    assert nrmse(learner.run(x[4000:]), d[4000:]) < 0.2
    assert learner.blend["linear_tracking"] + learner.blend["latest_targets"] < 0.05


def test_a_rare_target_corrects_what_the_inputs_miss():
    rng = np.random.default_rng(0)
    x, hidden = smooth(rng, 5000)[:, 0], smooth(rng, 5000, pole=0.999)[:, 0]
    d = np.tanh(x) + hidden
    Y = AutoLearner(1, max_delay=10).run(x, only(d, rng.random(5000) < 1 / 20))
    assert np.sqrt(np.mean((Y[2000:, 0] - d[2000:]) ** 2)) < 0.6 * hidden[2000:].std()


def test_a_scarce_output_beside_a_dense_one_learns_from_its_own_targets():
    rng = np.random.default_rng(1)
    X = smooth(rng, 4000, 2)
    dense, d = np.tanh(X[:, 0]), X[:, 0] * X[:, 1] + X[:, 1]
    given = only(d, rng.random(4000) < 1 / 16)
    learner = AutoLearner(2, 2)
    assert nrmse(learner.run(X, np.c_[dense, given])[2000:, 1], d[2000:]) < 0.42


def test_an_output_whose_targets_stop_keeps_what_it_learned():
    X = smooth(np.random.default_rng(2), 5000, 2)
    d = np.abs(X[:, 0]) - X[:, 1]
    Y = AutoLearner(2, 2).run(X, np.c_[X[:, 1] ** 2, only(d, np.arange(5000) < 1500)])
    assert nrmse(Y[4000:, 1], d[4000:]) < 0.25


def test_a_long_idle_period_does_not_crowd_out_the_plant():
    x = smooth(np.random.default_rng(3), 2500)[:, 0]
    d, learner = np.abs(x), AutoLearner(1)
    learner.run(x[:2000], d[:2000])
    learner.run(np.zeros(12_000), np.zeros(12_000))
    assert nrmse(learner.run(x[2000:])[50:], d[2050:]) < 0.3


@pytest.mark.parametrize("loss", ["squared", "binary"])
def test_while_frozen_targets_make_no_difference(loss):
    x, d = plant(900, 0)
    d, outputs = d if loss == "squared" else d > 0, []
    for later in (d[600:], None):
        learner = AutoLearner(1, loss=loss)
        learner.run(x[:600], d[:600])
        learner.freeze()
        outputs.append(learner.run(x[600:], later))
        assert learner.stats.targets == 600
    np.testing.assert_array_equal(*outputs)


@pytest.mark.parametrize("loss", ["squared", "binary", "cross_entropy"])
def test_outputs_stay_finite_whatever_comes(loss):
    rng = np.random.default_rng(0)
    values = rng.choice([0, 1, 1e-200, 9e149, -9e149, 1e9, np.nan, np.inf], (60, 1, 5))
    table = (values * np.where(rng.random((60, 1, 5)) < 0.5, 1, rng.random((60, 25, 5)))).reshape(-1, 5)
    D = table[:, 3:] if loss == "squared" else np.eye(2)[np.isfinite(table[:, 3]) * 1]
    learner = AutoLearner(3, 2, loss=loss, max_delay=2, min_delay=1)
    Y = learner.run(table[:, :3], D, resets=rng.random(1500) < 0.01)
    assert np.isfinite(Y).all()
    np.testing.assert_allclose(sum(learner.blend.values()), 1)


@pytest.mark.skipif(not DATA.is_dir(), reason="the recordings are not in ../shared/data")
def test_it_beats_the_best_peer_on_the_silverbox():
    x, d = np.loadtxt(DATA / "silverbox.csv", delimiter=",", skiprows=1).T
    peers = json.loads((DATA / "peers.json").read_text())["silverbox"]
    errors = (AutoLearner(1).run(x, d)[:, 0] - d)[len(d) // 5 :]
    assert np.sqrt(np.mean(errors**2)) / d.std() < 0.3 * min(peer["score"] for peer in peers.values())


@pytest.mark.skipif(not DATA.is_dir(), reason="the recordings are not in ../shared/data")
def test_it_beats_the_best_refitted_peer_on_a_drive_with_few_targets():
    x, d = np.loadtxt(DATA / "emps.csv", delimiter=",", skiprows=1).T
    peers = json.loads((DATA / "scarce" / "peers.json").read_text())["emps/lab"]
    is_given = np.random.default_rng(0).random(len(d)) < 1 / 24
    errors = AutoLearner(1, max_delay=24).run(x, only(d, is_given))[:, 0] - d
    assert np.sqrt(np.mean(errors[len(d) * 2 // 5 :] ** 2)) / d.std() < 0.7 * min(peers.values())


def test_a_member_of_an_earlier_release_has_no_weight():
    blend = AutoLearner(1, 2).blend
    np.testing.assert_array_equal(blend["lstm"], [0, 0])
    with pytest.raises(KeyError, match="They are elman"):
        blend["lstn"]


@pytest.mark.parametrize("fault", ["stuck", "wild"])
def test_targets_that_come_while_an_input_is_faulty_teach_no_false_relation(fault):
    rng = np.random.default_rng(0)
    X = 1000 + 100 * smooth(rng, 5000, 2)
    d = np.tanh(X[:, 0] / 100 - 10) - 0.005 * X[:, 1] + 0.05 * rng.normal(size=5000)
    faulty, given = X.copy(), only(d, np.arange(5000) < 4000)
    faulty[3200:3900, 0] = X[3200, 0] if fault == "stuck" else 5 * X[3200:3900, 0]
    hurt, twin = (nrmse(AutoLearner(2).run(inputs, given)[4100:], d[4100:]) for inputs in (faulty, X))
    assert hurt < 1.25 * twin


def test_an_input_that_stays_stuck_does_not_stop_the_learning():
    X = smooth(np.random.default_rng(0), 6000, 2)
    X[1000:, 0] = X[1000, 0]
    d = np.where(np.arange(6000) < 1000, X[:, 1], np.abs(X[:, 1]))
    Y = AutoLearner(2).run(X, only(d, np.arange(6000) < 5000))
    assert nrmse(Y[5100:], d[5100:]) < 0.3


def test_it_takes_under_a_megabyte_with_eight_inputs():
    assert AutoLearner(8)._layout.nbytes < 1e6
