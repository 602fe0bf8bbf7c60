"""Resuming without --interval: a file's rows are passed over up to the last that was learned."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.feed import Feed
from streamrnn.cli.jobs import Job
from streamrnn.cli.messages import quoted, warn
from streamrnn.cli.report.counts import Counts
from streamrnn.cli.resume.checkpoint import Checkpoint
from streamrnn.cli.resume.place import Passes, readable
from streamrnn.cli.resume.resumption import Resumption
from streamrnn.cli.timing.order import OrderCheck

_RISK = "so any rows that it has learned before will be learned again"
_TIME_OF_DAY = re.compile(r"(?i)\d\d?[: ]\d\d?([: ]\d\d?([.,]\d+)?)?\s*([ap]\.? ?m\.?)?").fullmatch


class ByPlace(Resumption):
    def __init__(
        self, job: Job, feed: Feed, checkpoint: Checkpoint | None, counts: Counts, passes: Passes
    ) -> None:
        super().__init__(job, feed, checkpoint, counts)
        self._passes = passes

    def find_new_rows(self, chunks: Iterator[Chunk], stack: ExitStack, *, freeze: bool) -> None:
        count = 0
        if self._checkpoint and self.place.last_rows and not self._feed.is_service:
            count = self._count_learned(f"resuming from {self._checkpoint.path}", self._checkpoint.notes)
        if not count:
            self.place.note_new_input()
        self.tell_of(count)
        self.replays |= count > 0
        self._counts.read += count
        self._counts.passed_over = count
        self._chunks = _without_first(count, chunks)

    def notes(self) -> dict[str, Any]:
        return self.place.notes() | {"file": self._feed.file}

    def _count_learned(self, resuming: str, notes: dict[str, Any]) -> int:
        columns, last_time = self._job.columns, self.last_time()
        if not columns.times:
            warn(f"{resuming} without --time, {_RISK}")
        elif len(self.place.last_rows[-1]) != len(columns.labels) + columns.has_classes + 1:
            warn(f"{resuming}, which was saved with other --time columns or none, {_RISK}")
        elif self._feed.live:
            warn(f"{resuming}, last at {last_time}. A pipe cannot be searched for that row, {_RISK}")
        else:
            count, is_verified = self.place.count_learned(self._passes, len(columns.times))
            if not count or not (is_verified or self._starts_before_last_row()):
                warn(f"{resuming}. Its last rows, up to {last_time}, are not here, so every row is new")
            elif not self._is_another_day(count, notes.get("file")):
                if not is_verified:
                    warn(f"the rows up to {last_time} are not all as they were, but none is learned again")
                return count
        return 0

    def _starts_before_last_row(self) -> bool:
        """Otherwise the last rows learned are here only because they were sent twice."""
        columns = self._job.columns
        first = next(readable(self._passes))[:1].time_texts(columns)[0]
        return not OrderCheck(columns).goes_back(first, self.place.last_time(len(columns.times)))

    def _is_another_day(self, count: int, then: dict[str, Any] | None) -> bool:
        """Times of day recur, and a day may be the same as the last in every row. Only the file can tell."""
        now = self._feed.file
        if not (now and _TIME_OF_DAY(self.place.last_time(len(self._job.columns.times)))) or now == then:
            return False
        advice = "the times have no date. Add the date's column to --time, or leave --time out"
        has_grown = sum(map(len, readable(self._passes))) > count
        if then and not has_grown and now["name"] != then["name"] and now["inode"] != then["inode"]:
            warn(
                f"the rows repeat those of {quoted(then['name'])}, and are taken for another day's: {advice}"
            )
            return True
        if not (then and has_grown and now["name"] == then["name"]):
            warn(f"these rows could be another day's that are the same as those learned: {advice}")
        return False


def _without_first(count: int, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    for chunk in chunks:
        if count < len(chunk) or not count:
            yield chunk[count:]
        count = max(count - len(chunk), 0)
