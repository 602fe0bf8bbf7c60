"""Checks on the files to be written, made before anything is read or learned."""

import os
import stat
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any

from streamrnn.cli.messages import CommandError


def check_paths(written: dict[str, str], streams: dict[str, Any]) -> None:
    """`written` maps flags to their paths, and `streams` names the files that are already open."""
    for flag, path in written.items():
        folder = Path(path).resolve().parent
        if Path(path).is_dir():
            raise CommandError(f"{flag} {path} is a folder; name a file")
        if not folder.is_dir():
            raise CommandError(f"{flag} {path}: there is no folder {folder}")
        # A checkpoint is written beside its path and then renamed.
        needed = path if os.path.exists(path) and flag != "--checkpoint" else folder
        if not os.access(needed, os.W_OK):
            raise CommandError(f"{flag} {path}: no permission to write to {needed}")

    identities = {name: _identity(stream) for name, stream in streams.items()}
    identities |= {f"{flag} {path}": _identity(path) for flag, path in written.items()}
    for (first, one), (second, other) in combinations(identities.items(), 2):
        if one is not None and one == other:
            raise CommandError(f"{second} would overwrite {first}; name another file")


def _identity(file: Any) -> object:
    """Equal for all the names and links of one regular file, and None for pipes and terminals."""
    with suppress(OSError):
        status = os.stat(file if isinstance(file, str) else file.fileno())
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return os.path.realpath(file) if isinstance(file, str) else None
