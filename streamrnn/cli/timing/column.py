"""The times of a feed's rows."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from streamrnn.cli.bad_lines import BadLine, BadLines, Faults
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import Feed, ReadOptions
from streamrnn.cli.messages import CommandError
from streamrnn.cli.timing.parsing import OpenDate, TimeParser, day_first_shown_by
from streamrnn.cli.timing.zones import Zone
from streamrnn.models.base.arguments import Floats
from streamrnn.tables.streams import number_streams, rows_by_stream


class TimeColumn:
    """A file has one style of time. A broker has one for each topic, as each device writes its own."""

    def __init__(self, feed: Feed, columns: Columns, options: ReadOptions, bad_lines: BadLines) -> None:
        self._feed, self._columns, self._options, self._bad_lines = feed, columns, options, bad_lines
        self._parsers: dict[str, TimeParser] = {}  # By topic, or by the empty text.
        self._day_first: dict[str, bool] = dict(options.earlier.get("topics_day_first", {}))
        self._zone = Zone(options.timezone)
        if not feed.is_service and (rows := options.earlier.get("last_rows")):
            self._parser("").follow(rows[-1][0])

    def notes(self) -> dict[str, Any]:
        known = {name: each.day_first for name, each in self._parsers.items() if each.day_first is not None}
        return {
            "day_first": known.pop("", self._options.earlier.get("day_first")),
            "topics_day_first": self._day_first | known,
            "zone": self._zone.saved() or self._options.earlier.get("zone"),
        }

    def read(self, chunk: Chunk, faults: Faults) -> Floats:
        if not len(chunk):
            return np.empty((0, 2))
        n_times = len(self._columns.times)
        texts = self._parser("").joined(chunk.labels[:, :n_times].T.tolist())
        if (moments := self._parser("").read_plain(texts)) is None:
            moments = np.zeros((len(chunk), 2))
            topics = chunk.labels[:, n_times].tolist() if self._feed.is_service else [""] * len(chunk)
            for rows in rows_by_stream(number_streams(topics, {})):
                own = {row: texts[row] for row in rows.tolist()}
                moments[rows] = self._read_each(topics[rows[0]], own, faults)
        self._zone.start(repr([texts[0], chunk.values[0].tolist()]), self._options.earlier.get("zone"))
        return self._zone.universal(moments, lambda: chunk.keys(self._columns))

    def _parser(self, topic: str) -> TimeParser:
        if topic not in self._parsers:
            layout = self._feed.time_format or self._options.time_format
            zone, months = self._options.timezone, self._options.counts_months
            self._parsers[topic] = TimeParser(
                layout, zone=zone, warn=self._bad_lines.warn, counts_months=months
            )
        return self._parsers[topic]

    def _read_each(self, topic: str, texts: dict[int, str], faults: Faults) -> Floats:
        moments: list[float] = []
        parser = self._parser(topic)
        for row, text in texts.items():
            try:
                try:
                    moments += parser.read(text)
                except OpenDate as doubt:
                    parser.day_first = self._settle_day_first(topic, texts.values(), doubt)
                    moments += parser.read(text)
            except BadLine as fault:
                faults.setdefault(row, fault)
                moments += 0.0, 0.0
        return np.array(moments).reshape(-1, 2)

    def _settle_day_first(self, topic: str, texts: Iterable[str], doubt: OpenDate) -> bool:
        """By the first date that can be read in one way only, however far down, or else by the checkpoint."""
        shown = day_first_shown_by(texts)
        if shown is None and not self._feed.live:
            with self._feed.looked_ahead(), suppress(CommandError):
                shown = day_first_shown_by(self._all_texts())
        if shown is None:
            shown = self._day_first.get(topic, self._options.earlier.get("day_first"))
        if shown is None:
            raise (BadLine if self._feed.is_service else CommandError)(str(doubt))
        return bool(shown)

    def _all_texts(self) -> Iterator[str]:
        quiet = BadLines(tolerated=self._bad_lines.tolerated, quiet=True)
        for batch in self._feed.cells(self._columns, self._options, quiet):
            cells = batch.columns[: len(self._columns.times)]
            yield from self._parser("").joined([list(map(str.strip, column)) for column in cells])
