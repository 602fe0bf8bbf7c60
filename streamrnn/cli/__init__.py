"""The `streamrnn` command."""

import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

from streamrnn.cli.flags import parsers
from streamrnn.cli.inspection import inspect
from streamrnn.cli.messages import CommandError, say, warn
from streamrnn.cli.mqtt.address import refuse_password_in
from streamrnn.cli.precompile import precompile
from streamrnn.cli.progress import compilation_shown
from streamrnn.cli.request import request_of
from streamrnn.cli.setup import run
from streamrnn.cli.signals import Stopped, StopSignals


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    parser, commands = parsers()
    try:
        for argument in sys.argv[1:] if argv is None else argv:
            refuse_password_in(argument)  # Before any message can repeat it.
        flags = parser.parse_args(argv)
        parser = commands[flags.command]
        request = None if flags.command in ("inspect", "compile") else request_of(flags)
    except ValueError as mistake:
        parser.error(str(mistake))
    try:
        with StopSignals() as signals, warnings.catch_warnings(), compilation_shown():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            if request is not None:
                run(request, signals)
            elif flags.command == "compile":
                precompile()
            else:
                with suppress(BrokenPipeError):
                    inspect(flags.checkpoint)
    except Stopped as stop:
        return stop.status
    except (CommandError, ImportError) as error:
        say(f"error: {error}")
        return 1
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    return 0
