"""The kernel cache, and what the package assumes of Numba, NumPy and CPython beyond their public promises."""

import ctypes
import inspect
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import event

import streamrnn
from streamrnn import BPTT, AutoLearner, Fleet, Forecaster, OnlineLearner
from streamrnn.compiler import progress, translation, workers
from streamrnn.compiler.extend import primitive
from streamrnn.compiler.kernels import Kernel, compile_entry, inline
from streamrnn.compiler.translation import call_kernel
from streamrnn.rnn.network.tick import LearnerBlock
from streamrnn.runtime import plan, pyobjects
from streamrnn.runtime.block import kernels
from streamrnn.runtime.layout import Layout
from streamrnn.runtime.reach import reachable_names

# Compiles one kernel of one block, with a helper from another file, and says whether it came from the cache.
ONE_KERNEL = """
    import sys
    import probe
    from numba.core import event
    from streamrnn.compiler.kernels import Kernel, compile_entry
    import numpy as np

    call = compile_entry(probe.call)
    for cls in map(vars(probe).get, sys.argv[1:]):
        with event.install_recorder("numba:run_pass") as recorder:
            plan = np.array([Kernel(cls.value, owner=cls).address()])
        print(call(plan.ctypes.data, 0), int(not recorder.buffer))
"""
PROBE = """
    from streamrnn.runtime.block import Block, kernel, opener
    import probe_helper

    class Double(Block):
        SPECIALIZED, FACTOR = True, 2

        @kernel
        def value(self) -> int:
            return self.FACTOR * probe_helper.base()

    class Triple(Double):
        FACTOR = 3

    open_double = opener(Double)

    def call(plan: int, buffer: int) -> int:
        return open_double(plan, buffer).value()
"""
HELPER = "from streamrnn.compiler.kernels import inline\nBASE = {}\n@inline\ndef base(): return BASE\n"


def python(code, *arguments, cwd=None, **environment):
    command = [sys.executable, "-B", "-c", textwrap.dedent(code), *arguments]
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.fixture
def package(tmp_path):
    """A copy of the package beside two files of a user's, and a function that compiles in a new process."""
    folder = tmp_path / "streamrnn"
    shutil.copytree(Path(streamrnn.__file__).parent, folder, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "probe.py").write_text(textwrap.dedent(PROBE))
    (folder.parent / "probe_helper.py").write_text(HELPER.format(10))
    own_cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def compiled(*names, code=ONE_KERNEL, **more):
        return python(code, *names, cwd=tmp_path, **own_cache | more)

    return folder, compiled


def test_editing_a_helper_in_another_file_recompiles_its_callers(package):
    folder, compiled = package
    assert compiled("Double") == ["20 0"]
    assert compiled("Double") == ["20 1"]
    (folder.parent / "probe_helper.py").write_text(HELPER.format(11))
    assert compiled("Double") == ["22 0"]


def test_variants_cached_by_separate_processes_keep_their_own_code(package):
    _, compiled = package
    assert compiled("Double") + compiled("Triple") == ["20 0", "30 0"]
    assert compiled("Double", "Triple") == ["20 1", "30 1"]


@pytest.mark.parametrize("edited", ["probe_helper.py", "streamrnn/linalg/packs.py"])
def test_an_edit_after_import_does_not_put_old_code_under_the_new_name(package, edited):
    _, compiled = package
    edit = f"""
    import pathlib, probe
    file = pathlib.Path({edited!r})
    file.write_text(file.read_text().replace("BASE = 10", "BASE = 11") + "# edited")"""
    assert compiled("Double", code=edit + ONE_KERNEL) == ["20 0"]
    assert compiled("Double") == ["22 0" if "helper" in edited else "20 0"]


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_entry_is_compiled_again(package, kept):
    folder, compiled = package
    compiled("Double")
    for file in (folder.parent / "cache" / "streamrnn").iterdir():
        os.truncate(file, int(kept * file.stat().st_size))
    assert compiled("Double") + compiled("Double") == ["20 0", "20 1"]


def test_the_cache_leaves_nothing_in_the_package(package):
    """Or pip leaves the folder when it uninstalls, and that hides a later editable install."""
    folder, compiled = package
    installed = set(folder.rglob("*"))
    for hit in "01":
        home = str(folder.parent / f"user{hit}")  # what one user compiles, as for an image, serves another
        assert compiled("Double", NUMBA_CACHE_DIR="", XDG_CACHE_HOME=home, HOME=home) == [f"20 {hit}"]
    assert set(folder.rglob("*")) == installed


def test_it_works_from_a_zip_file(package):
    folder, compiled = package
    archive = shutil.make_archive(str(folder.parent / "package"), "zip", folder.parent, "streamrnn")
    shutil.rmtree(folder)
    code = "\n    import streamrnn; print('.zip' in streamrnn.__file__)" + ONE_KERNEL
    home = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(folder.parent), "HOME": str(folder.parent)}
    for hit in "01":
        assert compiled("Double", code=code, PYTHONPATH=archive, **home) == ["True", f"20 {hit}"]


def test_disabling_the_jit_is_refused_in_one_line():
    code = """
        import streamrnn
        try:
            streamrnn.OnlineLearner(1)
        except RuntimeError as error:
            print(error)
    """
    (line,) = python(code, NUMBA_DISABLE_JIT="1")
    assert "unset NUMBA_DISABLE_JIT" in line


def test_a_python_without_the_gil_is_refused_before_anything_compiles(monkeypatch):
    design = OnlineLearner(1)._design
    monkeypatch.setattr(Kernel, "address", None)
    monkeypatch.setattr(sys, "_is_gil_enabled", lambda: False, raising=False)
    with pytest.raises(RuntimeError, match="PYTHON_GIL=1"):
        Layout(design.build()).blank_buffer()


def test_workers_share_the_jobs_and_report_progress(tmp_path, monkeypatch):
    """The first job is the caller's, and waits for the last, which only a worker can reach."""
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    monkeypatch.setattr(workers, "MOST_WORKERS", 1)
    files, reports = [tmp_path / str(number) for number in range(workers.JOBS_PER_WORKER)], []

    def wait_for_the_last():
        while not files[-1].exists():
            time.sleep(0.01)

    with progress.reported_to(lambda *counts: reports.append(counts)):
        workers.run_all([wait_for_the_last, *(file.touch for file in files)])
    assert all(file.exists() for file in files)
    assert reports == sorted(reports) and reports[-1] == (len(files) + 1,) * 2


def test_a_worker_that_cannot_start_only_costs_time(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    monkeypatch.setattr(workers, "MOST_WORKERS", 1)
    for executable in (tmp_path / "absent", shutil.which("false")):
        monkeypatch.setattr(sys, "executable", str(executable))
        done = []
        workers.run_all([partial(done.append, number) for number in range(20)])
        assert done == list(range(20))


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
    loaded = plan._kernel.cache_info().misses
    with event.install_recorder("numba:compiler_lock") as recorder:
        for learner in learners:
            learner.step(X[0]), learner.learn(1), learner.predict([1, 2])
            learner.run(X, X[:, 0]), learner.reset()
        learners[0].gradient(X, X[:, 0])
        forecaster.update(1), forecaster.run(X[:, 0]), fleet.run([1] * 200, X)
    assert not recorder.buffer and plan._kernel.cache_info().misses == loaded


def test_only_kernels_that_can_be_called_are_compiled():
    def reached(**parts):
        blocks = OnlineLearner(1, **parts)._layout.places
        return reachable_names(kernels(LearnerBlock), set(map(type, blocks)))

    forward, backward = reached(), reached(algorithm=BPTT(2))
    assert "jacobian" in forward - backward and "backward" in backward - forward
    assert "end_tick" in forward  # which only an inlined helper calls


def _allocating(size: int) -> int:
    return len(np.zeros(size))


def test_a_kernel_that_allocates_does_not_compile():
    with pytest.raises(numba.core.errors.TypingError, match="zeros"):
        Kernel(_allocating).address()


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


def test_each_override_of_numbas_library_is_called_and_leaves_the_code_unoptimised(monkeypatch):
    """If Numba renamed one, results would be right, and compiling would take twice as long."""
    library, called = translation._Unoptimized, set()
    overrides = {name: it for name, it in vars(library).items() if inspect.isfunction(it)}
    for name, override in overrides.items():

        def watched(*arguments, name=name, override=override):
            called.add(name)
            return override(*arguments)

        monkeypatch.setattr(library, name, watched)
    with translation.lock:
        translated = translation.translate(_entry, (numba.int64,))
        text = str(translation.module_of(translated, "entry"))
    assert called == overrides.keys() != set()
    assert "alloca" in text and re.search(r"call .*_incremented", text)
    assert not translated.library.codegen._engine.is_symbol_defined(translated.fndesc.llvm_func_name)


def _quotient(a: float, b: float) -> float:
    return a / b + a


def test_the_flags_give_no_wrapper_no_fast_math_and_no_exception_for_a_zero_divisor():
    with translation.lock:
        translated = translation.translate(_quotient, (numba.float64,) * 2)
        text = str(translation.module_of(translated, "quotient"))
    assert text.count("define ") == 1
    assert "= fdiv double" in text and "= fadd double" in text
    assert re.findall(r"ret i32 .*", text) == ["ret i32 0"]


def test_an_entry_refuses_arguments_that_it_cannot_read():
    for arguments, error in [
        ((), TypeError),
        ((1, 2), TypeError),
        (("1",), TypeError),
        ((2**70,), OverflowError),
    ]:
        with pytest.raises(error):
            compile_entry(_entry)(*arguments)


def _callee(whole: int, real: float) -> float:
    return whole - real


@primitive(lambda address, whole, real: numba.float64)
def _call(context, builder, signature, arguments):
    callee = numba.float64(numba.int64, numba.float64)
    return call_kernel(context, builder, arguments[0], callee, arguments[1:])


def _caller(address: int) -> int:
    return int(_call(address, 50, 8.0))


def test_a_kernel_is_reached_by_its_address_in_numbas_own_calling_convention():
    assert compile_entry(_caller)(Kernel(_callee).address()) == 42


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
