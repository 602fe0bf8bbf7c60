"""Replaces a file so that a kill or a power cut leaves the old one or the new one, whole."""

import errno
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

PathLike = str | os.PathLike[str]

# What network, FUSE and FAT file systems answer when they cannot do a thing at all.
_UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EPERM}
_NAME_IN_DRAFT = 100  # bytes, as file systems count them


def replace_file(path: PathLike, write: Callable[[IO[bytes]], None]) -> None:
    """Write a draft beside the file, sync it, rename it over the file, and sync the folder."""
    try:
        _replace(Path(path), write)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from error


def _replace(path: Path, write: Callable[[IO[bytes]], None]) -> None:
    if path.exists() and not path.is_file():
        code = errno.EISDIR if path.is_dir() else errno.EINVAL
        raise OSError(code, "A checkpoint must be a regular file, and this is not one")
    target = path.resolve()
    name = os.fsencode(target.name)[:_NAME_IN_DRAFT].decode(sys.getfilesystemencoding(), "ignore")
    draft = target.with_name(f".{name}.{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                _if_supported(lambda: shutil.copymode(target, draft))
            write(file)
            file.flush()
            sync(file.fileno())
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()
    sync_folder(target)


def sync_folder(path: PathLike) -> None:
    """Until the folder that holds it is synced, a power cut can take a new file's name."""
    with suppress(PermissionError):  # Windows opens no folder, and others none that can only be written to
        folder = os.open(Path(path).resolve().parent, os.O_RDONLY)
        try:
            sync(folder)
        finally:
            os.close(folder)


def sync(descriptor: int) -> None:
    """Wait until what was written is on the disk, as far as the file system can tell."""
    if sys.platform == "darwin":  # where fsync stops at the drive's own cache
        import fcntl

        if _if_supported(lambda: fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)):
            return
    _if_supported(lambda: os.fsync(descriptor))


def _if_supported(action: Callable[[], object]) -> bool:
    try:
        action()
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        return False
    return True
