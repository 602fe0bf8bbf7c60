"""A static library of one object, with the index of symbols that linkers look in."""

import struct
from collections.abc import Sequence

_MAGIC, _HEADER_BYTES = b"!<arch>\n", 60


def archive(code: bytes, symbols: Sequence[str], for_apple: bool = False) -> bytes:
    """It holds no time and no owner, so equal models give equal bytes."""
    names = [symbol.encode() + b"\0" for symbol in symbols]
    strings = _padded(b"".join(names), 8)
    if not for_apple:
        start = len(_MAGIC) + _HEADER_BYTES + 4 + 4 * len(names) + len(strings)
        index = struct.pack(f">{len(names) + 1}I", len(names), *[start] * len(names)) + strings
        return _MAGIC + _member("/", index) + _padded(_member("model.o/", code), 2)
    # BSD's form. A name that follows its header can put the contents on a multiple of 8, as Apple requires.
    start = len(_MAGIC) + _HEADER_BYTES + 12 + 8 + 8 * len(names) + len(strings)
    entries = b"".join(struct.pack("<2I", sum(map(len, names[:i])), start) for i in range(len(names)))
    index = struct.pack("<I", len(entries)) + entries + struct.pack("<I", len(strings)) + strings
    members = (b"__.SYMDEF", index), (b"model.o", _padded(code, 8))
    return _MAGIC + b"".join(_member("#1/12", name.ljust(12, b"\0") + data) for name, data in members)


def _member(name: str, data: bytes) -> bytes:
    return f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode() + data


def _padded(data: bytes, multiple: int) -> bytes:
    return data + bytes(-len(data) % multiple)
