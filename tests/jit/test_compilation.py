"""The kernel cache, and what the package assumes of Numba, NumPy and CPython beyond their public promises."""

import ctypes
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import event

import streamrnn
from streamrnn import BPTT, AutoLearner, Fleet, Forecaster, OnlineLearner
from streamrnn.jit.compiler import call_kernel, compile_entry, compile_kernel, inline
from streamrnn.jit.extend import primitive
from streamrnn.network.tick import LearnerBlock
from streamrnn.runtime import layout, pyobjects
from streamrnn.runtime.reach import reachable_names

# Compiles one kernel of one cell, with a helper from another file, and says whether it came from the cache.
ONE_KERNEL = """
    import sys
    from streamrnn import probe
    from streamrnn.runtime.layout import Layout, _compiled
    from streamrnn.jit.compiler import compile_entry

    for cls in map(vars(probe).get, sys.argv[1:]):
        layout = Layout(cls())
        buffer, hits = layout.new_buffer(0), _compiled(cls, "value", "float64").dispatcher.stats.cache_hits
        print(compile_entry(probe.call)(layout.plan, buffer.ctypes.data), hits.total())
"""
PROBE = """
    from streamrnn.runtime.block import Block, kernel, opener
    from streamrnn.probe_helper import base

    class Double(Block):
        SPECIALIZED, FACTOR = True, 2

        @kernel
        def value(self) -> int:
            return self.FACTOR * base()

    class Triple(Double):
        FACTOR = 3

    open_double = opener(Double)

    def call(plan: int, buffer: int) -> int:
        return open_double(plan, buffer).value()
"""
HELPER = "from streamrnn.jit.compiler import inline\n@inline\ndef base(): return {}\n"


def python(code, *arguments, cwd=None, **environment):
    command = [sys.executable, "-B", "-c", textwrap.dedent(code), *arguments]
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.fixture
def package(tmp_path):
    """A copy of the package with two more files, and a function that compiles in a new process."""
    folder = tmp_path / "streamrnn"
    shutil.copytree(Path(streamrnn.__file__).parent, folder, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "probe.py").write_text(textwrap.dedent(PROBE))
    (folder / "probe_helper.py").write_text(HELPER.format(10))
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    return folder, lambda *names, **more: python(ONE_KERNEL, *names, cwd=tmp_path, **cache | more)


def test_editing_a_helper_in_another_file_recompiles_its_callers(package):
    folder, compiled = package
    assert compiled("Double") == ["20 0"]
    assert compiled("Double") == ["20 1"]
    (folder / "probe_helper.py").write_text(HELPER.format(11))
    assert compiled("Double") == ["22 0"]


def test_variants_cached_by_separate_processes_keep_their_own_code(package):
    _, compiled = package
    assert compiled("Double") + compiled("Triple") == ["20 0", "30 0"]
    assert compiled("Double", "Triple") == ["20 1", "30 1"]


def test_a_warm_cache_does_not_skip_bounds_checks(package):
    _, compiled = package
    assert (
        compiled("Double", NUMBA_BOUNDSCHECK="0") + compiled("Double", NUMBA_BOUNDSCHECK="1") == ["20 0"] * 2
    )


def test_an_unwritable_cache_only_costs_time(package):
    folder, compiled = package
    (folder / "__pycache__").write_text("a file where a folder should be, which stops even root")
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(folder / "__pycache__" / "x"))
    assert compiled("Double", **nowhere) + compiled("Double", **nowhere) == ["20 0"] * 2


def test_a_second_process_compiles_nothing_and_imports_no_extras():
    OnlineLearner(2)
    code = """
        import sys
        import streamrnn
        print(sorted({"matplotlib", "tqdm", "river", "pandas", "pyspark", "paho"} & sys.modules.keys()))
        from numba.core import event
        with event.install_recorder("numba:run_pass") as recorder:
            streamrnn.OnlineLearner(5, 3, cell=streamrnn.Elman(9), lags=2, max_delay=1).step([0] * 5)
        print(len(recorder.buffer))
    """
    assert python(code) == ["[]", "0"]


def test_all_compilation_ends_in_the_constructor():
    learners = OnlineLearner(2, algorithm=BPTT(None), max_delay=1), AutoLearner(2)
    forecaster, fleet, X = Forecaster(), Fleet(learners[1]), np.ones((200, 2), np.float32)
    loaded = layout._compiled.cache_info().misses
    with event.install_recorder("numba:compiler_lock") as recorder:
        for learner in learners:
            learner.step(X[0]), learner.learn(1), learner.predict([1, 2])
            learner.run(X, X[:, 0]), learner.reset()
        learners[0].gradient(X, X[:, 0])
        forecaster.update(1), forecaster.run(X[:, 0]), fleet.run([1] * 200, X)
    assert not recorder.buffer and layout._compiled.cache_info().misses == loaded


def test_only_kernels_that_can_be_called_are_compiled():
    def reached(**parts):
        blocks = OnlineLearner(1, **parts)._layout.places
        return reachable_names(LearnerBlock, set(map(type, blocks)))

    forward, backward = reached(), reached(algorithm=BPTT(2))
    assert "jacobian" in forward - backward and "backward" in backward - forward
    assert "end_tick" in forward  # which only an inlined helper calls


def test_no_kernel_allocates():
    code = """
        import numpy as np
        from numba.core.runtime import rtsys
        from streamrnn import Forecaster
        forecaster = Forecaster(2, 3)
        before = rtsys.get_allocation_stats().alloc
        forecaster.run(np.random.default_rng(0).normal(size=(600, 2)))
        print(rtsys.get_allocation_stats().alloc - before)
    """
    assert python(code, NUMBA_NRT_STATS="1") == ["0"]


@primitive(lambda value: numba.int64)
def _negated(context, builder, signature, arguments):
    return builder.neg(arguments[0])


@inline
def _incremented(value):
    return value + 1


def _entry(value: int) -> int:
    return _incremented(_negated(value))


def test_typing_templates_and_entry_points_still_work():
    entry = compile_entry(_entry)
    assert entry(5) == -4 and not isinstance(entry, numba.core.dispatcher.Dispatcher)


def _callee(whole: int, real: float) -> float:
    return whole - real


@primitive(lambda address, whole, real: numba.float64)
def _call(context, builder, signature, arguments):
    callee = numba.float64(numba.int64, numba.float64)
    return call_kernel(context, builder, arguments[0], callee, arguments[1:])


def _caller(address: int) -> int:
    return int(_call(address, 50, 8.0))


def test_a_kernel_is_reached_by_its_address_in_numbas_own_calling_convention():
    kernel = compile_kernel(_callee, numba.float64)
    assert compile_entry(_caller)(kernel.address) == 42


def test_numpys_array_struct_is_laid_out_as_assumed():
    array = np.zeros(12)[::3]

    def word(address):
        return ctypes.c_int64.from_address(address).value

    assert word(id(array) + pyobjects._TYPE) == id(np.ndarray)
    assert word(id(array) + pyobjects._DATA) == array.ctypes.data
    assert word(id(array) + pyobjects._AXES) & 0xFFFFFFFF == 1
    assert [word(word(id(array) + at)) for at in (pyobjects._SHAPE, pyobjects._STRIDES)] == [4, 24]
    assert word(id(array) + pyobjects._DTYPE) == id(array.dtype)
    for writeable in (True, False):
        array.flags.writeable = writeable
        assert bool(word(id(array) + pyobjects._FLAGS) & pyobjects._WRITEABLE) == writeable


def test_the_callers_floating_point_mode_is_left_alone():
    learner = OnlineLearner(1)
    learner.step(1, 1), learner.run([1.0]), learner.learn(2), learner.reset()
    assert sys.float_info.min / 2 > 0
