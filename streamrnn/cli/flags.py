"""The commands and their flags."""

import argparse
from typing import Any

from streamrnn import __version__
from streamrnn.cli import flag_types as types
from streamrnn.cli.jobs import network
from streamrnn.cli.messages import warn
from streamrnn.cli.reader.layout import SEPARATOR_NAMES
from streamrnn.export.targets import TARGETS

SEPARATORS = {name: mark for mark, name in SEPARATOR_NAMES.items()}
DECIMAL_MARKS = {"point": ".", "comma": ","}
_SUMMARIES = {
    "forecast": "forecast columns from their own past, with a band and alarms",
    "backtest": "replay a history, and score its forecasts beside the last value and the last season",
    "learn": "predict columns from other columns of the same row",
    "watch": "write one row for each event that a person should look at",
    "inspect": "show what a checkpoint holds, and the health of each model",
    "upgrade": "copy a checkpoint into today's design of its models, keeping its place",
    "export": "write a checkpoint's model as a C library that goes on learning",
    "compile": "fill the cache of compiled code, for an image or a small device",
}


class _Once(argparse.Action):
    """The last of several still wins, as in any command, but not in silence."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (self.default, values):
            warn(f"{option_string} is given more than once, and only the last counts")
        setattr(namespace, self.dest, values)


def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """A flag that decides the model has no default here, so that it is known whether it was typed."""
    parser = argparse.ArgumentParser(
        prog="streamrnn",
        description="Forecasts, predictions and events from a file or a live feed, learned row by row.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"streamrnn {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    commands = {
        name: subparsers.add_parser(
            name, help=text, description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False
        )
        for name, text in _SUMMARIES.items()
    }
    for name in ("forecast", "backtest", "learn", "watch"):
        command = commands[name]
        command.usage = f"%(prog)s SOURCE --target COL {'--input COL ' * (name == 'learn')}[options]"
        command.register("action", None, _Once)
        _add_task_flags(command, name)
        _add_time_flags(command)
        _add_result_flags(command, name)
        _add_reading_flags(command)
        if name != "backtest":
            _add_service_flags(command, name)
        if name != "watch":
            _add_network_flags(command)
    commands["inspect"].add_argument("checkpoint", metavar="CHECKPOINT")
    commands["inspect"].add_argument("--json", action="store_true", help="for programs, with the incidents")
    add = commands["upgrade"].add_argument
    add("old", metavar="OLD", help="the checkpoint, which is not changed")
    add("new", metavar="NEW", help="the file to make")
    add("--max-bytes", metavar="SIZE", type=types.size, help="for all keys' models (default: as in OLD)")
    add = commands["export"].add_argument
    add("checkpoint", metavar="CHECKPOINT")
    add("folder", metavar="FOLDER", help="for NAME.h and libNAME.a; it is made if need be")
    add("--target", choices=TARGETS, default="native", help="the processor (default: this machine's own)")
    add("--name", default="model", help="begins every name in C (default: model)")
    return parser, commands


def _add_task_flags(command: argparse.ArgumentParser, name: str) -> None:
    forecasts = name in ("forecast", "backtest")
    kinds = f"CSV, JSON Lines, Parquet{' or mqtt://HOST/TOPIC' * (name != 'backtest')}; - is standard input"
    if name == "learn":
        command.add_argument("source", metavar="SOURCE", help=kinds)
    else:
        command.add_argument("source", metavar="SOURCE", nargs="?", help=f"{kinds}; none is a simulated feed")
    add = command.add_argument_group("what to learn").add_argument
    for flag, text in [
        ("--target", "a column to watch" if name == "watch" else "a column to predict"),
        ("--input", "a column that helps to predict it"),
        *[("--known", "such a column that is known in advance")] * forecasts,
        ("--time", "the time's column, by which --checkpoint knows its place"),
        ("--key", "keep one model for each value of this column"),
    ]:
        add(flag, metavar="COL", action="append", default=[], help=f"{text}; may be repeated")
    if forecasts:
        add("--horizon", metavar="N", type=types.horizons, help="ticks ahead: 12, 1-48 or 1,6,24 (default 1)")
        add("--coverage", metavar="P", type=types.share, help="share of readings in the band (0.9)")
        add("--alarm-rate", metavar="P", type=types.share, help="share of false alarms (0.001)")
        each = "once, or for each target"
        limits: dict[str, Any] = {"nargs": 2, "metavar": ("LOW", "HIGH"), "type": types.bound}
        add("--bounds", action="append", help=f"limits of the readings, or none; {each}", **limits)
        add("--wrap", metavar="TURN", action="append", type=types.turn, help=f"360 for degrees; {each}")
    elif name == "learn":
        add("--delay", metavar="N", type=types.whole(0), help="ticks until a target is known (0)")
        add("--classes", metavar="NAME", nargs="*", help="the target holds classes, which may be listed")
        add("--coverage", metavar="P", type=types.share, help="add a band that holds this share of targets")
    else:
        add("--sensitivity", metavar="S", type=types.positive, help="above 1 gives more events (default 1)")
        add("--incidents", action="store_const", const=True, help="write a row as each opens and closes")
    if name != "learn":
        add(
            "--cumulative", action="store_const", const=True, help="targets are running totals, as of a meter"
        )
        add("--hold", action="store_const", const=True, help="targets report only changes, and hold between")
        add(
            "--holidays",
            metavar="REGION",
            type=types.holidays,
            help="such as DE or US-CA; or dates, or a file",
        )
    frozen = argparse.SUPPRESS if name == "backtest" else "answer from --checkpoint, but learn nothing"
    add("--freeze", action="store_true", help=frozen)
    if name != "backtest":
        add("--revise", action="store_true", help="let these flags change the model in --checkpoint")
    add("--max-bytes", metavar="SIZE", type=types.size, help="for all models, such as 500MB (default 4GiB)")
    add(
        "--specialize", action="store_true", help="compile for this model's sizes: faster, after some seconds"
    )


def _add_time_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("real times", "Without --interval, each row is a tick.").add_argument
    add("--interval", metavar="LENGTH", type=types.interval, help="of a tick, such as 15min, 1h, 1d or 1mo")
    formats = "dmy, mdy, s, ms, us, ns, excel, or as in %%d.%%m.%%Y %%H:%%M"
    add("--time-format", metavar="FORMAT", type=types.time_format, help=formats)
    add("--timezone", metavar="NAME", type=types.zone, help="such as Europe/Berlin (default UTC)")


def _add_result_flags(command: argparse.ArgumentParser, name: str) -> None:
    add = command.add_argument_group("results").add_argument
    kinds = "CSV or .parquet" if name == "backtest" else "CSV, .parquet or mqtt://HOST/TOPIC"
    add("--output", metavar="PATH", help=f"{kinds} (default standard output)")
    add("--plot", metavar="PATH", help="draw the run as .png, .svg or .pdf")
    saved = argparse.SUPPRESS if name == "backtest" else "resume from this file if it exists, and save to it"
    add("--checkpoint", metavar="PATH", help=saved)
    if name == "forecast":
        add("--quantiles", metavar="LEVELS", type=types.levels, help="add these, such as 0.1,0.5,0.9")
        add("--total", action="store_const", const=True, help="add the horizons' sum and peak, with bands")
    elif name == "backtest":
        add("--warmup", metavar="N", type=types.whole(0), help="leave the first N ticks unscored (0)")
        add("--season", metavar="N", type=types.whole(1), help="its ticks (default a day, a week or a year)")


def _add_service_flags(command: argparse.ArgumentParser, name: str) -> None:
    add = command.add_argument_group("as a service").add_argument
    add(
        "--listen", metavar="[HOST:]PORT", type=types.listen, help="serve a status page, /metrics and /health"
    )
    if name == "watch":
        add("--verdicts", metavar="TOPIC", help="take verdicts on this topic, or mqtt://HOST/TOPIC")
    add("--keep", metavar="N", type=types.whole(1), help="keep a copy of --checkpoint for each of N days")


def _add_reading_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading the input").add_argument
    codes = "a code for no reading; write one such as -1e30 as --missing=-1e30"
    add("--missing", metavar="VALUE", action="extend", nargs="+", default=[], help=codes)
    add(
        "--encoding",
        metavar="NAME",
        type=types.encoding,
        default="utf-8",
        help="such as cp1252 (default utf-8)",
    )
    add("--no-header", action="store_true", help="columns have no names: choose them by number, from 1")
    add("--separator", choices=SEPARATORS, help="default: as the first lines show")
    add("--decimal", choices=DECIMAL_MARKS, help="default: as the numbers show")
    add("--skip-lines", metavar="N", type=types.whole(0), default=0, help="ignore the first N lines")
    add("--skip-bad-lines", action="store_true", help="warn and go on in a file too, as on a pipe")


def _add_network_flags(command: argparse.ArgumentParser) -> None:
    title, text = "a single network", "Any of these replaces the default model, which needs no settings."
    group = command.add_argument_group(title, text)

    def add(flag: str, note: str = "", **options: Any) -> None:
        group.add_argument(flag, help=f"{note}default {network.DEFAULTS[flag]}", **options)

    add("--cell", type=str.lower, choices=network.CELLS)
    add("--units", metavar="N", type=types.whole(1))
    add("--algorithm", type=str.lower, choices=[*network.FORWARD_ALGORITHMS, *network.WINDOWED_ALGORITHMS])
    add("--window", "ticks, for bptt and fpbptt; ", metavar="N", type=types.whole(1))
    add("--optimizer", type=str.lower, choices=[*network.RATED_OPTIMIZERS, "kalman"])
    add("--learning-rate", "for adam and sgd; ", metavar="RATE", type=types.positive)
