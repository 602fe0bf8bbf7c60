"""How large the three untuned models and stream/ are: their lines, and the numbers that were tuned.

    python bench/size.py [--list] [PACKAGE]

Lines are all those of a folder's Python files, comments and blank ones too. A tuned number is one of:

    settings    a class's field with a number other than 0 as its default, which checkpoints store
    constants   a module's name for a number, unless it comes from `range` or a shift, or is in UNTUNED
    literals    a number in a function, unless it is an index or a count of a `range`. Some are only shapes

A tuple counts once. In the last two, PLAIN numbers do not count, nor do guards: those beyond 1e-6 and 1e6.
Numbers in `pretrained/` are fixed by the name of the weights, so they are counted apart, as weights are.
"""

import argparse
import ast
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1] / "streamrnn"
FOLDERS = "models/forecaster", "models/monitor", "models/auto", "stream"
KINDS = "settings", "constants", "literals"
PLAIN = 0, 0.5, 1, 2, 7  # the last for the days of a week
UNTUNED = {
    "the calendar": "DAY WEEK MONTH JULIAN_YEAR SUNDAY MONDAY N_DATES _FIRST_DAY _FIRST_OF_MARCH",
    "mathematics": "GOLDEN HALF_TURN",
    "layouts and codes": "ALIGNED BEGAN STARTED_UP DAYS_IN_SPAN HOLIDAY N_OUTPUTS INPUT_FEATURES",
    "columns of the monitor's examples": "ROUGHNESS N_FEATURES FIRST_SEEN LAST_SEEN N_COLUMNS",
    "limits on size": "MANY_KNOWN MANY_OUTPUTS MOST_CHANNELS MOST_HORIZONS",
    "limits on memory": "MOST_DRAWN_VALUES MOST_WINDOW_VALUES",
    "what the manual says a report is": "COVERAGE N_PATHS SCORED_TICKS SEASONS_SHOWN",
}


def numbers_in(node):
    """Those that are written there, but for indices and counts."""
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        yield node
    elif isinstance(node, ast.Subscript):
        yield from numbers_in(node.value)
    elif not (isinstance(node, ast.Call) and getattr(node.func, "id", None) == "range"):
        for child in ast.iter_child_nodes(node) if not isinstance(getattr(node, "op", 0), ast.LShift) else ():
            yield from numbers_in(child)


def tuned_in(node):
    return [each for each in numbers_in(node) if each.value not in PLAIN and 1e-6 < each.value < 1e6]


def assignments(statement):
    """Each name with its value. `A, B = 1, 2` is two."""
    if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
        target, value = getattr(statement, "target", None) or statement.targets[0], statement.value
        if isinstance(target, ast.Tuple) and len(target.elts) == len(getattr(value, "elts", ())):
            yield from zip(map(ast.unparse, target.elts), value.elts, strict=True)
        else:
            yield ast.unparse(target), value


def tuned_numbers(source):
    """The kind, line and name of each in a module."""
    untuned = " ".join(UNTUNED.values()).split()
    for statement in ast.parse(source).body:
        for name, value in assignments(statement):
            if tuned_in(value) and name not in untuned:
                yield "constants", value.lineno, name
        for member in statement.body if isinstance(statement, ast.ClassDef) else [statement]:
            if isinstance(member, ast.FunctionDef):
                yield from (("literals", each.lineno, each.value) for each in tuned_in(member))
            for name, value in assignments(member) if member is not statement else ():
                if not isinstance(value, ast.Call) and any(each.value for each in numbers_in(value)):
                    yield "settings", value.lineno, name


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("package", type=Path, nargs="?", default=PACKAGE, help="that of another checkout")
    parser.add_argument("--list", action="store_true", help="show each number that is not stored")
    options, counts = parser.parse_args(), {folder: Counter() for folder in FOLDERS}
    for folder, count in counts.items():
        for path in sorted((options.package / folder).rglob("*.py")):
            source, is_fixed = path.read_text(encoding="utf-8"), path.parent.name == "pretrained"
            count["lines"] += len(source.splitlines())
            for kind, line, name in tuned_numbers(source):
                count.update(["fixed by weights"] if is_fixed else [kind, "tuned"])
                if options.list and not is_fixed and kind != "settings":
                    print(f"{path.relative_to(options.package)}:{line}: {name}")
    columns = "lines", "tuned", *KINDS, "fixed by weights"
    print(f"| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for folder, count in (counts | {"All": sum(counts.values(), Counter())}).items():
        print(f"| {folder} | {' | '.join(f'{count[column]:,}' for column in columns)} |")


if __name__ == "__main__":
    main()
