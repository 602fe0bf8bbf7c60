"""The `streamrnn` command."""

import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

from streamrnn.cli.export import export
from streamrnn.cli.flags import parsers
from streamrnn.cli.inspection import inspect
from streamrnn.cli.messages import CommandError, say, warn
from streamrnn.cli.mqtt.address import refuse_password_in
from streamrnn.cli.precompile import precompile
from streamrnn.cli.progress import compilation_shown
from streamrnn.cli.request import request_of
from streamrnn.cli.setup import run
from streamrnn.cli.signals import Stopped, StopSignals
from streamrnn.cli.upgrade import upgrade
from streamrnn.compiler.kernels import compile_in_parallel


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    parser, commands = parsers()
    try:
        for argument in sys.argv[1:] if argv is None else argv:
            refuse_password_in(argument)  # Before any message can repeat it.
        flags = parser.parse_args(argv)
        parser = commands[flags.command]
        request = request_of(flags) if "source" in flags else None
    except ValueError as mistake:
        parser.error(str(mistake))
    try:
        compile_in_parallel([])  # It refuses a Python that can run no model, before any file is touched.
    except RuntimeError as error:
        say(f"error: {error}")
        return 1
    try:
        with StopSignals() as signals, warnings.catch_warnings(), compilation_shown():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            if request is not None:
                run(request, signals)
            elif flags.command == "compile":
                precompile()
            elif flags.command == "upgrade":
                upgrade(flags.old, flags.new, flags.max_bytes)
            elif flags.command == "export":
                export(flags.checkpoint, flags.folder, flags.target, flags.name)
            else:
                with suppress(BrokenPipeError):
                    inspect(flags.checkpoint, as_json=flags.json)
    except Stopped as stop:
        return stop.status
    except (CommandError, ImportError) as error:
        say(f"error: {error}")
        return 1
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    return 0
