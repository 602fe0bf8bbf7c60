from pathlib import Path

import pytest

import streamrnn
from streamrnn.cli.jobs import Job
from streamrnn.cli.reader import lines
from streamrnn.cli.resume import checkpoint

FORECAST = "forecast part.csv --target y --time time"
RESUMING = f"{FORECAST} --checkpoint model.npz"


def run_on(command, text, line=RESUMING):
    Path("part.csv").write_text(text)
    return command(line)


@pytest.mark.parametrize(
    "line",
    [
        f"{FORECAST} --horizon 5",
        f"{FORECAST} --key sensor",
        "forecast part.csv --target y",
        "learn part.csv --target y --input u --delay 3 --time time",
    ],
)
def test_two_halves_give_the_rows_of_the_whole(command, log, line):
    whole = run_on(command, log.text(), line)
    first = run_on(command, log.text(0, 301), f"{line} --checkpoint model.npz")
    second = run_on(command, log.text(301), f"{line} --checkpoint model.npz")
    assert first.lines + second.lines[1:] == whole.lines


@pytest.mark.parametrize("read_bytes", [50, 1 << 16])
@pytest.mark.parametrize("start", [0, 250, 297, 299], ids=lambda start: f"from row {start}")
def test_rows_already_learned_are_passed_over(command, log, monkeypatch, start, read_bytes):
    whole = run_on(command, log.text(), FORECAST)
    run_on(command, log.text(0, 300))
    monkeypatch.setattr(lines, "READ_BYTES", read_bytes)
    again = run_on(command, log.text(start))
    assert again.lines[1:] == whole.lines[301:]
    assert "already learned, up to 't299'" in again.err


def test_the_same_file_again_changes_nothing(command, log):
    line = f"{RESUMING} --output out.csv --plot run.svg"
    run_on(command, log.text(), line)
    files = [Path(name) for name in ("model.npz", "out.csv", "run.svg")]
    before = [file.read_bytes() for file in files]
    assert command(line).status == 0
    assert [file.read_bytes() for file in files] == before


def test_a_resumed_run_adds_to_its_output(command, log):
    run_on(command, log.text(0, 300), f"{RESUMING} --output out.csv")
    run_on(command, log.text(), f"{RESUMING} --output out.csv")
    assert Path("out.csv").read_text() == command(FORECAST).out
    assert "has other columns" in command(f"{RESUMING} --output log.csv").err
    assert Path("log.csv").read_text() == log.text()


def test_a_recurring_time_is_not_taken_for_the_place(command, log):
    log.rows = [f"{row % 24}:00,{text.partition(',')[2]}" for row, text in enumerate(log.rows)]
    run_on(command, log.text(0, 300))
    assert len(run_on(command, log.text(300, 400)).lines) == 1 + 100
    assert len(run_on(command, log.text()).lines) == 1 + 200


@pytest.mark.parametrize(
    ("first_flags", "second_flags", "warning"),
    [
        ("", "", "without --time"),
        ("", "--time time", "other --time"),
        ("--time time", "--time u", "not here"),
    ],
)
def test_where_the_place_cannot_be_found_there_is_a_warning(command, log, first_flags, second_flags, warning):
    line = "forecast log.csv --target y --checkpoint model.npz"
    assert "warning" not in command(f"{line} {first_flags}").err
    assert warning in command(f"{line} {second_flags}").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("forecast part.csv --target u", "made with --target y, but this run has --target u"),
        (f"{FORECAST} --horizon 2", "made with --horizon 1, but this run has --horizon 2"),
        (f"{FORECAST} --input u", "no --input"),
        (f"{FORECAST} --key sensor", "no --key"),
        (f"{FORECAST} --cell gru", "no --cell"),
        ("learn part.csv --target y --input u", "--delay"),
    ],
)
def test_a_checkpoint_for_other_settings_is_refused_and_left_alone(command, log, line, message):
    run_on(command, log.text(0, 50))
    before = Path("model.npz").read_bytes()
    result = command(f"{line} --checkpoint model.npz")
    assert (result.status, result.out) == (1, "")
    assert message in result.err
    assert Path("model.npz").read_bytes() == before


@pytest.mark.parametrize(
    "make", [lambda path: path.write_text("notes"), lambda path: streamrnn.Forecaster().save(path)]
)
def test_so_is_a_file_from_elsewhere(command, log, make):
    make(Path("model.npz"))
    before = Path("model.npz").read_bytes()
    result = run_on(command, log.text())
    assert result.status == 1
    assert "left as it is" in result.err
    assert Path("model.npz").read_bytes() == before


def test_after_a_bad_line_the_mended_file_carries_on(command, log, monkeypatch):
    monkeypatch.setattr(lines, "READ_BYTES", 1000)
    stopped = run_on(command, log.text().replace("t400,", "t400,,"))
    assert stopped.status == 1
    assert "line 402" in stopped.err
    assert stopped.lines + run_on(command, log.text()).lines[1:] == command(FORECAST).lines


def test_saves_are_made_along_the_way(command, log, monkeypatch):
    monkeypatch.setattr(lines, "READ_BYTES", 5000)
    monkeypatch.setattr(checkpoint, "SAVE_EVERY_SECONDS", 0)
    behind, answer = [], Job.answer

    def spy(job, model, chunk):
        if model.ticks and len(chunk):
            behind.append(model.ticks - streamrnn.load("model.npz").ticks)
        return answer(job, model, chunk)

    monkeypatch.setattr(Job, "answer", spy)
    run_on(command, log.text())
    assert behind == [0, 0]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full to stand for a full disk")
def test_rows_that_could_not_be_written_do_not_count_as_learned(command, log):
    result = run_on(command, log.text(), f"{RESUMING} --output /dev/full")
    assert result.status == 1
    assert "No space left" in result.err
    assert not Path("model.npz").exists()
