from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import streamrnn
from streamrnn import checkpoint

TABLE = np.random.default_rng(0).normal(size=(300, 3)).round(3)
LEARN = "learn log.csv --time t --target y --checkpoint m.npz --units 4"


def write_log(stop):
    rows = [f"{1_700_000_040 + 60 * t},k{t % 2},{a},{b},{y}\n" for t, (a, b, y) in enumerate(TABLE[:stop])]
    Path("log.csv").write_text("".join(["t,sensor,a,b,y\n", *rows]))


@pytest.mark.parametrize("more", ["", "--interval 1min"])
def test_a_growing_log_is_learned_once_with_its_new_input(command, more):
    write_log(100)
    assert command(f"{LEARN} {more} --input a --output out.csv").status == 0
    expected = streamrnn.load("m.npz").revised(inputs=[None, 0], optimizer=streamrnn.Adam(0.01))
    outputs = expected.run(TABLE[100:, [1, 0]], TABLE[100:, 2])
    for stop in (100, 103, 200, 300):
        write_log(stop)
        result = command(f"{LEARN} {more} --input b --input a --learning-rate 0.01 --output out.csv --revise")
        assert result.status == 0
        assert ("Revising m.npz from --input a" in result.err) == (stop == 100)
    assert streamrnn.load("m.npz").ticks == 300
    written = np.loadtxt("out.csv", delimiter=",", skiprows=1)
    assert_array_equal(written[100:, -1], outputs[:, 0])


def test_a_tick_that_was_open_at_the_last_save_gets_the_new_columns(piped):
    line = "learn - --time t --target y --checkpoint m.npz --units 4 --interval 1min"
    piped("t,a,y\n1700000040,1,2\n", f"{line} --input a")
    model, notes = checkpoint.read("m.npz", 2**30)
    # As a kill leaves it: two rows of the next tick, whose targets are 3 and 5.
    rows = {"labels": [["1700000100"]], "values": [[3, 1]], "times": [[1700000100, 0]], "origins": [[1, 0]]}
    notes["ticks"]["sums"] = [rows, [[2, 0]], [[2, 2, 2]], [0]]
    checkpoint.save(model, "m.npz", notes)
    result = piped("t,a,b,y\n1700000101,1,9,10\n", f"{line} --input b --input a --revise")
    assert result.status == 0 and result.numbers("y").tolist() == [6]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("forecast", "--target y --key sensor", "--target a --target y --key sensor --horizon 1-3"),
        ("watch", "--target y --target a --input b", "--target Y --sensitivity 2"),
        ("learn", "--target y --input a --input b", "--target y --input b --coverage 0.8"),
    ],
)
def test_each_command_revises_and_then_needs_the_flag_no_more(command, name, before, after):
    line = f"{name} log.csv --time t --checkpoint m.npz"
    for stop, flags in (100, before), (200, f"{after} --revise"), (300, after):
        write_log(stop)
        assert command(f"{line} {flags}").status == 0
    model = streamrnn.load("m.npz")
    assert (model["k0"].ticks + model["k1"].ticks if "--key" in after else model.ticks) == 300
    assert command(f"{line} {before}").status != 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--input a --input b", "was made with --input a, but this run has --input a --input b"),
        ("--revise --input a --input b --delay 2", "cannot change --delay"),
        ("--revise --input a --key sensor", "cannot change --key"),
        ("--revise --input a --input c", "'c'"),
        ("--revise --input a --target b", "out.csv has other columns"),
        ("--revise --input a --input b --max-bytes 1KB", "--max-bytes"),
    ],
)
def test_a_refusal_leaves_every_file_alone(command, flags, message):
    write_log(100)
    command(f"{LEARN} --input a --output out.csv")
    write_log(200)
    files = {path: path.read_bytes() for path in Path().iterdir()}
    result = command(f"{LEARN} --output out.csv {flags}")
    assert result.status != 0 and message in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == files


def test_it_needs_a_checkpoint(command):
    assert "--revise needs --checkpoint" in command("watch log.csv --target y --revise").err
