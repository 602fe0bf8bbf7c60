"""An export's names, its files, what it refuses, and its command."""

import errno
import os
import re
import subprocess
from pathlib import Path

import pytest
from devices import STRICT, assert_header_suits_c_and_cpp, compile_c

import streamrnn
from streamrnn import BPTT, AutoLearner, EpochwiseBPTT, Fleet, Forecaster, Monitor, OnlineLearner
from streamrnn.cli import main
from streamrnn.export import exporting
from streamrnn.export.identifiers import column_words

STORED = Path(__file__).parents[1] / "stored"
COLUMNS = {
    "Flow (m³/h)": "FLOW_M3_H",
    "Größe": "GROSSE",
    "température": "TEMPERATURE",
    "温度": "3",
    "t": "T_4",
    "T": "T_5",
    "a b": "A_B_6_6",
    "a_b": "A_B_7",
    "a b 6": "A_B_6_8",
    "*/ int x; /*": "INT_X",
    "what??/": "WHAT",
    "two\nlines\\": "TWO_LINES",
    "": "12",
    "__LINE__": "LINE",
    "$name \ud800\u202e\0": "NAME",
    7: "7",
}


def small(n_inputs=1):
    return OnlineLearner(n_inputs, cell=None)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_any_column_name_becomes_a_constant_and_two_models_share_a_cpp_program(tmp_path):
    named = small(len(COLUMNS))
    named.step(dict.fromkeys(COLUMNS, 1.0), {"class": 1.0})
    named.export(tmp_path, name="Pump_3")
    small().export(tmp_path)
    assert_header_suits_c_and_cpp(tmp_path / "Pump_3.h")
    assert (tmp_path / "Pump_3.h").read_bytes().isascii()
    checks = "".join(f"static_assert(PUMP_3_INPUT_{word} == {j});" for j, word in enumerate(COLUMNS.values()))
    (tmp_path / "main.cpp").write_text(f"""
        #include "model.h"
        #include "Pump_3.h"
        #include "model.h"
        {checks}
        static model_state first;
        static Pump_3_state second;
        int main() {{
            model_init(&first), Pump_3_init(&second);
            Pump_3_real outputs[PUMP_3_N_OUTPUTS];
            int result = model_step(&first, 0, 0, 0) | Pump_3_step(&second, 0, 0, outputs);
            return result != MODEL_OK || outputs[PUMP_3_TARGET_CLASS] != {named.step(None).item()!r};
        }}""")
    compile_c(*STRICT, "-std=c++17", "main.cpp", "-L.", "-lmodel", "-lPump_3", compiler="g++", cwd=tmp_path)
    subprocess.run([tmp_path / "a.out"], check=True)


def test_long_names_that_begin_alike_stay_apart():
    assert column_words(["x" * 50 + "a", "x" * 50 + "b"]) == ["X" * 40 + "_0", "X" * 40 + "_1"]


@pytest.mark.parametrize(
    "name",
    [
        *["", "3d", "_x", "x_", "a__b", "a b", "a-b", "a.b", "../x", "a\\b", "é", "x\n", "*/", "x" * 41],
        *["int", "class", "restrict", "m", "math", "Time", "sem", "pthread_mutex", "AUX"],
    ],
)
def test_a_name_that_c_cannot_take_is_refused(name, tmp_path):
    with pytest.raises(ValueError, match=r"^name (must suit C|cannot be)"):
        small().export(tmp_path / "out", name=name)
    assert not contents(tmp_path)


@pytest.mark.parametrize(
    ("make", "target", "reason"),
    [
        (small, "cortex-m0", "one of .*'cortex-m4'"),
        (lambda: OnlineLearner(1, algorithm=BPTT(None)), "native", r"unbounded history.*BPTT\(h\)"),
        (lambda: OnlineLearner(1, algorithm=EpochwiseBPTT()), "wasm", "unbounded history"),
        (lambda: Fleet(small()), "native", r"fleet\[key\]"),
        (lambda: AutoLearner(1), "cortex-m4", "only an OnlineLearner .* aarch64"),
        (Forecaster, "riscv32", "only an OnlineLearner"),
        (Monitor, "cortex-m7", "only an OnlineLearner"),
        (lambda: streamrnn.load(STORED / "v3/monitor-timed.npz"), "native", r"upgraded\(\)"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_the_reason(make, target, reason, tmp_path):
    with pytest.raises(ValueError, match=reason):
        make().export(tmp_path / "out", target)
    assert not contents(tmp_path)


def test_a_state_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "MOST_BYTES", 1000)
    with pytest.raises(ValueError, match=r"can have 1,000\. Try fewer"):
        small().export(tmp_path)


@pytest.mark.parametrize(
    ("present", "reason"),
    [("model.h", "not written by"), ("Model.h", "by case"), ("libmodel.a/x", "regular")],
)
def test_a_users_own_file_is_not_replaced(present, reason, tmp_path):
    (path := tmp_path / present).parent.mkdir(exist_ok=True)
    path.write_text("mine")
    with pytest.raises(FileExistsError, match=reason):
        small().export(tmp_path)
    with pytest.raises(NotADirectoryError):
        small().export(path / "below")
    assert path.read_text() == "mine" and len(os.listdir(tmp_path)) == 1


def test_an_export_that_fails_leaves_the_files_as_they_were(tmp_path, monkeypatch):
    learner, folder = small(), tmp_path / "made" / "for it"
    learner.export(folder)
    before = contents(folder)
    learner.step(1, 1)
    for failing, where in ("fsync", folder), ("replace", folder), ("replace", tmp_path / "new"):
        original, counts = getattr(os, failing), iter(range(9))

        def fails_on_the_second(*arguments, original=original, counts=counts):
            if next(counts) == 1:
                raise OSError(errno.ENOSPC, "No space left")
            return original(*arguments)

        def write_files(*arguments, write=exporting.write_files, failing=failing, fail=fails_on_the_second):
            patch.setattr(os, failing, fail)
            write(*arguments)

        with monkeypatch.context() as patch, pytest.raises(OSError, match=f"No space left.*{where.name}"):
            patch.setattr(exporting, "write_files", write_files)
            learner.export(where)
        assert contents(where) == (before if where == folder else {})
    learner.export(folder)
    assert contents(folder).keys() == before.keys() == {"model.h", "libmodel.a"}
    assert all(contents(folder)[name] != before[name] for name in before)


def test_the_command_prints_the_sizes_and_names_a_runs_columns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("valve,state\n1,on\n0,off\n")
    learn = "learn log.csv --input valve --target state --classes off on --units 2 --checkpoint m.npz"
    assert main(learn.split()) == 0
    capsys.readouterr()
    assert main(["export", "m.npz", "out", "--name", "pump"]) == 0
    sizes = dict(re.findall(r"^(\w+) +([\d,]+) bytes$", capsys.readouterr().out, re.MULTILINE))
    header = Path("out/pump.h").read_text()
    assert list(sizes) == ["code", "state", "stack"] and "0" not in sizes.values()
    assert re.search(rf"PUMP_STATE_BYTES {sizes['state'].replace(',', '')}\b", header)
    assert "PUMP_INPUT_VALVE = 0" in header and "PUMP_TARGET_ON = 1" in header


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.npz", "out"], "absent.npz: No such file"),
        ([__file__, "out"], "no checkpoint"),
        ([STORED / "v4/fleet.npz", "out"], "[key].export("),
        ([STORED / "v4/linear.npz", "out", "--name", "a b"], "must suit C"),
        ([STORED / "v4/linear.npz", ""], "folder is empty"),
        ([STORED / "v4/linear.npz", __file__], "needs a folder"),
    ],
)
def test_the_command_names_the_cause_of_an_error(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["export", *map(str, arguments)]) == 1
    assert message in capsys.readouterr().err and not contents(tmp_path)
