"""--listen and --verdicts: what a run tells its server, and how it takes an operator's verdicts."""

import os
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.feed import Feed
from streamrnn.cli.jobs import Answers, Forecast, Job
from streamrnn.cli.messages import CommandError, Repeated, say
from streamrnn.cli.mqtt.address import Address
from streamrnn.cli.mqtt.sink import MqttSink
from streamrnn.cli.mqtt.source import MqttFeed
from streamrnn.cli.mqtt.subscription import Received, Subscription, is_news
from streamrnn.cli.output import Sink
from streamrnn.cli.report.counts import Counts
from streamrnn.cli.report.outcomes import Outcomes
from streamrnn.cli.request import Request
from streamrnn.models.base.extras import require
from streamrnn.service.access import Listen, token_for
from streamrnn.service.board import Board
from streamrnn.service.status import Status
from streamrnn.service.verdicts import Verdict


def listen(address: Listen, status: Status, stack: ExitStack) -> None:
    for module in ("flask", "waitress", "prometheus_client"):
        require(module, "flask waitress prometheus-client")
    from streamrnn.service.server import Server

    try:
        server = stack.enter_context(closing(Server(address, status, token_for(address))))
    except ValueError as error:
        raise CommandError(str(error)) from error
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise CommandError(f"--listen {address}: {cause}. Choose another port or address") from error
    say(f"Listening on http://{server.address}/")


class Service:
    """Only the run's thread uses it."""

    def __init__(
        self, request: Request, status: Status, job: Job, model: Any, feed: Feed, sink: Sink
    ) -> None:
        self._status, self._job, self._model, self._feed = status, job, model, feed
        horizons = job.horizons if isinstance(job, Forecast) else [0]
        self.board = Board(model, job.columns.targets, horizons, len(job.columns.times))
        self.vitals = vitals = status.vitals
        self._numbers = np.zeros(0, np.intp)  # The board's, for each of the report's streams.
        self._topic = request.verdicts and self._subscribe(request.verdicts, request.checkpoint)
        self._received: list[Received] = []
        self._refusals, self._next_save = Repeated(), 0.0
        for role, part in {"source": feed, "output": sink, "verdicts": self._topic}.items():
            if isinstance(part, MqttFeed | MqttSink | Subscription):
                vitals.brokers[role] = part.connection.seconds_away
        vitals.start(job.interval, has_checkpoint=bool(request.checkpoint))
        if request.checkpoint and os.path.exists(request.checkpoint):
            vitals.note_saved(max(time.time() - os.path.getmtime(request.checkpoint), 0))
        status.board = self.board

    def _subscribe(self, address: Address, checkpoint: str | None) -> Subscription:
        if not self.board.has_incidents:
            raise CommandError("--verdicts needs today's design of the models: see streamrnn upgrade")
        name = checkpoint and f"{socket.gethostname()} {os.path.realpath(checkpoint)}"
        name = self._feed.deployment if isinstance(self._feed, MqttFeed) else name
        topic = Subscription(address, name, "verdicts", "ver")
        topic.connection.open()
        return topic

    def close(self) -> None:
        for _, outcome in self._from_server():
            outcome.set_exception(InterruptedError())
        if self._topic:
            self._topic.connection.close()

    def note_rows(self, chunk: Chunk) -> None:
        if len(chunk):
            self.vitals.note_rows()
            if chunk.times is not None:
                self.vitals.lag = time.time() - chunk.seconds[-1]
            elif isinstance(self._feed, MqttFeed):
                self.vitals.lag = time.time() - self._feed.arrival

    def note_counts(self, counts: Counts, n_bad_lines: int) -> None:
        read, skipped = counts.read + n_bad_lines, counts.left_out + n_bad_lines
        self.vitals.rows = {"read": read, "learned": counts.learned, "late": counts.late, "skipped": skipped}

    def note_incidents(self, answers: Answers) -> None:
        for incident in answers.incidents:
            self.board.note_incidents(incident.key or "", [incident])

    def note_ticks(self, chunk: Chunk, answers: Answers, outcomes: Outcomes, keys: dict[str, int]) -> None:
        """`keys` are those that the outcomes' streams are numbered by."""
        if len(keys) > len(self._numbers):
            new = list(islice(keys, len(self._numbers), None))
            self._numbers = np.r_[self._numbers, self.board.numbers_of(new)]
        streams, rows = self._numbers[outcomes.streams], outcomes.rows
        errors = outcomes.errors(self._job)[0]
        scores = np.full(outcomes.reading.shape, np.nan)
        if answers.scores is not None:
            is_own = np.diff(rows, append=-1) != 0  # The others are the ticks of a gap.
            scores[is_own] = answers.scores[rows[is_own]]
        fields = outcomes.reading, outcomes.mean, outcomes.lower, outcomes.upper, scores, *errors
        latest = self.board.add_ticks(streams, fields)

        streams, last = streams[latest], rows[latest]
        paths = np.full((len(last), 3, len(self.board.horizons), len(self.board.targets)), np.nan)
        for index, table in enumerate(answers.paths or (answers.mean, answers.lower, answers.upper)):
            if table is not None:
                paths[:, index] = table[last].reshape(paths[:, index].shape)
        self.board.set_latest(streams, paths, chunk.labels[last, : len(self._job.columns.times)])

    def has_verdicts(self) -> bool:
        """Not while a journal is read, as their incidents may be in it."""
        if self._topic and not self._received:
            self._received = self._topic.receive(0)
        is_behind = isinstance(self._feed, MqttFeed) and not self._feed.has_replayed
        is_waiting = bool(self._received) or not self._status.verdicts.empty()
        return is_waiting and not is_behind and time.monotonic() >= self._next_save

    def take_verdicts(self, save: Callable[[], None]) -> None:
        """Applies all that wait, saves once, and only then confirms them, to the client or the broker."""
        received, self._received, began = self._received, [], time.monotonic()
        topic = self._topic and self._topic.wanted["topic"]  # The session may still hold an earlier run's.
        published = [(it.payload, Future[str]()) for *_, it in received if is_news(it) and it.topic == topic]
        waiting, taken = [*published, *self._from_server()], []
        try:
            for payload, outcome in waiting:
                try:
                    taken.append((self._applied(payload), outcome))
                except ValueError as refusal:
                    self.vitals.verdicts["refused"] += 1
                    self._refusals.warn("a verdict is not taken", refusal)
                    outcome.set_exception(refusal)
            if taken:
                save()
            ending = "." if self.vitals.has_checkpoint else ". Without --checkpoint, that is not saved."
            for verdict, outcome in taken:
                self.vitals.verdicts["taken"] += 1
                say(f"{verdict}{ending}")
                outcome.set_result(f"{verdict}{ending}")
        finally:
            for _, outcome in waiting:
                if not outcome.done():
                    outcome.set_exception(InterruptedError())
        if self._topic:
            self._topic.note_safe(received)
        self._next_save = 2 * time.monotonic() - began  # However many come, the rows get half the time.

    def _applied(self, payload: bytes) -> Verdict:
        verdict = Verdict.parse(payload, self._job.columns.keys, self._job.columns.targets)
        with self.board.model_lock:
            verdict.apply(self._model)
        self.board.note_incidents(verdict.key, self.board.model_of(verdict.key).incidents)
        return verdict

    def _from_server(self) -> list[tuple[bytes, Future[str]]]:
        """But for those whose client has been told that they were not taken."""
        queue = self._status.verdicts
        waiting = [queue.get() for _ in range(queue.qsize())]
        return [(payload, outcome) for payload, outcome in waiting if outcome.set_running_or_notify_cancel()]
