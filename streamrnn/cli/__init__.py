"""The `streamrnn` command."""

import warnings
from collections.abc import Sequence

from streamrnn.cli.flags import parse
from streamrnn.cli.messages import CommandError, say, warn
from streamrnn.cli.run import run
from streamrnn.cli.signals import Stopped, StopSignals


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    request = parse(argv)
    try:
        with StopSignals() as signals, warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            run(request, signals)
    except Stopped as stop:
        return stop.status
    except (CommandError, ImportError) as error:
        say(f"error: {error}")
        return 1
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    return 0
