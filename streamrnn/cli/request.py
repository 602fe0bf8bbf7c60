"""What a command line asks for, and the combinations of flags that make no sense."""

from argparse import Namespace
from dataclasses import dataclass, replace

from streamrnn.cli import plant, simulated
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import ReadOptions
from streamrnn.cli.flags import DECIMAL_MARKS, SEPARATORS
from streamrnn.cli.jobs import Settings, network
from streamrnn.cli.jobs.job import STREAM_FLAGS
from streamrnn.cli.mqtt import payloads
from streamrnn.cli.mqtt.address import Address, is_address
from streamrnn.cli.table import as_class
from streamrnn.service.access import Listen

_MODEL_FLAGS = (
    *("--interval", "--horizon", "--coverage", "--alarm-rate", "--bounds", "--wrap"),
    *("--delay", "--classes", "--sensitivity", *STREAM_FLAGS, *network.DEFAULTS),
)
_RESULT_FLAGS = ("--quantiles", "--total", "--warmup", "--season", "--incidents")


@dataclass(frozen=True)
class Request:
    command: str
    columns: Columns
    typed: Settings  # Those flags that decide the model and were given.
    asked: Settings  # Those that decide only what is written, which a checkpoint does not keep.
    source: str | Address | None  # None is the simulated feed.
    encoding: str
    read_options: ReadOptions
    output: str | Address | None
    checkpoint: str | None
    plot: str | None
    freeze: bool
    specialize: bool
    max_bytes: int | None
    listen: Listen | None
    verdicts: Address | None
    keep: int | None
    revise: bool


def request_of(flags: Namespace) -> Request:
    """Raises ValueError for a mistake."""
    source = Address.parse(flags.source, wildcards=True) if is_address(flags.source) else flags.source
    output = Address.parse(flags.output, wildcards=False) if is_address(flags.output) else flags.output
    is_broker = isinstance(source, Address)
    if is_broker and isinstance(output, Address) and source.topic == output.topic:
        raise ValueError("--output is the topic that is read; name another")
    if flags.command == "backtest" and (flags.checkpoint or flags.freeze):
        raise ValueError(
            "backtest starts from a new model and keeps none, so it takes no --checkpoint or --freeze"
        )
    if flags.command == "backtest" and (is_broker or isinstance(output, Address)):
        raise ValueError("backtest reads a history that ends, and writes a table, so it takes no broker")
    typed, asked = _given(flags, _MODEL_FLAGS), _given(flags, _RESULT_FLAGS)
    columns = _columns(flags, is_broker, "--classes" in typed)
    _check_settings(flags.command, typed, asked, columns)
    if flags.freeze and not flags.checkpoint:
        raise ValueError("--freeze needs --checkpoint, with a model that has learned")
    if (flags.time_format or flags.timezone) and not (flags.interval or flags.checkpoint):
        raise ValueError("times are parsed only with --interval, so --time-format and --timezone need it")
    listen, keep = getattr(flags, "listen", None), getattr(flags, "keep", None)
    if keep and not flags.checkpoint:
        raise ValueError("--keep needs --checkpoint, of which it keeps copies")
    if (revise := getattr(flags, "revise", False)) and not flags.checkpoint:
        raise ValueError("--revise needs --checkpoint, whose model it changes")
    if source is None and listen:
        columns, typed = plant.COLUMNS, plant.settings(flags.command, typed)
    elif source is None:
        typed = simulated.settings(
            flags.command, typed, writes_rows=output is not None or bool(asked.get("--quantiles"))
        )
    return Request(
        command=flags.command,
        columns=columns,
        typed=typed,
        asked=asked,
        source=source,
        encoding=flags.encoding,
        read_options=ReadOptions(
            missing=flags.missing,
            separator=SEPARATORS.get(flags.separator),
            decimal_mark=DECIMAL_MARKS.get(flags.decimal),
            has_header=not flags.no_header,
            skip_lines=flags.skip_lines,
            skip_bad_lines=flags.skip_bad_lines,
            may_grow=flags.checkpoint is not None,
            is_stamped=is_broker and not flags.time,
            splits_fields=is_broker and not flags.target,
            time_format=flags.time_format if flags.time else None,
            timezone=flags.timezone,
        ),
        output=None if output == "-" else output,
        checkpoint=flags.checkpoint,
        plot=flags.plot,
        freeze=flags.freeze,
        specialize=flags.specialize,
        max_bytes=flags.max_bytes,
        listen=listen,
        verdicts=_verdicts(getattr(flags, "verdicts", None), source, output),
        keep=keep,
        revise=revise,
    )


def _verdicts(text: str | None, *ends: str | Address | None) -> Address | None:
    """A bare topic is on the source's broker, or else on the output's."""
    if text is None:
        return None
    brokers = [end for end in ends if isinstance(end, Address)]
    if not (is_address(text) or brokers):
        raise ValueError("with no broker as the source or the output, give --verdicts as mqtt://HOST/TOPIC")
    address = Address.parse(text, wildcards=True) if is_address(text) else replace(brokers[0], topic=text)
    if not text or {"+", "#", "\0"} & set(address.topic) or address.topic in [end.topic for end in brokers]:
        raise ValueError("--verdicts needs one topic of its own, with no wildcard")
    return address


def _given(flags: Namespace, names: tuple[str, ...]) -> Settings:
    given = {flag: getattr(flags, flag[2:].replace("-", "_"), None) for flag in names}
    return {flag: value for flag, value in given.items() if value is not None}


def _columns(flags: Namespace, is_broker: bool, has_classes: bool) -> Columns:
    targets, times, keys, known = flags.target, flags.time, flags.key, getattr(flags, "known", [])
    if flags.source is None:
        if targets or flags.input or times or keys or known or flags.checkpoint or flags.missing:
            raise ValueError("name a FILE first, or - for standard input")
        return simulated.COLUMNS
    if is_broker:
        if known:
            raise ValueError("--known needs the rows of the coming ticks, which a broker does not have")
        targets, times = targets or [payloads.VALUE], times or [payloads.ARRIVAL]
        keys = [payloads.TOPIC, *keys]
    if not targets:
        raise ValueError(
            f"name the column to {'watch' if flags.command == 'watch' else 'predict'} with --target"
        )
    if flags.command == "learn" and not flags.input:
        raise ValueError("name a column to predict from with --input, or use streamrnn forecast")
    optional = tuple(targets) if flags.freeze and flags.command == "learn" else ()
    keys = tuple(dict.fromkeys(keys))
    columns = Columns(
        tuple(targets), tuple(flags.input), tuple(times), keys, tuple(known), has_classes, optional
    )
    if not all(name.strip() for name in columns.names):
        raise ValueError("a column's name is empty; choose a column that has none by its number")
    return columns


def _check_settings(command: str, typed: Settings, asked: Settings, columns: Columns) -> None:
    has_network = "--cell" in network.with_network_defaults(typed)
    for flag in (*STREAM_FLAGS, "--quantiles", "--total"):
        if has_network and flag in typed | asked:
            raise ValueError(f"{flag} is for the default model, not for a network")
    for flag in ("--bounds", "--wrap"):
        if flag in typed and len(typed[flag]) not in (1, len(columns.targets)):
            raise ValueError(f"give {flag} once, or once for each --target")
    if "--interval" in typed and not columns.times:
        raise ValueError("--interval needs the column of times: name it with --time")
    if "--classes" in typed:
        names = typed["--classes"] = [as_class(name) for name in typed["--classes"]]
        if len(columns.targets) > 1:
            raise ValueError("--classes is for one --target")
        if len(names) == 1 or len(set(names) - {""}) < len(names):
            raise ValueError("after --classes, list two or more different classes, or none")
    if command == "learn" and "--coverage" in typed and ("--classes" in typed or has_network):
        raise ValueError("--coverage is for the default model of numbers, not for --classes or a network")
