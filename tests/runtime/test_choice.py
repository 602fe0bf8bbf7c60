"""Specialising unasked. Each test has a process's fresh layouts, and a cache with no specialised code."""

import copy
import os
import pickle
import shutil
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread
from types import SimpleNamespace

import numpy as np
import pytest
from subjects import assert_same_state, is_specialized, plant

from streamrnn import BPTT, SGD, Elman, Fleet, OnlineLearner
from streamrnn.compiler import cache, translation
from streamrnn.models.base.model import layout_of
from streamrnn.runtime import choice
from streamrnn.runtime.specialization import SpecializedCode

X, D = plant(400, seed=0)


def learner(rate=0.01):
    return OnlineLearner(1, cell=Elman(2), optimizer=SGD(rate), scale=False)


def as_a_new_process():
    layout_of.cache_clear()


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """The threads that have compiled `learner()`, which takes no time here."""
    code, threads = SpecializedCode(learner()._layout.plan).compile(), []
    Fleet(learner())
    monkeypatch.setattr(SpecializedCode, "_compile", lambda *_: threads.append(current_thread()) or code)
    monkeypatch.setattr(cache, "folders", lambda: [tmp_path / "cache"])
    monkeypatch.setattr(cache, "_unwritten", {})
    for name, value in {"UNASKED": True, "TICKS_TO_REPAY": 400, "LEAST_TICKS": 100}.items():
        monkeypatch.setattr(choice, name, value)
    as_a_new_process()
    yield threads
    as_a_new_process()


def test_a_long_run_specializes_every_model_of_its_design_and_changes_no_bit(compiled):
    model, earlier, general, other = learner(), learner(), learner()._keep_general(), learner(0.02)
    expected = general.run(X, D)
    assert not compiled
    np.testing.assert_array_equal(model.run(X, D), expected)
    assert len(compiled) == 1 and current_thread() not in compiled
    assert is_specialized(model) and is_specialized(earlier)
    assert not any(map(is_specialized, [general, copy.deepcopy(general), other, learner(0.03)]))
    np.testing.assert_array_equal(list(map(earlier.step, X, D)), expected)
    assert_same_state(earlier, general)


def test_runs_add_up_unless_they_may_be_a_live_feed(compiled):
    model, fleet = learner(), Fleet(learner())
    for _ in range(10):
        list(map(model.step, X, D)), model.run(X[:99], D[:99]), fleet.run(np.arange(400), X, D)
    for _ in range(3):
        model.run(X[:100], D[:100])
    assert not compiled
    learner().run(X[:100], D[:100])
    assert len(compiled) == 1 and is_specialized(fleet[7])


def test_a_fleets_long_run_specializes_it(compiled):
    fleet, general = Fleet(learner()), Fleet(learner())._keep_general()
    rows = np.arange(800) % 3, np.tile(X, 2), np.tile(D, 2)
    np.testing.assert_array_equal(fleet.run(*rows), general.run(*rows))
    assert is_specialized(fleet[2]) and not is_specialized(general[2])


@pytest.mark.parametrize("made", ["new", "loaded", "in a loaded fleet"])
def test_cached_code_is_used_and_no_checkpoint_records_it(compiled, made):
    (fleet := Fleet(model := learner())).step("pump", 1.0, 2.0)
    model.run(X, D)
    saved = pickle.dumps(model), pickle.dumps(fleet)
    as_a_new_process()
    make = {
        "new": learner,
        "loaded": lambda: pickle.loads(saved[0]),
        "in a loaded fleet": lambda: pickle.loads(saved[1])["pump"],
    }[made]
    assert is_specialized(make()) and is_specialized(copy.deepcopy(make()))
    shutil.rmtree(cache.folders()[0])
    as_a_new_process()
    assert not is_specialized(make()) and len(compiled) == 1


def test_the_cache_is_looked_in_now_and_then_and_not_for_each_model(compiled, monkeypatch):
    looks, now, cached = [], [0.0], SpecializedCode.cached
    monkeypatch.setattr(choice, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(SpecializedCode, "cached", lambda code: looks.append(code) or cached(code))
    first, *_ = (learner() for _ in range(20))
    assert len(looks) == 1
    SpecializedCode(first._layout.plan).compile()  # as another process would
    now[0] += choice.SECONDS_BETWEEN_LOOKS
    assert is_specialized(learner()) and is_specialized(first)


def test_a_damaged_entry_is_passed_over_and_then_replaced(compiled):
    learner().specialize()
    (entry,) = cache.folders()[0].iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    as_a_new_process()
    model = learner()
    assert not is_specialized(model)
    model.run(X, D)
    as_a_new_process()
    assert is_specialized(learner()) and len(compiled) == 2


def test_an_unwritable_cache_compiles_once(compiled):
    cache.folders()[0].write_text("a file where the folder should be")
    learner().run(X, D)
    as_a_new_process()
    assert is_specialized(learner()) and len(compiled) == 1


def test_a_failure_to_compile_costs_the_run_nothing(compiled, monkeypatch):
    failures = []
    monkeypatch.setattr(SpecializedCode, "_compile", lambda *_: 1 / 0)
    monkeypatch.setattr(threading, "excepthook", failures.append)
    model, general = learner(), learner()._keep_general()
    for _ in range(2):
        np.testing.assert_array_equal(model.run(X, D), general.run(X, D))
    for thread in threading.enumerate():
        if thread.name == "streamrnn-specialize":
            thread.join()
    assert len(failures) == 1 and not is_specialized(model)


def test_no_other_thread_waits_for_one_that_compiles(compiled):
    learner().specialize()
    as_a_new_process()
    with ThreadPoolExecutor(1) as pool, translation.lock:
        model = pool.submit(learner).result(60)
        pool.submit(model.step, 1.0, 2.0).result(60)
    assert not is_specialized(model)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_child_can_compile_though_a_thread_was_compiling_at_its_fork():
    is_held = threading.Event()

    def compile_for_a_while():
        with translation.lock:
            is_held.set()
            time.sleep(0.2)

    threading.Thread(target=compile_for_a_while).start()
    is_held.wait()
    with warnings.catch_warnings(action="ignore"):  # of forking with threads
        if not (child := os.fork()):
            with translation.lock_if_free() as is_free:
                os._exit(not is_free)
    assert os.waitpid(child, 0)[1] == 0


def test_a_step_that_grows_a_history_compiles_nothing(monkeypatch):
    model = OnlineLearner(1, cell=Elman(2), algorithm=BPTT(None)).specialize()
    general = copy.deepcopy(model)._keep_general()
    monkeypatch.setattr(SpecializedCode, "compile", None)
    np.testing.assert_array_equal(list(map(model.step, X, D)), list(map(general.step, X, D)))
    assert model._design.history >= len(X) and model._is_specialized
    assert general._table_address == general._layout.code.addresses.general
