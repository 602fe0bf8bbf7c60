"""How the run itself is doing, and when it counts as stalled."""

import math
import time
from collections.abc import Callable

# The feed has stalled after this many ticks, or of its own longest recent pauses, but not before the floor.
PAUSES_ALLOWED, FLOOR_SECONDS, FLOOR_WITH_NO_INTERVAL_SECONDS = 3, 30.0, 300.0
PAUSE_REMEMBERED = 10  # For so many times its own length.
BROKER_SECONDS = 5.0  # Enough for one attempt to connect again.
SAVING_SECONDS = 180.0  # Three of the usual waits between saves.


class Vitals:
    """Times are by `clock`."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self.interval = clock, 0.0
        self.rows = dict.fromkeys(["read", "learned", "late", "skipped"], 0)
        self.verdicts = dict.fromkeys(["taken", "refused"], 0)
        self.lag = math.nan
        # By role. Each tells for how many seconds it has had no connection, or None if it has one.
        self.brokers: dict[str, Callable[[], float | None]] = {}
        self.has_checkpoint = False
        self._saved_at, self._unsaved_since = math.nan, math.inf
        self._heard_at = self._paused_at = clock()
        self._pause = 0.0

    def start(self, interval: float, *, has_checkpoint: bool) -> None:
        """The time spent loading and compiling was no pause of the feed's."""
        self.interval, self.has_checkpoint, self._heard_at = interval, has_checkpoint, self._clock()

    def note_rows(self) -> None:
        now, quiet = self._clock(), self.quiet_seconds
        if quiet > self._pause or now - self._paused_at > PAUSE_REMEMBERED * self._pause:
            # Only up to the limit, so that one long outage does not hide the next.
            self._pause, self._paused_at = min(quiet, self._longest_quiet), now
        self._heard_at = now

    def note_unsaved(self) -> None:
        self._unsaved_since = min(self._unsaved_since, self._clock())

    def note_saved(self, seconds_ago: float = 0.0) -> None:
        self._saved_at, self._unsaved_since = self._clock() - seconds_ago, math.inf

    @property
    def quiet_seconds(self) -> float:
        """Since the latest row, or the start."""
        return self._clock() - self._heard_at

    @property
    def checkpoint_age(self) -> float:
        return self._clock() - self._saved_at

    @property
    def _longest_quiet(self) -> float:
        floor = FLOOR_SECONDS if self.interval else FLOOR_WITH_NO_INTERVAL_SECONDS
        return max(floor, PAUSES_ALLOWED * max(self.interval, self._pause))

    def stalls(self) -> dict[str, str | None]:
        """What is wrong with each part. Anyone may read these, so they name no host, file or key."""
        found: dict[str, str | None] = dict.fromkeys(["feed", "broker", "saving"])
        if (quiet := self.quiet_seconds) > self._longest_quiet:
            found["feed"] = f"no row has been taken for {quiet:,.0f} seconds"
        for role, seconds_away in list(self.brokers.items()):
            if (away := seconds_away() or 0.0) > BROKER_SECONDS:
                found["broker"] = f"the {role} has had no connection for {away:,.0f} seconds"
        if self.has_checkpoint and (unsaved := self._clock() - self._unsaved_since) > SAVING_SECONDS:
            found["saving"] = f"what was learned {unsaved:,.0f} seconds ago is not saved yet"
        return found
