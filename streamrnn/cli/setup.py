"""Opens what a run needs. All that can be refused is, cheapest first, before any file is changed."""

import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO

from streamrnn.cli import parquet, plant, simulated
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.feed import Feed, ReadOptions
from streamrnn.cli.jobs import Classify, Job, job_class
from streamrnn.cli.jobs.job import refusals_as_messages
from streamrnn.cli.jobs.network import with_network_defaults
from streamrnn.cli.messages import CommandError, say, warn
from streamrnn.cli.mqtt.address import Address
from streamrnn.cli.mqtt.journal import Journal
from streamrnn.cli.mqtt.sink import MqttSink
from streamrnn.cli.mqtt.source import MqttFeed
from streamrnn.cli.output import AlignedTable, CsvFile, CsvStream, Sink, is_regular
from streamrnn.cli.paths import beside, check_paths, claimed
from streamrnn.cli.progress import progress_bar
from streamrnn.cli.reader import TextFeed
from streamrnn.cli.report import Report
from streamrnn.cli.request import Request
from streamrnn.cli.resume.by_place import ByPlace
from streamrnn.cli.resume.by_time import ByTime
from streamrnn.cli.resume.checkpoint import Checkpoint
from streamrnn.cli.resume.settings import check_columns, check_flags, column_settings, spellings
from streamrnn.cli.revision import revise
from streamrnn.cli.run import Run
from streamrnn.cli.serving import Service, listen
from streamrnn.cli.signals import StopSignals
from streamrnn.cli.table import Table
from streamrnn.cli.timing.zones import zone_named
from streamrnn.models.base.times import is_in_months
from streamrnn.runtime.choice import batch_work
from streamrnn.service.status import Status


def run(request: Request, signals: StopSignals) -> None:
    with ExitStack() as stack:
        status = Status(f"streamrnn {request.command}")
        if request.listen:
            listen(request.listen, status, stack)
        feed = _open_feed(request, stack)
        sink = _open_sink(request, feed, signals, stack)
        checkpoint = None
        if request.checkpoint:
            checkpoint = Checkpoint(request.checkpoint, feed, request.max_bytes, request.keep)
            stack.callback(checkpoint.close)
            if request.revise and checkpoint.notes:
                revise(request, checkpoint)
        saved = checkpoint.notes if checkpoint else {}
        job = _job(request, saved)
        report = Report(job, request.plot, feed.name)
        options = _read_options(request, job, saved)
        table = Table(feed, job.columns, options)
        chunks = _from_first_row(table.chunks(), feed, may_be_empty=bool(saved))
        if saved:
            check_columns(str(request.checkpoint), saved, job.columns, feed.header)

        def another_pass() -> Iterator[Chunk]:
            with feed.looked_ahead():
                yield from Table(feed, job.columns, replace(options, parses_times=False), quiet=True).chunks()

        if isinstance(job, Classify) and not (saved or feed.live):
            job.make_room_for(another_pass())
        feed.resume(saved.get("input"))
        feed.open()  # So that a broker keeps the readings that come while the model compiles.
        parts = job, feed, checkpoint, report.counts
        resumption = ByTime(*parts) if job.interval else ByPlace(*parts, another_pass)
        resumption.find_new_rows(chunks, stack, freeze=request.freeze)
        state = checkpoint.notes if checkpoint else {}  # These may now be a snapshot's.
        if state.get("job"):
            job.resume(state["job"])
        model = _model(request, job, checkpoint)
        notes: dict[str, Any] = {"command": request.command, "trims_keys": options.trims_keys}
        kept = {flag: value for flag, value in job.settings.items() if flag not in request.asked}
        notes |= {"settings": saved.get("settings") or column_settings(job.columns) | kept}
        notes |= {"timezone": options.timezone and str(options.timezone)}
        notes |= {"spellings": saved.get("spellings") or spellings(job.columns, feed.header)}
        notes |= {"output_name": _output_name(request)}
        service = None
        if request.listen or request.verdicts:
            service = stack.enter_context(closing(Service(request, status, job, model, feed, sink)))
        running = Run(job, model, feed, table, sink, checkpoint, resumption, notes, report, signals, service)

        # A live feed will not bring its rows again, so its results are kept even if nothing was saved.
        adds = bool(saved) or (bool(checkpoint) and feed.live)
        replays = resumption.replays and (not resumption.rewound or _is_same_output(request, saved, state))
        sink.start(job.blank_columns(model), adds=adds, position=state.get("output"), replays=replays)
        gc.freeze()  # Otherwise the rows' many small objects set off searches through all of the compiler's.
        stack.callback(gc.unfreeze)
        on_terminal = request.output is None and sys.stdout.isatty() and request.command != "backtest"
        if not feed.live:
            stack.enter_context(batch_work())
        with progress_bar(feed, rows_on_terminal=on_terminal) as show_progress:
            running.complete(show_progress)


def _output_name(request: Request) -> str | None:
    return os.path.basename(request.output) if isinstance(request.output, str) else None


def _is_same_output(request: Request, last: dict[str, Any], snapshot: dict[str, Any]) -> bool:
    """A snapshot's position may be just after the header, which any other or emptied file matches."""
    if not isinstance(request.output, str) or last["output_name"] != _output_name(request):
        return False
    then, at_end = ((notes["output"] or {}).get("size", 0) for notes in (snapshot, last))
    return bool(then == at_end or os.path.getsize(request.output) > then)


def _open_feed(request: Request, stack: ExitStack) -> Feed:
    source, stream = request.source, None
    if isinstance(source, str):
        stream = sys.stdin.buffer if source == "-" else stack.enter_context(open(source, "rb"))  # noqa: SIM115
    _claim_paths(request, stream, stack)
    if isinstance(source, Address):
        journal = None
        if request.checkpoint:
            path = beside(request.checkpoint, "journal")
            journal = Journal(stack.enter_context(claimed(path, path)), path)
        else:
            warn("without --checkpoint, a restart loses the models, and the readings sent meanwhile")
        own_topics = [each.topic for each in (request.output, request.verdicts) if isinstance(each, Address)]
        return stack.enter_context(closing(MqttFeed(source, journal, own_topics)))
    if stream is None and request.listen:
        say(plant.DESCRIPTION)
        return plant.PlantFeed()
    if stream is None:
        say(simulated.DESCRIPTION.format(command=request.command))
        return TextFeed(io.BytesIO(simulated.text().encode()), simulated.NAME)
    feed = TextFeed(stream, "standard input" if source == "-" else str(source), request.encoding)
    is_parquet = not feed.live and feed.read(0, 4) == feed.read(max(feed.size - 4, 0), 4) == parquet.MAGIC
    is_parquet |= feed.name.lower().endswith(parquet.SUFFIXES)
    return parquet.ParquetFeed(stream, feed.name) if is_parquet else feed


def _claim_paths(request: Request, source: BinaryIO | None, stack: ExitStack) -> None:
    written = {"--output": request.output, "--checkpoint": request.checkpoint, "--plot": request.plot}
    streams = {"the input": source, "standard output": None if request.output else sys.stdout}
    check_paths(
        {flag: path for flag, path in written.items() if isinstance(path, str)},
        {name: stream for name, stream in streams.items() if stream is not None},
    )
    if path := request.checkpoint:
        if request.freeze and not os.path.exists(path):
            raise CommandError(f"--freeze needs a model that has learned, and {path} does not exist")
        stack.enter_context(claimed(beside(path, "lock"), f"--checkpoint {path}", is_lock_file=True))


def _open_sink(request: Request, feed: Feed, signals: StopSignals, stack: ExitStack) -> Sink:
    output = request.output
    if output is None:
        stdout = CsvStream(sys.stdout.buffer, "standard output")
        if request.command == "backtest":
            return AlignedTable(sys.stdout.buffer, "standard output") if sys.stdout.isatty() else stdout
        if request.source is None and request.listen:
            return stdout if request.command == "watch" else plant.Unwritten()
        return stdout if request.source is not None else simulated.Excerpt(stdout)
    if isinstance(output, Address):
        return stack.enter_context(closing(MqttSink(output, lambda: signals.received, request.source)))
    if not is_regular(output):
        return CsvStream(stack.enter_context(open(output, "ab", 0)), output)
    if not output.lower().endswith(parquet.SUFFIXES):
        return CsvFile(stack.enter_context(claimed(output, f"--output {output}")), output)
    if feed.live and request.checkpoint:
        raise CommandError(
            "a Parquet file is whole only when the run ends, so a kill would lose a live feed's results. "
            "With --checkpoint, write CSV"
        )
    stack.enter_context(claimed(beside(output, "lock"), f"--output {output}", is_lock_file=True))
    return stack.enter_context(closing(parquet.ParquetSink(output, feed)))


def _job(request: Request, saved: dict[str, Any]) -> Job:
    """Flags that are left out come from the checkpoint, and for a new model from the defaults."""
    columns, typed = request.columns, request.typed
    if saved:
        check_flags(str(request.checkpoint), saved, request.command, columns, typed)
        settings = typed | saved["settings"]
        if request.command == "learn" and "--coverage" not in typed:  # New columns only when asked for.
            settings.pop("--coverage", None)
    else:
        settings = job_class(request.command, typed).defaults | with_network_defaults(typed)
    if "--interval" in settings and not columns.times:
        raise CommandError(f"{request.checkpoint} was made with --interval, so it needs --time")
    if columns.known and columns.keys and request.checkpoint and "--interval" not in settings:
        raise CommandError("with --known and --key, --checkpoint needs --interval to find each key's place")
    columns = replace(columns, has_classes="--classes" in settings)
    return job_class(request.command, settings)(columns, settings | request.asked)


def _read_options(request: Request, job: Job, saved: dict[str, Any]) -> ReadOptions:
    trims_keys = saved.get("trims_keys", bool(saved))
    options = request.read_options
    if saved.get("timezone") and not options.timezone:  # Or the times would shift against those learned.
        with refusals_as_messages():
            options = replace(options, timezone=zone_named(saved["timezone"]))
    options = replace(options, counts_months=is_in_months(job.interval))
    return replace(options, trims_keys=trims_keys, parses_times=bool(job.interval), earlier=saved)


def _from_first_row(chunks: Iterator[Chunk], feed: Feed, *, may_be_empty: bool) -> Iterator[Chunk]:
    if feed.is_service:
        return chunks
    if (first := next(filter(len, chunks), None)) is not None:
        return chain([first], chunks)
    if may_be_empty and feed.unfinished:
        return chunks
    raise CommandError(f"{feed.name} has no rows of data")


def _model(request: Request, job: Job, checkpoint: Checkpoint | None) -> Any:
    model = checkpoint.model if checkpoint and checkpoint.notes else job.new_model(request.max_bytes)
    if checkpoint:
        checkpoint.model = model
    if request.max_bytes and job.columns.keys:
        model.max_bytes = request.max_bytes
    if request.freeze != model.frozen:
        model.freeze() if request.freeze else model.unfreeze()
    if request.specialize:
        with refusals_as_messages():
            model.specialize()
    return model
