"""The command as a real process at the end of a pipe."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pytest

import streamrnn
from streamrnn.cli.jobs import Job

HANG_SECONDS = 180  # Leaves room for a first compilation on a busy machine.


@pytest.fixture
def start(tmp_path):
    def start(flags):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        arguments = [sys.executable, "-m", "streamrnn", *flags.split()]
        process = cleanup.enter_context(subprocess.Popen(arguments, cwd=tmp_path, text=True, **pipes))
        watchdog = threading.Timer(HANG_SECONDS, process.kill)
        watchdog.start()
        cleanup.callback(watchdog.cancel)
        cleanup.callback(process.kill)
        return process

    with ExitStack() as cleanup:
        yield start


@pytest.fixture
def process(start):
    return start("forecast - --target y --time time --checkpoint model.npz")


def send(process, text):
    process.stdin.write(text)
    process.stdin.flush()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP], ids=lambda number: number.name)
def test_each_row_is_answered_as_it_arrives_until_a_signal(process, command, log, number):
    if signal.getsignal(number) == signal.SIG_IGN and number == signal.SIGHUP:
        pytest.skip("the tests run under nohup")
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
    assert "21 rows read, 1 value missing, 1 line skipped, 20 rows learned" in messages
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
        for _ in range(2 if len(chunk) else 0):
            signal.raise_signal(signal.SIGTERM)
        return answer(job, model, chunk)

    monkeypatch.setattr(Job, "answer", interrupted)
    monkeypatch.setattr("streamrnn.cli.reader.lines.READ_BYTES", 1000)
    result = command("forecast log.csv --target y --checkpoint model.npz")
    assert result.status == 128 + signal.SIGTERM
    assert 0 < streamrnn.load("model.npz").ticks == len(result.lines) - 1 < 600


def test_resuming_on_a_pipe_warns_that_rows_may_be_learned_again(command, piped, log):
    flags = "--target y --time time --checkpoint model.npz"
    command(f"forecast log.csv {flags}")
    result = piped(log.text(0, 10), f"forecast - {flags}")
    assert len(result.lines) == 11
    assert "will be learned again" in result.err


def test_an_idle_pipe_is_saved_and_a_kill_loses_no_output(start, command, piped, log, tmp_path):
    flags = "--target y --time time --checkpoint model.npz --output out.csv"
    process = start(f"forecast - {flags}")
    send(process, log.text(0, 500))
    while not ((tmp_path / "model.npz").exists() and streamrnn.load("model.npz").ticks == 500):
        assert process.poll() is None
        time.sleep(0.05)
    for second in (flags, "--target y --output out.csv", "--target y --checkpoint model.npz"):
        assert "in use by another run" in command(f"forecast log.csv {second}").err
    process.kill()
    process.wait()
    os.unlink("model.npz")  # As if the kill had come before the first save.
    assert piped(log.text(500), f"forecast - {flags}").status == 0
    times = [line.split(",")[0] for line in (tmp_path / "out.csv").read_text().splitlines()]
    assert times == ["time", *(f"t{row}" for row in range(600))]


def test_a_live_tick_is_answered_soon_unless_its_sensor_sends_several(start, tmp_path):
    process = start("forecast - --target y --time t --interval 1h --units 4 --checkpoint model.npz")
    send(process, "t,y\n0,1\n")
    assert process.stdout.readline().startswith("t,")
    assert process.stdout.readline().startswith("0,1,")
    send(process, "3600,2\n3660,4\n7200,5\n")
    assert process.stdout.readline().startswith("3600,3,")
    process.terminate()
    assert (process.wait(), process.stdout.read()) == (143, "")

    process = start("forecast - --target y --time t --checkpoint model.npz")
    assert process.communicate("t,y\n7260,7\n")[0].splitlines()[1].startswith("7200,6,")
