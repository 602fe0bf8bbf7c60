"""The time from starting a process to its first tick, with an empty cache and with a warm one."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reporting import GOAL_COLUMNS, at_most, print_setup, print_table
from timing import ROUNDS, use_one_core

WARM_OVER_TRIVIAL, COLD_SECONDS = 1.5, 15

TRIVIAL = """
import numba

@numba.njit(cache=True)
def double(x):
    return 2 * x

print(double(1.0), flush=True)
"""
FIRST_TICK = """
from streamrnn import OnlineLearner

print(OnlineLearner(4).step([1.0, 2.0, 3.0, 4.0], 1.0).item(), flush=True)
"""


def seconds_to_first_line(script: Path) -> float:
    """The clock stops at the result, so the interpreter's exit does not count."""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(script.parent / "cache")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode, as Numba has
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, env=environment) as process:
        process.stdout.readline()
        taken = time.perf_counter() - began
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="of warm starts")
    parser.add_argument("--cold-rounds", type=int, default=3, help="each in a new cache")
    options = parser.parse_args()
    use_one_core()
    print_setup()
    with tempfile.TemporaryDirectory() as root:
        cold_starts = []
        for _ in range(options.cold_rounds):
            folder = Path(tempfile.mkdtemp(dir=root))
            (first_tick := folder / "first_tick.py").write_text(FIRST_TICK)
            cold_starts.append(seconds_to_first_line(first_tick))
        (trivial := folder / "trivial.py").write_text(TRIVIAL)
        seconds_to_first_line(trivial)
        rounds = [list(map(seconds_to_first_line, (trivial, first_tick))) for _ in range(options.rounds)]
    (floor, warm), cold = map(min, zip(*rounds, strict=True)), min(cold_starts)
    rows = [
        ["A trivial cached Numba function", floor, None, None, None],
        ["`OnlineLearner`, warm cache", warm, *at_most(warm / floor, WARM_OVER_TRIVIAL)],
        ["`OnlineLearner`, empty cache", cold, *at_most(cold, COLD_SECONDS, " s")],
    ]
    print_table("From a new process to the first result", ["Program", "Seconds", *GOAL_COLUMNS], rows)


if __name__ == "__main__":
    main()
