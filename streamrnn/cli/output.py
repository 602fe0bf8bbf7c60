"""The rows that the command writes: plain CSV, whatever form the input had."""

import os
import re
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np

from streamrnn.base.arguments import Floats
from streamrnn.cli.job import Answers, Forecast, Job
from streamrnn.cli.messages import CommandError, say
from streamrnn.cli.reader import Chunk

EXCERPT_ALARMS = 10
EXCERPT_ROWS = 3

_FORMULA_STARTS = frozenset("=+-@\t\r")
_SIGNED_NUMBER = re.compile(r"[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# A spreadsheet in another locale would split an unquoted cell at a semicolon or a tab.
_QUOTED_MARKS = ',;"\t\r\n'


class Writer:
    def __init__(self, job: Job, stream: BinaryIO) -> None:
        self._job = job
        self._stream = stream

    def write(self, chunk: Chunk, answers: Answers) -> None:
        self.write_lines(self._lines(chunk, answers))

    def write_lines(self, lines: Sequence[str]) -> None:
        try:
            self._stream.write(_encoded(lines))
            self._stream.flush()
        except BrokenPipeError:
            # Otherwise the unsent bytes fail again, noisily, when the stream is closed.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            raise

    def _lines(self, chunk: Chunk, answers: Answers) -> list[str]:
        is_forecast = isinstance(self._job, Forecast)
        tables = [chunk.values, answers.mean, *([answers.lower, answers.upper] if is_forecast else [])]
        cells = [_text_cells(column) for column in chunk.labels]
        for target in range(len(self._job.columns.targets)):
            cells += [self._number_cells(table[:, target]) for table in tables]
        if is_forecast:
            cells += [self._number_cells(answers.score), np.where(answers.alarm, "1", "0").tolist()]
        return list(map(",".join, zip(*cells, strict=True)))

    def _number_cells(self, numbers: Floats) -> list[str]:
        """The fewest digits that read back exactly. Editing one string beats a Python call for each cell."""
        text = f"{str(numbers.tolist())[1:-1]}, "
        return text.replace(".0,", ",").replace("nan", "").split(", ")[:-1]


class Excerpt(Writer):
    """Only the last alarms and rows, rounded, so that a first try does not flood the terminal."""

    def __init__(self, job: Job, stream: BinaryIO) -> None:
        super().__init__(job, stream)
        self._alarms: deque[str] = deque(maxlen=EXCERPT_ALARMS)
        self._last: deque[str] = deque(maxlen=EXCERPT_ROWS)

    def write(self, chunk: Chunk, answers: Answers) -> None:
        lines = self._lines(chunk, answers)
        self._alarms.extend(lines[row] for row in np.flatnonzero(answers.alarm))
        self._last.extend(lines)

    def finish(self) -> None:
        self.write_lines(list(dict.fromkeys([*self._alarms, *self._last])))
        say("\nShown: the last alarms and rows. --output PATH writes every row; --plot PATH draws them.")

    def _number_cells(self, numbers: Floats) -> list[str]:
        return super()._number_cells(numbers.round(2))


def header_line(job: Job) -> str:
    is_forecast = isinstance(job, Forecast)
    suffixes = ["", "_forecast", "_lower", "_upper"] if is_forecast else ["", "_predicted"]
    names = [*job.columns.labels, *(name + suffix for name in job.columns.targets for suffix in suffixes)]
    names += ["score", "alarm"] if is_forecast else []
    return ",".join(_text_cells(names))


@contextmanager
def open_writer(job: Job, path: str | None, *, resumed: bool, excerpt: bool) -> Iterator[Writer]:
    header = [header_line(job)]
    if path is None:
        writer = (Excerpt if excerpt else Writer)(job, sys.stdout.buffer)
        writer.write_lines(header)
        yield writer
        if isinstance(writer, Excerpt):
            writer.finish()
        return
    # A resumed run does not produce the earlier rows again, so starting the file afresh would lose them.
    continues = resumed and os.path.isfile(path) and os.path.getsize(path) > 0
    with open(path, "r+b" if continues else "wb") as stream:
        writer = Writer(job, stream)
        if continues:
            _move_to_end(stream, path, _encoded(header))
        else:
            writer.write_lines(header)
        yield writer


def _move_to_end(stream: BinaryIO, path: str, header: bytes) -> None:
    if stream.read(len(header)) != header:
        raise CommandError(f"a resumed run adds to --output, but {path} has other columns; name another file")
    stream.seek(-1, os.SEEK_END)
    if stream.read(1) != b"\n":  # A power cut may have left half a row.
        stream.write(b"\n")
    say(f"Adding to {path}.")


def _encoded(lines: Sequence[str]) -> bytes:
    return "\n".join([*lines, ""]).encode(errors="backslashreplace")


def _text_cells(texts: Sequence[str]) -> list[str]:
    cells = [
        f"'{text}" if text[:1] in _FORMULA_STARTS and not _SIGNED_NUMBER.fullmatch(text) else text
        for text in texts
    ]
    if not _needs_quotes("".join(cells)):
        return cells
    return ['"' + cell.replace('"', '""') + '"' if _needs_quotes(cell) else cell for cell in cells]


def _needs_quotes(text: str) -> bool:
    return any(map(text.__contains__, _QUOTED_MARKS))
