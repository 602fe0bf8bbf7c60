"""Results as Markdown, under a line that says what they were measured on."""

import os
import platform
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import numba

from streamrnn.linalg.hardware import HOST
from streamrnn.runtime.thread_pool import available_cores

GOAL_COLUMNS = "Measured", "Goal", "Met"


def cpu_name() -> str:
    if not (info := Path("/proc/cpuinfo")).exists():
        return platform.processor()
    fields = dict(map(str.strip, line.split(":", 1)) for line in info.read_text().splitlines() if ":" in line)
    if "model name" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields.get('cpu family')}, model {fields.get('model')})"


def print_setup(*peers: str) -> None:
    versions = ", ".join(f"{name} {version(name)}" for name in ("streamrnn", "numba", "numpy", *peers))
    command = " ".join(["python", f"bench/{Path(sys.argv[0]).name}", *sys.argv[1:]])
    print(
        f"`{command}` on {available_cores()} of {os.cpu_count()} cores of {cpu_name()}, compiled for "
        f"{numba.config.CPU_NAME or 'this CPU'} with {8 * HOST.pack_bytes}-bit vectors. "
        f"{platform.system()}, Python {platform.python_version()}, {versions}.",
        flush=True,
    )


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]], note: str = "") -> None:
    lines = [columns, ["---", *["---:"] * (len(columns) - 1)], *rows]
    print(f"\n### {title}\n")
    print("\n".join("| " + " | ".join(map(figure, line)) + " |" for line in lines), flush=True)
    if note:
        print(f"\n{note}", flush=True)


def figure(value: object) -> str:
    """Times wander too much for more than three digits to mean anything."""
    if isinstance(value, bool):
        return "yes" if value else "**no**"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        rounded = float(f"{value:.3g}")
        return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:#.3g}"
    return "" if value is None else str(value)


def at_least(measured: float, goal: float, unit: str = "x") -> list[object]:
    """The cells under GOAL_COLUMNS."""
    return [figure(measured) + unit, f"at least {goal:g}{unit}", bool(measured >= goal)]


def at_most(measured: float, goal: float, unit: str = "x") -> list[object]:
    return [figure(measured) + unit, f"at most {goal:g}{unit}", bool(measured <= goal)]
