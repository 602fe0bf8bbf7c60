"""The time that a short program takes, with an empty cache and with a warm one."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reporting import print_setup, print_table
from timing import ROUNDS

PROGRAMS = {
    "A trivial cached Numba function": "import trivial",
    "`OnlineLearner`'s first tick": "import streamrnn; streamrnn.OnlineLearner(4).step([1, 2, 3, 4], 1)",
    "`Forecaster`'s": "import streamrnn; streamrnn.Forecaster().update(1)",
    "`AutoLearner`'s": "import streamrnn; streamrnn.AutoLearner(4).step([1, 2, 3, 4], 1)",
    "`Monitor`'s": "import streamrnn; streamrnn.Monitor().update(1)",
    "`streamrnn forecast`": "from streamrnn import cli; cli.main(['forecast'])",
}
TRIVIAL = "import numba\n@numba.njit(cache=True)\ndef double(x): return 2 * x\ndouble(1.0)\n"


def seconds_of(program: str, folder: str, checkout: Path) -> float:
    environment = {**os.environ, "NUMBA_CACHE_DIR": folder, "PYTHONPATH": str(checkout)}
    environment.pop("NUMBA_NUM_THREADS", None)  # so that every core compiles
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode, as Numba has
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", program], cwd=folder, env=environment, capture_output=True, check=True
    )
    return time.perf_counter() - began


def cold_and_warm(program: str, checkout: Path) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trivial.py").write_text(TRIVIAL)
        seconds_of("import streamrnn.cli", folder, checkout)  # which writes that bytecode
        cold, *warm = (seconds_of(program, folder, checkout) for _ in range(1 + ROUNDS // 2))
    return [cold, min(warm)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="also time another version")
    checkouts = [Path(__file__).resolve().parents[1], *filter(None, [parser.parse_args().beside])]
    print_setup()
    rows = []
    for name, program in PROGRAMS.items():
        times = [seconds for checkout in checkouts for seconds in cold_and_warm(program, checkout.resolve())]
        rows.append([name, *times, *(times[0] / beside for beside in times[2:3])])
    columns = ["Program", "Empty cache", "Warm cache", "Beside: empty", "Beside: warm", "Ratio: empty"]
    print_table("A whole process, in seconds", columns[: len(rows[0])], rows)


if __name__ == "__main__":
    main()
