"""Cells to numbers: decimal marks, thousands separators and the spellings of a missing value."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice

from streamrnn.cli.bad_lines import BadLine
from streamrnn.cli.feed import Cells
from streamrnn.cli.messages import quoted

MISSING_SPELLINGS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "-", "--", "---", "?", ".", "\\n"}
    | {"<na>", "\N{EN DASH}", "\N{EM DASH}", "#n/a", "#na", "#value!", "#div/0!", "#num!", "#ref!", "#null!"}
)
USUAL_MISSING_CODES = (-999.0, -999.9, -999.99, -9999.0, -9999.9, -99999.0)
_MOST_VOTES = 101
_BOOLEANS = {"true": 1.0, "false": 0.0}
# As word processors and East Asian keyboards write them. Python reads other digits by itself.
_TO_ASCII = str.maketrans("\u2212\uff0d\uff0b\uff0e\uff0c", "--+.,")
_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}' \xa0\u202f])\d{{3}}(\1\d{{3}})*([{mark}]\d*)?")
    for mark, other in _OTHER_MARK.items()
}


def read_number(text: str, mark: str, *, thousands: bool = True) -> float | None:
    """`text` as a number whose decimal mark is `mark`, or None if it is not one."""
    text = text.strip().translate(_TO_ASCII)
    if thousands and (grouped := _GROUPED[mark].fullmatch(text)):
        text = text.replace(grouped[1], "")
    if _OTHER_MARK[mark] in text or "_" in text:  # Python would read 1_2 as twelve.
        return None
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def is_number(text: str) -> bool:
    return read_number(text, ".") is not None or read_number(text, ",") is not None


def is_ambiguous(text: str) -> bool:
    """True of 1,234 and 1.234, which are a thousand times larger under one mark than under the other."""
    return ("," in text or "." in text) and None not in (read_number(text, "."), read_number(text, ","))


def mark_shown_by(cells: Iterable[str]) -> str | None:
    """The decimal mark of most of the cells that can be read in one way only."""
    marked = (cell for cell in cells if "." in cell or "," in cell)
    votes = ((read_number(cell, ".") is not None) - (read_number(cell, ",") is not None) for cell in marked)
    lead_of_points = sum(islice(filter(None, votes), _MOST_VOTES))
    return None if lead_of_points == 0 else "." if lead_of_points > 0 else ","


class NumberReader:
    """Reads a column under one decimal mark, which is None until the input or the user has shown it."""

    def __init__(self, mark: str | None, missing: Sequence[str]) -> None:
        self.mark = mark
        self._thousands = True
        self._missing_texts = MISSING_SPELLINGS | {text.strip().casefold() for text in missing}
        # Compared as numbers too, so that --missing -200 covers "-200,0".
        codes = (read_number(text.replace(",", "."), ".") for text in missing)
        self.missing_codes = [code for code in codes if code is not None]

    def is_missing(self, cell: str) -> bool:
        return cell.strip().casefold() in self._missing_texts

    def settle_by_column(self, batch: Cells, cells: Sequence[str]) -> None:
        if batch.separator is None:
            self.mark, self._thousands = ".", False
        self.mark = self.mark or mark_shown_by(cells)

    def settle_by_others(
        self, batch: Cells, cells: Sequence[str], peers: str | None, warn: Callable[[str], None]
    ) -> None:
        """`peers` is the mark of another column that is read as numbers."""
        if self.mark or not (cell := next(filter(is_ambiguous, cells), "")):
            return
        own = "," if "," in cell else "."
        # An unused column may hold times or versions, so it is no proof that a mark groups thousands.
        nearby = mark_shown_by(chain.from_iterable(batch.neighbours))
        self.mark = peers or (own if nearby == own else None)
        if not self.mark and (batch.separator == "," if nearby else own == "."):
            self.mark = "."
            if nearby or batch.separator in (
                ";",
                "\t",
            ):  # As spreadsheets write where points group thousands.
                warn(
                    f"line {batch.numbers[cells.index(cell)]}: {quoted(cell)} is read as "
                    f"{read_number(cell, '.'):g}. If the decimal mark is a comma, add --decimal comma"
                )

    def read_plain(self, cells: Sequence[str]) -> list[float] | None:
        """A whole column at once, or None if some cell needs `read`."""
        text = "\n".join(cells)
        if "_" in text or (self.mark != "." and "." in text):
            return None
        try:
            if self.mark == ",":
                return [float(cell.replace(",", ".") or "nan") for cell in cells]
            return [float(cell or "nan") for cell in cells]
        except ValueError:
            return None

    def read(self, cell: str, column: str) -> float:
        if self.is_missing(cell):
            return math.nan
        cell = cell.strip()
        if self.mark is None and is_ambiguous(cell):
            raise BadLine(
                f"{quoted(cell)} in column {quoted(column)} could have decimals or thousands; "
                "say which is the decimal mark with --decimal comma or --decimal point"
            )
        mark = self.mark or "."
        number = read_number(cell, mark, thousands=self._thousands)
        if number is None:
            number = _BOOLEANS.get(cell.casefold())
        if number is not None:
            return number
        if self._thousands and is_number(cell):
            other = _MARK_NAMES[_OTHER_MARK[mark]]
            raise BadLine(
                f"{quoted(cell)} in column {quoted(column)} has a decimal {other}, but the column is being "
                f"read with a decimal {_MARK_NAMES[mark]}; --decimal {other} changes that"
            )
        raise BadLine(
            f"{quoted(cell)} in column {quoted(column)} is not a number; "
            "if it stands for no reading, name it with --missing"
        )
