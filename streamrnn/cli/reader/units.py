"""A unit in every cell, as dashboards write it. It is dropped, provided that a sensor has only the one."""

import re
from collections.abc import Callable, Sequence

from streamrnn.cli.bad_lines import Faults
from streamrnn.cli.messages import quoted
from streamrnn.cli.reader.numbers import is_number

_NOT_IN_NUMBERS = re.compile(r"[^-+\d.,\seE]").search
_LETTER = r"(?:[^\W\d_]|[%\u2030\xb0\u2103\u2109$\u20ac\xa3\xa5])"  # Also per mille, degrees and currencies.
_UNIT = rf"(?![eE]$){_LETTER}+(?:[23]|-[123])?(?:[/\xb7*]{_LETTER}+(?:[23]|-[123])?)*"
_NUMBER = r"[-+\u2212]?[\d.,][\d.,' \xa0\u202f]{0,30}?(?:[eE][-+]?\d+)?"
_WITH_UNIT = re.compile(rf"\s*(?:({_NUMBER})\s?({_UNIT})|([$\u20ac\xa3\xa5])\s?({_NUMBER}))\s*").fullmatch


def has_unit(cell: str) -> bool:
    return bool(_WITH_UNIT(cell))


class Units:
    """Of one column, by key. The empty text is the unit of a bare number."""

    def __init__(self, column: str, saved: dict[str, str], is_missing: Callable[[str], bool]) -> None:
        self._column, self._is_missing = column, is_missing
        self._units = dict(saved)
        self._seen_once: set[str] = set()
        self._has_any = bool(saved)

    def saved(self) -> dict[str, str]:
        return {key: unit for key, unit in self._units.items() if unit}

    def removed(self, cells: Sequence[str], keys: list[str], faults: Faults) -> Sequence[str]:
        worded = filter(_NOT_IN_NUMBERS, cells if _NOT_IN_NUMBERS("".join(cells)) else ())
        is_plain = not (self._has_any or any(map(_WITH_UNIT, worded)))
        if is_plain and self._units.keys() >= set(keys):
            return cells
        numbers = list(cells)
        for row, (cell, key) in enumerate(zip(cells, keys, strict=True)):
            if (is_plain and key in self._units) or self._is_missing(cell):
                continue
            unit = ""
            if parts := _WITH_UNIT(cell):
                numbers[row], unit = parts[1] or parts[4], parts[2] or parts[3]
            if not is_number(numbers[row]):
                numbers[row] = cell
            elif key not in self._units:
                self._units[key] = unit
                self._seen_once.add(key)
                self._has_any |= bool(unit)
            else:
                self._compare(cell, unit, key, row, faults)
        return numbers

    def _compare(self, cell: str, unit: str, key: str, row: int, faults: Faults) -> None:
        if unit != (usual := self._units[key]):
            now, before = (f"the unit {quoted(each)}" if each else "no unit" for each in (unit, usual))
            cause = (
                f"{quoted(cell)} in column {quoted(self._column)} has {now}, but earlier cells have {before}"
            )
            faults.setdefault(row, f"{cause}; export the column as numbers in one unit")
            if key in self._seen_once and not unit:  # One garbled cell must not shut out a live feed.
                self._units[key] = unit
        self._seen_once.discard(key)
