"""What the command tells its user. It all goes to standard error, as standard output carries only rows."""

import contextlib
import sys


class CommandError(Exception):
    """A mistake that the user can put right, shown without a traceback."""


def say(text: str) -> None:
    # After `2>&1 | head` nobody is listening, and that must not stop the checkpoint from being saved.
    with contextlib.suppress(BrokenPipeError):
        print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"warning: {text}")


def quoted(text: str) -> str:
    """Input text made safe for a terminal: short, and with control characters escaped."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
