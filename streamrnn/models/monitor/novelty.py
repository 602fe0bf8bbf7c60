"""How far the present state is from the nearest that was seen before. A state is a value and two means of it.

This needs no model of the stream, so it serves where charts are wide: on bursts, and on levels that wander.
It remembers all that it sees, so it tells of the first of a kind, and holds nothing out.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, fill
from streamrnn.models.monitor.chart import FAST, LARGEST_SCORE, SINGLE, SLOW, effective_count
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.moments import clipped, followed

ROUGHNESS, N_FEATURES = 3, 4  # after the value and its means comes the running mean of its steps' sizes
COUNT = N_FEATURES  # of the values in the means
FIRST_SEEN, LAST_SEEN, N_COLUMNS = 3, 4, 5


class Novelty(Block):
    rules: MonitorSettings = setting()
    widest_unit: float = state()
    age: int = state()
    count: int = state(most="rules.n_states")
    features: Vector64 = state(COUNT + 1, initial=math.nan)
    # The range of each feature on healthy rows, and the bounds that an operator's verdicts have set.
    lows: Vector64 = state(N_FEATURES, initial=math.nan)
    highs: Vector64 = state(N_FEATURES, initial=math.nan)
    floors: Vector64 = state(N_FEATURES, initial=math.nan)
    ceilings: Vector64 = state(N_FEATURES, initial=math.nan)
    units: Vector64 = state(ROUGHNESS, initial=math.nan)  # a distance of 1 is the limit
    states: Matrix64 = state("rules.n_states", N_COLUMNS)
    replayed: Vector64 = scratch(COUNT + 1)

    @kernel
    def observe(self, value: float, learns: bool) -> float:
        _follow(self, self.features, value)
        self.age += 1
        score = self.visit(self.features, self.age, learns) if self.units[SINGLE] > 0 else 0.0
        return score if self.features[COUNT] > self.rules.settling * self.rules.slow_span else 0.0

    @kernel
    def visit(self, features: Vector64, now: float, learns: bool) -> float:
        """The distance to the nearest state that is not recent, as an excursion must not match itself."""
        states, units, memory, recent = self.states, self.units, self.rules.memory, self.rules.off_delay
        single, fast, slow = 1 / units[SINGLE], 1 / units[FAST], 1 / units[SLOW]
        nearest, least, least_old, stalest = 0, math.inf, math.inf, 0
        for at in range(self.count):
            known = states[at]
            distance = ((known[SINGLE] - features[SINGLE]) * single) ** 2
            by_fast, by_slow = (known[FAST] - features[FAST]) * fast, (known[SLOW] - features[SLOW]) * slow
            distance += by_fast**2 + by_slow**2
            if distance < least_old and now - known[LAST_SEEN] < memory:
                if distance < least:
                    nearest, least = at, distance
                if now - known[FIRST_SEEN] > recent:
                    least_old = distance
        if learns:
            if least > self.rules.same_state**2:
                for at in range(self.count):
                    stalest = at if states[at, LAST_SEEN] < states[stalest, LAST_SEEN] else stalest
                nearest, is_in_use = stalest, now - states[stalest, LAST_SEEN] < memory
                if not self.count or (self.count < states.rows and is_in_use):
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
                elif count > self.rules.slow_span:
                    for k in range(N_FEATURES):
                        self.lows[k] = self.lows[k] if self.lows[k] < features[k] else features[k]
                        self.highs[k] = self.highs[k] if self.highs[k] > features[k] else features[k]

    @kernel
    def set_units(self, values: Vector64, spread: float, least: float, n_independent: float) -> None:
        """Once the stored states are too far apart for the units, they are taken again from `values`."""
        rules, features = self.rules, self.replayed
        widening = 1 + (rules.few_degrees / n_independent) ** 2 + (rules.warm_up / len(values)) ** 2
        for k in range(ROUGHNESS):
            width = self.highs[k] - self.lows[k]
            noise = rules.noise_reach * spread / math.sqrt(effective_count(rules, k))
            self.units[k] = max(rules.reach * widening * width, noise, math.sqrt(3) * least)
        self.widest_unit = max(self.widest_unit, self.units[SLOW])
        if not self.count or self.widest_unit > rules.shrinkage * self.units[SLOW]:
            self.count, self.widest_unit = 0, self.units[SLOW]
            fill(features, math.nan)
            for age in range(len(values) - 1, -1, -1):
                if not math.isnan(values[age]):
                    _follow(self, features, values[age])
                    self.visit(features, self.age - age, True)


@inline
def _follow(novelty: Novelty, features: Vector64, value: float, is_live: bool = True) -> None:
    rules = novelty.rules
    if math.isnan(features[SINGLE]):
        fill(features, value)
        features[ROUGHNESS] = novelty.lows[ROUGHNESS] if novelty.lows[ROUGHNESS] > 0 else 0.0
        features[COUNT] = 0
    step, count, slow_rate = abs(value - features[SINGLE]), features[COUNT] + 1, 1 / rules.slow_span
    features[SINGLE], features[COUNT] = value, count
    features[FAST] = followed(features[FAST], value, 1 / rules.fast_span, count)
    features[SLOW] = followed(features[SLOW], value, slow_rate, count)
    features[ROUGHNESS] += slow_rate * (step - features[ROUGHNESS])
    if is_live and not math.isnan(novelty.lows[SINGLE]):  # a wild value must not linger in the means
        for k in range(FAST, N_FEATURES):
            centre = (novelty.highs[k] + novelty.lows[k]) / 2
            most = rules.clip * (novelty.highs[k] - novelty.lows[k])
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
