"""The closing summary. It scores this run's predictions as they were issued, before their readings came."""

import numpy as np

from streamrnn.cli.bad_lines import BadLines
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.jobs import Answers, Classify, Forecast, Job, Watch
from streamrnn.cli.messages import counted
from streamrnn.cli.report.counts import Counts
from streamrnn.cli.report.outcomes import Outcomes


class Summary:
    def __init__(self, job: Job, counts: Counts) -> None:
        self._job, self._counts = job, counts
        self.rows = self._missing = self._alarms = self._incidents = 0
        n_targets = len(job.columns.targets)
        self._latest_totals: list[str] = []
        self._scored, self._banded, self._covered = np.zeros((3, n_targets), int)
        self._error_norms = np.zeros((2, n_targets))  # The model's, and that of repeating the last value.

    def count(self, chunk: Chunk) -> None:
        """Takes the rows that no earlier run has read."""
        self.rows += len(chunk)
        self._counts.read += len(chunk)
        self._missing += int(np.isnan(chunk.values).sum())

    def add(self, answers: Answers, outcomes: Outcomes) -> None:
        if answers.rows is not None:
            self._alarms += int(outcomes.alarms.astype(bool).sum())
            self._incidents += sum(incident.is_open for incident in answers.incidents)
            return
        if answers.totals is not None and not self._job.columns.keys:
            self._latest_totals = [
                f"{name}: the latest forecast's total is {mean:.6g}"
                + f", from {lower:.6g} to {upper:.6g}" * (lower <= upper)
                for name, (mean, lower, upper) in zip(
                    self._job.columns.targets, answers.totals[-1].tolist(), strict=True
                )
            ]
        self._alarms += int(outcomes.alarms[:, 0].sum())
        errors, reading = outcomes.errors(self._job)
        scored = ~np.isnan(errors[0])
        with np.errstate(over="ignore"):
            # A sum of squares would overflow on one wild reading.
            norms = np.hypot.reduce(np.where(scored, errors, 0), axis=1, initial=0)
            self._error_norms = np.hypot(self._error_norms, norms)
        self._scored += scored.sum(axis=0)
        self._banded += (~np.isnan(reading) & ~np.isnan(outcomes.lower)).sum(axis=0)
        self._covered += ((outcomes.lower <= reading) & (reading <= outcomes.upper)).sum(axis=0)

    def text(self, bad_lines: BadLines, n_keys: int) -> str:
        job, rows, n_bad = self._job, self._counts, bad_lines.skipped.count
        counts = [
            f"{counted(rows.read + n_bad, 'row')} read"
            + (f" for {counted(n_keys, 'key')}" if n_keys else ""),
            f"{counted(self._missing, 'value')} missing",
            f"{counted(n_bad + rows.left_out, bad_lines.unit)} skipped",
            *rows.phrases(n_bad),
        ]
        if isinstance(job, Forecast | Watch):
            counts.append(counted(self._alarms, "alarm" if isinstance(job, Forecast) else "event"))
        if job.settings.get("--incidents"):
            counts.append(counted(self._incidents, "incident"))
        targets = range(len(job.columns.targets) if self.rows and not isinstance(job, Watch) else 0)
        return "\n".join([", ".join(counts), *map(self.accuracy, targets), *self._latest_totals])

    def accuracy(self, target: int) -> str:
        job, name = self._job, self._job.columns.targets[target]
        if isinstance(job, Watch):
            return name
        if isinstance(job, Forecast) and job.scoreboard:
            return job.scoreboard.verdict(target)
        if isinstance(job, Forecast) and job.is_path:
            name += f", {counted(job.lead, 'tick')} ahead"
        if not self._scored[target]:
            return f"{name}: too few readings to measure the error"
        model, baseline = self._error_norms[:, target] / np.sqrt(self._scored[target])
        if isinstance(job, Classify):
            return f"{name}: {1 - model**2:z.1%} right, against {1 - baseline**2:z.1%} for the last class"
        text = f"{name}: RMS error {model:.4g}, against {baseline:.4g} for repeating the last value"
        if job.coverage is None:
            return text
        if not self._banded[target]:
            return f"{text}; too few readings for a band"
        coverage = self._covered[target] / self._banded[target]
        return f"{text}; coverage {coverage:.1%} for the {100 * job.coverage:g}% band"
