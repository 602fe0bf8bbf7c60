"""What the plot keeps of one stream: an outline of the whole run and its last rows, in constant memory."""

from collections import deque

import numpy as np

from streamrnn.models.base.arguments import Floats

MAX_BUCKETS = 2048  # More than the plot has pixels across.
RECENT_ROWS = 200


class Trace:
    """Rows fall into buckets that keep their extremes, so no spike or alarm is lost as the run grows."""

    def __init__(self, row_shape: tuple[int, ...]) -> None:
        self.rows = 0
        self.rows_per_bucket = 1
        self.bucket_times: list[str] = []
        self._lows, self._highs = np.full((2, MAX_BUCKETS, *row_shape), np.nan)
        self.recent = np.empty((0, *row_shape))
        self.recent_times: deque[str] = deque(maxlen=RECENT_ROWS)

    def add(self, rows: Floats, times: list[str]) -> None:
        while self.rows + len(rows) > MAX_BUCKETS * self.rows_per_bucket:
            self._merge_pairs()
        buckets = (self.rows + np.arange(len(rows))) // self.rows_per_bucket
        touched, starts = np.unique(buckets, return_index=True)
        for extreme, kept in [(np.fmin, self._lows), (np.fmax, self._highs)]:
            kept[touched] = extreme(kept[touched], extreme.reduceat(rows, starts))
        self.bucket_times += times[-self.rows % self.rows_per_bucket :: self.rows_per_bucket]
        self.recent = np.concatenate([self.recent, rows])[-RECENT_ROWS:]
        self.recent_times.extend(times)
        self.rows += len(rows)

    def outline(self) -> tuple[Floats, Floats]:
        """The lowest and the highest of each bucket."""
        return self._lows[: len(self.bucket_times)], self._highs[: len(self.bucket_times)]

    def _merge_pairs(self) -> None:
        for extreme, kept in [(np.fmin, self._lows), (np.fmax, self._highs)]:
            kept[: MAX_BUCKETS // 2] = extreme(kept[::2], kept[1::2])
            kept[MAX_BUCKETS // 2 :] = np.nan
        self.bucket_times = self.bucket_times[::2]
        self.rows_per_bucket *= 2
