"""The command's flags, and the combinations of them that make no sense."""

import argparse
import contextlib
import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from streamrnn import Adam
from streamrnn.cli import job, simulated
from streamrnn.cli.reader import Columns, ReadOptions
from streamrnn.cli.reader.separators import SEPARATOR_NAMES

DEFAULT_UNITS = 16
DEFAULT_WINDOW = 16

_SEPARATORS = {name: mark for mark, name in SEPARATOR_NAMES.items()}
_DECIMAL_MARKS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class Request:
    job: job.Job
    file: str | None  # None is the simulated feed.
    encoding: str
    read_options: ReadOptions
    output: str | None
    checkpoint: str | None
    plot: str | None


def parse(argv: Sequence[str] | None) -> Request:
    parser = argparse.ArgumentParser(
        prog="streamrnn",
        description="Forecasts, alarms and predictions from a file or a live feed, learned row by row.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"streamrnn {version('streamrnn')}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in [
        ("forecast", "forecast columns from their own past, with a band and alarms"),
        ("learn", "predict columns from other columns of the same row"),
    ]:
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.",
            usage=f"%(prog)s FILE --target COL {'--input COL ' * (name == 'learn')}[options]",
            prog=f"streamrnn {name}",
            allow_abbrev=False,
        )
        _add_task_flags(command, is_forecast=name == "forecast")
        _add_result_flags(command)
        _add_reading_flags(command)
        _add_network_flags(command)
    flags = parser.parse_args(argv)
    try:
        return _request(flags)
    except ValueError as mistake:
        commands.choices[flags.command].error(str(mistake))


def _add_task_flags(command: argparse.ArgumentParser, is_forecast: bool) -> None:
    file_help = "CSV or JSON Lines; - is standard input"
    if is_forecast:
        command.add_argument("file", metavar="FILE", nargs="?", help=f"{file_help}; none is a simulated feed")
    else:
        command.add_argument("file", metavar="FILE", help=file_help)
    group = command.add_argument_group("what to learn")
    for flag, text in [
        ("--target", "a column to predict"),
        ("--input", "a column that helps to predict it"),
        ("--time", "a column to pass through, by which --checkpoint knows its place"),
    ]:
        group.add_argument(flag, metavar="COL", action="append", default=[], help=f"{text}; may be repeated")
    add = group.add_argument
    add("--key", metavar="COL", help="keep one model for each value of this column")
    if is_forecast:
        add("--horizon", metavar="N", type=_whole(1), default=1, help="rows ahead (default 1)")
        add("--coverage", metavar="P", type=_share, default=0.9, help="share of readings in the band (0.9)")
        add("--alarm-rate", metavar="P", type=_share, default=1e-3, help="share of false alarms (0.001)")
    else:
        add("--delay", metavar="N", type=_whole(0), default=0, help="rows until a target is known (0)")


def _add_result_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("results").add_argument
    add("--output", metavar="PATH", help="write the rows here instead of to standard output")
    add("--plot", metavar="PATH", help="draw the run as .png, .svg or .pdf")
    add("--checkpoint", metavar="PATH", help="resume from this file if it exists, and save to it")


def _add_reading_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading the input").add_argument
    add(
        "--missing",
        metavar="VALUE",
        action="extend",
        nargs="+",
        default=[],
        help="a code for no reading; write one such as -1e30 as --missing=-1e30",
    )
    add("--encoding", metavar="NAME", type=_encoding, default="utf-8", help="such as cp1252 (default utf-8)")
    add("--no-header", action="store_true", help="columns have no names: choose them by number, from 1")
    add("--separator", choices=_SEPARATORS, help="default: as the first lines show")
    add("--decimal", choices=_DECIMAL_MARKS, help="default: as the numbers show")
    add("--skip-lines", metavar="N", type=_whole(0), default=0, help="ignore the first N lines")
    add("--skip-bad-lines", action="store_true", help="warn and go on in a file too, as on a pipe")


def _add_network_flags(command: argparse.ArgumentParser) -> None:
    title, text = "a single network", "Any of these replaces the default blend, which needs no settings."
    add = command.add_argument_group(title, text).add_argument
    algorithms = [*job.FORWARD_ALGORITHMS, *job.WINDOWED_ALGORITHMS]
    add("--cell", type=str.lower, choices=job.CELLS, help="default elman")
    add("--units", metavar="N", type=_whole(1), help=f"default {DEFAULT_UNITS}")
    add("--algorithm", type=str.lower, choices=algorithms, help="default rtrl")
    add("--window", metavar="N", type=_whole(1), help=f"rows, for bptt and fpbptt (default {DEFAULT_WINDOW})")
    add("--optimizer", type=str.lower, choices=[*job.RATED_OPTIMIZERS, "kalman"], help="default adam")
    add("--learning-rate", metavar="RATE", type=_positive, help=f"for adam and sgd (default {Adam().lr})")


def _request(flags: argparse.Namespace) -> Request:
    columns = _columns(flags)
    return Request(
        job=job.Forecast(columns, _network(flags), flags.horizon, flags.coverage, flags.alarm_rate)
        if flags.command == "forecast"
        else job.Learn(columns, _network(flags), flags.delay),
        file=flags.file,
        encoding=flags.encoding,
        read_options=ReadOptions(
            missing=flags.missing,
            separator=_SEPARATORS.get(flags.separator),
            decimal_mark=_DECIMAL_MARKS.get(flags.decimal),
            has_header=not flags.no_header,
            skip_lines=flags.skip_lines,
            skip_bad_lines=flags.skip_bad_lines,
        ),
        output=None if flags.output == "-" else flags.output,
        checkpoint=flags.checkpoint,
        plot=flags.plot,
    )


def _columns(flags: argparse.Namespace) -> Columns:
    if flags.file is None:
        if flags.target or flags.input or flags.time or flags.key or flags.checkpoint or flags.missing:
            raise ValueError("name a FILE first, or - for standard input")
        return simulated.COLUMNS
    if not flags.target:
        raise ValueError("name the column to predict with --target")
    if flags.command == "learn" and not flags.input:
        raise ValueError("name a column to predict from with --input, or use streamrnn forecast")
    columns = Columns(tuple(flags.target), tuple(flags.input), tuple(flags.time), flags.key)
    if not all(name.strip() for name in columns.names):
        raise ValueError("a column's name is empty")
    return columns


def _network(flags: argparse.Namespace) -> job.Network | None:
    if not any(
        [flags.cell, flags.units, flags.algorithm, flags.window, flags.optimizer, flags.learning_rate]
    ):
        return None
    algorithm, optimizer = flags.algorithm or "rtrl", flags.optimizer or "adam"
    has_window, has_rate = algorithm in job.WINDOWED_ALGORITHMS, optimizer in job.RATED_OPTIMIZERS
    if flags.window and not has_window:
        raise ValueError(f"--window is for --algorithm bptt or fpbptt, not {algorithm}")
    if flags.learning_rate and not has_rate:
        raise ValueError(f"--optimizer {optimizer} has no learning rate")
    return job.Network(
        cell=flags.cell or "elman",
        units=flags.units or DEFAULT_UNITS,
        algorithm=algorithm,
        window=(flags.window or DEFAULT_WINDOW) if has_window else None,
        optimizer=optimizer,
        learning_rate=(flags.learning_rate or Adam().lr) if has_rate else None,
    )


def _number_type(
    parse: Callable[[str], float], accepts: Callable[[float], bool], wanted: str
) -> Callable[[str], float]:
    def convert(text: str) -> float:
        with contextlib.suppress(ValueError):
            if accepts(number := parse(text)):
                return number
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return convert


def _whole(least: int) -> Callable[[str], float]:
    return _number_type(int, lambda number: number >= least, f"a whole number of at least {least}")


_share = _number_type(float, lambda number: 0 < number < 1, "a number between 0 and 1")
_positive = _number_type(float, lambda number: 0 < number < math.inf, "a positive number")


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a known text encoding") from None
    return name
