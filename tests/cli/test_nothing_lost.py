"""Logs that grow, days that look alike, disks that fill, and names that are nearly the same."""

import resource
from pathlib import Path

import numpy as np
import pytest

import streamrnn
from streamrnn import checkpoint
from streamrnn.cli.jobs import Forecast
from streamrnn.cli.reader import lines

PLAIN = "forecast part.csv --target y --time time --units 4"
RESUMING = f"{PLAIN} --checkpoint model.npz"


def run_on(command, text, line=RESUMING):
    Path("part.csv").write_text(text)
    return command(line)


def solar_day(peak, start=0):
    minutes = np.arange(start, 1440)
    power = np.where(abs(minutes - 720) < 3, peak, 0)
    return "".join(f"{m // 60:02}:{m % 60:02},{p}\n" for m, p in zip(minutes, power, strict=True))


@pytest.mark.parametrize(("monday_from", "tuesday_from"), [(0, 0), (0, 300), (1000, 0)])
def test_tuesday_is_not_taken_for_monday(command, monday_from, tuesday_from):
    run_on(command, "time,y\n" + solar_day(5, monday_from))
    tuesday = "time,y\n" + solar_day(6, tuesday_from)
    assert len(run_on(command, tuesday).lines) == 1 + 1440 - tuesday_from
    assert len(run_on(command, tuesday).lines) == 1


def test_a_day_that_repeats_the_last_in_every_row_is_told_by_its_file(command):
    for name in ("monday.csv", "tuesday.csv"):
        Path(name).write_text("time,y\n" + solar_day(5))
        result = command(RESUMING.replace("part.csv", name))
        assert len(result.lines) == 1 + 1440
    assert "the times have no date" in result.err
    again = command(RESUMING.replace("part.csv", name))
    assert (len(again.lines), "no date" in again.err) == (1, False)


def test_rows_sent_twice_do_not_hide_the_new_ones_before_them(command):
    rows = [f"2025-03-04 10:{minute:02},{minute}\n" for minute in range(60)]
    run_on(command, "".join(["time,y\n", *rows[:30]]))
    assert run_on(command, "".join(["time,y\n", *rows[30:40], *rows[20:]])).texts("y")[0] == "30"


def test_nor_is_it_in_one_growing_log(command):
    run_on(command, "time,y\n" + solar_day(5))
    assert len(run_on(command, "time,y\n" + solar_day(5) + solar_day(6)).lines) == 1 + 1440


def test_a_dated_log_keeps_its_place_when_an_old_cell_is_mended(command):
    rows = [f"2025-03-04 10:{minute:02},{minute}\n" for minute in range(60)]
    run_on(command, "".join(["time,y\n", *rows[:50]]))
    rows[3] = "2025-03-04 10:03,\n"
    assert len(run_on(command, "".join(["time,y\n", *rows])).lines) == 1 + 10


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("flags", ["", "--interval 1s"])
def test_a_log_cut_anywhere_ends_as_if_it_had_been_read_once(command, flags, output):
    rows = [f"{100 + row},{230.25 + row},pump{row % 2}\n" for row in range(12)]
    text, line = "".join(["time,y,key\n", *rows]), f"{PLAIN} --key key {flags}"
    run_on(command, text, f"{line} --output whole-{output} --checkpoint whole.npz")
    for end in range(len(text) - 2 * len(rows[0]), len(text) + 1, 1 if output == "out.csv" else 4):
        assert run_on(command, text[:end], f"{line} --output {output} --checkpoint model.npz").status == 0
    run_on(command, text, f"{line} --output {output} --checkpoint model.npz")
    assert Path(output).read_bytes() == Path(f"whole-{output}").read_bytes()
    assert checkpoint.to_bytes(streamrnn.load("model.npz")) == checkpoint.to_bytes(
        streamrnn.load("whole.npz")
    )


def test_a_half_written_number_is_not_learned_for_good(command):
    run_on(command, "time,y\n99,229\n100,2")
    assert run_on(command, "time,y\n99,229\n100,230.2\n").texts("y") == ["230.2"]
    assert streamrnn.load("model.npz").ticks == 2
    assert not Path("model.npz.before").exists()


def test_a_finished_file_with_no_last_line_end_is_read_whole_and_once(command, log):
    whole = run_on(command, log.text(), PLAIN)
    first = run_on(command, log.text(0, 300).rstrip())
    assert streamrnn.load("model.npz").ticks == 300
    assert len(command(RESUMING).lines) == 1
    assert first.lines + run_on(command, log.text(300).rstrip()).lines[1:] == whole.lines


def test_a_full_disk_leaves_whole_rows_and_names_the_file(command, log, monkeypatch):
    monkeypatch.setattr(lines, "READ_BYTES", 1000)
    line = f"{RESUMING} --output out.csv"
    run_on(command, log.text(0, 100), line)
    Path("part.csv").write_text(log.text())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        failed = command(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failed.status == 1
    assert "error: out.csv: File too large" in failed.err
    assert Path("out.csv").read_text().endswith("\n")
    command(line)
    assert Path("out.csv").read_text() == command(PLAIN).out


def test_the_draft_of_a_killed_save_is_cleared_away(command, log, monkeypatch):
    with monkeypatch.context() as killed:
        killed.setattr("os.replace", lambda *_: None)
        killed.setattr(Path, "unlink", lambda *_, **__: None)
        run_on(command, log.text(0, 5))
    assert list(Path().glob(".model*"))
    command(RESUMING)
    assert not list(Path().glob(".model*"))


def test_a_torn_row_is_cut_off_whatever_comes_next(command, log):
    line = f"{RESUMING} --output out.csv"
    run_on(command, log.text(0, 100), line)
    with open("out.csv", "a") as output:
        output.write("t100,0.1,0.")
    run_on(command, log.text(100), line)
    assert Path("out.csv").read_text() == run_on(command, log.text(), PLAIN).out


@pytest.mark.parametrize(
    ("then", "now", "target", "is_refused"),
    [
        ("t,T", "t,T", "T", True),
        ("t,T", "x,T", "t", True),
        ("t,x", "x,T", "T", True),
        ("t,x", "t,x", "T", False),
    ],
)
def test_t_is_not_big_t(command, then, now, target, is_refused):
    line = "forecast part.csv --units 4 --checkpoint model.npz --target"
    run_on(command, f"{then}\n1,2\n", f"{line} t")
    assert ("made with --target t" in run_on(command, f"{now}\n1,2\n", f"{line} {target}").err) == is_refused


def test_nor_is_it_in_a_sparse_json_record(command):
    result = run_on(command, '{"T": 5}\n{"t": 1}\n{"T": 6}\n', "forecast part.csv --target t --units 4")
    assert result.texts("t") == ["", "1", ""]


@pytest.mark.parametrize(
    "text",
    [
        'k,y\n"a",1\n"a ",2\n',
        "k,y\na,1\na ,2\n",
        'k, y\n"a",1\n"a ",2\n',
        '{"k":"a","y":1}\n{"k":"a ","y":2}',
    ],
)
def test_keys_that_differ_by_a_space_stay_apart(command, text):
    result = run_on(command, text, "forecast part.csv --target y --key k --units 4")
    assert result.texts("k") == ["a", "a "]
    assert "for 2 keys" in result.err


def test_padding_is_no_part_of_a_key(command):
    result = run_on(command, "k   | y\na   | 1\nab  | 2\n", "forecast part.csv --target y --key k --units 4")
    assert result.texts("k") == ["a", "ab"]


@pytest.mark.parametrize("cell", ["a\n\n \nb", "x" * 140_000], ids=["blank lines", "long"])
def test_a_quoted_cell_comes_through_whole(command, cell):
    assert run_on(command, f'time,y\n"{cell}",1\nz,2\n', PLAIN).texts("time") == [cell, "z"]


def test_a_flag_given_twice_is_pointed_out(command, log):
    assert (
        "--horizon is given more than once"
        in run_on(command, log.text(0, 5), f"{PLAIN} --horizon 2 --horizon 3").err
    )


def test_flags_left_out_come_from_the_checkpoint_and_not_from_the_defaults(command, log, monkeypatch):
    whole = run_on(command, log.text(), f"{PLAIN} --horizon 3")
    first = run_on(command, log.text(0, 300), f"{RESUMING} --horizon 3")
    monkeypatch.setattr(Forecast, "defaults", {"--horizon": 2, "--coverage": 0.5, "--new-flag": 1})
    second = run_on(command, log.text(), RESUMING.replace(" --units 4", ""))
    assert first.lines + second.lines[1:] == whole.lines
