"""With the weights frozen, each algorithm produces the gradient that its mathematics says."""

import numpy as np
import pytest
import reference
from twins import (
    ACTIVATIONS,
    CELLS,
    LOSSES,
    ODD_SIZES,
    Problem,
    assert_close,
    assert_same_weights,
    describe,
    distance,
    forced,
    random_problem,
)

from streamrnn import (
    BPTT,
    FPBPTT,
    GRU,
    LRU,
    LSTM,
    RTRL,
    SGD,
    UORO,
    Elman,
    EpochwiseBPTT,
    SnAp1,
    WilliamsZipser,
)

LENGTH = Problem.length
# The blocks of the hybrid divide the sequence, leave a partial one, and never fill.
EXACT = [
    RTRL(),
    BPTT(None),
    EpochwiseBPTT(),
    BPTT(LENGTH),
    BPTT(LENGTH + 9),
    BPTT(LENGTH, stride=4),
    FPBPTT(1),
    FPBPTT(2),
    FPBPTT(5),
    FPBPTT(19),
    FPBPTT(LENGTH),
    FPBPTT(LENGTH + 9),
]
TRUNCATED = [BPTT(1), BPTT(2), BPTT(5), BPTT(4, stride=4), BPTT(5, stride=2), BPTT(8, stride=3), SnAp1()]

each_cell = pytest.mark.parametrize("make_cell", CELLS, ids=describe)


def assert_all_exact(problem):
    expected = problem.true_gradient()
    assert np.any(expected["U"]), "nothing would be tested"
    for algorithm in EXACT:
        try:
            assert_same_weights(problem.gradient(algorithm), expected)
        except AssertionError as error:
            error.add_note(f"under {algorithm}")
            raise


def finite_differences(loss_at, weights, step=1e-5):
    flat = reference.flatten(weights)
    slopes = [
        loss_at(reference.unflatten(flat + nudge, weights))
        - loss_at(reference.unflatten(flat - nudge, weights))
        for nudge in step * np.eye(len(flat))
    ]
    return reference.unflatten(np.array(slopes) / (2 * step), weights)


@each_cell
@pytest.mark.parametrize("n", ODD_SIZES)
def test_exact_algorithms_give_the_true_gradient(make_cell, n):
    assert_all_exact(Problem(make_cell(n), seed=n))


@pytest.mark.parametrize("make_cell", [Elman, GRU, LSTM, LRU], ids=describe)
@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_with_lagged_inputs(make_cell, loss):
    assert_all_exact(Problem(make_cell(5), loss, n_inputs=3, n_outputs=3, lags=4, density=0.85))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("kind", ["elman", "free", "forced"])
def test_each_activation(activation, kind):
    cell = Elman(7, activation) if kind == "elman" else WilliamsZipser(7, activation, kind == "forced")
    assert_all_exact(Problem(cell, n_outputs=3))


@each_cell
@pytest.mark.parametrize("tick", [0, 4, 5, LENGTH - 1])
def test_a_lone_target_on_either_side_of_a_block_boundary(make_cell, tick):
    problem = Problem(make_cell(3), density=0)
    problem.D[tick, 1] = 0.9
    assert_all_exact(problem)


@pytest.mark.parametrize("make_cell", [Elman, LSTM], ids=describe)
def test_more_inputs_and_outputs_than_units(make_cell):
    assert_all_exact(Problem(make_cell(3), n_inputs=33, n_outputs=17))


def test_forcing_every_unit_cuts_all_recurrence():
    problem = Problem(forced(3), n_outputs=3, density=1)
    assert_same_weights(problem.gradient(RTRL()), problem.twin_gradient(BPTT(1)))


@pytest.mark.parametrize(
    ("cell", "loss"),
    [
        (Elman(3), "squared"),
        (Elman(3, "logistic"), "cross_entropy"),
        (Elman(3, "relu"), "binary"),
        (WilliamsZipser(3), "squared"),
        (forced(3), "squared"),
        (GRU(3), "cross_entropy"),
        (LSTM(3), "binary"),
        (LRU(3), "squared"),
    ],
    ids=describe,
)
def test_gradients_match_finite_differences_of_the_learners_own_outputs(cell, loss):
    problem = Problem(cell, loss, lags=0 if isinstance(cell, WilliamsZipser) else 2)
    # Teacher forcing needs the targets, so they are given, at a rate too small to move any weight.
    learner = problem.learner(RTRL(), SGD(1e-30))

    def loss_at(weights):
        learner.reset()
        learner.set_weights(weights)
        return reference.total_loss(loss, learner.run(problem.X, problem.D), problem.D)

    expected = finite_differences(loss_at, problem.weights)
    assert_same_weights(problem.true_gradient(), expected, 1e-6)
    for algorithm in EXACT:
        assert_same_weights(problem.gradient(algorithm), expected, 1e-6)


@each_cell
@pytest.mark.parametrize("algorithm", TRUNCATED, ids=describe)
@pytest.mark.parametrize("n", [3, 9])
def test_truncated_algorithms_match_their_truncated_twins(make_cell, algorithm, n):
    problem = Problem(make_cell(n), seed=n)
    assert_same_weights(problem.gradient(algorithm), problem.twin_gradient(algorithm))


@pytest.mark.parametrize("algorithm", TRUNCATED, ids=describe)
def test_truncation_changes_the_gradient(algorithm):
    problem = Problem(Elman(9))
    assert distance(problem.gradient(algorithm), problem.true_gradient()) > 1e-4


@pytest.mark.parametrize("algorithm", [BPTT(7), BPTT(16, stride=5), FPBPTT(7), EpochwiseBPTT()], ids=describe)
def test_a_long_sequence_wraps_the_ring_or_grows_the_history(algorithm):
    problem = Problem(Elman(3), length=1100, density=0.2)
    assert_same_weights(problem.gradient(algorithm), problem.twin_gradient(algorithm))


@each_cell
@pytest.mark.parametrize("n", [1, 9])
def test_snap1_is_rtrl_when_recurrence_is_diagonal(make_cell, n):
    problem = Problem(make_cell(n))
    if "W" in problem.weights:
        problem.weights["W"] = problem.weights["W"] * np.tile(np.eye(n), (len(problem.weights["W"]) // n, 1))
    assert_same_weights(problem.gradient(SnAp1()), problem.gradient(RTRL()))


@pytest.mark.parametrize("make_cell", [cell for cell in CELLS if cell is not LRU], ids=describe)
def test_uoro_averages_to_the_true_gradient(make_cell):
    problem = Problem(make_cell(3), n_outputs=1, length=8, density=0.6)
    # Strong recurrence, so that an estimate which ignored it would be far off.
    problem.weights["W"] *= 2
    true = reference.flatten(problem.true_gradient())
    samples = np.array([reference.flatten(problem.gradient(UORO(), seed=seed)) for seed in range(1000)])
    bias = np.abs(samples.mean(axis=0) - true)
    allowed = 4.5 * samples.std(axis=0) / np.sqrt(len(samples)) + 1e-9

    assert np.all(bias < allowed)
    assert np.linalg.norm(bias) < 0.15 * np.linalg.norm(samples - true, axis=1).mean()
    without_recurrence = reference.flatten(problem.twin_gradient(BPTT(1)))
    assert np.any(np.abs(without_recurrence - true) > 2 * allowed), "too noisy to show a bias"


@pytest.mark.parametrize("loss", ["cross_entropy", "binary"])
@pytest.mark.parametrize("size", [40, 800, 1e6, 1e100])
def test_extreme_logits_stay_finite_and_right(loss, size):
    problem = Problem(Elman(3), loss, n_outputs=3, density=1)
    problem.weights["c"] = np.array([size, -size, 0.0])
    problem.D = np.eye(3)[np.arange(LENGTH) % 3]
    assert_all_exact(problem)
    learner = problem.learner(RTRL())
    assert_close(learner.run(problem.X, problem.D)[:, :2], np.tile([1, 0], (LENGTH, 1)))
    assert learner.stats.skipped_updates == 0
    assert np.isfinite(learner.stats.recent_loss)


@each_cell
def test_saturated_units_stay_finite_and_right(make_cell):
    problem = Problem(make_cell(7))
    problem.X[::3] *= 1e4
    assert_all_exact(problem)


def test_relu_has_no_slope_at_zero():
    problem = Problem(Elman(3, "relu"))
    problem.X[:] = 0
    problem.weights["b"][:] = 0
    for algorithm in EXACT:
        assert not problem.gradient(algorithm)["b"].any()


def test_a_class_index_is_a_one_hot_target():
    problem = Problem(Elman(5), "cross_entropy", n_outputs=4)
    classes = np.random.default_rng(0).integers(4, size=LENGTH)
    problem.D = np.eye(4)[classes]
    assert_same_weights(problem.learner(RTRL()).gradient(problem.X, classes), problem.true_gradient())


@pytest.mark.parametrize("algorithm", [RTRL(), BPTT(5, stride=2), FPBPTT(5), SnAp1(), UORO()], ids=describe)
def test_no_target_gives_no_gradient(algorithm):
    assert not reference.flatten(Problem(Elman(3), density=0).gradient(algorithm)).any()


@pytest.mark.parametrize("algorithm", [RTRL(), BPTT(5, stride=2), FPBPTT(5), EpochwiseBPTT()], ids=describe)
def test_gradient_starts_from_a_reset_state_in_mid_stream(algorithm):
    problem = Problem(Elman(7), lags=2)
    learner = problem.learner(algorithm)
    learner.run(problem.X[:7])
    assert_same_weights(learner.gradient(problem.X, problem.D), problem.twin_gradient(algorithm))


# Each pair compiles a kernel of its own, so every part appears, but not every combination.
@pytest.mark.parametrize(
    ("make_cell", "algorithm"),
    [
        (Elman, RTRL()),
        (Elman, BPTT(6, stride=2)),
        (forced, FPBPTT(5)),
        (GRU, SnAp1()),
        (LSTM, BPTT(6)),
        (LRU, RTRL()),
    ],
    ids=describe,
)
@pytest.mark.parametrize("n", [1, 7, 17, 33])
def test_float32_is_near_float64(make_cell, algorithm, n):
    problem = Problem(make_cell(n), seed=n)
    error = distance(problem.gradient(algorithm, dtype="float32"), problem.gradient(algorithm))
    assert 1e-10 < error < 2e-5


@pytest.mark.parametrize("seed", range(100))
def test_random_settings_match_the_reference(seed):
    problem, algorithm = random_problem(seed)
    assert_same_weights(problem.gradient(algorithm), problem.twin_gradient(algorithm))
