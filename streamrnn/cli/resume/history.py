"""With --interval: the rows that earlier runs have read, by which a file's new ones are told from them.

Times alone cannot tell, as clocks go wrong and a tick may span two files. So the latest rows are kept whole.
Of the earlier ones, each key has the spans of time that they cover, and how many rows each span holds.
"""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.cli.timing.plan import is_plan
from streamrnn.stream.clock import Timing

MOST_SPANS, SPAN_GAP = 8, 1.5  # For each key, and the ticks between rows at which a new span starts.
LEAST_REPEATS = (
    8  # Times that show a file to be another copy of the log, in which a cell may have been mended.
)
FALSE_JUMP = 1000  # Ticks. Formats 2 and 3 took a longer jump just before the end for a wrong clock.

Span = list[float]  # The first time, the last, and the number of rows.
Stamp = tuple[str, float]  # A key and a time.


class History:
    def __init__(self, columns: Columns, interval: float, notes: dict[str, Any]) -> None:
        self._columns, self._interval = columns, interval
        saved = notes.get("rows") or {"spans": _spans_of_format_3(notes.get("ticks"), interval)}
        self.spans: dict[str, list[Span]] = saved["spans"]
        self.recent = Chunk.restored(saved.get("recent"), columns)
        self.to_replay = Chunk.restored(saved.get("to_replay"), columns)  # Read, but not yet in the model.
        self.plan = self.recent[:0]  # The last run's. It is not in the model, so its rows are not known.
        if columns.known and saved.get("is_complete"):
            rows = self.recent.by_time()
            in_plan = is_plan(rows, columns)
            self.recent, self.plan = rows[~in_plan], rows[in_plan]
        self.is_complete = False  # The input has ended.

    def saved(self) -> dict[str, Any]:
        rows = {"recent": self.recent.saved(), "to_replay": self.to_replay.saved()}
        return rows | {"spans": self.spans, "is_complete": self.is_complete}

    def note(self, chunk: Chunk, *, is_recent: bool) -> None:
        """These rows are on their way to the model."""
        self.to_replay = self.to_replay[int((chunk.new_rows == 0).sum()) :]
        if is_recent:
            self.recent = Chunk.joined([self.recent, chunk])
        else:
            self._add_to_spans(chunk)

    def forget_values(self) -> None:
        """Of the recent rows, only spans are kept."""
        self._add_to_spans(self.recent)
        self.recent = self.recent[:0]

    def rewind(self) -> None:
        """The model has gone back to before the recent rows."""
        rows, self.recent = self.recent.by_time(), self.recent[:0]
        self.to_replay = replace(rows, origins=np.tile([0, 1], (len(rows), 1)))

    def remove(self, rows: Chunk) -> None:
        """These recent rows were half written, or have been mended."""
        unwanted, kept = Counter(_identities(rows, self._columns)), []
        for identity in _identities(self.recent, self._columns)[::-1]:
            kept.append(unwanted[identity] <= 0)
            unwanted[identity] -= 1
        self.recent = self.recent[np.array(kept[::-1], bool)]

    def _add_to_spans(self, chunk: Chunk) -> None:
        gap, times = SPAN_GAP * self._interval, chunk.seconds
        if len(chunk) and not self._columns.keys and (spans := self.spans.get("")):
            steps = np.diff(times, prepend=spans[-1][1])
            if 0 <= steps.min() <= steps.max() <= gap:  # The usual case needs no loop.
                spans[-1][1:] = times.item(-1), spans[-1][2] + len(chunk)
                return
        for key, time in zip(chunk.keys(self._columns), times.tolist(), strict=True):
            spans = self.spans.setdefault(key, [])
            at = bisect_right(spans, time, key=itemgetter(0))
            if at and time <= (span := spans[at - 1])[1] + gap:
                span[1:] = max(span[1], time), span[2] + 1
                continue
            spans.insert(at, [time, time, 1])
            if len(spans) > MOST_SPANS:
                gaps = [later[0] - earlier[1] for earlier, later in pairwise(spans)]
                at = gaps.index(min(gaps))
                spans[at : at + 2] = [[spans[at][0], spans[at + 1][1], spans[at][2] + spans[at + 1][2]]]


@dataclass
class Matches:
    new: Chunk  # Those that were held back, as they have the key and time of a recent row.
    mended: Chunk  # Recent rows that these replace.
    passed_over: int
    unproven: int  # Within a span, in a file that nothing else shows to be part of the same log.


class Comparison:
    """Of one file with a history."""

    def __init__(self, history: History, columns: Columns) -> None:
        self._history, self._columns = history, columns
        self._known = Chunk.joined([history.recent, history.to_replay])
        self._stamps = set(_stamps(self._known, columns))
        self._found: Counter[tuple[str, int]] = Counter()  # Rows, by key and span.
        self._held = [self._known[:0]]
        self._only_in_plan = set(_stamps(history.plan, columns))

    def plainly_new(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """The others are for `matches`."""
        for chunk in chunks:
            if not (self._stamps or self._history.spans or self._only_in_plan):
                yield chunk
                continue
            stamps = _stamps(chunk, self._columns)
            self._only_in_plan.difference_update(stamps)
            is_held = np.array([stamp in self._stamps for stamp in stamps], bool)
            is_old = np.array(list(map(self._is_in_span, stamps, is_held.tolist())), bool)
            self._held.append(chunk[is_held & ~is_old])
            yield chunk[~(is_held | is_old)]

    def matches(self) -> Matches:
        held = Chunk.joined(self._held)
        unmatched: dict[tuple[Stamp, str], list[int]] = defaultdict(list)
        for row, identity in enumerate(_identities(self._known, self._columns)):
            unmatched[identity].append(row)
        stamps, is_repeat, is_new = _stamps(held, self._columns), *np.zeros((2, len(held)), bool)
        for row, identity in enumerate(_identities(held, self._columns)):
            if unmatched[identity]:
                is_repeat[row] = True
                unmatched[identity].pop(0)
            else:
                is_new[row] = not self._is_in_span(stamps[row])
        # At these stamps, the history and the file each have a row that the other lacks.
        differing = {stamps[row] for row in np.flatnonzero(is_new)}
        differing &= {stamp for (stamp, _), rows in unmatched.items() if rows}
        mended = [row for (stamp, _), rows in unmatched.items() if stamp in differing for row in rows]
        if len({stamps[row] for row in np.flatnonzero(is_repeat)}) < max(LEAST_REPEATS, len(differing)):
            # It is no copy of the log, so where rows share a stamp, equal values may be a coincidence.
            differing |= self._out_of_sequence(held[is_repeat | is_new])
            is_new |= is_repeat & np.array([stamp in differing for stamp in stamps], bool)
            is_repeat, mended = is_repeat & ~is_new, []
        unproven = 0
        if self._stamps and not is_repeat.any():
            spans = self._history.spans
            unproven = sum(count for (key, at), count in self._found.items() if count != spans[key][at][2])
        passed_over = int(is_repeat.sum()) + self._found.total() - unproven
        # A plan that the next file goes on from was a run of missing readings.
        plan = self._history.plan[: 0 if passed_over else None]
        plan = plan[np.array([stamp in self._only_in_plan for stamp in _stamps(plan, self._columns)], bool)]
        new = Chunk.joined([replace(plan, origins=np.tile([1, 0], (len(plan), 1))), held[is_new]])
        return Matches(new, self._known[np.array(mended, np.intp)], passed_over, unproven)

    def _out_of_sequence(self, rows: Chunk) -> set[Stamp]:
        """The stamps at which neither side's rows are the start or the end of the other's."""
        sequences: dict[Stamp, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, chunk in enumerate([self._known, rows]):
            for stamp, cells in _identities(chunk, self._columns):
                sequences[stamp][side].append(cells)
        return {
            stamp
            for stamp, (known, read) in sequences.items()
            if read and not any(_overlaps(known, read[::step]) for step in (1, -1))
        }

    def _is_in_span(self, stamp: Stamp, may_be_recent: bool = False) -> bool:
        """A span accounts for as many rows as it holds. Any more are from a clock that was set back."""
        key, time = stamp
        spans = self._history.spans.get(key)
        if not spans or time > spans[-1][1] or not (at := bisect_right(spans, time, key=itemgetter(0))):
            return False
        _, last, count = spans[at - 1]
        if time > last or (time == last and may_be_recent) or self._found[key, at - 1] >= count:
            return False
        self._found[key, at - 1] += 1
        return True


def _overlaps(known: list[str], read: list[str]) -> bool:
    return read[: len(known)] == known[: len(read)] or read == known[-len(read) :]


def _stamps(chunk: Chunk, columns: Columns) -> list[Stamp]:
    return list(zip(chunk.keys(columns), chunk.seconds.tolist(), strict=True))


def _identities(chunk: Chunk, columns: Columns) -> list[tuple[Stamp, str]]:
    cells = zip(chunk.values.tolist(), chunk.labels[:, len(columns.labels) :].tolist(), strict=True)
    return list(zip(_stamps(chunk, columns), map(repr, cells), strict=True))


def _spans_of_format_3(ticks: dict[str, Any] | None, interval: float) -> dict[str, list[Span]]:
    """Formats 2 and 3 kept each key's latest tick, and took all rows up to its end to have been learned."""
    spans = {}
    for key, (latest, before, rows_since, _) in (ticks["latest"] if ticks else {}).items():
        spans[key] = [[-math.inf, math.nextafter(latest + interval / 2, -math.inf), math.inf]]
        is_recent = rows_since <= Timing().doubtful_jump
        if before is not None and is_recent and latest - before > FALSE_JUMP * interval:
            spans[key][0][0] = (before + latest) / 2
            spans[key].insert(0, [-math.inf, math.nextafter(before + interval / 2, -math.inf), math.inf])
    return spans
