"""A control chart: one signal and two running means of it (EWMA), each with limits from healthy rows."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, fill
from streamrnn.linalg.views import Vector32
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.moments import clipped

SINGLE, FAST, SLOW, TREND = range(4)
LARGEST_SCORE = 1e6


class Chart(Block):
    """A limit is the wider of Student's t and a margin over the healthy extreme. So no distribution is
    assumed, and a signal with few independent values, such as a temperature, has wide limits for longer.
    """

    rules: MonitorSettings = setting()
    n_means: int = setting()  # 1 to judge single values alone
    means_have_tails: bool = setting()
    centre: float = state()
    scale: float = state(initial=math.nan)  # NaN while the chart is off
    n_independent: float = state()
    tail_share: float = state()  # of healthy rows that lie beyond `clip`
    single_score: float = state()
    slow_score: float = state()
    departure: float = state()  # of the mean with the highest score, in the signal's units
    means: Vector64 = state(TREND + 1)
    limits: Matrix64 = state(2, TREND)  # upwards and downwards

    def __init__(self, rules: MonitorSettings, n_means: int = TREND, means_have_tails: bool = True) -> None:
        super().__init__(rules=rules, n_means=n_means, means_have_tails=means_have_tails)

    @kernel
    def observe(self, value: float) -> float:
        """Returns the score. NaN counts as the centre."""
        rules, means, highest = self.rules, self.means, 0.0
        z = (value - self.centre) / self.scale
        means[SINGLE] = z = 0.0 if math.isnan(z) else clipped(z, LARGEST_SCORE)
        z = clipped(z, rules.clip)  # so that one wild reading neither trips a mean nor lingers in it
        means[FAST] += (z - means[FAST]) / rules.fast_span
        means[SLOW] += (z - means[SLOW]) / rules.slow_span
        means[TREND] += (z - means[TREND]) / rules.warm_up
        self.single_score = self.slow_score = 0.0
        if not math.isnan(self.scale):
            for k in range(self.n_means):
                score = min(abs(means[k]) / self.limits[int(means[k] < 0), k], LARGEST_SCORE)
                if k == SINGLE:
                    self.single_score = score
                elif k == SLOW:
                    self.slow_score = score
                if score > highest:
                    highest, self.departure = score, means[k] * self.scale
        return highest

    @kernel
    def fit(self, signal: Vector32, least: float, noise: float, n_weights: float) -> None:
        """`signal` is by age, with NaN for what is not healthy.

        No limit will be under `least`, nor under that of white noise of the deviation `noise`.
        """
        rules, count, total, squares = self.rules, 0, 0.0, 0.0
        for age in range(len(signal)):
            value = float(signal[age])
            if not math.isnan(value):
                count, total, squares = count + 1, total + value, squares + value * value
        if count < rules.fewest_rows:
            self.scale = math.nan
            return
        self.centre = centre = total / count
        deviation = math.sqrt(max(squares / count - centre * centre, 0.0))
        self.scale = max(deviation, least / rules.deviations, noise)
        inverse, fast_rate, slow_rate = 1 / self.scale, 1 / rules.fast_span, 1 / rules.slow_span
        single = fast = slow = (0.0, 0.0, 0.0, 0.0)
        clip = rules.clip
        earlier, changes, until_sample, n_beyond = 0.0, 0.0, rules.off_delay, 0
        for age in range(len(signal) - 1, -1, -1):
            z = (signal[age] - centre) * inverse
            if not math.isnan(z):
                n_beyond += abs(z) > clip
                single, z = _followed(single, z, 1.0), clipped(z, clip)
                fast, slow = _followed(fast, z, fast_rate), _followed(slow, z, slow_rate)
                until_sample -= 1
                if not until_sample:
                    changes += (slow[0] - earlier) ** 2
                    earlier, until_sample = slow[0], rules.off_delay
        # The slow mean is taken for an autoregression of order 1, whose variogram gives its correlation time.
        decay = min(changes * rules.off_delay / (2 * slow[1]), 1.0) if slow[1] > 0 else 1.0
        self.tail_share = max(n_beyond - rules.n_outliers, 0) / count
        n_slow = count / rules.off_delay * decay / (2 - decay)
        self.n_independent = n_slow * single[1] / slow[1] if slow[1] > 0 else float(count)
        # Errors in fitted weights do not show on the fitted rows, and later they do not average out.
        bias = single[1] / count * n_weights / self.n_independent
        for k in range(TREND):
            sums = single if k == SINGLE else fast if k == FAST else slow
            white = (noise * inverse) ** 2 / effective_count(rules, k)
            variance = max(sums[1] / count, white) + (bias if bias > 0 else 0.0)
            self.set_limits(k, variance, sums[2], sums[3], n_slow * sums[1] / slow[1], least)

    @kernel
    def set_limits(self, k: int, variance: float, high: float, low: float, n: float, least: float) -> None:
        rules = self.rules
        degrees = min(self.n_independent, rules.degrees)
        deviation, degrees = math.sqrt(variance), max(n if n > degrees else degrees, 1.0)
        # Close to the quantile of Student's t that has the tail of this many normal deviations.
        student = math.sqrt(degrees * (math.exp(rules.deviations**2 / (degrees - 0.5)) - 1))
        usual = min(student, rules.widest) * deviation
        for side in range(2):
            extreme = low if side else high
            excess = extreme / (
                rules.clip * deviation
            )  # above 1, the tail is heavy, and larger values will come
            has_tail = excess > 1 and (k == SINGLE or self.means_have_tails)
            margin = rules.margin * (math.sqrt(excess) if has_tail else 1.0)
            self.limits[side, k] = max(usual, margin * extreme, least / self.scale)

    @kernel
    def restart(self) -> None:
        fill(self.means, 0.0)
        self.single_score = self.slow_score = 0.0


@inline
def effective_count(rules: MonitorSettings, k: int) -> float:
    """Running mean k divides the variance of white noise by this."""
    return 2 * (1.0 if k == SINGLE else rules.fast_span if k == FAST else rules.slow_span) - 1


@inline
def _followed(
    sums: tuple[float, float, float, float], z: float, rate: float
) -> tuple[float, float, float, float]:
    """A running mean, the sum of its squares, and its extremes upwards and downwards."""
    mean = (1 - rate) * sums[0] + rate * z
    return mean, sums[1] + mean * mean, max(sums[2], mean), max(sums[3], -mean)
