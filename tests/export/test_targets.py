"""Exported learners run on each target, and are compared with Python."""

import copy
import ctypes
import math
import re
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
from numba import types
from numpy.testing import assert_allclose, assert_array_equal
from replay import Exported, peer_instructions_per_tick, stream, trained
from services import need
from subjects import assert_same_state

from streamrnn import BPTT, GRU, Stack
from streamrnn.export.stack import HOSTED_BYTES
from streamrnn.export.targets import TARGETS
from streamrnn.extend import Cell, CellBlock, Loss, LossBlock, Matrix, Vector, Vector64, kernel, lanes, tanh


def rough_stream():
    """With missing and wild readings, and a sensor that changes its scale."""
    rows = stream(900)
    rows[100:110, :4], rows[200:230, 4], rows[::17, 1] = np.nan, np.nan, np.nan
    rows[300, 0], rows[310, 4], rows[320, 2], rows[330, 4] = 2.0**30, -9999, np.inf, -np.inf
    rows[500:, 3] *= 64
    return rows


def outputs_of(learner, rows):
    return learner.run(rows[:, :4], rows[:, 4:]).astype(learner._design.dtype)


def tool(*command):
    need(shutil.which(command[0]), command[0])
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize("target", TARGETS)
def test_a_learner_carries_on_as_in_python_and_from_a_stored_state(target, tmp_path):
    learner, rows = trained(), rough_stream()
    device = Exported(learner, tmp_path, target)
    first, stored, _ = device.run(rows[:451])
    second, state, _ = device.run(rows[451:], stored)
    whole, uninterrupted, stack = device.run(rows)
    assert_array_equal(np.vstack([first, second]), whole)
    assert state == uninterrupted, "the state depends on where it was in memory"
    unused = HOSTED_BYTES - 128 if TARGETS[target].is_64_bit else 0  # as no symbol is bound late here
    assert stack <= device.library.stack_bytes - unused

    back, tolerance = learner.with_state(state), 0 if target == "native" else 2e-5
    assert_allclose(whole, outputs_of(learner, rows), rtol=0, atol=tolerance)
    assert back.stats.outliers == learner.stats.outliers > 2
    if target == "native":
        assert_same_state(back, learner)
    assert_allclose(outputs_of(back, rows[:50]), outputs_of(learner, rows[:50]), rtol=0, atol=tolerance)


def test_a_small_learner_fits_a_cortex_m4_and_is_nearly_as_quick_as_plain_c(tmp_path):
    device = Exported(trained(), tmp_path, "cortex-m4")
    assert device.library.code_bytes <= 32 * 1024 and device.library.state_bytes <= 16 * 1024
    measured = int(tool("arm-none-eabi-size", tmp_path / "libmodel.a").splitlines()[1].split()[0])
    assert device.library.code_bytes == measured
    assert device.instructions_per_tick() <= 1.5 * peer_instructions_per_tick("cortex-m4", tmp_path)


def test_frozen_it_takes_a_kilobyte_whatever_trained_it(tmp_path):
    for options in {"algorithm": BPTT(50), "trace_decay": 0.5}, {}:
        (learner := trained(**options)).freeze()
        device, rows = Exported(learner, tmp_path, "cortex-m4"), rough_stream()
        assert device.library.code_bytes <= 8 * 1024 and device.library.state_bytes <= 1024
    outputs, _, stack = device.run(rows)
    assert_allclose(outputs, outputs_of(learner, rows), rtol=0, atol=1e-5)
    assert stack <= device.library.stack_bytes


@pytest.mark.parametrize("target", ["native", "cortex-m4", "riscv32"])
def test_a_library_has_nothing_that_changes_and_needs_only_libm_and_the_compilers_runtime(target, tmp_path):
    Exported(trained(), tmp_path, target)
    symbols = [line.split()[-2:] for line in tool("nm", tmp_path / "libmodel.a").splitlines()[2:]]
    assert {kind for kind, _ in symbols} <= set("TtrnU")  # code, read-only data, notes, and what it needs
    assert all(name.startswith("model_") for kind, name in symbols if kind == "T")
    allowed = "sqrtf?|mem(set|cpy|move)|__aeabi_(?!unwind).*|__[a-z]+[sd]f([23]|[ds]i)?"
    assert [name for kind, name in symbols if kind == "U" and not re.fullmatch(allowed, name)] == []


def test_a_linker_makes_the_same_module_of_the_webassembly_library(tmp_path):
    device, rows = Exported(trained(), tmp_path, "wasm"), stream(100)
    expected, device.module = device.run(rows), tmp_path / "linked.wasm"
    options = "--no-entry", "--export=__heap_base", "--initial-memory=1048576", "-u", "model_step"
    tool("wasm-ld", *options, tmp_path / "libmodel.a", "-o", device.module)
    assert device.run(rows)[1] == expected[1]


class SquashedBlock(CellBlock):
    @kernel
    def activate(self, drives: Matrix, units: Matrix, slopes: Matrix, carries: Matrix) -> None:
        for i in lanes(units[0]):
            units[0, i] = h = 0.5 * tanh(drives[0, i])
            slopes[0, i] = 0.5 - 2 * h * h


@dataclass(frozen=True)
class Squashed(Cell):
    def _build(self, weights, n_inputs, n_outputs):
        return SquashedBlock(weights, self.n_hidden, n_inputs)


class CauchyBlock(LossBlock):
    @kernel
    def value(self, y: Vector64, d: Vector64) -> float:
        return math.log1p(abs(y[0] - d[0]) ** 2.0)

    @kernel
    def derivative(self, y: Vector64, d: Vector64, errors: Vector) -> None:
        errors[0] = 2 * (y[0] - d[0]) / (1 + (y[0] - d[0]) ** 2)


@dataclass(frozen=True)
class Cauchy(Loss):
    def _build(self, n_outputs):
        return CauchyBlock()


def layered():
    """Its layers are called through the plan."""
    return trained(cell=Stack(GRU(3), Squashed(5)), algorithm=BPTT(4), loss=Cauchy(), max_delay=2)


def test_layers_and_a_users_own_parts_run_on_a_microcontroller(tmp_path):
    learner, rows = layered(), rough_stream()
    device = Exported(learner, tmp_path, "cortex-m4")
    outputs, _, stack = device.run(rows)
    assert_allclose(outputs, outputs_of(learner, rows), rtol=0, atol=2e-5)
    assert stack <= device.library.stack_bytes


def test_two_frozen_models_share_a_library_and_never_write_to_their_weights(tmp_path):
    (first := layered()).freeze()
    (second := copy.deepcopy(first)).set_weights({"c": [3.0]})
    learners, rows = {"first": first, "second": second}, rough_stream().astype(np.float32)
    for name, learner in learners.items():
        learner.export(tmp_path, name=name)
    linked = [option for name in learners for option in (f"-u{name}_step", tmp_path / f"lib{name}.a")]
    tool("gcc", "-shared", "-Wl,-z,text,-z,defs", *linked, "-lm", "-o", tmp_path / "both.so")
    both = ctypes.CDLL(tmp_path / "both.so")
    for name, learner in learners.items():
        state, outputs = np.empty(4096, np.uint64), np.empty((len(rows), 1), np.float32)
        both[f"{name}_init"](state.ctypes)
        for row, output in zip(rows, outputs, strict=True):
            both[f"{name}_step"](state.ctypes, row.ctypes, row[4:].ctypes, output.ctypes)
        assert_array_equal(outputs, outputs_of(learner, rows))


_python_size = types.ExternalFunction("PySequence_Size", types.int64(types.int64))


class BoundBlock(CauchyBlock):
    @kernel
    def value(self, y: Vector64, d: Vector64) -> float:
        return _python_size(0) if y[0] == 0.125 else 0.0


@dataclass(frozen=True)
class BoundToPython(Loss):
    def _build(self, n_outputs):
        return BoundBlock()


def test_a_kernel_that_needs_more_than_libm_is_refused(tmp_path):
    (learner := trained(loss=BoundToPython())).freeze()
    with pytest.raises(ValueError, match="uses PySequence_Size, which only Python has"):
        learner.export(tmp_path)
