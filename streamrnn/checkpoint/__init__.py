"""Saving and loading: one .npz file of a model's state and a JSON header, as in docs/checkpoints.md."""

import io
import os
import zipfile
from typing import IO, Any, ClassVar, Self

from streamrnn.checkpoint.archive import ArchiveReader
from streamrnn.checkpoint.files import PathLike as PathLike
from streamrnn.checkpoint.files import replace_file
from streamrnn.checkpoint.migrations import VERSION as VERSION
from streamrnn.checkpoint.reader import Reader as Reader
from streamrnn.checkpoint.writer import Writer as Writer
from streamrnn.compiler.kernels import compile_in_parallel
from streamrnn.runtime.settings import whole_number

DEFAULT_MAX_BYTES = 4 * 2**30


class Saveable:
    """What a checkpoint can hold. Pickles carry the same bytes as files."""

    _kinds: ClassVar[dict[str, type["Saveable"]]] = {}
    _kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "_kind" in vars(cls):
            Saveable._kinds[cls._kind] = cls

    def save(self, path: PathLike) -> None:
        """Write the whole state to exactly this path, atomically, for `streamrnn.load`."""
        save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (to_bytes(self),)

    def _store(self, writer: Writer) -> None:
        raise NotImplementedError

    @classmethod
    def _restore(cls, reader: Reader) -> Self:
        raise NotImplementedError


def kind_named(name: Any) -> type[Saveable]:
    if name not in Saveable._kinds:
        raise ValueError(f"there is no model called {name!r}")
    return Saveable._kinds[name]


def _read(file: IO[bytes], name: str, max_bytes: int) -> tuple[Any, dict[str, Any]]:
    compile_in_parallel([])  # It refuses a Python that can run no model, which is no fault of the file.
    try:
        with zipfile.ZipFile(file) as zipped:
            reader = Reader(archive := ArchiveReader(zipped), max_bytes)
            model = kind_named(reader.kind)._restore(reader)
            archive.verify()
    except ValueError as error:
        raise ValueError(f"cannot load {name}: {error}") from error
    except MemoryError:  # which says nothing against the file
        raise
    except Exception as error:  # damage surfaces as almost anything, from deep in zipfile, NumPy or JSON
        raise ValueError(
            f"cannot load {name}: it is truncated, damaged or no checkpoint ({error!r})"
        ) from error
    for action in reader.once_verified:
        action()
    return model, reader.notes


def save(model: Saveable, path: PathLike, notes: dict[str, Any] | None = None) -> None:
    """`notes` are kept for `read`."""
    replace_file(path, lambda file: model._store(Writer(file, model._kind, notes or {})))


def read(path: PathLike, max_bytes: int = DEFAULT_MAX_BYTES) -> tuple[Any, dict[str, Any]]:
    """The model, and the notes that it was saved with."""
    with open(path, "rb") as file:
        return _read(file, os.fspath(path), whole_number("max_bytes", max_bytes, 1))


def load(path: PathLike, *, max_bytes: int = DEFAULT_MAX_BYTES) -> Any:
    """The model that `save` wrote. ValueError if the file is damaged, foreign, newer or over `max_bytes`."""
    return read(path, max_bytes)[0]


def to_bytes(model: Saveable, notes: dict[str, Any] | None = None) -> bytes:
    model._store(Writer(file := io.BytesIO(), model._kind, notes or {}))
    return file.getvalue()


def from_bytes(data: bytes, max_bytes: int = DEFAULT_MAX_BYTES) -> tuple[Any, dict[str, Any]]:
    return _read(io.BytesIO(data), "this checkpoint", max_bytes)


def _unpickle(data: bytes) -> Any:
    """Stored pickles name this function. They are trusted by nature, so no limit applies but their own."""
    return from_bytes(data, max_bytes=2**62)[0]
