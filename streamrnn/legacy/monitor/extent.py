"""The range of a channel's readings, and the units in which its memories hold them."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.legacy.monitor.peaks import Peaks, is_ready, quantile, take
from streamrnn.runtime.block import Block, kernel, setting, state

PRECISION = 1e4  # how far the units may be from suiting the readings, before float32 blurs them
LARGEST_STORED = 1e9


class Extent(Block):
    highs: Peaks = setting()
    lows: Peaks = setting()  # of the readings with their sign changed
    steps: Peaks = setting()
    # In ordinary ranges. No outlier stretches the range further, or enters a memory from further out.
    reach: float = setting()
    bursty_reach: float = setting()
    resolution: float = state()  # the smallest change ever seen, or zero
    origin: float = state(initial=math.nan)
    unit: float = state()  # zero until the channel has varied

    @kernel
    def learn(self, reading: float, step: float) -> None:
        take(self.highs, reading)
        take(self.lows, -reading)
        take(self.steps, step)
        if step > 0 and not 0 < self.resolution < step:
            self.resolution = step
        if math.isnan(self.origin):
            self.origin = reading
        if self.unit == 0:
            self.unit = abs(reading - self.origin)

    @kernel
    def close_stretch(self) -> bool:
        """Whether the units had to change, which leaves what is stored in them meaningless."""
        self.highs.close_stretch()
        self.lows.close_stretch()
        self.steps.close_stretch()
        width, centre = ordinary_width(self), quantile(self.highs, 0.5)
        is_off = (
            abs(centre - self.origin) > PRECISION * width
            or not PRECISION**-2 < width / self.unit < PRECISION**2
        )
        if not (width > 0 and is_off):
            return False
        self.origin, self.unit = centre, width
        return True

    @kernel
    def width(self, is_steady: bool) -> float:
        """The whole range of the remembered readings, unless outliers have stretched it beyond reach."""
        whole = _highest(self.highs) + _highest(self.lows)
        return min(whole, _most_width(self, is_steady)) if is_ready(self.highs) else whole

    @kernel
    def within_reach(self, reading: float, is_steady: bool) -> float:
        room = _most_width(self, is_steady)
        if not room > 0:
            return reading
        return min(max(reading, self.highs.ordinary - room), room - self.lows.ordinary)


@inline
def _highest(peaks: Peaks) -> float:
    closed = peaks.by_size[peaks.count - 1] if peaks.count else math.nan
    return float(peaks.peak if peaks.peak > closed or math.isnan(closed) else closed)


@inline
def _most_width(extent: Extent, is_steady: bool) -> float:
    return (extent.reach if is_steady else extent.bursty_reach) * max(
        ordinary_width(extent), extent.resolution
    )


@inline
def ordinary_width(extent: Extent) -> float:
    return extent.highs.ordinary + extent.lows.ordinary


@inline
def is_ordinary(extent: Extent, reading: float) -> bool:
    return -extent.lows.ordinary <= reading <= extent.highs.ordinary


@inline
def stored(extent: Extent, reading: float) -> float:
    if not extent.unit > 0:
        return 0.0
    return min(max((reading - extent.origin) / extent.unit, -LARGEST_STORED), LARGEST_STORED)
