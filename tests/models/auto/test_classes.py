"""AutoLearner's probabilities, beside the true ones."""

import numpy as np
import pytest
from plants import only

from streamrnn import AutoLearner


def log_loss(probabilities, labels):
    return -np.log(probabilities[np.arange(len(labels)), labels]).mean()


@pytest.mark.parametrize(
    ("logit", "slack"),
    [(lambda a, b: 2 * a - b, 0.02), (lambda a, b: 3 * a * b, 0.06), (lambda a, b: 2 * a - 6, 0.012)],
    ids=["linear", "curved", "rare"],
)
def test_binary_probabilities_are_calibrated(logit, slack):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 2))
    truth = 1 / (1 + np.exp(-logit(*X.T)))
    labels = (rng.random(5000) < truth) * 1
    ours = AutoLearner(2, loss="binary").run(X, labels)[2000:, 0]
    truth, labels = truth[2000:], labels[2000:]
    assert log_loss(np.c_[1 - ours, ours], labels) < log_loss(np.c_[1 - truth, truth], labels) + slack
    for fifth in np.array_split(np.argsort(ours), 5):
        assert ours[fifth].mean() == pytest.approx(truth[fifth].mean(), abs=0.05)
    assert ours.mean() == pytest.approx(truth.mean(), rel=0.2)


def test_a_class_that_first_comes_late_is_unlikely_until_then_and_soon_learned():
    rng = np.random.default_rng(0)
    labels = np.append(rng.integers(0, 2, 2000), rng.integers(0, 3, 600))
    X = np.array([[0, 0], [4, 0], [0, 4]])[labels] + rng.normal(size=(2600, 2))
    P = AutoLearner(2, 3, loss="cross_entropy").run(X, labels)
    np.testing.assert_allclose(P.sum(axis=1), 1)
    np.testing.assert_allclose(P[0], 1 / 3)
    assert P[:2000, 2].min() > 1e-5 and P[1000:2000, 2].mean() < 0.003
    assert log_loss(P[2200:], labels[2200:]) < 0.2


def test_classes_are_still_told_apart_when_labels_stop():
    rng = np.random.default_rng(0)
    labels = np.repeat(rng.integers(0, 2, 60), 50)  # the last label is nearly always right
    X = labels[:, None] + 0.3 * rng.normal(size=(3000, 2))
    P = AutoLearner(2, 2, loss="cross_entropy").run(X, only(labels, np.arange(3000) < 2000))
    assert log_loss(P[2100:], labels[2100:]) < 0.1


def test_a_class_may_depend_on_earlier_inputs():
    bits = np.random.default_rng(0).integers(0, 2, 3000)
    labels = bits ^ np.roll(bits, 2)
    assert (
        np.mean((AutoLearner(1, loss="binary").run(bits, labels)[:, 0] > 0.5)[2000:] == labels[2000:]) > 0.98
    )


@pytest.mark.parametrize(("loss", "target"), [("binary", [0.5, 2.0]), ("cross_entropy", 2)])
def test_an_impossible_label_is_refused(loss, target):
    learner = AutoLearner(1, 2, loss=loss)
    with pytest.raises(ValueError, match="d must"):
        learner.step(0.0, target)
    assert learner.ticks == 0
