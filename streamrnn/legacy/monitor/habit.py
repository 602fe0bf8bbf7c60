"""What a channel usually reads at this point of its cycle, and how far it is from that.

For every lag it keeps the mean distance between values that far apart. The lowest dips of that curve are
the stream's seasons, found with no clock. What is usual is the median of the values at those lags, so one
bad day is not expected again. In a stream with no season, that is simply a typical value.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.legacy.monitor.peaks import Peaks, forget, judge
from streamrnn.linalg import Vector64, at_least, at_most, fill, lanes, total, zero_pack
from streamrnn.linalg.views import Vector32
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.search import lowest

FLICKER = 0.03  # of the coarseness. A mean distance below this is a constant with a few flickers, not a cycle
ROUNDING = 1e-3  # of the range. A smaller departure is never abnormal


class Habit(Block):
    """Its history is of cells, each the mean of `stride` ticks."""

    quick: Peaks = setting()
    lasting: Peaks = setting()
    capacity: int = setting()
    last_slot: int = setting()
    stride: int = setting()
    n_lags: int = setting()
    shortest_lag: int = setting()
    stretch: int = setting()  # cells between choices of the lags
    span: float = setting()  # of the mean distances
    quick_rate: float = setting()
    lasting_rate: float = setting()
    # There is a season if the best lag's distance is below this share of the mean over shorter lags.
    regularity: float = setting()
    # The best lag is trusted alone below this share of the middle one's, as a week is before its third round.
    clear_lead: float = setting()
    length: int = state()
    stretch_start: int = state()
    last_abnormal: int = state()  # the length when the score was last abnormal, kept by the caller
    filled: int = state(most="capacity")  # how many cells of the history lead up to now
    n_compared: int = state(most="capacity")
    newest: int = state(most="last_slot")
    n_chosen: int = state(most="n_lags")
    since_choice: int = state()
    cell_ticks: int = state()
    cell_readings: int = state()
    cell_sum: float = state()
    width: float = state(initial=math.nan)
    coarseness: float = state()
    is_regular: bool = state()
    has_best_lag: bool = state()
    usual: float = state(initial=math.nan)  # for the open cell
    quick_departure: float = state()
    lasting_departure: float = state()
    lasting_score: float = state()
    score: float = state()
    history: Vector32 = state("capacity")  # a ring in which older cells come later
    distances: Vector32 = state("capacity")  # entry i is for a lag of i + 1
    comparisons: Vector32 = state("capacity")
    lags: Vector64 = state("n_lags")  # each less `shortest_lag`
    values: Vector64 = scratch("n_lags")

    @kernel
    def observe(self, value: float, width: float, coarseness: float, learns: bool) -> None:
        """Take one tick's value. `score` holds until the next cell closes."""
        self.width, self.coarseness = width, coarseness
        self.cell_sum += value
        self.cell_readings += 1
        self.cell_ticks += 1
        if self.cell_ticks >= self.stride:
            self.cell_ticks = 0
            self.close_cell(learns)

    @kernel
    def close_cell(self, learns: bool) -> None:
        cell, width = self.cell_sum / self.cell_readings, self.width  # NaN if there were no readings
        self.cell_readings, self.cell_sum, self.score = 0, 0.0, 0.0
        departure = cell - self.usual_near(cell)
        if not math.isnan(departure):
            self.quick_departure += self.quick_rate * (departure - self.quick_departure)
            self.lasting_departure += self.lasting_rate * (departure - self.lasting_departure)
            least = max(ROUNDING * width, 0.0 if self.is_regular else self.coarseness)
            self.lasting_score = judge(self.lasting, abs(self.lasting_departure), least, learns)
            self.score = max(judge(self.quick, abs(self.quick_departure), least, learns), self.lasting_score)
        if learns and width >= 0 and not math.isnan(cell):
            self.compare(cell, width)
            self.since_choice += 1
            if self.since_choice >= self.stretch or not self.n_chosen:
                self.choose_lags()
        self.append(cell)

    @kernel
    def compare(self, value: float, width: float) -> None:
        known, self.n_compared = self.filled, max(self.n_compared, self.filled)
        unwrapped = min(known, self.capacity - self.newest)
        _approach(self, 0, unwrapped, self.history[self.newest :], value, width)
        _approach(self, unwrapped, known, self.history, value, width)

    @kernel
    def choose_lags(self) -> None:
        """Among those that have been tried for a quarter of the stream, at least."""
        first, stop = self.shortest_lag - 1, min(self.length - self.length // 4, self.n_compared)
        if stop <= first:
            return
        self.since_choice, self.n_chosen = 0, lowest(self.distances[first:stop], self.lags, self.values, True)
        self.has_best_lag = self.values[0] < self.clear_lead * self.values[self.n_chosen // 2]
        shorter = self.distances[: first + int(self.lags[0]) if self.n_chosen else 0]
        sums = zero_pack(shorter)
        for i in lanes(shorter):
            sums += shorter[i]
        mean = total(sums) / len(shorter)
        self.is_regular = self.values[0] < self.regularity * mean and mean > FLICKER * self.coarseness

    @kernel
    def append(self, value: float) -> None:
        """A cell with no reading is taken to have been as usual."""
        if math.isnan(value):
            value = self.history[self.newest] if math.isnan(self.usual) else self.usual
        self.newest = self.newest - 1 if self.newest else self.last_slot
        self.history[self.newest] = value
        self.length, self.filled = self.length + 1, min(self.filled + 1, self.capacity)
        self.expect()

    @kernel
    def usual_near(self, value: float) -> float:
        """What is usual, or what the best lag alone says if it is trusted and that is nearer."""
        is_nearer = self.has_best_lag and abs(value - self.at_lag(0)) < abs(value - self.usual)
        return self.at_lag(0) if is_nearer else self.usual

    @kernel
    def at_lag(self, k: int) -> float:
        """NaN if the history does not reach that far."""
        back = self.shortest_lag - 1 + self.lags[k]
        if not 0 <= back < self.filled:
            return math.nan
        return float(self.history[(self.newest + int(back)) % self.capacity])

    @kernel
    def expect(self) -> None:
        values, count = self.values, 0
        for k in range(self.n_chosen):
            value, at = self.at_lag(k), count
            if not math.isnan(value):
                while at > 0 and values[at - 1] > value:
                    values[at], at = values[at - 1], at - 1
                values[at], count = value, count + 1
        is_known = 2 * count > self.n_chosen
        self.usual = (values[count // 2] + values[(count - 1) // 2]) / 2 if is_known else math.nan

    @kernel
    def skip(self, ticks: int, learns: bool) -> None:
        """Ticks with no reading. If negative, the clock was set back, and cells are written again."""
        cells, self.cell_ticks = divmod(self.cell_ticks + ticks, self.stride)
        if abs(cells) >= self.capacity:
            self.lose_place()
        elif cells < 0:
            self.newest = (self.newest - cells) % self.capacity
            self.expect()
        for _ in range(cells if cells < self.capacity else 0):
            self.close_cell(learns)

    @kernel
    def close_stretch(self) -> None:
        """Long cells close their stretch only once it has as many cells as others have readings."""
        if self.stride == 1 or self.length >= self.stretch_start + self.stretch:
            self.stretch_start = self.length
            self.quick.close_stretch()
            self.lasting.close_stretch()

    @kernel
    def lose_place(self) -> None:
        """The history no longer leads up to now. The lags stay, and serve again once it has been refilled."""
        self.filled = self.cell_ticks = self.cell_readings = 0
        self.cell_sum = self.quick_departure = self.lasting_departure = self.score = self.lasting_score = 0.0
        self.usual = math.nan

    @kernel
    def forget(self) -> None:
        self.lose_place()
        self.length = self.stretch_start = self.last_abnormal = self.n_chosen = self.n_compared = 0
        self.is_regular = self.has_best_lag = False
        fill(self.distances, 0.0)
        fill(self.comparisons, 0.0)
        forget(self.quick)
        forget(self.lasting)


@inline
def _approach(habit: Habit, start: int, stop: int, earlier: Vector32, value: float, width: float) -> None:
    distances, comparisons, span = habit.distances[start:stop], habit.comparisons[start:stop], habit.span
    for i in lanes(distances):
        difference = earlier[i] - value
        count = comparisons[i] = at_most(comparisons[i] + 1, span)
        distances[i] += (at_most(at_least(difference, -difference), width) - distances[i]) / count
