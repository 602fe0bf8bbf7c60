"""With --interval: however a log is cut, the output is that of one run, and every row is accounted for."""

import re
import signal
from collections import Counter
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import streamrnn
from streamrnn import checkpoint
from streamrnn.cli.jobs import Job
from streamrnn.cli.reader import lines
from streamrnn.cli.resume import by_time

AUTUMN = datetime(2025, 10, 26, 1, tzinfo=UTC).timestamp()  # Berlin's clocks go back.
FLAGS = "--target y --time time --units 2 --interval 30min --timezone Europe/Berlin"
COMMANDS = ["forecast", "forecast --key k", "learn --input u --key k", "forecast --known u --horizon 2"]
RESUMING = "--checkpoint model.npz --output out.csv"


def messy_log(seed, *, goes_back=True, has_copies=False):
    """Rows on Berlin's clock from two sensors, with jitter, gaps, crowded ticks and wrong clocks."""
    random = np.random.default_rng(seed)
    step, phase = random.choice([450, 900, 1800]), random.choice([0, 900])
    rows, error = [], 0
    for time in AUTUMN + phase + step * np.arange(-40, 40):
        if goes_back and random.random() < 0.02:
            error -= step * random.integers(1, 12)
        wrong = random.choice([0, 3e8, -1.7e9 * goes_back], p=[0.94, 0.04, 0.02])
        for key in random.permutation(["a", "b", "a"])[: random.integers(0, 4)]:
            moment = time + error + wrong + random.integers(0, 3)
            text = f"{datetime.fromtimestamp(moment, ZoneInfo('Europe/Berlin')):%Y-%m-%d %H:%M:%S}"
            reading = "" if random.random() < 0.1 else round(random.normal(), 4)
            rows.append(f"{text},{key},{random.normal():.4f},{reading}\n")
        if has_copies and random.random() < 0.05:
            rows += rows[-random.integers(1, 12) :]
    return rows


def run_on(command, rows, line):
    Path("log.csv").write_text("".join(["time,k,u,y\n", *rows]))
    result = command(f"{line} {FLAGS} log.csv")
    assert result.status == 0, result.err
    return result


def counts_in(messages):
    """Asserts that they add up."""
    summary = next(line for line in messages.splitlines() if re.match(r"[\d,]+ rows? read", line))
    found = re.findall(r"([\d,]*\d) (?:row|line)s? (\w+)", summary)
    counts = Counter({what: int(count.replace(",", "")) for count, what in found})
    if len(counts) == 2:
        counts["learned"] = counts["read"]
    assert counts["read"] == counts.total() - counts["read"], summary
    return counts


def assert_as_one_run(command, rows, line):
    run_on(command, rows, f"{line} --checkpoint whole.npz --output whole.csv")
    assert Path("out.csv").read_text() == Path("whole.csv").read_text()
    models = [checkpoint.to_bytes(streamrnn.load(name)) for name in ("model.npz", "whole.npz")]
    assert models[0] == models[1]


def cuts_of(seed, length):
    return [*np.unique(np.random.default_rng(seed).integers(60 if length > 999 else 1, length, 4)), length]


@pytest.mark.parametrize("seed", [*range(11), 31])
@pytest.mark.parametrize("how", ["cut", "regrown"])
def test_the_output_is_that_of_one_run(command, monkeypatch, how, seed):
    is_long = seed % 8 >= 4  # Longer than the rows that are kept, so no clock may go back far.
    if is_long:
        monkeypatch.setattr(by_time, "RECENT_ROWS", 32)
        monkeypatch.setattr(lines, "READ_BYTES", 700)
    rows, line = messy_log(seed, goes_back=not is_long, has_copies=how == "regrown"), COMMANDS[seed % 4]
    log = rows if how == "cut" else "".join(rows)  # A growing log may end within a line.
    for start, stop in pairwise([0, *cuts_of(seed, len(log))]):
        counts = counts_in(run_on(command, log[start * (how == "cut") : stop], f"{line} {RESUMING}").err)
        assert how == "regrown" or not counts["passed"]
    assert_as_one_run(command, rows, line)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("source", ["file", "pipe"])
def test_the_counts_are_the_models_own(command, piped, monkeypatch, source, seed):
    monkeypatch.setattr(by_time, "RECENT_ROWS", 4)
    rows, totals = messy_log(seed), Counter()
    line = f"forecast --key k {RESUMING}"
    for start, stop in pairwise([0, *cuts_of(seed, len(rows))]):
        part = [*rows[start:stop], "garbled\n"]
        if source == "file":
            result = run_on(command, part, f"{line} --skip-bad-lines")
        else:
            result = piped("".join(["time,k,u,y\n", *part]), f"{line} {FLAGS} -")
        counts = counts_in(result.err)
        assert counts["read"] == len(part)
        totals += counts
    fleet = streamrnn.load("model.npz")
    assert totals["late"] == sum(fleet[key].stats.late for key in fleet)
    assert totals["learned"] + totals["late"] == len(Path("out.csv").read_text().splitlines()) - 1


@pytest.mark.parametrize("chunks_before", [1, 4, 9])
def test_a_run_that_is_stopped_on_the_way_loses_nothing(command, monkeypatch, chunks_before):
    monkeypatch.setattr(by_time, "RECENT_ROWS", 32)
    monkeypatch.setattr(lines, "READ_BYTES", 200)
    rows, line = sorted(messy_log(1, goes_back=False), key=lambda row: row[5:]), "forecast --key k"
    run_on(command, rows[:50], f"{line} {RESUMING}")
    Path("log.csv").write_text("".join(["time,k,u,y\n", *rows[50:]]))
    calls, answer = iter(range(1000)), Job.answer

    def interrupted(job, model, chunk):
        if next(calls) == chunks_before:
            signal.raise_signal(signal.SIGTERM)
        return answer(job, model, chunk)

    monkeypatch.setattr(Job, "answer", interrupted)
    for status in (128 + signal.SIGTERM, 0):
        result = command(f"{line} {RESUMING} {FLAGS} log.csv")
        assert result.status == status
        counts_in(result.err)
    assert_as_one_run(command, rows, line)


def ticks(numbers, value=None):
    return [f"{1_700_001_000 + 1800 * n},a,0,{n if value is None else value}\n" for n in numbers]


@pytest.mark.parametrize("direction", [1, -1])
def test_overlapping_exports_with_a_mended_cell(command, monkeypatch, direction):
    monkeypatch.setattr(by_time, "RECENT_ROWS", 16)
    run_on(command, [*ticks(range(59)), *ticks([59], 0.5)][::direction], f"forecast {RESUMING}")
    result = run_on(command, ticks(range(20, 80))[::direction], f"forecast {RESUMING}")
    assert counts_in(result.err)["passed"] == 39
    assert "warning: 65% of the rows were passed over" in result.err
    assert_as_one_run(command, ticks(range(80)), "forecast")


@pytest.mark.parametrize("start", [0, 36])
def test_rows_that_share_a_time_may_be_equal_by_chance(command, start):
    values = np.random.default_rng(0).integers(0, 3, 96)
    rows = [row for index, value in enumerate(values) for row in ticks([index // 24], value)]
    run_on(command, rows[:36], f"forecast {RESUMING}")
    run_on(command, rows[start:], f"forecast {RESUMING}")
    assert_as_one_run(command, rows, "forecast")


def test_old_rows_are_passed_over_only_if_they_are_known(command, monkeypatch):
    monkeypatch.setattr(by_time, "RECENT_ROWS", 16)
    log = ticks([*range(20), *range(30, 80)])
    run_on(command, log, f"forecast {RESUMING}")
    for rows, what in [(ticks(range(5, 15)), "skipped"), (ticks(range(20, 30)), "late")]:
        result = run_on(command, rows, f"forecast {RESUMING}")
        assert counts_in(result.err)[what] == 10
        assert f"warning: 100% of the rows were {what}" in result.err
    set_back = run_on(command, log + ticks(range(20, 30)) + ticks(range(40, 45), 7), f"forecast {RESUMING}")
    assert (counts_in(set_back.err)["passed"], counts_in(set_back.err)["late"]) == (80, 5)


@pytest.mark.parametrize("start", [0, 30])
def test_a_plan_longer_than_the_rows_kept_gives_way_to_its_readings(command, monkeypatch, start):
    monkeypatch.setattr(by_time, "RECENT_ROWS", 4)
    line = "forecast --known u --horizon 2"
    first = run_on(command, ticks(range(30)) + ticks(range(30, 50), ""), f"{line} {RESUMING}")
    assert counts_in(first.err)["of"] == 20
    run_on(command, ticks(range(start, 60)), f"{line} {RESUMING}")
    assert_as_one_run(command, ticks(range(60)), line)


def test_each_output_gets_only_the_rows_of_its_own_runs(command):
    for stop, name in [(5, "a"), (10, "b"), (15, "b"), (20, "a"), (25, "a")]:
        run_on(command, ticks(range(stop)), f"forecast --checkpoint model.npz --output {name}.csv")
    written = [np.genfromtxt(f"{name}.csv", delimiter=",")[1:, 1].tolist() for name in "ab"]
    assert written == [[*range(5), *range(15, 25)], [*range(5, 15)]]


def test_an_output_that_was_moved_away_does_not_get_its_rows_again(command):
    run_on(command, ticks(range(5)), f"forecast {RESUMING}")
    Path("out.csv").rename("yesterday.csv")
    for stop in (5, 8, 10):
        run_on(command, ticks(range(stop)), f"forecast {RESUMING}")
    assert np.genfromtxt("out.csv", delimiter=",")[1:, 1].tolist() == [5, 6, 7, 8, 9]


def test_what_a_frozen_run_has_read_is_never_learned(command):
    line = "forecast --checkpoint model.npz"
    run_on(command, ticks(range(30)), line)
    run_on(command, ticks(range(60)), f"{line} --freeze")
    expected = streamrnn.load("model.npz")
    expected.unfreeze()
    forecast = expected.update(60.0, time=datetime.fromtimestamp(1_700_109_000, ZoneInfo("Europe/Berlin")))
    assert run_on(command, ticks(range(61)), line).numbers("y_forecast") == forecast.mean


def test_a_first_row_far_in_the_future_makes_no_other_late(piped):
    text = "".join(["time,k,u,y\n", *ticks([200_000, *range(300)])])
    assert counts_in(piped(text, f"learn --input u {FLAGS} -").err)["learned"] == 301
