"""Threads, processes and Ctrl-C."""

import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from subjects import assert_same_state, plant

from streamrnn import Elman, Fleet, OnlineLearner
from streamrnn.runtime.header import CLAIM
from streamrnn.runtime.layout import header

X, D = plant(4000, 0)


def test_other_calls_raise_during_a_run_and_leave_it_whole(tmp_path):
    learner, alone = OnlineLearner(1, cell=Elman(48)), OnlineLearner(1, cell=Elman(48))
    calls = [
        lambda: learner.step(1, 1),
        lambda: learner.learn(1),
        lambda: learner.predict(1),
        lambda: learner.run(X),
        lambda: learner.save(tmp_path / "model"),
        lambda: learner.set_activity(np.zeros(48)),
        learner.get_weights,
        learner.reset,
    ]
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(learner.run, X, D)
        while not header(learner._buffer)[CLAIM]:
            assert not running.done()
        for call in calls:
            with pytest.raises(RuntimeError, match="another thread"):
                call()
    np.testing.assert_array_equal(running.result(), alone.run(X, D))
    assert_same_state(learner, alone)


def test_two_threads_stepping_one_learner_lose_no_tick():
    shared, alone = OnlineLearner(1, scale=False), OnlineLearner(1, scale=False)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda _: [shared.step(1.0, 0.5) for _ in range(5000)], range(2)))
    finally:
        sys.setswitchinterval(interval)
    alone.run(np.ones(10_000), np.full(10_000, 0.5))
    assert_same_state(shared, alone)


def test_separate_learners_in_threads_give_their_own_results():
    def outputs(seed):
        return OnlineLearner(1, seed=seed).run(X, D)

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(outputs, range(4))), list(map(outputs, range(4))))


def continue_both(learner, fleet):
    return learner.run(X, D), fleet.run(np.arange(len(X)) % 7, X, D)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}))
def test_a_child_process_continues_bit_for_bit(method):
    models = OnlineLearner(1), Fleet(OnlineLearner(1), threads=2)
    continue_both(*models)  # so that the fleet's threads exist before a fork
    with multiprocessing.get_context(method).Pool(1) as pool:
        in_child = pool.apply_async(continue_both, models).get(timeout=300)
    np.testing.assert_array_equal(in_child, continue_both(*models))


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_leaves_the_learner_at_a_whole_tick():
    learner, alone = OnlineLearner(1, cell=Elman(48)), OnlineLearner(1, cell=Elman(48))
    x, d = np.tile(X, 100), np.tile(D, 100)

    def interrupt():
        while learner.ticks < 10:
            pass
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt).start()
            learner.run(x, d)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert 10 <= learner.ticks < len(x)
    alone.run(x[: learner.ticks], d[: learner.ticks])
    assert_same_state(learner, alone)
