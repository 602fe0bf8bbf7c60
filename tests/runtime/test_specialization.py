"""Specialised code must give the bits of the general code, on good readings and on bad ones."""

import copy
import gc
import re
from functools import partial

import numpy as np
import pytest
from subjects import assert_same_state, is_specialized, plant

import streamrnn
from streamrnn import BPTT, FPBPTT, GRU, LRU, SGD, Elman, Fleet, Forecaster, Kalman, OnlineLearner
from streamrnn.compiler import machine
from streamrnn.linalg import Vector64
from streamrnn.linalg.known_sizes import with_narrow_packs, with_unrolling, with_wide_fills
from streamrnn.models.base.model import layout_of
from streamrnn.runtime import specialization
from streamrnn.runtime.block import kernel, setting
from streamrnn.runtime.layout import Layout
from streamrnn.runtime.root import ModelBlock

LEARNERS = {
    "defaults": {"cell": Elman(4)},
    "partial packs": {"cell": GRU(11), "algorithm": BPTT(3), "optimizer": SGD(0.01, 0.5), "dtype": "float32"},
    "lagging": {"cell": Elman(9)},
    "late targets": {"cell": LRU(5), "optimizer": Kalman(), "lags": 2, "max_delay": 2},
    "hybrid": {"cell": Elman(3), "algorithm": FPBPTT(4), "loss": "binary"},
}


def rough_stream():
    x, d = plant(700, seed=1)
    x[100:110], d[200:230], x[300], x[400:] = np.nan, np.nan, 1e9, 50 * x[400:]
    return x, d


@pytest.mark.parametrize("name", LEARNERS)
def test_a_specialized_learner_gives_the_same_bits_in_run_and_in_step(name):
    general, (x, d) = OnlineLearner(1, **LEARNERS[name]), rough_stream()
    d = np.heaviside(d, 0) if name == "hybrid" else d
    running, stepping = copy.deepcopy(general).specialize(), copy.deepcopy(general).specialize()
    assert is_specialized(running) and not is_specialized(general)
    expected = general.run(x, d)
    np.testing.assert_array_equal(running.run(x, d), expected)
    np.testing.assert_array_equal([stepping.step(*pair) for pair in zip(x, d, strict=True)], expected)
    assert_same_state(running, general)


@pytest.mark.parametrize("most_copies", [specialization.MOST_COPIES, 25])
def test_learners_inside_a_model_are_specialized_as_far_as_the_limit(most_copies, monkeypatch):
    monkeypatch.setattr(specialization, "MOST_COPIES", most_copies)
    layout_of.cache_clear()
    general, (_, d) = Forecaster(1, [1, 3], learner=partial(OnlineLearner, cell=Elman(2))), rough_stream()
    special = copy.deepcopy(general).specialize()
    np.testing.assert_array_equal(np.column_stack([f.reshape(700, -1) for f in special.run(d)]),
                                  np.column_stack([f.reshape(700, -1) for f in general.run(d)]))  # fmt: skip


def test_it_lasts_through_a_checkpoint_and_into_a_fleet_and_comes_from_the_cache(tmp_path, monkeypatch):
    (model := OnlineLearner(1, **LEARNERS["defaults"])).specialize().save(tmp_path / "model.npz")
    Fleet(model)
    layout_of.cache_clear()
    gc.collect()
    monkeypatch.setattr(machine, "object_code", None)
    fleet = Fleet(streamrnn.load(tmp_path / "model.npz"))
    fleet.step("pump", 1.0, 2.0)
    assert is_specialized(fleet["pump"])


def test_it_lasts_while_a_history_grows():
    general, (x, d) = OnlineLearner(1, cell=Elman(2), algorithm=BPTT(None)), plant(100, 0)
    running, stepping = copy.deepcopy(general).specialize(), copy.deepcopy(general).specialize()
    expected = general.run(x, d)
    np.testing.assert_array_equal(running.run(x, d), expected)
    np.testing.assert_array_equal(list(map(stepping.step, x, d)), expected)
    assert is_specialized(running) and is_specialized(stepping) and not is_specialized(general)


@pytest.fixture
def specialized_text(monkeypatch):
    """Specialises a root block afresh, and gives LLVM's text as it goes to machine code."""

    def text_of(root):
        texts, emit, plan = [], machine.object_code, Layout(root).plan
        monkeypatch.setattr(machine, "object_code", lambda module: texts.append(str(module)) or emit(module))
        monkeypatch.setattr(specialization, "digest", lambda *parts: np.random.default_rng().bytes(8).hex())
        monkeypatch.setattr(specialization.cache, "write", lambda name, data: None)
        specialization.SpecializedCode(plan).compile()
        return texts[-1]

    return text_of


def test_the_plan_is_folded_away_and_each_rewrite_finds_its_text(specialized_text, monkeypatch):
    """If a new LLVM kept the table's loads, or spelt things otherwise, results would be right but slow."""
    changed = {}
    for rewrite in (with_unrolling, with_narrow_packs, with_wide_fills):

        def watched(text, rewrite=rewrite):
            changed[rewrite] = rewrite(text).strip() != text.strip()
            return rewrite(text)

        monkeypatch.setattr(specialization, rewrite.__name__, watched)
    text = specialized_text(OnlineLearner(1, **LEARNERS["defaults"])._design.build())
    # The loop over rows, which alone has these arguments, calls nothing but what is rare.
    (loop,) = re.findall(r"(?ms)^define [^\n]*%a3, i64 %a4, i64 %a5, i64 %a6, i64 %a7\).*?^}", text)
    rare = re.findall(r"attributes (#\d+) = { cold noinline", text)
    calls = re.findall(r"call .*@copy\d+\(.*\)(?: (#\d+))?", loop)
    assert calls and set(calls) <= set(rare)
    assert "@streamrnn_plan" not in text
    assert changed == {with_unrolling: True, with_narrow_packs: True, with_wide_fills: True}
    assert not re.search(r"@llvm\.masked\..*<i1 true.*i1 false>", text)


class Power(ModelBlock):
    exponent: float = setting()

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        results[0] = inputs[0] ** self.exponent
        return 0

    @kernel
    def reset(self) -> int:
        return 0


def test_a_power_stays_a_power_once_its_exponent_is_known(specialized_text):
    text = specialized_text(Power(n_inputs=1, n_targets=1, n_results=1, exponent=0.5))
    assert re.search(r"call .*@streamrnn_pow\(", text) and "sqrt" not in text


def test_only_a_mask_that_is_a_known_prefix_is_narrowed():
    def store(mask):
        return f"call void @llvm.masked.store.v4f64.p0(<4 x double> %v, ptr %p, <4 x i1> {mask})"

    assert "store <3 x double>" in with_narrow_packs(store("<i1 true, i1 true, i1 true, i1 false>"))
    for mask in ("%mask", "<i1 true, i1 false, i1 true, i1 false>"):
        assert with_narrow_packs(store(mask)) == store(mask)
