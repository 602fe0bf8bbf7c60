"""What the two ways of resuming share: by the rows' times with --interval, and by their place without."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.feed import Feed
from streamrnn.cli.jobs import Job
from streamrnn.cli.messages import counted, quoted, say
from streamrnn.cli.report.counts import Counts
from streamrnn.cli.resume.checkpoint import Checkpoint
from streamrnn.cli.resume.place import Place


class Resumption:
    def __init__(self, job: Job, feed: Feed, checkpoint: Checkpoint | None, counts: Counts) -> None:
        self._job, self._feed, self._checkpoint, self._counts = job, feed, checkpoint, counts
        self.place = Place(checkpoint.notes if checkpoint else {})
        self._chunks: Iterator[Chunk] = iter(())
        # Whether this run will bring again the rows since the state that it starts from.
        self.replays = bool(checkpoint and checkpoint.took_back)
        self.rewound = False

    def find_new_rows(self, chunks: Iterator[Chunk], stack: ExitStack, *, freeze: bool) -> None:
        """This may take the checkpoint back to an earlier model, so it comes before the model is used."""
        raise NotImplementedError

    def rows(self, *, from_first_new: bool) -> Iterator[Chunk | None]:
        """Those for the model. None asks for a snapshot, with `from_first_new` not before a new row."""
        return self._chunks

    def note_taken(self, chunk: Chunk) -> None:
        """These have gone into the schedule."""

    def notes(self) -> dict[str, Any]:
        return self.place.notes()

    def tell_of(self, n_passed_over: int) -> None:
        if n_passed_over and self.place.last_rows:
            say(f"Resuming after {counted(n_passed_over, 'row')} already learned, up to {self.last_time()}.")

    def last_time(self) -> str:
        return quoted(self.place.last_time(len(self._job.columns.times)))
