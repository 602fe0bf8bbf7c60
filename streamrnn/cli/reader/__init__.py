"""Turns a file or a pipe of text, as people really write them, into the cells of the chosen columns."""

import re
from collections.abc import Iterator
from itertools import chain

from streamrnn.cli.bad_lines import BadLines
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import Cells, ReadOptions
from streamrnn.cli.messages import CommandError
from streamrnn.cli.reader.delimited import DelimitedRows
from streamrnn.cli.reader.json_lines import JsonRows
from streamrnn.cli.reader.layout import MAX_HEAD_LINES, find_layout
from streamrnn.cli.reader.lines import Line, LineFeed, join_quoted_lines

_JSON_OBJECT = re.compile(r'\s*\{\s*["}]').match
_JSON_DOCUMENT = re.compile(r'\s*(\[\s*\{\s*"|[\[{]\s*$)').match


class TextFeed(LineFeed):
    def cells(self, columns: Columns, options: ReadOptions, bad_lines: BadLines) -> Iterator[Cells]:
        may_span_lines = not bad_lines.tolerated
        batches = self.batches(options, bad_lines)
        first = next((batch for batch in batches if any(text.strip() for _, text in batch)), [])
        opening = next((text for _, text in first if text.strip()), None)
        if opening is None:
            raise CommandError(f"{self.name} has no rows")
        if _JSON_DOCUMENT(opening):
            raise CommandError(
                f"{self.name} is one JSON document. Write one object to a line, as jq -c '.[]' does"
            )
        batches = chain([first], batches)
        if may_span_lines and not _JSON_OBJECT(opening):
            batches = join_quoted_lines(batches, bad_lines)
        batches = filter(None, ([line for line in batch if line[1].strip()] for batch in batches))
        head: list[Line] = []
        while True:
            head += (batch := next(batches, []))
            if not head:
                return iter(())
            # A feed may be joined in the middle of a line, so the second has a say too.
            if any(_JSON_OBJECT(text) for _, text in head[:2]):
                rows = JsonRows(columns)
                if not self.live:
                    with self.looked_ahead():
                        rows.check_file(self.batches(options, BadLines(tolerated=True, quiet=True)))
                self.header = rows.fields
                return rows.read(chain([head], batches), bad_lines)
            complete = not batch or len(head) >= MAX_HEAD_LINES
            if layout := find_layout(head[:MAX_HEAD_LINES], columns, options, complete=complete):
                self.header = layout.header
                return DelimitedRows(layout, columns, bad_lines).read(chain([head], batches))
