"""Tables and figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np


def print_row(label: object, *cells: object) -> None:
    """One line of a table, printed as soon as it is known."""
    texts = [f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"{label!s:<28}" + "".join(f"  {text:>16}" for text in texts), flush=True)


@contextmanager
def figure(path: Path, title: str, rows: int = 1) -> Iterator:
    """Yields the axes (one for each row), then adds their legends and saves the figure."""
    from matplotlib.figure import Figure

    canvas = Figure(figsize=(9, 1.8 + 2.4 * rows), layout="constrained")
    canvas.suptitle(title)
    yield canvas.subplots(rows)
    for axes in canvas.axes:
        axes.grid(alpha=0.3)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    canvas.savefig(path, dpi=120)


def plot_curve(axes, losses: np.ndarray, points: int = 50, **style) -> None:
    """A learning curve: the mean loss in each stretch of ticks. NaN marks a tick with no target."""
    scored = np.flatnonzero(~np.isnan(losses))
    stretches = np.array_split(scored, min(points, len(scored)))
    axes.plot([ticks[-1] for ticks in stretches], [losses[ticks].mean() for ticks in stretches], **style)
    axes.set_xlabel("tick")
