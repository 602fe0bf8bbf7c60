"""A channel's latest readings, each with a label that says whether it may be learned from."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector64
from streamrnn.linalg.views import Vector32
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.history import Ring, advance, slot_of

# A label of zero or less is healthy. Excursion n labels its rows n while they are held out, and else -n.
HEALTHY, FROZEN, HOLIDAY = 0.0, 0.5, 0.75


class History(Ring):
    """A ring of cells, each the mean of `stride` ticks by the wall clock. The newest cell's age is 0."""

    stride: int = setting()
    length: int = state()  # cells so far
    n_unbroken: int = state(most="capacity")  # cells since the last break in time
    n_current: int = state(most="capacity")  # cells since the past was last set aside
    cell_ticks: int = state()
    cell_readings: int = state()
    cell_sum: float = state()
    values: Vector64 = state("capacity", initial=math.nan)
    labels: Vector32 = state("capacity")

    def __init__(self, capacity: int, stride: int = 1) -> None:
        super().__init__(capacity, stride=stride)

    @kernel
    def append(self, value: float, label: float) -> None:
        if not math.isnan(value):
            self.cell_sum += value
            self.cell_readings += 1
        self.skip(1, label)

    @kernel
    def skip(self, ticks: int, label: float) -> None:
        """Let ticks pass. If they are negative, the clock was set back, and cells are written again."""
        cells, self.cell_ticks = divmod(self.cell_ticks + ticks, self.stride)
        if abs(cells) > self.capacity // 2:
            self.note_break()
            return
        for _ in range(cells):
            advance(self)
            self.values[self.newest] = self.cell_sum / self.cell_readings if self.cell_readings else math.nan
            self.labels[self.newest], self.cell_sum, self.cell_readings = label, 0.0, 0
        if cells < 0:
            self.newest, self.count = slot_of(self, -cells), max(self.count + cells, 0)
        self.length = max(self.length + cells, 0)
        self.n_unbroken = min(max(self.n_unbroken + cells, 0), self.capacity)
        self.n_current = min(max(self.n_current + cells, 0), self.capacity)

    @kernel
    def note_break(self) -> None:
        self.n_unbroken, self.cell_readings, self.cell_sum = 0, 0, 0.0
        self.labels[self.newest] = max(self.labels[self.newest], FROZEN)  # so that no step spans the break

    @kernel
    def hold_out(self, ticks: int, label: float) -> None:
        for age in range(min(ticks // self.stride + 1, self.count)):
            if self.labels[slot_of(self, age)] <= HEALTHY:
                self.labels[slot_of(self, age)] = label

    @kernel
    def relabel(self, old: float, new: float) -> None:
        for slot in range(self.capacity):
            if self.labels[slot] == old:
                self.labels[slot] = new

    @kernel
    def copy_healthy(self, by_age: Vector64, newest: int) -> None:
        """NaN stands for the other cells, and for the `newest`, in which a fault may be starting."""
        for age in range(len(by_age)):
            slot = slot_of(self, age)
            is_healthy = newest <= age < self.n_current and self.labels[slot] <= HEALTHY
            by_age[age] = self.values[slot] if is_healthy else math.nan


class Workspace(Block):
    """What a fit works in, by age. A monitor's channels share one."""

    rules: MonitorSettings = setting()
    # Set by `screen`: how many values are left, and their range but for the most extreme part.
    count: int = scratch()
    centre: float = scratch()
    width: float = scratch()
    values: Vector64 = scratch("rules.memory")
    signal: Vector32 = scratch("rules.memory")
    spare: Vector32 = scratch("rules.memory")

    @kernel
    def screen(self, values: Vector64, trusts_newest: bool) -> None:
        """Drop gross errors that came only once, as one does before there are limits to catch it."""
        n_parts, clip = self.rules.n_parts, self.rules.clip
        top = high = bottom = low = -math.inf  # the highest and second highest of the parts' extremes
        for turn in range(-int(trusts_newest), n_parts):  # a level that was just accepted counts twice
            part = max(turn, 0)
            most = least = -math.inf
            for age in range(part * len(values) // n_parts, (part + 1) * len(values) // n_parts):
                value = values[age]
                most, least = value if value > most else most, -value if -value > least else least
            top, high = max(top, most), max(high, min(top, most))
            bottom, low = max(bottom, least), max(low, min(bottom, least))
        if not high + low > 0:
            high, low = top, bottom
        centre, width, count = (high - low) / 2, high + low, 0
        for age in range(len(values)):
            if abs(values[age] - centre) <= clip * width:
                count += 1
            else:
                values[age] = math.nan
        self.centre, self.width, self.count = centre, width, count


@inline
def value_at(history: History, age: int) -> float:
    return float(history.values[slot_of(history, age)])
