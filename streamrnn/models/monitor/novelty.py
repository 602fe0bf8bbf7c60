"""How far the present state is from the nearest that was seen before. A state is a value and two means of it.

This needs no model of the stream, so it serves where charts are wide: on bursts, and on levels that wander.
It remembers all that it sees, so it tells of the first of a kind, and holds nothing out.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, fill
from streamrnn.models.monitor.chart import FAST, LARGEST_SCORE, SINGLE, SLOW
from streamrnn.models.monitor.history import clipped
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.moments import followed

ROUGHNESS, N_FEATURES = 3, 4  # after the value and its means comes the running mean of its steps' sizes
COUNT = N_FEATURES  # of the values in the means
FIRST_SEEN, LAST_SEEN, N_COLUMNS = 3, 4, 5
N_STATES = 384
SAME_STATE = 0.3  # of the limit. A nearer state is not stored again


class Novelty(Block):
    fast_span: float = setting()
    slow_span: float = setting()
    reach: float = setting()
    noise_reach: float = setting()
    warm_up: int = setting()
    doubt: float = setting()
    clip: float = setting()
    rest: int = setting()
    memory: int = setting()
    widest_unit: float = state()
    age: int = state()
    count: int = state(most=N_STATES)
    features: Vector64 = state(COUNT + 1, initial=math.nan)
    # The range of each feature on healthy rows, and the bounds that an operator's verdicts have set.
    lows: Vector64 = state(N_FEATURES, initial=math.nan)
    highs: Vector64 = state(N_FEATURES, initial=math.nan)
    floors: Vector64 = state(N_FEATURES, initial=math.nan)
    ceilings: Vector64 = state(N_FEATURES, initial=math.nan)
    units: Vector64 = state(ROUGHNESS, initial=math.nan)  # a distance of 1 is the limit
    states: Matrix64 = state(N_STATES, N_COLUMNS)
    replayed: Vector64 = scratch(COUNT + 1)

    @kernel
    def observe(self, value: float, learns: bool) -> float:
        _follow(self, self.features, value)
        self.age += 1
        score = self.visit(self.features, self.age, learns) if self.units[SINGLE] > 0 else 0.0
        return score if self.features[COUNT] > 3 * self.slow_span else 0.0  # once the means have settled

    @kernel
    def visit(self, features: Vector64, now: float, learns: bool) -> float:
        """Returns the distance to the nearest state that is not recent: an excursion cannot excuse itself."""
        states, units = self.states, self.units
        single, fast, slow = 1 / units[SINGLE], 1 / units[FAST], 1 / units[SLOW]
        nearest, least, least_old, stalest = 0, math.inf, math.inf, 0
        for at in range(self.count):
            known = states[at]
            distance = ((known[SINGLE] - features[SINGLE]) * single) ** 2
            distance += ((known[FAST] - features[FAST]) * fast) ** 2 + (
                (known[SLOW] - features[SLOW]) * slow
            ) ** 2
            if distance < least_old and now - known[LAST_SEEN] < self.memory:
                if distance < least:
                    nearest, least = at, distance
                if now - known[FIRST_SEEN] > self.rest:
                    least_old = distance
        if learns:
            if least > SAME_STATE**2:
                for at in range(self.count):
                    stalest = at if states[at, LAST_SEEN] < states[stalest, LAST_SEEN] else stalest
                nearest = stalest
                if not self.count or (
                    self.count < N_STATES and now - states[stalest, LAST_SEEN] < self.memory
                ):
                    nearest, self.count = self.count, self.count + 1
                for k in range(ROUGHNESS):
                    states[nearest, k] = features[k]
                states[nearest, FIRST_SEEN] = now
            states[nearest, LAST_SEEN] = now
        return min(math.sqrt(least_old), LARGEST_SCORE) if least_old < math.inf else 0.0

    @kernel
    def bounds_score(self) -> float:
        """Above 1 if a feature is where it was in a known fault, and otherwise zero."""
        return _beyond(self, self.features)

    @kernel
    def measure(self, values: Vector64) -> None:
        """Find the features' ranges in `values`, which is by age. Rows beyond the bounds become NaN."""
        features, count = self.replayed, 0
        has_bounds = False
        for k in range(N_FEATURES):
            has_bounds |= self.floors[k] > -math.inf or self.ceilings[k] < math.inf
        fill(features, math.nan)
        fill(self.lows, math.nan)
        fill(self.highs, math.nan)
        for age in range(len(values) - 1, -1, -1):
            if not math.isnan(values[age]):
                _follow(self, features, values[age], False)
                count += 1
                if has_bounds and _beyond(self, features):
                    values[age] = math.nan
                elif count > self.slow_span:
                    for k in range(N_FEATURES):
                        self.lows[k] = self.lows[k] if self.lows[k] < features[k] else features[k]
                        self.highs[k] = self.highs[k] if self.highs[k] > features[k] else features[k]

    @kernel
    def set_units(self, values: Vector64, spread: float, least: float, n_independent: float) -> None:
        """Once the stored states are too far apart for the units, they are taken again from `values`."""
        reach, features = (
            self.reach * (1 + (self.doubt / n_independent) ** 2 + (self.warm_up / len(values)) ** 2),
            self.replayed,
        )
        for k in range(ROUGHNESS):
            width = self.highs[k] - self.lows[k]
            span = self.slow_span if k == SLOW else self.fast_span if k == FAST else 1.0
            noise = self.noise_reach * spread / math.sqrt(2 * span - 1)
            self.units[k] = max(reach * width, noise, math.sqrt(3) * least)
        self.widest_unit = max(self.widest_unit, self.units[SLOW])
        if not self.count or self.widest_unit > 2 * self.units[SLOW]:
            self.count, self.widest_unit = 0, self.units[SLOW]
            fill(features, math.nan)
            for age in range(len(values) - 1, -1, -1):
                if not math.isnan(values[age]):
                    _follow(self, features, values[age])
                    self.visit(features, self.age - age, True)


@inline
def _follow(novelty: Novelty, features: Vector64, value: float, is_live: bool = True) -> None:
    if math.isnan(features[SINGLE]):
        fill(features, value)
        features[ROUGHNESS], features[COUNT] = (
            novelty.lows[ROUGHNESS] if novelty.lows[ROUGHNESS] > 0 else 0.0,
            0,
        )
    step, count, slow_rate = abs(value - features[SINGLE]), features[COUNT] + 1, 1 / novelty.slow_span
    features[SINGLE], features[COUNT] = value, count
    features[FAST] = followed(features[FAST], value, 1 / novelty.fast_span, count)
    features[SLOW] = followed(features[SLOW], value, slow_rate, count)
    features[ROUGHNESS] += slow_rate * (step - features[ROUGHNESS])
    if is_live and not math.isnan(novelty.lows[SINGLE]):  # a wild value must not linger in the means
        for k in range(FAST, N_FEATURES):
            centre = (novelty.highs[k] + novelty.lows[k]) / 2
            most = novelty.clip * (novelty.highs[k] - novelty.lows[k])
            features[k] = centre + clipped(features[k] - centre, most)


@inline
def _beyond(novelty: Novelty, features: Vector64) -> float:
    score = 0.0
    for k in range(N_FEATURES):
        if features[k] > novelty.ceilings[k] or features[k] < novelty.floors[k]:
            bound = novelty.ceilings[k] if features[k] > novelty.ceilings[k] else novelty.floors[k]
            excess = abs(features[k] - bound) / (novelty.highs[k] - novelty.lows[k])
            score = max(score, 1 + (excess if excess < LARGEST_SCORE else 1.0))
    return score
