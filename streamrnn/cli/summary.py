"""The closing summary. It scores this run's predictions as they were issued, before their readings came."""

import numpy as np

from streamrnn.cli.job import Forecast, Job
from streamrnn.cli.messages import counted
from streamrnn.cli.outcomes import Outcomes
from streamrnn.cli.reader import Chunk


class Summary:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.rows = 0
        self._missing = 0
        self._alarms = 0
        n_targets = len(job.columns.targets)
        self._scored, self._banded, self._covered = np.zeros((3, n_targets), int)
        self._error_norms = np.zeros((2, n_targets))  # The model's, and that of repeating the last value.

    def add(self, chunk: Chunk, outcomes: Outcomes) -> None:
        self.rows += len(chunk)
        self._missing += int(np.isnan(chunk.values).sum())
        self._alarms += int(outcomes.alarm.sum())
        reading = outcomes.reading
        with np.errstate(over="ignore"):
            errors = np.stack([outcomes.mean, outcomes.baseline]) - reading
            scored = ~np.isnan(errors).any(axis=0)  # Both are scored on the same rows.
            # A sum of squares would overflow on one wild reading.
            norms = np.hypot.reduce(np.where(scored, errors, 0), axis=1, initial=0)
            self._error_norms = np.hypot(self._error_norms, norms)
        self._scored += scored.sum(axis=0)
        self._banded += (~np.isnan(reading) & ~np.isnan(outcomes.lower)).sum(axis=0)
        self._covered += ((outcomes.lower <= reading) & (reading <= outcomes.upper)).sum(axis=0)

    def text(self, skipped_lines: int, n_keys: int) -> str:
        counts = [
            f"{counted(self.rows, 'row')} read" + (f" for {counted(n_keys, 'key')}" if n_keys else ""),
            f"{counted(self._missing, 'value')} missing",
            f"{counted(skipped_lines, 'line')} skipped",
        ]
        if isinstance(self._job, Forecast):
            counts.append(counted(self._alarms, "alarm"))
        targets = enumerate(self._job.columns.targets) if self.rows else []
        return "\n".join([", ".join(counts), *(f"{name}: {self.accuracy(index)}" for index, name in targets)])

    def accuracy(self, target: int) -> str:
        if not self._scored[target]:
            return "too few readings to measure the error"
        model, baseline = self._error_norms[:, target] / np.sqrt(self._scored[target])
        text = f"RMS error {model:.4g}, against {baseline:.4g} for repeating the last value"
        if not isinstance(self._job, Forecast):
            return text
        if not self._banded[target]:
            return f"{text}; too few readings for a band"
        coverage = self._covered[target] / self._banded[target]
        return f"{text}; coverage {coverage:.1%} for the {100 * self._job.coverage:g}% band"
