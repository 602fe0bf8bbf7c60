"""What --listen costs a run over a file when /metrics is scraped each second, and how quick the page is.

    python bench/listen.py [--seconds 4] [--repeats 3]

The cost is in the user time of all the command's threads, on one core. System time is mostly the first touch
of the models' memory, and varies too much. A busy machine fits more scrapes in, which overstates the cost.
"""

import argparse
import contextlib
import gc
import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from reporting import GOAL_COLUMNS, at_most, print_setup, print_table
from service_soak import ask, free_port, wait_for
from timing import use_one_core

from streamrnn.cli import main as command

CASES = [("watch", 10), ("watch", 1000), ("forecast", 100), ("forecast --units 4", 1)]
SCRAPER = """
import sys, time
from service_soak import ask
print(flush=True)
while True:
    print(end="." * bool(ask(int(sys.argv[1]), "/metrics")), flush=True)
    time.sleep(1)
"""
PAGE_KEYS, PAGE_TICKS = 10_000, 120


def rows_text(n_rows: int, n_keys: int) -> str:
    noise = np.random.default_rng(0).normal(size=n_rows).round(3).tolist()
    return "k,y\n" + "".join(f"s{row % n_keys},{y}\n" for row, y in enumerate(noise))


def seconds_of(line: str) -> float:
    gc.collect()  # An earlier run's models.
    began = os.times().user
    with contextlib.redirect_stderr(io.StringIO()) as messages:
        if command(f"{line} --target y --key k --output {os.devnull}".split()):
            raise SystemExit(messages.getvalue())
    return os.times().user - began


def cost(name: str, n_keys: int, path: Path, seconds: float, repeats: int) -> list[object]:
    port, line, n_rows = free_port(), f"{name} {path}", 50_000
    path.write_text(rows_text(n_rows, n_keys))
    seconds_of(f"{line} --listen {port}")
    n_rows = int(n_rows * seconds / seconds_of(line))
    path.write_text(rows_text(n_rows, n_keys))
    arguments = [sys.executable, "-c", SCRAPER, str(port)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, cwd=Path(__file__).parent) as scraper:
        try:
            scraper.stdout.readline()
            pairs = [(seconds_of(line), seconds_of(f"{line} --listen {port}")) for _ in range(repeats)]
        finally:
            scraper.kill()
        n_scrapes = len(scraper.stdout.read())
    plain, listening = np.min(pairs, axis=0).tolist()
    return [f"`{name}`", n_keys, n_rows / plain, n_scrapes, *at_most(100 * (1 - plain / listening), 5, "%")]


def page_times() -> list[list[object]]:
    port = free_port()
    arguments = f"-m streamrnn watch - --target y --key k --max-bytes 16GB --listen {port}".split()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *arguments], stdin=subprocess.PIPE, **quiet) as service:
        service.stdin.write(rows_text(n_rows := PAGE_KEYS * PAGE_TICKS, PAGE_KEYS).encode())
        service.stdin.flush()
        wait_for(lambda: f"{n_rows:,} rows" in ask(port, "/?q=none"), "the rows")
        rows = []
        for path in "/", "/?q=s77":
            times = []
            for _ in range(9):
                began, text = time.perf_counter(), ask(port, path)
                times.append(time.perf_counter() - began)
            rows.append([f"`{path}`", 1000 * statistics.median(times), len(text) / 1000])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=4, help="of each run")
    parser.add_argument("--repeats", type=int, default=3)
    flags = parser.parse_args()
    use_one_core()
    print_setup("flask", "waitress", "prometheus_client")
    with tempfile.TemporaryDirectory() as folder:
        rows = [cost(*case, Path(folder, "rows.csv"), flags.seconds, flags.repeats) for case in CASES]
    print_table("Throughput lost", ["Command", "Keys", "Rows a second", "Scrapes", *GOAL_COLUMNS], rows)
    print_table(f"The page, with {PAGE_KEYS:,} keys", ["Path", "ms", "kB"], page_times())


if __name__ == "__main__":
    main()
