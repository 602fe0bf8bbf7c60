"""With the weights changing, the learner follows the textbook output by output."""

import numpy as np
import pytest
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
    Adam,
    Elman,
    EpochwiseBPTT,
    SnAp1,
    WilliamsZipser,
)

CLASSICAL = [RTRL(), BPTT(5), FPBPTT(4)]
ALGORITHMS = [*CLASSICAL, BPTT(1), BPTT(7, stride=3), BPTT(None), EpochwiseBPTT(), FPBPTT(11), SnAp1()]
OPTIMIZERS = [
    SGD(0.02),
    SGD(0.01, momentum=0.8),
    SGD(0.05, clip=0.5),
    SGD(0.02, momentum=0.5, clip=0.5),
    Adam(lr=0.01, clip=None),
    Adam(lr=0.01, clip=0.5),
]
PLAIN = OPTIMIZERS[0]

each_cell = pytest.mark.parametrize("make_cell", CELLS, ids=describe)
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS, ids=describe)
each_classical = pytest.mark.parametrize("algorithm", CLASSICAL, ids=describe)


def assert_follows_twin(problem, algorithm, optimizer=PLAIN, resets=()):
    resets = np.isin(np.arange(problem.length), resets)
    learner, twin = problem.learner(algorithm, optimizer), problem.twin(algorithm, optimizer)
    assert_close(learner.run(problem.X, problem.D, resets=resets), twin.run(problem.X, problem.D, resets))
    learner.reset()
    twin.reset()
    assert_same_weights(learner.get_weights(), twin.weights)


@each_cell
@each_algorithm
def test_every_pair_across_resets(make_cell, algorithm):
    # Sequences of 12, 1, 2, 25 and 10 ticks: whole blocks, partial ones, and a ring that wraps.
    assert_follows_twin(Problem(make_cell(5), length=50), algorithm, resets=[0, 12, 13, 15, 40])


@each_cell
@each_classical
@pytest.mark.parametrize("n", ODD_SIZES)
def test_odd_sizes(make_cell, algorithm, n):
    assert_follows_twin(Problem(make_cell(n), length=14, seed=n), algorithm)


@each_algorithm
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=describe)
def test_each_optimizer_rests_where_targets_are_missing(algorithm, optimizer):
    problem = Problem(Elman(7), lags=2, length=60, density=0.5)
    problem.D[20:45] = np.nan
    assert_follows_twin(problem, algorithm, optimizer, resets=[25, 38])


@each_cell
@each_classical
def test_clipping_and_adam_take_in_every_weight_of_a_cell(make_cell, algorithm):
    assert_follows_twin(Problem(make_cell(3)), algorithm, Adam(lr=0.01, clip=0.3))


@each_algorithm
@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_with_lagged_inputs(algorithm, loss):
    problem = Problem(Elman(5), loss, n_inputs=3, n_outputs=3, lags=3, density=0.85)
    assert_follows_twin(problem, algorithm, resets=[2, 13])


@each_classical
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("make_cell", [Elman, WilliamsZipser], ids=describe)
def test_each_activation(algorithm, activation, make_cell):
    assert_follows_twin(Problem(make_cell(7, activation)), algorithm)


@each_algorithm
def test_forcing_follows_the_targets_unit_by_unit(algorithm):
    problem = Problem(WilliamsZipser(4, "tanh", teacher_forcing=True), n_outputs=4, density=0.5)
    assert_follows_twin(problem, algorithm, SGD(0.2))


@each_algorithm
def test_a_long_stream_with_rare_targets(algorithm):
    assert_follows_twin(Problem(Elman(3), length=300, density=0.04), algorithm)


@each_algorithm
@pytest.mark.parametrize("make_cell", [Elman, forced], ids=describe)
def test_weights_move_on_the_same_tick_as_the_textbooks(make_cell, algorithm):
    problem = Problem(make_cell(3), density=1)
    learner, twin = problem.learner(algorithm, PLAIN), problem.twin(algorithm, PLAIN)
    for x, d in zip(problem.X, problem.D, strict=True):
        assert_close(learner.step(x), twin.step(x, d))
        learner.learn(d)
        assert_same_weights(learner.get_weights(), twin.weights)


@each_cell
def test_activity_is_the_textbooks_state(make_cell):
    problem = Problem(make_cell(7), density=0)
    learner, twin = problem.learner(RTRL()), problem.twin(RTRL(), PLAIN)
    learner.run(problem.X)
    twin.run(problem.X, problem.D)
    assert_close(learner.get_activity(), twin.state)


@each_cell
@each_classical
def test_a_sequence_can_start_from_a_given_activity(make_cell, algorithm):
    problem = Problem(make_cell(3))
    learner, twin = problem.learner(algorithm, PLAIN), problem.twin(algorithm, PLAIN)
    twin.state = np.linspace(0.1, 0.8, len(twin.state))
    learner.set_activity(twin.state)
    assert_close(learner.run(problem.X, problem.D), twin.run(problem.X, problem.D))


@each_cell
@pytest.mark.parametrize("optimizer", [SGD(0.05), Adam(lr=0.01, clip=0.5)], ids=describe)
def test_a_hybrid_with_blocks_of_one_tick_is_rtrl(make_cell, optimizer):
    problem = Problem(make_cell(9), length=100)
    hybrid, rtrl = problem.learner(FPBPTT(1), optimizer), problem.learner(RTRL(), optimizer)
    assert_close(hybrid.run(problem.X, problem.D), rtrl.run(problem.X, problem.D))
    assert_same_weights(hybrid.get_weights(), rtrl.get_weights())
    assert distance(rtrl.get_weights(), problem.weights) > 0.01


@pytest.mark.parametrize(
    ("cell", "algorithm"),
    [(Elman(17), RTRL()), (forced(9), FPBPTT(5)), (GRU(7), SnAp1()), (LSTM(9), BPTT(6)), (LRU(17), RTRL())],
    ids=describe,
)
@pytest.mark.parametrize("optimizer", [SGD(0.01, momentum=0.5), Adam(lr=0.003, clip=1.0)], ids=describe)
def test_float32_stays_near_float64(cell, algorithm, optimizer):
    problem = Problem(cell, length=100)
    single, double = (problem.learner(algorithm, optimizer, dtype=dtype) for dtype in ["float32", "float64"])
    assert_close(single.run(problem.X, problem.D), double.run(problem.X, problem.D), 1e-4)
    assert 1e-10 < distance(single.get_weights(), double.get_weights()) < 1e-4


@pytest.mark.parametrize("seed", range(100, 200))
def test_random_settings_follow_the_reference(seed):
    problem, algorithm = random_problem(seed)
    rng = np.random.default_rng([seed, 1])
    resets = np.flatnonzero(rng.random(problem.length) < 0.08)
    assert_follows_twin(problem, algorithm, OPTIMIZERS[seed % len(OPTIMIZERS)], resets)
