"""Replay's memory and gradient, beside plain NumPy."""

import numpy as np
import pytest

from streamrnn import AutoLearner


def replay_of(learner):
    return learner._layout.values(learner._buffer).experts[-1].learner.replay


def stream(ticks):
    x = np.random.default_rng(0).normal(size=ticks)
    return x, np.tanh(x + np.roll(x, 3))


def test_only_the_ticks_that_lead_up_to_a_target_are_kept_whatever_their_order():
    x, d = stream(900)
    learner = AutoLearner(1, max_delay=200, min_delay=0)
    learner.run(x[:400], d[:400])
    learner.run(x[400:])
    for tick in (800, 830, 820, 710):
        learner.learn(d[tick], tick=tick)
    fields, memory = learner._layout.values(learner._buffer), replay_of(learner).memory
    ticks = np.r_[0:400, 737:831, 647:711]
    kept, scale, target_scale = (
        memory.kept[:, : memory.n_kept],
        fields.example.scale,
        fields.example.target_scale,
    )
    np.testing.assert_allclose((kept[0] * scale.spreads[0] + scale.centres[0])[9:], x[ticks[9:]], atol=1e-4)
    assert list(ticks[kept[memory.start_column] > 0]) == [0, 737, 647]
    has_target = kept[memory.target_column] > 0
    assert list(ticks[has_target]) == [*range(400), 800, 820, 830, 710]
    targets = kept[memory.n_inputs, has_target] * target_scale.spreads + target_scale.centres
    np.testing.assert_allclose(targets[1:], d[ticks[has_target]][1:], atol=1e-4)


def test_a_batch_gives_the_gradient_of_its_windows_errors():
    x, d = stream(700)
    learner = AutoLearner(1)
    replay, rng = replay_of(learner), np.random.default_rng(1)
    learner.run(x, np.where(rng.random(700) < 0.3, d, np.nan), resets=np.arange(700) % 50 == 0)
    while replay.step != replay.last_step:
        learner.step(0.0)
    memory, weights, indices = (
        replay.memory,
        replay.network.weights.values,
        replay.network.block.weight_indices(),
    )
    windows = [memory.kept[:, (int(start) + np.arange(64)) % memory.capacity].T for start in replay.starts]

    def outputs(flat, window, trained):
        """The first half of a window only warms up, so it has the weights as they are."""
        h, found = np.zeros(16), []
        for t, row in enumerate(window.astype(float)):
            w = {name: (flat if t >= 32 else trained)[at] for name, at in indices.items()}
            h, seen = h * (1 - row[-1]), row[: memory.n_inputs].clip(-6, 6)
            (wr, wu, wg), (ur, uu, ug) = np.split(w["W"] @ h, 3), np.split(w["U"] @ seen + w["b"], 3)
            r, u = 1 / (1 + np.exp(-wr - ur)), 1 / (1 + np.exp(-wu - uu))
            h = (1 - u) * np.tanh(ug + r * (wg + w["b_hn"])) + u * h
            found.append((w["V"] @ h + w["A"] @ seen + w["c"])[0])
        return np.array(found)

    def loss(flat):
        errors = [outputs(flat, each, weights.astype(float)) - each[:, memory.n_inputs] for each in windows]
        return np.nansum(np.square(errors)[:, 32:]) / 2

    assert any(each[32:, -1].any() for each in windows)  # a sequence starts inside one
    for name, at in indices.items():
        direction = np.zeros(len(weights))
        direction[at] = rng.normal(size=at.shape)
        slope = (loss(weights + 1e-6 * direction) - loss(weights - 1e-6 * direction)) / 2e-6
        assert replay.optimizer.gradient @ direction == pytest.approx(slope, rel=2e-3, abs=1e-4), name


def test_it_goes_on_learning_between_targets_unless_frozen():
    x, d = stream(1500)
    learner = AutoLearner(1)
    learner.run(x[:500], d[:500])
    weights = learner._layout.values(learner._buffer).experts[-1].learner.network.weights.values
    before = weights.copy()
    learner.freeze()
    learner.run(x[500:1000], d[500:1000])
    np.testing.assert_array_equal(weights, before)
    learner.unfreeze()
    learner.run(x[1000:])
    assert abs(weights - before).max() > 0.01
