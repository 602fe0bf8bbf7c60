"""What becomes of a line that cannot be read: a file can be mended, but a live feed has to go on."""

from streamrnn.cli.messages import CommandError, Repeated, warn

Faults = dict[int, object]  # By a batch's row, why it cannot be read.


class BadLine(Exception):
    """Why a line cannot be read, with the flag that would settle it."""


class BadLines:
    def __init__(self, unit: str = "line", *, tolerated: bool, quiet: bool = False) -> None:
        self.unit, self.tolerated, self._quiet = unit, tolerated, quiet
        self.skipped = Repeated(self.warn)

    def reject(self, number: int, cause: object) -> None:
        if not self.tolerated:
            raise CommandError(
                f"{self.unit} {number}: {cause}. To leave out such {self.unit}s, add --skip-bad-lines"
            )
        self.skip(number, cause)

    def skip(self, number: int, cause: object) -> None:
        self.skipped.warn(f"{self.unit} {number} skipped", cause)

    def warn(self, text: str) -> None:
        if not self._quiet:
            warn(text)
