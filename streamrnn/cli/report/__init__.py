"""What the user is shown when a run ends: a summary, and a plot if asked for."""

from pathlib import Path
from typing import Any

from streamrnn.cli.bad_lines import BadLines
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import fold
from streamrnn.cli.jobs import Answers, Forecast, Job
from streamrnn.cli.messages import Repeated, quoted, say
from streamrnn.cli.report.counts import Counts
from streamrnn.cli.report.outcomes import Matcher, Outcomes
from streamrnn.cli.report.plot import Plot
from streamrnn.cli.report.summary import Summary


class Report:
    def __init__(self, job: Job, plot: str | None, source: str) -> None:
        self._job, self._title = job, source if "://" in source else Path(source).name
        self._plot = Plot(plot, job) if plot else None
        self.counts = Counts()
        self._matcher, self._summary = Matcher(job), Summary(job, self.counts)
        self._keys: dict[str, str] = {}  # As first met, by what a person would take them for.
        self._n_keys, self._lookalikes = 0, Repeated()
        self.count, self.stream_numbers = self._summary.count, self._matcher.stream_numbers

    def add(self, chunk: Chunk, answers: Answers) -> Outcomes:
        outcomes = self._matcher.match(chunk, answers)
        self._summary.add(answers, outcomes)
        if isinstance(self._job, Forecast) and self._job.scoreboard:
            self._job.scoreboard.add(chunk, answers)
        if self._plot:
            self._plot.add(chunk, answers, outcomes)
        if len(keys := self._matcher.stream_numbers) > self._n_keys:
            for key in list(keys)[self._n_keys :]:
                if (other := self._keys.setdefault(fold(key), key)) != key:
                    pair = f"{quoted(other)} and {quoted(key)}"
                    self._lookalikes.warn(
                        f"the keys {pair} have a model each", "they are spelled differently"
                    )
            self._n_keys = len(keys)
        return outcomes

    def finish(self, bad_lines: BadLines, model: Any) -> None:
        keys = list(self._matcher.stream_numbers) if self._job.columns.keys else []
        self.counts.warn_of_large_shares(bad_lines.skipped.count)
        say(self._summary.text(bad_lines, len(keys)))
        if self._plot:
            self._plot.save(self._title, keys, self._summary, model)
