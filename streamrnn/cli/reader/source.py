"""Numbered lines from a file or a pipe, in batches of whatever has arrived."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from streamrnn.cli.messages import CommandError

MAX_LINE_CHARACTERS = 1_000_000
READ_BYTES = 1 << 16

Line = tuple[int, str]


class Source:
    """A stream of bytes that is either a file, which can be read again, or a live feed, which cannot."""

    def __init__(self, stream: io.BufferedIOBase, name: str, encoding: str = "utf-8") -> None:
        self.stream = stream
        self.name = name
        self.encoding = encoding
        self.live = not stream.seekable()
        self.bytes_read = 0
        self._start = 0 if self.live else stream.tell()

    def batches(self) -> Iterator[list[Line]]:
        """The lines that are not blank. Undecodable bytes become surrogates, so their line can be named."""
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(self.encoding)("surrogateescape"), translate=True
        )
        unfinished, number = "", 1
        for block in self._blocks():
            try:
                text = unfinished + decoder.decode(block, final=not block)
            except UnicodeError as error:
                raise CommandError(
                    f"{self.name} is not {self.encoding} text; name its encoding with --encoding"
                ) from error
            # Joined files have a byte-order mark in the middle too.
            lines = text.replace("\ufeff", "").split("\n")
            if len(lines[0]) > MAX_LINE_CHARACTERS:  # Only the first can be longer than a block.
                raise CommandError(f"line {number} is over the limit of {MAX_LINE_CHARACTERS:,} characters")
            unfinished = lines.pop() if block else ""
            if batch := [line for line in enumerate(lines, number) if line[1].strip()]:
                yield batch
            number += len(lines)

    def _blocks(self) -> Iterator[bytes]:
        """Ends with an empty block. Each pass over a file keeps its own place."""
        offset = 0
        while True:
            if not self.live:
                self.stream.seek(self._start + offset)
            block = self.stream.read1(READ_BYTES)  # On a pipe this does not wait for the block to fill.
            self.bytes_read = offset = offset + len(block)
            yield block
            if not block:
                return


@contextmanager
def open_source(path: str, encoding: str) -> Iterator[Source]:
    if path == "-":
        yield Source(cast(io.BufferedIOBase, sys.stdin.buffer), "standard input", encoding)
    else:
        with open(path, "rb") as stream:
            yield Source(stream, path, encoding)
