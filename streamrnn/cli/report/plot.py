"""--plot: for each target, the whole run beside a close-up of its end and the latest forecast."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.jobs import Answers, Backtest, Classify, Forecast, Job, Watch
from streamrnn.cli.messages import CommandError, counted, say
from streamrnn.cli.report.outcomes import Outcomes
from streamrnn.cli.report.side_panels import draw_errors, draw_parts
from streamrnn.cli.report.summary import Summary
from streamrnn.cli.report.trace import RECENT_ROWS, Trace
from streamrnn.models.base.arguments import Floats
from streamrnn.models.base.extras import require

FORMATS = (".png", ".svg", ".pdf")
MAX_PANELS = 6
SHADED_INCIDENTS = 200  # The latest of each stream.
NAMED_EVENTS = 12  # The latest in each panel. Earlier ones are only ringed.
LABEL_WIDTH = 17  # Characters of a time that fit between its neighbours.
LARGEST_DRAWN = 1e300  # Matplotlib's own arithmetic overflows near the largest float.

READING, MEAN, LOWER, UPPER, ALARM = range(5)
INK, GREY, BLUE, PALE_BLUE, RED = "#222222", "#666666", "#1f77d0", "#b9d7f5", "#e02b20"
ORANGE, PALE_ORANGE = "#d9730d", "#fadcb8"
PALE_RED = "#fbdcd9"
STYLE = {
    "text.parse_math": False,  # A column called $x$ is not a formula.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#999999",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "grid.color": "#eeeeee",
    "xtick.labelsize": 8,
}


class Plot:
    def __init__(self, path: str, job: Job) -> None:
        if Path(path).suffix.lower() not in FORMATS:
            raise CommandError(f"--plot {path} must end in one of {', '.join(FORMATS)}")
        self._matplotlib = require("matplotlib")  # Now, rather than after a long run.
        self._path = path
        self._job = job
        self._targets = job.columns.targets[:MAX_PANELS]
        n_streams = MAX_PANELS // len(self._targets) if job.columns.keys else 1
        self._traces = [Trace((5, len(self._targets))) for _ in range(n_streams)]
        self._paths: dict[int, Floats] = {}  # By stream: the latest mean, lower and upper, by horizon.
        self._events: dict[tuple[int, int], deque[tuple[int, float, str]]] = {}  # By stream and target.
        # By stream and id: the first row, the last if it has closed, and the channels.
        self._incidents: list[dict[int, tuple[int, int | None, tuple[int, ...]]]] = [{} for _ in self._traces]
        self._unit = "tick" if job.interval else "row"

    def add(self, chunk: Chunk, answers: Answers, outcomes: Outcomes) -> None:
        # An alarm with no reading of this target to sit on is marked on the prediction, or the last reading.
        height = outcomes.reading if answers.abnormal is None else answers.abnormal[outcomes.rows]
        for instead in (outcomes.reading, outcomes.mean, outcomes.baseline):
            height = np.where(np.isnan(height), instead, height)
        alarm = np.where(outcomes.alarms.astype(bool), height, np.nan)
        rows = np.stack([outcomes.reading, outcomes.mean, outcomes.lower, outcomes.upper, alarm], axis=1)
        rows = rows[:, :, :MAX_PANELS].clip(-LARGEST_DRAWN, LARGEST_DRAWN)
        times = np.array(chunk.time_texts(self._job.columns), object)[outcomes.rows]
        for stream, trace in enumerate(self._traces):
            if not len(chosen := np.flatnonzero(outcomes.streams == stream)):
                continue
            if answers.paths:
                latest = np.array([band[outcomes.rows[chosen[-1]]] for band in answers.paths])
                self._paths[stream] = latest.clip(-LARGEST_DRAWN, LARGEST_DRAWN)
            if isinstance(self._job, Watch):
                for row, target in np.argwhere(~np.isnan(marks := rows[chosen, ALARM])).tolist():
                    event = trace.rows + row + 1, marks[row, target], outcomes.alarms[chosen[row], target]
                    self._events.setdefault((stream, target), deque(maxlen=NAMED_EVENTS)).append(event)
                self._note_incidents(stream, answers, outcomes.rows[chosen])
            trace.add(rows[chosen], times[chosen].tolist())

    def _note_incidents(self, stream: int, answers: Answers, rows: Any) -> None:
        """`rows` has the chunk's row for each of the stream's new ticks."""
        spans = self._incidents[stream]
        for incident in answers.incidents:
            if len(own := np.flatnonzero(rows == incident.row)):
                at = self._traces[stream].rows + int(own[-1]) + 1
                first = at if incident.is_open else spans.get(incident.id, (1,))[0]
                spans[incident.id] = first, None if incident.is_open else at, incident.channels
                if len(spans) > SHADED_INCIDENTS:
                    del spans[next(iter(spans))]

    def _shade_incidents(self, panels: Sequence[Any], stream: int, target: int, monitor: Any) -> None:
        spans, last_row = self._incidents[stream], self._traces[stream].rows
        for incident in () if monitor._design.SUPERSEDED else monitor.incidents:
            if incident.is_open:  # It may have opened in an earlier run, or gained channels since.
                spans[incident.id] = spans.get(incident.id, (1,))[0], None, incident.channels
        for axes in panels:
            left, right = axes.get_xlim()
            axes.fill_between([], [], color=PALE_RED, linewidth=0, label="incident")
            for number, (first, last, channels) in spans.items():
                if target in channels and (last or last_row) > left:
                    axes.axvspan(first, last or last_row, color=PALE_RED, linewidth=0, zorder=0.5)
                    if number > max(spans) - NAMED_EVENTS:
                        place = {"transform": axes.get_xaxis_transform(), "verticalalignment": "bottom"}
                        axes.text(max(first, left), 0, f" {number}", color=RED, **place)
            axes.set_xlim(left, right)

    def save(self, title: str, keys: Sequence[str], summary: Summary, model: Any) -> None:
        panels = [
            (stream, target, f"{name} of {keys[stream]}" if keys else summary.accuracy(target))
            for stream, trace in enumerate(self._traces)
            if trace.rows
            for target, name in enumerate(self._targets)
        ]
        if not panels:
            say(f"There are no new rows, so {self._path} is not drawn.")
            return
        if len(panels) < (possible := max(len(keys), 1) * len(self._job.columns.targets)):
            say(f"The plot shows the first {len(panels)} of {possible:,} series.")
        has_close_up = any(trace.rows > 2 * RECENT_ROWS for trace in self._traces)
        sides = [self._side_panel(model, keys, stream, target) for stream, target, _ in panels]
        widths = ([3, 2] if has_close_up else [4]) + [1.7] * any(sides)
        with self._matplotlib.rc_context(STYLE):
            size = 13 + 3 * any(sides), 1.6 + 2.4 * len(panels)
            figure = require("matplotlib.figure").Figure(size, layout="constrained")
            grid = figure.subplots(len(panels), len(widths), width_ratios=widths, squeeze=False)
            for (*axes, beside), (stream, target, heading), side in zip(grid, panels, sides, strict=True):
                side(beside) if side else axes.append(beside)
                trace = self._traces[stream]
                axes[0].set_title(heading.replace("; ", ";\n"))
                self._draw_whole(axes[0], trace, target)
                if has_close_up:
                    self._draw_end(axes[1], trace, target)
                    axes[0].axvspan(trace.rows - len(trace.recent), trace.rows, color="#f0f0f0", zorder=0)
                self._draw_path(axes[-1], stream, target)
                self._name_events(axes, stream, target)
                if isinstance(self._job, Watch):
                    self._shade_incidents(axes, stream, target, model[keys[stream]] if keys else model)
            figure.suptitle(title, x=0.005, horizontalalignment="left", fontsize=12, fontweight="bold")
            legend = grid[0, int(has_close_up)].get_legend_handles_labels()
            figure.legend(*legend, loc="outside lower center", ncols=6, frameon=False)
            figure.savefig(self._path, dpi=130)

    def _side_panel(
        self, model: Any, keys: Sequence[str], stream: int, target: int
    ) -> Callable[[Any], None] | None:
        if isinstance(job := self._job, Backtest) and job.scoreboard:
            return partial(
                draw_errors, scores=job.scoreboard.final()[stream], target=target, horizons=job.horizons
            )
        if (
            isinstance(job, Forecast)
            and job.is_path
            and (parts := job.parts(model, keys[stream] if keys else None))
        ):
            return partial(draw_parts, parts=parts, target=target, horizons=job.horizons)
        return None

    def _draw_whole(self, axes: Any, trace: Trace, target: int) -> None:
        lows, highs = (extremes[:, :, target] for extremes in trace.outline())
        rows = 1 + np.arange(len(lows)) * trace.rows_per_bucket
        self._draw(axes, rows, lows, highs, line_width=0.5 if trace.rows > 2 * RECENT_ROWS else 1.1)
        _fit_to_readings(axes, np.concatenate([lows[:, READING], highs[:, READING]]))
        self._label_times(axes, rows, trace.bucket_times, n_ticks=5)

    def _draw_end(self, axes: Any, trace: Trace, target: int) -> None:
        recent = trace.recent[:, :, target]
        rows = 1 + np.arange(trace.rows - len(recent), trace.rows)
        axes.set_title(f"the last {counted(len(recent), self._unit)}")
        self._draw(axes, rows, recent, recent, line_width=1.1)
        self._label_times(axes, rows, trace.recent_times, n_ticks=3)

    def _draw_path(self, axes: Any, stream: int, target: int) -> None:
        if not isinstance(job := self._job, Forecast):
            return
        x, (mean, lower, upper) = (
            self._traces[stream].rows + np.array(job.horizons),
            self._paths[stream][:, :, target],
        )
        if not axes.get_autoscaley_on() and np.isfinite(mean).all():  # The panel was fitted to the readings.
            ends = [*axes.get_ylim(), *mean, *lower, *upper]
            axes.set_ylim(np.nanmin(ends), np.nanmax(ends))
        if len(x) > 1:
            axes.fill_between(x, lower, upper, color=PALE_ORANGE, linewidth=0)
        else:
            axes.vlines(x, lower, upper, color=PALE_ORANGE, linewidth=5)
        label = f"latest forecast, to {counted(job.lead, self._unit)} ahead"
        axes.plot(x, mean, "-" if len(x) > 1 else "o", color=ORANGE, markersize=4, linewidth=1.6, label=label)

    def _name_events(self, panels: Sequence[Any], stream: int, target: int) -> None:
        style = {"textcoords": "offset points", "color": RED, "fontweight": "bold", "zorder": 5}
        for row, height, kind in self._events.get((stream, target), ()):
            for axes in panels:  # One that lies outside a panel is not drawn there.
                axes.annotate(kind, (row, height), (6, 5), **style)

    def _draw(self, axes: Any, rows: Any, lows: Floats, highs: Floats, line_width: float) -> None:
        job = self._job
        x = np.repeat(rows, 2)
        zigzag = np.stack([lows, highs], axis=1).reshape(len(x), -1)
        ink = INK if len(rows) < 2 or rows[1] - rows[0] == 1 else GREY  # Thinned rows merge into an area.
        axes.plot(x, zigzag[:, READING], color=ink, linewidth=line_width, label="reading", zorder=3)
        # A line needs two points, so a reading between two gaps would not show.
        present = np.pad(~np.isnan(lows[:, READING]), 1)
        alone = present[1:-1] & ~present[:-2] & ~present[2:]
        axes.plot(rows[alone], lows[alone, READING], ".", color=INK, markersize=3, zorder=3)
        if not isinstance(job, Watch):
            label = f"forecast, made {counted(job.lead, self._unit)} earlier" if job.lead else "prediction"
            axes.plot(x, zigzag[:, MEAN], color=BLUE, linewidth=line_width, label=label)
        if job.coverage:
            label = f"{100 * job.coverage:g}% band"
            axes.fill_between(
                rows, lows[:, LOWER], highs[:, UPPER], color=PALE_BLUE, linewidth=0, label=label
            )
        if isinstance(job, Classify):
            axes.set_yticks(range(len(job.classes)), [label[:26] for label in job.classes])
        if isinstance(job, Forecast | Watch):
            label = "alarm" if isinstance(job, Forecast) else "event"
            ring = {"markerfacecolor": "none", "markeredgewidth": 1.4, "markersize": 7}
            axes.plot(x, zigzag[:, ALARM], "o", color=RED, label=label, zorder=4, **ring)
        axes.margins(x=0.01)

    def _label_times(self, axes: Any, rows: Any, times: Sequence[str], n_ticks: int) -> None:
        """The axis counts ticks, and shows the times as they were typed."""
        if not self._job.columns.times:
            axes.set_xlabel("row")
            return
        ticks = np.unique(((np.arange(n_ticks) + 0.5) * len(rows) / n_ticks).astype(int))
        axes.set_xticks(rows[ticks], [_in_two_lines(times[tick]) for tick in ticks])


def _in_two_lines(time: str) -> str:
    """A long time would run into the next. It is parted before its clock, or else cut short."""
    lines = re.split(r"[T ](?=\d\d?:)", time, maxsplit=1) if len(time) > LABEL_WIDTH else [time]
    return "\n".join(line[:LABEL_WIDTH] for line in lines)


def _fit_to_readings(axes: Any, readings: Floats) -> None:
    """An untrained model's first guesses can be far off, and must not flatten everything else."""
    readings = readings[~np.isnan(readings)]
    if len(readings) and (span := np.ptp(readings)) > 0:
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, readings.min() - span / 4), min(top, readings.max() + span / 4))
