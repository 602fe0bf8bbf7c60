"""What became of each row. Those read are the sum of all the others."""

from dataclasses import dataclass

from streamrnn.cli.messages import counted, warn

LARGE_SHARE, FEWEST_ROWS = 0.1, 3  # For a warning.


@dataclass
class Counts:
    read: int = 0  # Without the lines that could not be.
    learned: int = 0
    merged: int = 0
    late: int = 0
    passed_over: int = 0
    left_out: int = 0  # Skipped, like a bad line, but for another cause.
    plan: int = 0
    waiting: int = 0
    empty_ticks: int = 0

    def phrases(self, n_bad_lines: int) -> list[str]:
        """For the summary. Where every row was learned, there is nothing to add."""
        rows = {
            "averaged with others": self.merged,
            "late": self.late,
            "passed over": self.passed_over,
            "of plan": self.plan,
            "waiting for the next run": self.waiting,
        }
        found = [f"{counted(count, 'row')} {what}" for what, count in rows.items() if count]
        if found or n_bad_lines or self.left_out:
            found.insert(0, f"{counted(self.learned, 'row')} learned")
        return found + [f"{counted(self.empty_ticks, 'tick')} with no row"] * bool(self.empty_ticks)

    def warn_of_large_shares(self, n_bad_lines: int) -> None:
        total = self.read + n_bad_lines
        for count, what in [
            (self.merged, "averaged with others. If each is a reading of its own, see --interval and --key"),
            (self.late, "late, and not learned. Check the clock that gave their times"),
            (self.passed_over, "passed over, as an earlier run has read them"),
            (self.left_out + n_bad_lines, "skipped"),
        ]:
            if count >= FEWEST_ROWS and count > LARGE_SHARE * total:
                warn(f"{count / total:.0%} of the rows were {what}")
