"""Checks and claims on the files to be written, made before anything is read or learned."""

import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path
from typing import Any, BinaryIO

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


def beside(path: str, suffix: str) -> str:
    """A file of ours next to the user's, which is the same for each symbolic link to that."""
    target = Path(path).resolve()
    name = os.fsencode(target.name)
    stem = target.name if len(name) <= 200 else f"{target.name[:40]}-{zlib.crc32(name):08x}"
    return str(target.with_name(f"{stem}.{suffix}"))


@contextmanager
def claimed(path: str, what: str, *, is_lock_file: bool = False) -> Iterator[BinaryIO]:
    """Opens a file, unchanged and unbuffered, for this run alone. The system frees it if the run is killed.

    It is removed again if it is only a lock, or if it is new and nothing came to be written.
    """
    while True:
        is_new = not os.path.exists(path)
        with open(
            os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666), "r+b", 0
        ) as file:
            try:
                _lock(file)
            except (BlockingIOError, PermissionError):
                raise CommandError(
                    f"{what} is in use by another run; stop that, or name another file"
                ) from None
            if _identity(file) != _identity(path):  # Its last holder removed it just now.
                continue
            try:
                yield file
            finally:
                if is_lock_file or (is_new and not file.seek(0, os.SEEK_END)):
                    with suppress(OSError):  # Windows removes no open file.
                        os.unlink(os.path.realpath(path))
            return


def _lock(file: BinaryIO) -> None:
    if sys.platform == "win32":
        import msvcrt

        file.seek(2**31 - 2)  # A lock there keeps readers out too, so it is on one byte far from the start.
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
