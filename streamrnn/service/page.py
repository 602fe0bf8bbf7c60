"""What the status page shows: one page of the sensors that match a search, worst first."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from streamrnn.service.board import READING, SCORE, Board
from streamrnn.service.chart import Chart, chart_of

PAGE_SENSORS, SHOWN_CLOSED = 20, 3


@dataclass(frozen=True)
class Card:
    key: str
    target: str
    time: str
    figures: dict[str, str]
    chart: Chart | None
    scale: list[str]
    state: str
    open: list[Any]
    closed: list[Any]  # The latest first.


@dataclass(frozen=True)
class Page:
    cards: list[Card]
    number: int
    n_pages: int
    n_found: int
    n_sensors: int
    n_open: int


def page_of(board: Board, search: str, number: int) -> Page:
    keys = board.keys()
    order = board.worst_first(len(keys))
    for word in search.casefold().split():
        in_key, in_target = ([word in name.casefold() for name in names] for names in (keys, board.targets))
        order = order[np.logical_or.outer(in_key, in_target).ravel()[order]]
    n_pages = max(math.ceil(len(order) / PAGE_SENSORS), 1)
    number = min(max(number, 1), n_pages)
    cards = _cards(board, order[(number - 1) * PAGE_SENSORS :][:PAGE_SENSORS])
    n_open = sum(board.open_incidents().values())
    return Page(cards, number, n_pages, len(order), len(keys) * len(board.targets), n_open)


def _cards(board: Board, numbers: Any) -> list[Card]:
    sensors, cards = board.sensors(numbers), []
    monitors = board.monitors(set(sensors.keys)) if board.has_incidents else {}
    records = {key: (monitor.incidents, monitor.stats.muted) for key, monitor in monitors.items()}
    for key, target, ticks, path, time, skill in zip(*vars(sensors).values(), sensors.skills, strict=True):
        incidents, muted = records.get(key, ([], None))
        own = [incident for incident in reversed(incidents) if target in incident.channels]
        opened, closed = ([each for each in own if each.is_open == is_open] for is_open in (True, False))
        state = "alarm" if ticks[SCORE, -1] > 1 else "quiet" if math.isnan(ticks[READING, -1]) else "ok"
        state = "muted" if muted and muted[target] else "incident" if opened else state
        chart = chart_of(ticks, path, board.horizons)
        low, high = (chart.low, chart.high) if chart else (0.0, 0.0)
        values = ticks[READING, -1], *path[:, -1], high, low
        reading, mean, lower, upper, *scale = (_number(value, low, high) for value in values)
        ahead = f"In {lead:,} tick{'s' * (lead > 1)}" if (lead := board.horizons[-1]) else "Expected"
        figures = {"Reading": reading or "none", ahead: mean, "Band": lower and f"{lower} to {upper}"}
        for name, value in ("Score", ticks[SCORE, -1]), ("Skill", math.nan if monitors else skill):
            figures[name] = "" if math.isnan(value) else f"{value:z,.2f}"
        cards.append(Card(key, board.targets[target], time, figures, chart, scale, state, opened, closed))
    return cards


def _number(value: float, low: float, high: float) -> str:
    """With enough digits to tell apart the values in that range, as on a counter's large offset."""
    if math.isnan(value):
        return ""
    size, spread = max(abs(low), abs(high)), high - low
    digits = min(int(math.log10(size / spread)) + 3, 15) if 0 < spread < size else 0
    return f"{value:z.{max(digits, 6 if size >= 1000 else 4)}g}"


def moment(tick: int, time: float | None) -> str:
    if time is None or not 0 <= time < 3e10:
        return f"tick {tick:,}"
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"
