"""The panel beside a series in a plot: a backtest's errors, or the parts of the latest forecast."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamrnn.models.base.arguments import Floats
from streamrnn.tables.scores import Scores, score_columns

ERROR_COLORS = {"forecast": "#1f77d0", "last season": "#1b9e77", "last value": "#999999"}
PART_COLORS = ["#1b9e77", "#7570b3", "#e7298a", "#a6761d", "#66a61e", "#1f77d0", "#e6ab02"]


def draw_errors(axes: Any, scores: Scores, target: int, horizons: Sequence[int]) -> None:
    """The baselines' are in the table's ratios to the forecast's."""
    table = dict(score_columns([scores], [""] * scores.sums.shape[1], horizons))
    own = slice(target * len(horizons), (target + 1) * len(horizons))
    ratios = 1.0, table["mae_vs_season"][own], table["mae_vs_last"][own]
    for (name, color), ratio in zip(ERROR_COLORS.items(), ratios, strict=True):
        with np.errstate(all="ignore"):
            errors = table["mae"][own] / ratio
        if not np.isfinite(errors).any():
            continue
        if len(horizons) > 1:
            axes.plot(horizons, errors, ".-", color=color, label=name)
        else:
            axes.bar(name, errors, color=color)
    axes.set_title("mean absolute error")
    axes.set_ylim(bottom=0)
    if axes.lines:
        _label_horizons(axes)


def draw_parts(axes: Any, parts: dict[str, Floats], target: int, horizons: Sequence[int]) -> None:
    """The level would flatten the others, so only its change is drawn."""
    lines = {name: part[:, target] for name, part in parts.items()}
    axes.set_title(f"what the latest forecast adds\nto a level of {(level := lines['level'][0]):,.6g}")
    lines["level"] = lines["level"] - level
    axes.set_prop_cycle(color=PART_COLORS)
    for name, line in lines.items():
        if name != "level" or line.any():
            axes.plot(horizons, line, linewidth=1.4, label=name)
    _label_horizons(axes)


def _label_horizons(axes: Any) -> None:
    axes.set_xlabel("ticks ahead")
    axes.locator_params(axis="x", integer=True)
    # Given by hand, as a name that starts with an underscore would be left out.
    names = [line.get_label() for line in axes.lines]
    axes.legend(axes.lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handlelength=1.2)
