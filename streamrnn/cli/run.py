"""One run of the command: chunks go from the reader, through the model, to the output."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from streamrnn.cli import simulated
from streamrnn.cli.flags import Request
from streamrnn.cli.job import Answers
from streamrnn.cli.messages import CommandError, say
from streamrnn.cli.outcomes import Matcher
from streamrnn.cli.output import open_writer
from streamrnn.cli.paths import check_paths
from streamrnn.cli.plot import Plot
from streamrnn.cli.progress import progress_bar
from streamrnn.cli.reader import Chunk, Source, Table, open_source
from streamrnn.cli.resume import Checkpoint, without_first
from streamrnn.cli.signals import Stopped, StopSignals
from streamrnn.cli.summary import Summary


def run(request: Request, signals: StopSignals) -> None:
    if request.file is None:
        say(simulated.DESCRIPTION)
        Run(request, simulated.simulated_source(), signals).complete()
    else:
        with open_source(request.file, request.encoding) as source:
            Run(request, source, signals).complete()


class Run:
    def __init__(self, request: Request, source: Source, signals: StopSignals) -> None:
        """Everything that can be refused is, cheapest first, before any file is touched."""
        self._request, self._source, self._signals = request, source, signals
        job = request.job
        written = {"--output": request.output, "--checkpoint": request.checkpoint, "--plot": request.plot}
        check_paths(
            {flag: path for flag, path in written.items() if path is not None},
            {"the input": source.stream, **({} if request.output else {"standard output": sys.stdout})},
        )
        self._plot = Plot(request.plot, job) if request.plot else None
        self._table = Table(source, job.columns, request.read_options)
        chunks = self._table.chunks()
        if (first := next(chunks, None)) is None:
            raise CommandError(f"{source.name} has no rows of data")
        self._chunks: Iterator[Chunk] = chain([first], chunks)
        self._checkpoint = Checkpoint(request.checkpoint, job) if request.checkpoint else None
        if self._checkpoint:
            learned = self._checkpoint.count_rows_learned(source, request.read_options)
            self._chunks = without_first(learned, self._chunks)
        self._model = self._checkpoint.model if self._checkpoint else job.new_model()
        self._matcher = Matcher(job)
        self._summary = Summary(job)

    def complete(self) -> None:
        """After a failed write nothing is saved, so that running again produces the rows that were lost."""
        try:
            self._answer_rows()
        except BrokenPipeError:  # No failure: the reader has all it wants, as with `| head`.
            say("Stopped, because the output was closed.")
        except (Stopped, CommandError):
            if self._summary.rows:
                self._finish()
            raise
        self._finish()

    def _answer_rows(self) -> None:
        request, checkpoint = self._request, self._checkpoint
        resumed = checkpoint is not None and checkpoint.resumed
        on_terminal = request.output is None and sys.stdout.isatty()
        with (
            open_writer(request.job, request.output, resumed=resumed, excerpt=request.file is None) as writer,
            progress_bar(self._source, rows_on_terminal=on_terminal) as show_progress,
        ):
            for chunk in self._chunks:
                with self._signals.held():
                    answers = request.job.answer(self._model, chunk)
                    self._record(chunk, answers)
                    writer.write(chunk, answers)
                    if checkpoint:
                        checkpoint.save_if_due()
                show_progress()

    def _record(self, chunk: Chunk, answers: Answers) -> None:
        outcomes = self._matcher.match(chunk, answers)
        self._summary.add(chunk, outcomes)
        if self._plot:
            self._plot.add(chunk, outcomes)
        if self._checkpoint:
            self._checkpoint.note_learned(chunk)

    def _finish(self) -> None:
        with self._signals.held():
            if self._checkpoint:
                self._checkpoint.save()
            keys = list(self._matcher.stream_numbers)
            say(self._summary.text(self._table.bad_lines.count, len(keys)))
            if self._plot and self._summary.rows:
                self._plot.save(Path(self._source.name).name, keys, self._summary)
            elif self._plot:
                say(f"There are no new rows, so {self._request.plot} is not drawn.")
