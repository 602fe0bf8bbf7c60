"""Puts an export's files in their folder: all of them, or none."""

import errno
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from streamrnn.checkpoint.files import sync, sync_folder
from streamrnn.export.header import MARK


def check_room(folder: Path, names: Iterable[str]) -> None:
    """Before the time to compile is spent. An export replaces only an earlier one of the same name."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, "An export needs a folder, and this is not one", str(nearest))
    if not os.access(nearest, os.W_OK):
        raise PermissionError(errno.EACCES, "No permission to write to this folder", str(nearest))
    present = list(folder.iterdir()) if nearest == folder else []
    for name in names:
        for path in present:
            if path.name.lower() == name.lower() and (reason := _why_kept(path, name)):
                raise FileExistsError(errno.EEXIST, f"{reason}: choose another name or folder", str(path))


def _why_kept(path: Path, name: str) -> str | None:
    if path.name != name:
        return f"This differs from {name} only by case, and their macros would be the same"
    if not path.is_file():
        return "This is not a regular file"
    if path.suffix == ".h" and (text := path.read_bytes()) and MARK.encode() not in text:
        return "This header was not written by an export, so it is not replaced"
    return None


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """A header and a library must go together, so all are on the disk before the first takes its name."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".export-", dir=folder) as drafts:
            for name, content in files.items():
                with open(Path(drafts, name), "wb") as file:
                    file.write(content)
                    file.flush()
                    sync(file.fileno())
                if (folder / name).exists():
                    shutil.copy2(folder / name, Path(drafts, f"{name}.old"))
            _move_all(Path(drafts), folder, files)
        sync_folder(folder / next(iter(files)))
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(folder)) from error


def _move_all(drafts: Path, folder: Path, names: Iterable[str]) -> None:
    try:
        for name in names:
            os.replace(drafts / name, folder / name)
    except BaseException:  # such as Ctrl-C, or on Windows a library that a linker has open
        for name in (name for name in names if not (drafts / name).exists()):
            if (old := drafts / f"{name}.old").exists():
                os.replace(old, folder / name)
            else:
                (folder / name).unlink()
        raise
