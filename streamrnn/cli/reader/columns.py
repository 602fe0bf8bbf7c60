"""The columns that the user asked for, and how their names are matched with the input's."""

import difflib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from streamrnn.cli.messages import CommandError, quoted

MAX_NAMES_LISTED = 60


@dataclass(frozen=True)
class Columns:
    targets: tuple[str, ...]
    inputs: tuple[str, ...] = ()
    times: tuple[str, ...] = ()
    key: str | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns that are passed through as text."""
        return self.times if self.key is None else (*self.times, self.key)

    @property
    def numeric(self) -> tuple[str, ...]:
        return self.targets + self.inputs

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels + self.numeric

    def check_distinct(self, found_as: Sequence[object]) -> None:
        """`found_as` identifies, for each of `numeric`, the column of the input that it matched."""
        for index, column in enumerate(found_as):
            if (first := found_as.index(column)) < index:
                name = quoted(self.numeric[first])
                if first < len(self.targets) <= index:
                    raise CommandError(
                        f"{name} is both a --target and an --input. To predict a column from its own past, "
                        "give it to streamrnn forecast as a --target only"
                    )
                raise CommandError(f"the column {name} is named twice")


def fold(name: str) -> str:
    """Drop the differences that a person would not count: case, stray spaces, a space for an underscore."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def positions(name: str, header: Sequence[str]) -> list[int]:
    """Where `name` stands in `header`. The exact spelling wins, so that `t` and `T` can both be chosen."""
    exact = [index for index, cell in enumerate(header) if cell == name]
    return exact or [index for index, cell in enumerate(header) if fold(cell) == fold(name)]


def describe_absent(name: str, header: Sequence[str]) -> str:
    by_folded_name = {fold(cell): cell for cell in header}
    close = difflib.get_close_matches(fold(name), by_folded_name, n=1)
    suggestion = f" (did you mean {quoted(by_folded_name[close[0]])}?)" if close else ""
    listed = ", ".join(quoted(cell) for cell in header[:MAX_NAMES_LISTED] if cell)
    more = f" and {len(header) - MAX_NAMES_LISTED:,} more" if len(header) > MAX_NAMES_LISTED else ""
    return f"no column {quoted(name)}{suggestion}. The columns are {listed}{more}"
