"""One line of delimited text to its cells."""

import csv
import re
from collections.abc import Iterable, Iterator

from streamrnn.cli.messages import CommandError
from streamrnn.cli.reader.bad_lines import BadLine
from streamrnn.cli.reader.source import MAX_LINE_CHARACTERS, Line

# The comma is last because it also turns up inside the cells of the others.
MARKS = ("\t", ";", "|", ",")
SPACES = " "
WIDE_SPACES = "  "  # For aligned columns whose names or times hold a single space.
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", SPACES: "space"}

_WIDE_GAP = re.compile(r"\s{2,}")
_OPENS_QUOTE = re.compile(r'(?:^|[,;|\t]) *"(?:[^"]|"")*+$')


def split(text: str, separator: str) -> list[str]:
    if separator == WIDE_SPACES:
        return _WIDE_GAP.split(text.strip())
    if '"' not in text:
        return text.split(None if separator == SPACES else separator)
    try:
        # One line at a time, so that a stray quote in a feed cannot swallow the rows that follow.
        return next(csv.reader([text.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise BadLine(f"a quoted cell cannot be read ({error})") from error


def join_quoted_lines(batches: Iterable[list[Line]]) -> Iterator[list[Line]]:
    """Put back together the rows of a file that a line break inside a quoted cell has parted."""
    parts: list[str] = []
    first_number = length = 0
    for batch in batches:
        if not parts and '"' not in "".join([text for _, text in batch]):
            yield batch
            continue
        joined = []
        for number, text in batch:
            odd_quotes = text.count('"') % 2
            if parts:
                parts.append(text)
                length += len(text)
                if length > MAX_LINE_CHARACTERS:
                    raise _never_closed(first_number)
                if odd_quotes:
                    joined.append((first_number, "\n".join(parts)))
                    parts = []
            elif odd_quotes and _OPENS_QUOTE.search(text):
                parts, first_number, length = [text], number, len(text)
            else:
                joined.append((number, text))
        if joined:
            yield joined
    if parts:
        raise _never_closed(first_number)


def _never_closed(number: int) -> CommandError:
    return CommandError(
        f"line {number}: a quote is never closed. To leave out such lines, add --skip-bad-lines"
    )
