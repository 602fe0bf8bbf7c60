"""All that a run and its server share."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from queue import SimpleQueue

from streamrnn.service.board import Board
from streamrnn.service.vitals import Vitals


@dataclass
class Status:
    title: str
    vitals: Vitals = field(default_factory=Vitals)
    board: Board | None = None  # Until the run has its model, which on a pipe takes a first row.
    # For the run to apply between ticks. Each future gets a sentence once it is saved, or a ValueError.
    verdicts: SimpleQueue[tuple[bytes, Future[str]]] = field(default_factory=SimpleQueue)
