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
    keys: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    has_classes: bool = False  # The one target holds labels.
    optional: tuple[str, ...] = ()  # Those that the input may lack altogether.

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns that are passed through as text."""
        return self.times + self.keys

    @property
    def numeric(self) -> tuple[str, ...]:
        return self.targets + self.inputs + self.known

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels + self.numeric

    @property
    def required(self) -> list[str]:
        return [name for name in self.names if name not in self.optional]

    def check_distinct(self, header: Sequence[str]) -> None:
        found_as = [positions(name, header) or name for name in self.numeric]
        for index, column in enumerate(found_as):
            if (first := found_as.index(column)) < index:
                name = quoted(self.numeric[first])
                if first < len(self.targets) <= index < len(self.targets + self.inputs):
                    raise CommandError(
                        f"{name} is both a --target and an --input. To predict a column from its own past, "
                        "give it to streamrnn forecast as a --target only"
                    )
                raise CommandError(f"the column {name} is named twice")

    def locate(self, header: Sequence[str], place: str) -> list[int | None]:
        """Where each of `names` stands in the header, which `place` names."""
        found = [positions(name, header) for name in self.names]
        for name, matches in zip(self.names, found, strict=True):
            if not matches and name not in self.optional:
                raise CommandError(f"{place} has {describe_absent(name, header)}")
            if len(matches) > 1:
                raise CommandError(
                    f"{place}: columns {matches[0] + 1} and {matches[1] + 1} are both called "
                    f"{quoted(name)}. Rename one, or add --no-header and choose the columns by number"
                )
        self.check_distinct(header)
        return [matches[0] if matches else None for matches in found]


def fold(name: str) -> str:
    """Drop the differences that a person would not count: case, stray spaces, a space for an underscore."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def positions(name: str, header: Sequence[str]) -> list[int]:
    """Where `name` stands in `header`. The exact spelling wins, so that `t` and `T` can both be chosen."""
    exact = [index for index, cell in enumerate(header) if (cell or str(index + 1)) == name]
    return exact or [index for index, cell in enumerate(header) if fold(cell) == fold(name)]


def describe_absent(name: str, header: Sequence[str]) -> str:
    by_folded_name = {fold(cell): cell for cell in header}
    close = difflib.get_close_matches(fold(name), by_folded_name, n=1)
    suggestion = f" (did you mean {quoted(by_folded_name[close[0]])}?)" if close else ""
    shown = enumerate(header[:MAX_NAMES_LISTED], 1)
    listed = ", ".join(quoted(cell) if cell else f"{number} (unnamed)" for number, cell in shown)
    more = f" and {len(header) - MAX_NAMES_LISTED:,} more" if len(header) > MAX_NAMES_LISTED else ""
    return f"no column {quoted(name)}{suggestion}. The columns are {listed}{more}"
