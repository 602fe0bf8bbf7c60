"""An uncompressed .npz file of plain arrays, with a header before them and one checksum over them all."""

import hashlib
import io
import math
import zipfile
from functools import lru_cache
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

HEADER, DIGEST = "header", "sha256"
LARGEST_TEXT = 2**26

_NPY_MAGIC = np.lib.format.magic(1, 0)


@lru_cache(maxsize=256)
def _npy_preamble(shape: tuple[int, ...], dtype: str) -> bytes:
    description: Any = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(preamble := io.BytesIO(), description)
    return preamble.getvalue()


@lru_cache(maxsize=1024)
def _parse_npy(description: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Remembered, as parsing takes longer than reading a small array."""
    return np.lib.format.read_array_header_1_0(io.BytesIO(description))


def checksum(header: bytes, digests: dict[str, bytes]) -> bytes:
    return hashlib.sha256(b"".join([header, *(digests[name] for name in sorted(digests))])).digest()


class ArchiveWriter:
    def __init__(self, archive: zipfile.ZipFile, header: bytes) -> None:
        if len(header) > LARGEST_TEXT:
            raise ValueError(
                f"a checkpoint's settings, keys and notes may take at most {LARGEST_TEXT:,} bytes"
            )
        self._archive, self._header = archive, header
        self._digests: dict[str, bytes] = {}
        self._write(HEADER, np.frombuffer(header, np.uint8))

    def add(self, name: str, array: NDArray[Any]) -> None:
        self._write(name, array)
        self._digests[name] = hashlib.sha256(array.reshape(-1).data).digest()

    def finish(self) -> None:
        self._write(DIGEST, np.frombuffer(checksum(self._header, self._digests), np.uint8))

    def _write(self, name: str, array: NDArray[Any]) -> None:
        with self._archive.open(
            zipfile.ZipInfo(name + ".npy"), "w", force_zip64=array.nbytes > 2**30
        ) as entry:
            entry.write(_npy_preamble(array.shape, array.dtype.str))
            entry.write(array.reshape(-1).data)


class Entry:
    """One stored array. Its shape and type are known, and can be refused, before any of it is read."""

    def __init__(self, name: str, stream: IO[bytes], size: int) -> None:
        if stream.read(len(_NPY_MAGIC)) != _NPY_MAGIC:
            raise ValueError(f"{name} is not a plain array")
        length = stream.read(2)
        self.shape, by_columns, self.dtype = _parse_npy(
            length + stream.read(int.from_bytes(length, "little"))
        )
        self.name, self.nbytes = name, math.prod(self.shape) * self.dtype.itemsize
        if by_columns or self.dtype.kind not in "iuf" or self.nbytes != size - stream.tell():
            raise ValueError(
                f"{name} is {self.dtype} with shape {self.shape}, and not a plain array of that size"
            )
        self._stream, self.digest = stream, hashlib.sha256()

    def expect(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> "Entry":
        if (self.shape, self.dtype) != (shape, dtype):
            raise ValueError(
                f"{self.name} is {self.dtype} with shape {self.shape}, which its settings do not give"
            )
        return self

    def read(self, shape: tuple[int, ...] | None = None) -> NDArray[Any]:
        """All of it, or as many of its next values as fill `shape`."""
        shape = self.shape if shape is None else shape
        data = self._stream.read(math.prod(shape) * self.dtype.itemsize)
        self.digest.update(data)
        return np.frombuffer(data, self.dtype).reshape(shape)


class ArchiveReader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._digests: dict[str, Any] = {}
        self.names = [name.removesuffix(".npy") for name in archive.namelist()]
        if HEADER not in self.names:
            raise ValueError("it is not a streamrnn checkpoint")
        self.header = self.text(HEADER)

    def open(self, name: str) -> Entry:
        try:
            info = self._archive.getinfo(name + ".npy")
        except KeyError:
            raise ValueError(f"it lacks the array {name!r}") from None
        entry = Entry(name, self._archive.open(info), info.file_size)
        self._digests[name] = entry.digest
        return entry

    def text(self, name: str) -> bytes:
        entry = self.open(name)
        return entry.expect((min(entry.nbytes, LARGEST_TEXT),), np.dtype(np.uint8)).read().tobytes()

    def verify(self) -> None:
        """Call this once all the arrays that should be there have been read."""
        digests = {name: digest.digest() for name, digest in self._digests.items() if name != HEADER}
        stored = self.text(DIGEST)
        if len(self.names) != len(self._digests):
            raise ValueError("it has arrays that its settings do not call for")
        if stored != checksum(self.header, digests):
            raise ValueError("its checksum does not match, so it was altered or damaged")
