"""Passes over the rows of a file that a checkpoint has learned, and tells the user which they are."""

from collections.abc import Iterator

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.feed import Feed
from streamrnn.cli.jobs import Job
from streamrnn.cli.messages import counted, quoted, say, warn
from streamrnn.cli.resume.checkpoint import Checkpoint
from streamrnn.cli.resume.place import Passes, Place
from streamrnn.cli.timing.schedule import Schedule

_RISK = "so any rows that it has learned before will be learned again"


class Skipper:
    def __init__(
        self, job: Job, feed: Feed, checkpoint: Checkpoint | None, place: Place, schedule: Schedule
    ) -> None:
        self._job, self._feed, self._place, self._schedule = job, feed, place, schedule
        self._checkpoint = checkpoint
        self._count = 0

    @property
    def replays(self) -> bool:
        """Whether this run will bring the rows since the last save again."""
        return self._count > 0 or bool(self._checkpoint and self._checkpoint.took_back)

    def new_rows(self, chunks: Iterator[Chunk], passes: Passes) -> Iterator[Chunk]:
        columns, last_rows = self._job.columns, self._place.last_rows
        if not (self._checkpoint and last_rows) or self._feed.is_service:
            self._place.note_new_input()
            return chunks
        if self._job.interval:
            return chunks if self._feed.live else self._by_time(chunks)
        resuming, last_time = f"resuming from {self._checkpoint.path}", self._last_time()
        if not columns.times:
            warn(f"{resuming} without --time, {_RISK}")
        elif len(last_rows[-1]) != len(columns.labels) + columns.has_classes + 1:
            warn(f"{resuming}, which was saved with other --time columns or none, {_RISK}")
        elif self._feed.live:
            warn(f"{resuming}, last at {last_time}. A pipe cannot be searched for that row, {_RISK}")
        else:
            self._count = self._place.count_learned(passes, len(columns.times))
            if not self._count:
                warn(f"{resuming}. Its last rows, up to {last_time}, are not here, so every row is new")
        if not self._count:
            self._place.note_new_input()
        return _without_first(self._count, chunks)

    def tell(self) -> None:
        if self._count:
            say(f"Resuming after {counted(self._count, 'row')} already learned, up to {self._last_time()}.")
            if not self._job.interval and self._place.is_in_doubt(len(self._job.columns.times)):
                warn(
                    "the times have no date and the last rows are all alike, so another day's rows could "
                    "pass for them. If these are new, add the date's column to --time, or leave --time out"
                )

    def _by_time(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        n_old, has_last = 0, False
        for chunk in filter(len, chunks):
            new = chunk[self._schedule.are_new(chunk)]
            n_old += len(chunk) - len(new)
            has_last = has_last or self._schedule.has_latest(chunk)
            yield new
        if has_last:
            self._count = n_old
        elif n_old:
            warn(f"{counted(n_old, 'row')} left out, as older than the last learned, at {self._last_time()}")

    def _last_time(self) -> str:
        return quoted(" ".join(self._place.last_rows[-1][: len(self._job.columns.times)]))


def _without_first(count: int, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    for chunk in chunks:
        if count < len(chunk):
            yield chunk[count:]
        count = max(count - len(chunk), 0)
