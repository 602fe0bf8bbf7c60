"""A fleet under several threads, and under Ctrl-C."""

import pickle
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from subjects import assert_same_state, plant

from streamrnn import Elman, Fleet, OnlineLearner

X, D = plant(4000, 0)


@pytest.fixture
def restless():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def test_threads_with_keys_of_their_own_take_turns(restless):
    template = OnlineLearner(1, cell=Elman(4))
    fleet = Fleet(template)

    def feed(thread):
        for number in range(150):
            fleet.step(f"{thread}-{number}", X[0], D[0]), fleet.step(f"{thread}-{number}", X[1], D[1])
            fleet.run([f"{thread}-{number}"], X[2:3], D[2:3])
            if number == 40 * thread:
                pickle.dumps(fleet)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(feed, range(4)))
    template.run(X[:3], D[:3])
    assert len(fleet) == 600
    for key in fleet:
        assert_same_state(fleet[key], template)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX signals")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("gap", [0, 1e-4], ids=["once", "storm"])
def test_however_many_interrupts_come_all_models_stop_at_one_row(threads, gap):
    def interrupt(number, frame):
        if frame.f_globals["__name__"].startswith(("streamrnn", "contextlib")):
            signal.setitimer(signal.ITIMER_REAL, gap)
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_REAL, 1e-3)

    fleet, twin = (Fleet(OnlineLearner(1, cell=Elman(32)), threads=threads) for _ in range(2))
    x, d = np.tile(X, 100), np.tile(D, 100)
    keys = np.where(np.arange(len(x)) % 10 == 9, np.arange(len(x)) % 7, 0)  # one holds most of the rows
    fleet.run([0], [1.0]), twin.run([0], [1.0])
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.03)
            fleet.run(keys, x, d)
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    for _ in range(1000 if gap else 1):  # a storm may break even the wait for the other threads
        try:
            stopped = pickle.loads(pickle.dumps(fleet))
            break
        except RuntimeError:
            time.sleep(0.01)
    rows = sum(stopped[key].ticks for key in stopped) - 1
    assert rows < len(x)
    twin.run(keys[:rows], x[:rows], d[:rows])
    for key in twin:
        assert_same_state(fleet[key], twin[key])
