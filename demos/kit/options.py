"""Command-line options that mean the same in every demo."""

import argparse
import importlib.util
from pathlib import Path

from streamrnn import BPTT, FPBPTT, RTRL, UORO, SnAp1

ALGORITHMS = {"rtrl": RTRL(), "bptt": BPTT(16), "hybrid": FPBPTT(8), "snap1": SnAp1(), "uoro": UORO()}


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected 1 or more, got {text}")
    return int(text)


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"no such file: {text}")
    return Path(text)


def plot_path(text: str) -> Path:
    """Fails before the experiment has run rather than after."""
    if importlib.util.find_spec("matplotlib") is None:
        raise argparse.ArgumentTypeError("plots need matplotlib: pip install matplotlib")
    if not Path(text).parent.is_dir():
        raise argparse.ArgumentTypeError(f"no such folder: {Path(text).parent}")
    return Path(text)


def demo_parser(
    description: str, *, ticks: int | None = None, seeds: int | None = None, algorithm: str | None = None
) -> argparse.ArgumentParser:
    """Each keyword given adds the option of that name, with that default."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    if ticks:
        parser.add_argument("--ticks", type=count, default=ticks, help="ticks to learn from (%(default)s)")
    if seeds:
        parser.add_argument("--seeds", type=count, default=seeds, help="networks to train (%(default)s)")
    else:
        parser.add_argument(
            "--seed", type=int, default=0, help="of the weights and simulated data (%(default)s)"
        )
    if algorithm:
        meaning = "bptt is BPTT(16) and hybrid is FPBPTT(8) (%(default)s)"
        parser.add_argument("--algorithm", choices=ALGORITHMS, default=algorithm, help=meaning)
    parser.add_argument("--plot", type=plot_path, metavar="PATH", help="save a figure here")
    return parser
