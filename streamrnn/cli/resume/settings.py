"""Whether a checkpoint suits a command line. Only flags that were typed are compared, never defaults."""

from collections.abc import Sequence
from typing import Any

from streamrnn.cli.columns import Columns, fold, positions
from streamrnn.cli.jobs import Settings, job_class
from streamrnn.cli.messages import CommandError
from streamrnn.models.base.times import is_in_months
from streamrnn.stream.clock import MONTH

LEFT_ALONE = "It is left as it is; to start afresh, name another file"
COLUMN_FLAGS = {"--target": "targets", "--input": "inputs", "--key": "keys", "--known": "known"}
_BLEND_COVERAGE = 0.9  # Of the bands that `learn` does not write unless asked.


def column_settings(columns: Columns) -> Settings:
    return {flag: list(names) for flag, field in COLUMN_FLAGS.items() if (names := getattr(columns, field))}


def command_of(notes: dict[str, Any]) -> str:
    return str(notes.get("command") or ("forecast" if "--horizon" in notes["settings"] else "learn"))


def check_flags(path: str, notes: dict[str, Any], command: str, columns: Columns, typed: Settings) -> None:
    saved, asked = dict(notes["settings"]), column_settings(columns) | typed
    if command_of(notes) != command:
        then = f"streamrnn {command_of(notes)} {as_typed(saved)}"
        now = f"streamrnn {command} {as_typed(asked | job_class(command, typed).defaults | typed)}"
        raise CommandError(f"{path} was made by {then}, but this run is {now}. {LEFT_ALONE}")
    if differing := differing_flags(notes, columns, typed):
        then, now = (flags_typed(differing, side) for side in (_with_coverage(notes), asked))
        raise CommandError(f"{path} was made with {then}, but this run has {now}. {LEFT_ALONE}")


def _with_coverage(notes: dict[str, Any]) -> Settings:
    saved = dict(notes["settings"])
    if command_of(notes) == "learn" and not saved.keys() & {"--cell", "--classes"}:
        saved.setdefault("--coverage", _BLEND_COVERAGE)
    return saved


def differing_flags(notes: dict[str, Any], columns: Columns, typed: Settings) -> list[str]:
    saved, asked = _with_coverage(notes), column_settings(columns) | typed
    if asked.get("--classes") == [] and "--classes" in saved:
        del asked["--classes"]
    return [
        flag
        for flag in dict.fromkeys([*COLUMN_FLAGS, *asked])
        if (
            list(map(fold, names_after(saved, flag))) != list(map(fold, names_after(asked, flag)))
            if flag in COLUMN_FLAGS
            else saved.get(flag) != asked[flag]
        )
    ]


def flags_typed(flags: Sequence[str], settings: Settings) -> str:
    return ", ".join(_typed(flag, settings) for flag in flags)


def spellings(columns: Columns, header: Sequence[str]) -> dict[str, list[str]]:
    """For each name, the header's own spelling of it, then those of its other columns that look the same."""
    found = {}
    for name in columns.keys + columns.numeric:
        own = [header[index] for index in positions(name, header)][:1]
        found[name] = own + [cell for cell in header if fold(cell) == fold(name) and cell not in own]
    return found


def check_columns(path: str, notes: dict[str, Any], columns: Columns, header: Sequence[str]) -> None:
    """Names match whatever their case, but where `t` and `T` are two columns, a model of one is no use."""
    asked, now = column_settings(columns), spellings(columns, header)
    for flag in COLUMN_FLAGS:
        for then_name, name in zip(
            names_after(notes["settings"], flag), names_after(asked, flag), strict=True
        ):
            by_header = [header[index] for index in positions(then_name, header)]
            column, *others = notes.get("spellings", {}).get(then_name) or by_header or [then_name]
            found = now[name][0] if now[name] else name
            if found != column and (name != then_name or found in others or column in header):
                raise CommandError(
                    f"{path} was made with {flag} {column}, but this run has {flag} {found}. {LEFT_ALONE}"
                )


def as_typed(settings: Settings) -> str:
    return " ".join(_typed(flag, settings) for flag in settings)


def names_after(settings: Settings, flag: str) -> list[str]:
    names = settings.get(flag, [])
    return [names] if isinstance(names, str) else names  # Format 1 has one key, and not in a list.


def _typed(flag: str, settings: Settings) -> str:
    if flag not in settings:
        return f"no {flag}"
    value = settings[flag]
    if value is True:
        return flag
    if flag == "--interval" and is_in_months(value):
        return f"{flag} {value / MONTH:.0f}mo"
    if flag == "--holidays" and isinstance(value, list):
        return f"{flag} {','.join(value)}"
    if flag == "--horizon" and isinstance(value, list):
        is_range = value == list(range(value[0], value[-1] + 1))
        return f"{flag} {f'{value[0]}-{value[-1]}' if is_range else ','.join(map(str, value))}"
    values = [value] if flag == "--classes" or not isinstance(value, list) else value
    words = [[flag, *(each if isinstance(each, list) else [each])] for each in values]
    return " ".join("none" if word is None else str(word) for each in words for word in each)
