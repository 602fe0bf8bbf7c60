"""What becomes of a line that cannot be read: a file can be mended, but a live feed has to go on."""

import re

from streamrnn.cli.messages import CommandError, warn
from streamrnn.cli.reader.source import Line

WARNINGS_IN_FULL = 10

# Undecodable bytes arrive as surrogates, and UTF-16 read as UTF-8 is full of NULs.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class BadLine(Exception):
    """Why a line cannot be read, with the flag that would settle it."""


class BadLines:
    def __init__(self, *, tolerated: bool, quiet: bool = False) -> None:
        self.tolerated = tolerated
        self.count = 0
        self._quiet = quiet

    def reject(self, number: int, cause: object) -> None:
        if not self.tolerated:
            raise CommandError(f"line {number}: {cause}. To leave out such lines, add --skip-bad-lines")
        self.skip(number, cause)

    def skip(self, number: int, cause: object) -> None:
        self.count += 1
        if self.count <= WARNINGS_IN_FULL:
            self.warn(f"line {number} skipped: {cause}")
        elif self.count.bit_count() == 1:  # A noisy feed is still heard from, without filling its log.
            self.warn(f"line {number} skipped, which makes {self.count:,} so far: {cause}")

    def warn(self, text: str) -> None:
        if not self._quiet:
            warn(text)

    def without_undecodable(self, lines: list[Line], encoding: str) -> list[Line]:
        if not _NOT_TEXT.search("".join([text for _, text in lines])):
            return lines
        cause = f"it is not {encoding} text; name the encoding with --encoding, such as cp1252 or utf-16"
        for number, text in lines:
            if _NOT_TEXT.search(text):
                self.reject(number, cause)
        return [line for line in lines if not _NOT_TEXT.search(line[1])]
