"""Monitor on labelled recordings of machines with many sensors, such as SKAB (Katser and Kozitsin, 2020).

FOLDER holds a CSV file for each recording: a column for each sensor, and `fault`, which is -1 on a healthy
lead-in that is not scored, and then 0 or 1. Each file gets a new monitor, which is not told of the lead-in.
A row is flagged if any score is above 1, and a page is an incident that opens.
"""

import argparse
from pathlib import Path

import numpy as np
from reporting import print_table

from streamrnn import Monitor


def read_files(folder):
    tables = [np.loadtxt(path, delimiter=",", skiprows=1) for path in sorted(Path(folder).glob("*.csv"))]
    if not tables:
        raise SystemExit(f"there is no CSV file in {folder}")
    return [(table[:, :-1], table[:, -1]) for table in tables]


def counts_of(monitor, readings, fault):
    """Rows are counted in files with a fault, and false pages before any fault."""
    report = monitor.run(readings)
    flags, pages = (report.scores > 1).any(axis=1), [it.row for it in report.incidents if it.is_open]
    is_fault, is_before = fault == 1, (fault == 0) & (np.cumsum(fault == 1) == 0)
    is_healthy = (fault == 0) & is_fault.any()
    return {
        "faulty": is_fault.sum(),
        "hits": flags[is_fault].sum(),
        "healthy": is_healthy.sum(),
        "false": flags[is_healthy].sum(),
        "faults": is_fault.any(),
        "paged": is_fault[pages].any(),
        "pages": is_fault[pages].sum(),
        "before": is_before.sum(),
        "false pages": is_before[pages].sum(),
    }


def score_files(files, make=lambda model: model, first_row=0):
    each = [counts_of(make(Monitor(x.shape[1])), x[first_row:], fault[first_row:]) for x, fault in files]
    total = {name: sum(int(counts[name]) for counts in each) for name in each[0]}
    return {
        "F1": 2 * total["hits"] / (total["faulty"] + total["hits"] + total["false"]),
        "False rate": total["false"] / total["healthy"],
        "Faults with a page": total["paged"] / total["faults"],
        "Pages for each": total["pages"] / max(total["paged"], 1),
        "False pages in 1,000 rows": 1000 * total["false pages"] / total["before"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = read_files(parser.parse_args().folder)
    scores = {row: score_files(files, first_row=row) for row in (0, 10, 20, 30, 40)}
    rows = [[str(row), *(f"{value:.3f}" for value in each.values())] for row, each in scores.items()]
    print_table(f"{len(files)} recordings", ["First row", *scores[0]], rows)


if __name__ == "__main__":
    main()
