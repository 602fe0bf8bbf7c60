"""Saving and loading: one .npz file of logical arrays and a JSON header, as in docs/checkpoints.md."""

import contextlib
import hashlib
import io
import json
import math
import os
import shutil
import zipfile
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamrnn.runtime.settings import from_json, to_json, whole_number

FORMAT, VERSION = "streamrnn checkpoint", 1
DEFAULT_MAX_BYTES = 4 * 2**30

_HEADER, _DIGEST = "header", "sha256"
_LARGEST_HEADER = 2**26
_NPY_MAGIC = np.lib.format.magic(1, 0)
_NPY_PREAMBLE = 1024  # more than the description that NumPy puts before an array's data

PathLike = str | os.PathLike[str]


class Contents(NamedTuple):
    settings: dict[str, Any]
    arrays: Mapping[str, NDArray[Any]]


@lru_cache(maxsize=1024)
def _parse_npy(description: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Remembered, as a blend has hundreds of small arrays, and parsing would take longer than reading."""
    return np.lib.format.read_array_header_1_0(io.BytesIO(description))


class Arrays:
    """The arrays of an open file. None is read until its name, shape and type are known to be as expected."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._expected: dict[str, tuple[tuple[int, ...], np.dtype[Any]]] = {}
        self.digests: dict[str, bytes] = {}

    def holds(self, name: str, since: int) -> bool:
        return since == 1 or name + ".npy" in self._archive.namelist()

    def expect(self, expected: dict[str, tuple[tuple[int, ...], np.dtype[Any]]]) -> None:
        stored = {entry.filename.removesuffix(".npy"): entry.file_size for entry in self._archive.infolist()}
        if absent := expected.keys() - stored.keys():
            raise ValueError(f"it lacks the array {min(absent)!r}")
        for name, (shape, dtype) in expected.items():
            if not 0 < stored[name] - math.prod(shape) * dtype.itemsize <= _NPY_PREAMBLE:
                raise ValueError(f"{name} is not the size of {dtype} with shape {shape}")
        self._expected |= expected

    def read(self, name: str) -> NDArray[Any]:
        array = self._read(name, lambda shape, dtype: (shape, dtype) == self._expected[name])
        self.digests[name] = _digest_of(array)
        return array

    def read_bytes(self, name: str) -> bytes:
        return self._read(
            name,
            lambda shape, dtype: dtype == np.uint8 and len(shape) == 1 and 0 <= shape[0] <= _LARGEST_HEADER,
        ).tobytes()

    def _read(self, name: str, fits: Callable[[tuple[int, ...], np.dtype[Any]], bool]) -> NDArray[Any]:
        with self._archive.open(name + ".npy") as entry:
            if entry.read(len(_NPY_MAGIC)) != _NPY_MAGIC:
                raise ValueError(f"{name} is not a plain array")
            length = entry.read(2)
            shape, by_columns, dtype = _parse_npy(length + entry.read(int.from_bytes(length, "little")))
            if not fits(shape, dtype):
                raise ValueError(f"{name} is {dtype} with shape {shape}, which its settings do not give")
            # To the end, where zipfile checks the CRC.
            data = entry.read(math.prod(shape) * dtype.itemsize + 1)
            return np.frombuffer(data, dtype).reshape(shape, order="F" if by_columns else "C")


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

    def _contents(self) -> Contents:
        raise NotImplementedError

    @classmethod
    def _restore(cls, settings: dict[str, Any], arrays: Arrays, max_bytes: int) -> Self:
        raise NotImplementedError


def kind_named(name: Any) -> type[Saveable]:
    if name not in Saveable._kinds:
        raise ValueError(f"there is no model called {name!r}")
    return Saveable._kinds[name]


def _digest_of(array: NDArray[Any]) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).reshape(-1).data).digest()


def _overall_digest(header: bytes, digests: dict[str, bytes]) -> bytes:
    return hashlib.sha256(b"".join([header, *(digests[name] for name in sorted(digests))])).digest()


def _write(model: Saveable, file: IO[bytes], notes: dict[str, Any]) -> None:
    settings, arrays = model._contents()
    settings = {name: to_json(value) for name, value in settings.items()}
    header = json.dumps(
        {"format": FORMAT, "version": VERSION, "model": model._kind, "settings": settings, "notes": notes}
    ).encode()
    if len(header) > _LARGEST_HEADER:
        raise ValueError(
            f"a checkpoint's settings, keys and notes may take at most {_LARGEST_HEADER:,} bytes"
        )
    digests = {}
    with zipfile.ZipFile(file, "w") as archive:

        def put(name: str, array: NDArray[Any]) -> None:
            with archive.open(zipfile.ZipInfo(name + ".npy"), "w", force_zip64=array.nbytes > 2**30) as entry:
                np.lib.format.write_array(entry, array, version=(1, 0), allow_pickle=False)

        put(_HEADER, np.frombuffer(header, np.uint8))
        for name in arrays:
            array = np.asarray(arrays[name], order="C")
            put(name, array)
            digests[name] = _digest_of(array)
        put(_DIGEST, np.frombuffer(_overall_digest(header, digests), np.uint8))


def _read(file: IO[bytes], name: str, max_bytes: int) -> tuple[Any, dict[str, Any]]:
    try:
        with zipfile.ZipFile(file) as archive:
            if _HEADER + ".npy" not in archive.namelist():
                raise ValueError("it is not a streamrnn checkpoint")
            arrays = Arrays(archive)
            header = json.loads(text := arrays.read_bytes(_HEADER))
            if header["format"] != FORMAT:
                raise ValueError("it is not a streamrnn checkpoint")
            if whole_number("its format version", header["version"], 1) > VERSION:
                raise ValueError(
                    f"its format version {header['version']} is newer than {VERSION}: upgrade streamrnn"
                )
            settings = {key: from_json(value) for key, value in header["settings"].items()}
            model = kind_named(header["model"])._restore(settings, arrays, max_bytes)
            if len(archive.namelist()) != len([_HEADER, *arrays.digests, _DIGEST]):
                raise ValueError("it has arrays that its settings do not call for")
            if arrays.read_bytes(_DIGEST) != _overall_digest(text, arrays.digests):
                raise ValueError("its checksum does not match, so it was altered or damaged")
            return model, header["notes"]
    except ValueError as error:
        raise ValueError(f"cannot load {name}: {error}") from error
    except Exception as error:  # damage surfaces as almost anything, from deep in zipfile, NumPy or JSON
        raise ValueError(
            f"cannot load {name}: it is truncated, damaged or no checkpoint ({error!r})"
        ) from error


def save(model: Saveable, path: PathLike, notes: dict[str, Any] | None = None) -> None:
    """Write beside the file, sync, and rename over it. `notes` are kept for `read`."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            _write(model, file, notes or {})
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # the rename itself must survive a power cut
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def read(path: PathLike, max_bytes: int = DEFAULT_MAX_BYTES) -> tuple[Any, dict[str, Any]]:
    """The model, and the notes that it was saved with."""
    with open(path, "rb") as file:
        return _read(file, os.fspath(path), whole_number("max_bytes", max_bytes, 1))


def load(path: PathLike, *, max_bytes: int = DEFAULT_MAX_BYTES) -> Any:
    """The model that `save` wrote. ValueError if the file is damaged, foreign, newer or over `max_bytes`."""
    return read(path, max_bytes)[0]


def to_bytes(model: Saveable, notes: dict[str, Any] | None = None) -> bytes:
    _write(model, file := io.BytesIO(), notes or {})
    return file.getvalue()


def from_bytes(data: bytes, max_bytes: int = DEFAULT_MAX_BYTES) -> tuple[Any, dict[str, Any]]:
    return _read(io.BytesIO(data), "this checkpoint", max_bytes)


def _unpickle(data: bytes) -> Any:
    """Stored pickles name this function. They are trusted by nature, so no limit applies but their own."""
    return from_bytes(data, max_bytes=2**62)[0]
