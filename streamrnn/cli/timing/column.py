"""The times of a feed's rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from streamrnn.cli.bad_lines import BadLine, BadLines, Faults
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import Feed, ReadOptions
from streamrnn.cli.messages import CommandError
from streamrnn.cli.timing.parsing import OpenDate, TimeParser, day_first_shown_by
from streamrnn.cli.timing.zones import Zone
from streamrnn.models.base.arguments import Floats


class TimeColumn:
    def __init__(self, feed: Feed, columns: Columns, options: ReadOptions, bad_lines: BadLines) -> None:
        self._feed, self._columns, self._options, self._bad_lines = feed, columns, options, bad_lines
        self._parser = TimeParser(options.time_format, has_zone=bool(options.timezone), warn=bad_lines.warn)
        self._zone = Zone(options.timezone)

    @property
    def day_first(self) -> bool | None:
        return self._options.day_first if self._parser.day_first is None else self._parser.day_first

    def read(self, chunk: Chunk, faults: Faults) -> Floats:
        texts = self._parser.joined(chunk.labels[:, : len(self._columns.times)].T.tolist())
        moments = self._parser.read_plain(texts)
        moments = self._read_each(texts, faults) if moments is None else moments
        return self._zone.universal(moments, lambda: chunk.keys(self._columns))

    def _read_each(self, texts: Sequence[str], faults: Faults) -> Floats:
        moments: list[float] = []
        for row, text in enumerate(texts):
            try:
                try:
                    moments += self._parser.read(text)
                except OpenDate as doubt:
                    self._settle_day_first(texts, doubt)
                    moments += self._parser.read(text)
            except BadLine as fault:
                faults.setdefault(row, fault)
                moments += 0.0, 0.0
        return np.array(moments).reshape(-1, 2)

    def _settle_day_first(self, texts: Sequence[str], doubt: OpenDate) -> None:
        """By the first date that can be read in one way only, however far down, or else by the checkpoint."""
        shown = day_first_shown_by(texts)
        if shown is None and not self._feed.live:
            with self._feed.looked_ahead(), suppress(CommandError):
                shown = day_first_shown_by(self._all_texts())
        self._parser.day_first = self._options.day_first if shown is None else shown
        if self._parser.day_first is None:
            raise (BadLine if self._feed.is_service else CommandError)(str(doubt))

    def _all_texts(self) -> Iterator[str]:
        quiet = BadLines(tolerated=self._bad_lines.tolerated, quiet=True)
        for batch in self._feed.cells(self._columns, self._options, quiet):
            cells = batch.columns[: len(self._columns.times)]
            yield from self._parser.joined([list(map(str.strip, column)) for column in cells])
