"""Compiled code on disk, by name. An entry that is absent or damaged is simply compiled again."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
from numba.misc.appdirs import user_cache_dir

_CHECKSUM_BYTES = 32
_unwritten: dict[str, bytes] = {}  # where no folder can be written, or the disk is full


@cache
def folders() -> list[Path]:
    """The first that can be written is used, and all are read."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "streamrnn")]
    # Not inside the package: pip would leave that folder behind, and it would hide a later editable install.
    beside_package = Path(__file__).parents[2] / "__pycache__" / "streamrnn"
    return [beside_package, Path(user_cache_dir("streamrnn", False))]


def read(name: str) -> bytes | None:
    for folder in folders():
        with suppress(OSError):
            stored = (folder / name).read_bytes()
            if hashlib.sha256(data := stored[_CHECKSUM_BYTES:]).digest() == stored[:_CHECKSUM_BYTES]:
                return data
    return _unwritten.get(name)


def write(name: str, data: bytes) -> None:
    for folder in folders():
        draft = folder / f"{name}.{os.urandom(6).hex()}.tmp"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(data).digest() + data)
            draft.replace(folder / name)
            return
        except OSError:
            with suppress(OSError):
                draft.unlink()
    _unwritten[name] = data
