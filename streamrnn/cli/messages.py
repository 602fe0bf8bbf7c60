"""What the command tells its user. It all goes to standard error, as standard output carries only rows."""

import contextlib
import sys
from collections.abc import Callable

WARNINGS_IN_FULL = 10


class CommandError(Exception):
    """A mistake that the user can put right, shown without a traceback."""


def say(text: str) -> None:
    # After `2>&1 | head` or a hang-up nobody is listening, and the checkpoint must still be saved.
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"warning: {text}")


class Repeated:
    """A warning that may come without end. A noisy feed is still heard from, without filling its log."""

    def __init__(self, show: Callable[[str], None] = warn) -> None:
        self._show = show
        self.count = 0

    def warn(self, what: str, cause: object) -> None:
        self.count += 1
        if self.count <= WARNINGS_IN_FULL:
            self._show(f"{what}: {cause}")
        elif self.count.bit_count() == 1:
            self._show(f"{what}, which makes {self.count:,} so far: {cause}")


def quoted(text: str) -> str:
    """Input text made safe for a terminal: short, and with control characters escaped."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
