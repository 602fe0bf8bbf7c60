"""Numbered lines from a file or a pipe, in batches of whatever has arrived."""

import codecs
import io
import os
import re
import threading
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from typing import BinaryIO

from streamrnn.cli.bad_lines import BadLines
from streamrnn.cli.feed import Feed, ReadOptions, describe_file
from streamrnn.cli.messages import CommandError

MAX_LINE_CHARACTERS = 1_000_000
READ_BYTES = 1 << 16

# Undecodable bytes arrive as surrogates, and UTF-16 read as UTF-8 is full of NULs.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]").search
# How gzip, zip (and so .xlsx), xz, zstd and .xls begin.
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"\xd0\xcf\x11\xe0")
_OPENS_QUOTE = re.compile(r'(?:^|[,;|\t]) *"(?:[^"]|"")*+$').search

Line = tuple[int, str]


class LineFeed(Feed):
    def __init__(self, stream: BinaryIO, name: str, encoding: str = "utf-8") -> None:
        self.stream, self.name, self._encoding = stream, name, encoding
        self.file = describe_file(stream, name)
        # Not `seekable`, which is true of a pipe on Windows.
        self.live = not (self.file or isinstance(stream, io.BytesIO))
        self._start = 0 if self.live else stream.tell()
        self.size = 0 if self.live else stream.seek(0, os.SEEK_END) - self._start

    def batches(self, options: ReadOptions, bad_lines: BadLines) -> Iterator[list[Line]]:
        characters = codecs.getincrementaldecoder(self._encoding)("surrogateescape")
        decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        cause = (
            f"it is not {self._encoding} text; name the encoding with --encoding, such as cp1252 or utf-16"
        )
        rest, number, offset, block = "", 1, 0, b"\n"
        while block:
            block = self._await_block() if self.live else self.read(offset, READ_BYTES)
            if not offset and block.startswith(_PACKED):
                raise CommandError(
                    f"{self.name} is compressed, or a spreadsheet's own file. Unpack it, or save it as CSV"
                )
            offset += len(block)
            try:  # Joined files have a byte-order mark in the middle too.
                text = rest + decoder.decode(block, final=not block).replace("\ufeff", "")
            except UnicodeError as error:
                raise CommandError(f"{self.name}: {cause}") from error
            lines = text.split("\n")
            if len(lines[0]) > MAX_LINE_CHARACTERS:  # Only the first can be longer than a block.
                raise CommandError(f"line {number} is over the limit of {MAX_LINE_CHARACTERS:,} characters")
            rest = lines.pop() if block or not lines[-1] else ""
            self.share_read = offset / (self.size or 1)
            if options.may_grow and not (block or self.live):
                self.ending, self.unfinished = self._ending_at(offset), bool(text.rpartition("\n")[2].strip())
                bad_lines.tolerated |= self.unfinished
            batch = list(enumerate(lines, number))[max(options.skip_lines + 1 - number, 0) :]
            number += len(lines)
            if "\0" in text or (not text.isascii() and _NOT_TEXT(text)):
                for line in [line for line in batch if _NOT_TEXT(line[1])]:
                    bad_lines.reject(line[0], cause)
                batch = [line for line in batch if not _NOT_TEXT(line[1])]
            yield batch

    def written_after(self, ending: dict[str, int]) -> bytes:
        is_same = not self.live and self._ending_at(ending["size"]) == ending
        return self.read(ending["size"], 1) if is_same else b""

    def _ending_at(self, size: int) -> dict[str, int]:
        count = min(size, READ_BYTES)
        return {"size": size, "crc": zlib.crc32(self.read(0, count) + self.read(size - count, count))}

    def read(self, offset: int, count: int) -> bytes:
        self.stream.seek(self._start + offset)  # Each pass over a file keeps its own place.
        return self.stream.read(count)

    def _await_block(self) -> bytes:
        """A thread reads, as Windows can neither `select` on a pipe nor interrupt a read of one."""
        block: Future[bytes] = Future()

        def read() -> None:
            try:
                block.set_result(os.read(self.stream.fileno(), READ_BYTES))
            except OSError as error:
                block.set_exception(OSError(error.errno, error.strerror, self.name))

        threading.Thread(target=read, daemon=True).start()
        self.wait_until(lambda seconds: wait([block], seconds).done)
        return block.result()


def join_quoted_lines(batches: Iterable[list[Line]], bad_lines: BadLines) -> Iterator[list[Line]]:
    """Put back together the rows of a file that a line break inside a quoted cell has parted."""
    first, held = 0, ""
    for batch in batches:
        has_quotes = held or '"' in "".join([text for _, text in batch])
        joined = [] if has_quotes else batch
        for number, text in batch if has_quotes else ():
            is_odd = text.count('"') % 2
            if held:
                held += f"\n{text}"
                if is_odd:
                    joined.append((first, held))
                    held = ""
            elif is_odd and _OPENS_QUOTE(text):
                first, held = number, text
            else:
                joined.append((number, text))
        yield joined
        if len(held) > MAX_LINE_CHARACTERS:
            break
    if held:
        bad_lines.reject(first, "a quote is never closed")
