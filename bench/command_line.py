"""Rows per second of a file through `streamrnn forecast`, beside the forecaster's own `run` on the same rows.

    python bench/command_line.py [--rows N]

The command runs in this process, so the figures leave out starting Python and loading the kernels.
"""

import argparse
import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow
from pyarrow import parquet
from reporting import print_setup, print_table
from timing import Job, seconds_per_tick

from streamrnn import Elman, Fleet, Forecaster, OnlineLearner
from streamrnn.cli import main as command

N_KEYS = 100


def write_files(folder: Path, readings: np.ndarray, keys: list[str]) -> None:
    times = np.datetime64("2025-01-13T00:00:00") + np.timedelta64(1, "m") * np.arange(len(readings))
    rows = list(zip(times.astype(str), keys, readings.tolist(), strict=True))
    text = "time,sensor,y\n" + "".join(f"{stamp},{key},{y}\n" for stamp, key, y in rows)
    (folder / "plain.csv").write_text(text)
    (folder / "decimal-commas.csv").write_text(text.replace(",", ";").replace(".", ","))
    (folder / "day-first.csv").write_text(
        "time,y\n"
        + "".join(
            f"{stamp:%d/%m/%Y %I:%M:%S %p},{y}\n" for stamp, y in zip(times.tolist(), readings, strict=True)
        )
    )
    (folder / "newest-first.csv").write_text(
        "".join(["time,sensor,y\n", *text.splitlines(keepends=True)[:0:-1]])
    )
    parquet.write_table(pyarrow.table({"time": times, "y": readings}), folder / "plain.parquet")
    (folder / "lines.jsonl").write_text(
        "".join(f'{{"time": "{stamp}", "sensor": "{key}", "y": {y}}}\n' for stamp, key, y in rows)
    )


def run_command(path: Path, flags: str) -> None:
    arguments = f"--target y --time time {flags}".split()
    with contextlib.redirect_stderr(io.StringIO()) as messages:
        status = command(["forecast", str(path), "--output", str(path.with_name("out.csv")), *arguments])
    if status:
        raise SystemExit(messages.getvalue())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000)
    n_rows = parser.parse_args().rows
    noise = np.random.default_rng(0).normal(0, 0.1, n_rows)
    readings = (20 + np.sin(np.arange(n_rows) / 7) + noise).round(4)
    keys = [f"s{row % N_KEYS}" for row in range(n_rows)]

    small = partial(OnlineLearner, cell=Elman(4))
    runs = {
        "": lambda: Forecaster().run(readings),
        "--key sensor": lambda: Fleet(Forecaster()).run(keys, readings),
        "--units 4": lambda: Forecaster(learner=small).run(readings),
    }
    cases = [
        *(("plain.csv", flags) for flags in runs),
        *((file, "--units 4") for file in ("decimal-commas.csv", "lines.jsonl", "plain.parquet")),
        *((file, "--units 4 --interval 1min") for file in ("plain.csv", "day-first.csv", "newest-first.csv")),
    ]
    print_setup()
    with tempfile.TemporaryDirectory() as name:
        write_files(folder := Path(name), readings, keys)
        calls = runs | {(file, flags): partial(run_command, folder / file, flags) for file, flags in cases}
        seconds = seconds_per_tick({case: Job(call, n_rows) for case, call in calls.items()})
    rows = [
        [file, flags, 1 / seconds[file, flags], 1 / seconds[flags.removesuffix(" --interval 1min")]]
        for file, flags in cases
    ]
    print_table("Rows per second", ["File", "Flags", "Command", "`run`"], rows)


if __name__ == "__main__":
    main()
