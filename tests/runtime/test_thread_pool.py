"""Threads inside one learner's run."""

import threading

import numpy as np
import pytest
from subjects import plant

from streamrnn import FPBPTT, LSTM, RTRL, Elman, OnlineLearner
from streamrnn.runtime import thread_pool

CASES = [(Elman(33), RTRL()), (LSTM(13), RTRL()), (Elman(18), FPBPTT(5)), (Elman(6), FPBPTT(40))]


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(thread_pool, "available_cores", lambda: 8)


@pytest.mark.parametrize(("cell", "algorithm"), CASES)
@pytest.mark.parametrize("threads", [2, 3])
def test_results_do_not_depend_on_the_number_of_threads(cell, algorithm, threads):
    x, d = plant(330, seed=0)
    d[50:60] = np.nan
    alone, helped = (OnlineLearner(1, cell=cell, algorithm=algorithm, threads=n) for n in (1, threads))
    expected = alone.run(x, d)
    np.testing.assert_array_equal(helped.run(x[:283], d[:283]), expected[:283])
    np.testing.assert_array_equal(list(map(helped.step, x[283:], d[283:])), expected[283:])


def test_helpers_that_never_start_change_nothing(monkeypatch):
    x, d = plant(50, seed=0)
    started = []
    monkeypatch.setattr(thread_pool.threading.Thread, "start", lambda thread: started.append(thread))
    alone, helped = (OnlineLearner(1, cell=Elman(33), threads=n).run(x, d) for n in (1, 3))
    np.testing.assert_array_equal(helped, alone)
    assert len(started) == 2


def test_helpers_stop_with_the_run():
    before = set(threading.enumerate())
    OnlineLearner(1, threads=2).run(*plant(50, seed=0))
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
