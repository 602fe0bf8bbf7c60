"""The command as a real process at the end of a pipe."""

import os
import signal
import subprocess
import sys
import threading

import pytest

import streamrnn
from streamrnn.cli.job import Job

HANG_SECONDS = 180  # Leaves room for a first compilation on a busy machine.


@pytest.fixture
def process(tmp_path):
    flags = "forecast - --target y --time time --checkpoint model.npz"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-m", "streamrnn", *flags.split()], cwd=tmp_path, text=True, **pipes
    ) as process:
        watchdog = threading.Timer(HANG_SECONDS, process.kill)
        watchdog.start()
        yield process
        watchdog.cancel()
        process.kill()


def send(process, text):
    process.stdin.write(text)
    process.stdin.flush()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_each_row_is_answered_as_it_arrives_until_a_signal(process, command, log, number):
    expected = command("forecast log.csv --target y --time time").lines
    send(process, log.text(0, 1))
    assert [process.stdout.readline().strip() for _ in range(2)] == expected[:2]
    send(process, "t1,a,0.\n")
    for row in range(1, 20):
        send(process, log.rows[row])
        assert process.stdout.readline().strip() == expected[1 + row]

    process.send_signal(number)
    assert process.wait() == 128 + number
    messages = process.stderr.read()
    assert "line 3 skipped" in messages
    assert "20 rows read, 1 value missing, 1 line skipped" in messages
    assert "Traceback" not in messages
    assert (
        command("forecast log.csv --target y --time time --checkpoint model.npz").lines[1:] == expected[21:]
    )


def test_a_closed_output_saves_and_ends_quietly(process, log, tmp_path):
    send(process, log.text(0, 1))
    assert process.stdout.readline().startswith("time,")
    assert process.stdout.readline().startswith("t0,")
    process.stdout.close()
    send(process, log.rows[1])
    assert process.wait() == 0
    assert "Error" not in process.stderr.read()
    assert streamrnn.load(tmp_path / "model.npz").ticks == 2


def test_signals_in_mid_chunk_wait_until_its_rows_are_written(command, log, monkeypatch):
    answer = Job.answer

    def interrupted(job, model, chunk):
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
        return answer(job, model, chunk)

    monkeypatch.setattr(Job, "answer", interrupted)
    monkeypatch.setattr("streamrnn.cli.reader.source.READ_BYTES", 1000)
    result = command("forecast log.csv --target y --checkpoint model.npz")
    assert result.status == 128 + signal.SIGTERM
    assert 0 < streamrnn.load("model.npz").ticks == len(result.lines) - 1 < 600


def test_resuming_on_a_pipe_warns_that_rows_may_be_learned_again(command, log, monkeypatch):
    flags = "--target y --time time --checkpoint model.npz"
    command(f"forecast log.csv {flags}")
    reading_end, writing_end = os.pipe()
    os.write(writing_end, log.text(0, 10).encode())
    os.close(writing_end)
    with open(reading_end) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        result = command(f"forecast - {flags}")
    assert len(result.lines) == 11
    assert "will be learned again" in result.err
