"""backtest: how a forecaster would have done on a history."""

import copy
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

import numpy as np

from streamrnn.models.fleet import Fleet
from streamrnn.models.forecaster import Forecaster
from streamrnn.tables.frames import Frame
from streamrnn.tables.rows import FrameRows, Names, listed
from streamrnn.tables.scores import Scores, score_columns
from streamrnn.tables.streams import rows_by_stream

FORECASTS_IN_A_PIECE = 50_000
QUIET_SECONDS = 1.0


def backtest(
    model: Any,
    frame: Frame,
    *,
    targets: Names,
    inputs: Names = (),
    time: Hashable = None,
    key: Names = None,
    known: Names = (),
    season: int | None = None,
    warmup: int = 0,
) -> Frame:
    """Replay a history through a copy of a Forecaster, and score each forecast on what came after it.

    Returns a frame with a row for each key, target and horizon. Other arguments are those of `run_frame`.

    Args:
        season: The ticks after which the seasonal baseline repeats. By default a day, or for daily rows a
            week, or for longer ones a year.
        warmup: How many of each stream's first ticks are only learned from: their forecasts are not scored.
    """
    if not isinstance(model._template if isinstance(model, Fleet) else model, Forecaster):
        raise TypeError(f"model must be a Forecaster or a Fleet of them, not {model!r}")
    model = Fleet(model) if isinstance(model, Forecaster) and listed(key) else copy.deepcopy(model)
    rows = FrameRows(model, frame, targets, inputs, time, key, known)
    design, streams = rows.template._design, rows_by_stream(rows.streams)
    piece = max(FORECASTS_IN_A_PIECE // (len(design.shown) * design.n_channels), 1)
    scored = [Scores(design, season, warmup) for _ in streams]
    with _progress(len(rows.order)) as advance:
        for own, scores in zip(streams, scored, strict=True):
            name, ticks = None if rows.keys is None else rows.keys[own[0]], rows.ticks(own)
            if rows.interval and (name is None or name in model):
                _check_is_unseen(
                    model if name is None else model[name], rows.arguments(own[:1])["times"].seconds[0]
                )
            for first in range(0, len(own), piece):
                part = own[first : first + piece]
                keys = () if name is None else ([name] * len(part),)
                forecast = model.run(*keys, **rows.arguments(part))
                scores.add(ticks[first : first + piece], rows.targets.values[part], forecast)
                advance(len(part))
            scores.finish()
            if name is not None:
                del model[name]  # so that any number of keys needs the room of one
    columns = score_columns(scored, list(map(str, rows.targets.columns)), design.shown)
    key_rows = np.repeat(rows.order[[own[0] for own in streams]], len(design.shown) * design.n_channels)
    return rows.table.like(rows.key_names, columns, key_rows)  # type: ignore[no-any-return]


def _check_is_unseen(forecaster: Forecaster, first_time: float) -> None:
    if forecaster._layout.values(forecaster._buffer).clock.time >= first_time:
        raise ValueError(
            "the model has already learned from this history's times or later ones, so a backtest would not "
            "be causal. Give it a new model, or only later rows. If it learned another stream, reset() it"
        )


@contextmanager
def _progress(total: int) -> Iterator[Callable[[int], None]]:
    """One line, on a terminal or in a notebook, once a run has proved long."""
    is_watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    began, done, line = monotonic(), 0, ""

    def advance(rows: int) -> None:
        nonlocal done, line
        done += rows
        if is_watched and monotonic() - began >= QUIET_SECONDS:
            line = f"Backtest: {done:,} of {total:,} rows"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        yield advance
    finally:
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)
