"""The asyncio demo. Its deadlines are checked on a simulated clock."""

import asyncio
import re
import runpy
import selectors
import subprocess
import sys
from pathlib import Path

import numpy as np

DEMO = Path(__file__).parents[2] / "demos/asyncio_loop.py"


class SimulatedClock(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout
        return []


def test_a_slow_step_misses_deadlines_until_the_loop_catches_up():
    clock = SimulatedClock()
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now

    class Learner:
        def step(self, duration, d):
            clock.now += duration
            return [0.0]

    durations = np.array([0.25, 0.25, 2.5, 0.25, 0.25, 0.25, 0.25])
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        ticks = runner.run(runpy.run_path(DEMO)["follow"](Learner(), durations, np.zeros(7), period=1.0))
    assert [tick.missed for tick in ticks] == [False, False, True, True, False, False, False]
    assert [tick.woke_late_by for tick in ticks] == [0, 0, 0, 1.5, 0.75, 0, 0]


def test_the_demo_learns_and_reports():
    report = subprocess.check_output([sys.executable, DEMO, "--ticks", "2000"], text=True)
    assert re.search(r"missed \d+ of 2000 deadlines at 1000 Hz", report)
    error, signal = map(float, re.search(r"half: (\S+) \(signal: (\S+)\)", report).groups())
    assert error < 0.3 * signal
