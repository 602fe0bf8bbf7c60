"""The targets of the remembered examples that are most like now: the few nearest, and many.

With d an example's squared distance over that of the first one left out, its weight is (1 - d)^2 / d. That
falls to zero as it leaves the nearest, so the votes do not jump as the inputs move.

In the distance, each feature is stretched by the size of its effect in a linear fit. That misses a feature
that acts through a curve, so a further stretch is learned, down the gradient of the rehearsed error.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.legacy.auto.features import Features, centre_of, in_spreads
from streamrnn.legacy.auto.panels.panel import Panel
from streamrnn.legacy.auto.panels.ridge import Ridge
from streamrnn.legacy.auto.rehearsal import scatter
from streamrnn.linalg import Matrix64, Vector64, at_least, at_most, copy, dot, fill, lanes
from streamrnn.runtime.block import kernel, scratch, setting, state
from streamrnn.stream.neighbours import Examples
from streamrnn.stream.search import lowest

FEW, MANY = range(2)
SOFTNESS = 0.01  # added to d, so that an exact match does not have all the weight
LEAST_STRETCH = 0.005  # of the largest: a feature with less is not worth searching
LARGEST_RATIO = 1e6


class Neighbours(Panel):
    features: Features = setting()
    examples: Examples = setting()
    ridge: Ridge = setting()
    linear_row: int = setting()  # of the ridge. The row before has its units too
    n_searched: int = setting()  # features, at most
    rests_when_dense: bool = setting()  # the search adds little then, so the ridge votes in its place
    n_few: int = setting()
    most_spacing: float = setting()
    level_effect: float = setting()  # that each level is granted, as plants bend mostly with their levels
    independent_gap: float = setting()  # examples that are closer teach much the same, so each teaches less
    most_emphasis: float = setting()
    emphasis_rate: float = setting()
    emphasis_decay: float = setting()
    n_unrehearsed: int = state(most="examples.capacity")  # the latest, which the rehearsal may not use
    turn: int = state()
    steepness: float = state()  # the mean square of the gradient
    usual_move: float = state()
    last_query: Vector64 = state("examples.n_features")
    emphases: Vector64 = state("examples.n_features")  # the logarithms of the learned stretches
    stretches: Vector64 = state("examples.n_features", initial=1)
    # For each tick whose targets may come: one output, its rehearsed vote, and that by the emphases.
    past_outputs: Vector64 = state("features.n_slots", initial=-1)
    past_votes: Vector64 = state("features.n_slots")
    past_slopes: Matrix64 = state("features.n_slots", "examples.n_features")
    parts: Matrix64 = scratch("examples.n_features", "examples.n_nearest")  # of the distances
    distances: Vector64 = scratch("examples.n_nearest")
    ranked: Vector64 = scratch("n_searched")
    negated: Vector64 = scratch("n_searched")
    pulls: Vector64 = scratch("examples.n_nearest")

    @kernel
    def vote(self, x: Vector64, slot: int, live: Matrix64, rehearsed: Matrix64) -> None:
        examples, rests = self.examples, self.rests_when_dense and self.rehearsal.is_dense
        found = examples.search(query_of(self), self.stretches) if self.rehearsal.amount or not rests else 0
        if rests:
            self.ridge.vote_with_row(self.linear_row - 1, live)
        else:
            self.average(found, live)
        self.past_outputs[slot] = -1.0
        if self.rehearsal.amount:
            found = self.leave_out_unrehearsed(found)
            self.average(found, rehearsed)
            self.turn += 1
            self.differentiate(found, slot, self.turn % live.columns, rehearsed[MANY])

    @kernel
    def leave_out_unrehearsed(self, found: int) -> int:
        """Find the nearest again, if any of those found came after the rehearsal began."""
        examples, is_clean = self.examples, True
        for rank in range(found):
            behind = examples.next_slot - examples.nearest_slots[rank]
            is_clean &= (behind if behind > 0 else behind + examples.capacity) > self.n_unrehearsed
        if is_clean:
            return found
        coarse, oldest = examples.distances, examples.next_slot - self.n_unrehearsed
        fill(coarse[max(oldest, 0) : examples.next_slot], math.inf)
        fill(coarse[examples.capacity + min(oldest, 0) :], math.inf)
        return lowest(coarse[: examples.count], examples.nearest_slots, examples.nearest_distances, False)

    @kernel
    def average(self, found: int, votes: Matrix64) -> None:
        examples, query, distances = self.examples, query_of(self), self.distances[:found]
        # The search is in float32, which is too coarse for a derivative by the inputs.
        fill(distances, 0.0)
        for i in range(examples.n_features):
            if self.stretches[i] > 0:
                stored, parts, wanted, stretch = (
                    examples.features[i],
                    self.parts[i],
                    query[i],
                    self.stretches[i],
                )
                for rank in range(found):
                    parts[rank] = stored[int(examples.nearest_slots[rank])]
                for ranks in lanes(distances):
                    difference = parts[ranks] - wanted
                    parts[ranks] = part = stretch * difference * difference
                    distances[ranks] += part
        for row in range(self.n_rows):
            count, whole = found if row == MANY else min(found, self.n_few + 1), 0.0
            fill(votes[row], 0.0)
            for rank in range(count):
                d = relative(distances[rank], distances[count - 1])
                weight = (1 - d) ** 2 / (d + SOFTNESS) + 1e-12  # which counts if all are as far
                whole += weight
                targets = examples.targets[int(examples.nearest_slots[rank])]
                for k in range(votes.columns):
                    votes[row, k] += weight * targets[k]
            for k in range(votes.columns):
                votes[row, k] = votes[row, k] / whole if count else math.nan

    @kernel
    def differentiate(self, found: int, slot: int, k: int, votes: Vector64) -> None:
        examples, pulls, deviation = (
            self.examples,
            self.pulls[:found],
            self.features.target_moments.deviations[k],
        )
        if found < 3 or not (self.distances[found - 1] > 0 and deviation > 0):
            return
        edge, whole, on_edge = self.distances[found - 1], 1e-12, 0.0
        for rank in range(found):
            d = relative(self.distances[rank], edge)
            ratio = (1 - d) / (d + SOFTNESS)
            offset = (examples.targets[int(examples.nearest_slots[rank]), k] - votes[k]) / deviation
            pulls[rank] = -ratio * (2 + ratio) * offset
            whole, on_edge = whole + ratio * (1 - d), on_edge - d * pulls[rank]
        pulls[found - 1] = on_edge
        for i in range(examples.n_features):
            self.past_slopes[slot, i] = (
                dot(pulls, self.parts[i]) / edge / whole if self.stretches[i] > 0 else 0.0
            )
        self.past_outputs[slot], self.past_votes[slot] = k, votes[k]

    @kernel
    def take_example(self, slot: int, targets: Vector64, weight: float, gap: int) -> None:
        examples, features = self.examples, self.features
        for k in range(len(targets)):
            if k == self.past_outputs[slot]:
                deviation = features.target_moments.deviations[k]
                error = in_spreads(self.past_votes[slot], targets[k], deviation, LARGEST_RATIO)
                self.emphasize(self.past_slopes[slot], error, weight, min(gap / self.independent_gap, 1.0))
        # Examples that follow each other are much alike, unless the inputs move fast. So as the memory
        # fills, it takes fewer. Their targets have no say in which, as that would bias the votes.
        spacing = 1 + (self.most_spacing - 1) * examples.count / examples.capacity
        if scatter(features.examples * math.sqrt(2)) * spacing < gap * self.briskness(weight):
            examples.remember(query_of(self), targets)
            self.n_unrehearsed = min(self.n_unrehearsed + 1, examples.capacity)

    @kernel
    def briskness(self, weight: float) -> float:
        """How far the features have moved since the last example. It is 1 on average, and never 0."""
        query, square = query_of(self), 0.0
        for i in range(len(query)):
            square += self.stretches[i] * (query[i] - self.last_query[i]) ** 2
        copy(self.last_query, query)
        self.usual_move += weight * (math.sqrt(square) - self.usual_move)
        return 0.25 + 0.75 * math.sqrt(square) / self.usual_move if self.usual_move > 0 else 1.0

    @kernel
    def emphasize(self, slopes: Vector64, error: float, weight: float, news: float) -> None:
        square = error * error * dot(slopes, slopes)
        if 0 < square < math.inf:
            self.steepness += max(weight, 0.01) * (square - self.steepness)
            step = self.emphasis_rate * math.sqrt(weight * news / max(self.steepness, 1e-300))
            emphases, limit = self.emphases, self.most_emphasis
            for i in lanes(emphases):
                moved = (1 - self.emphasis_decay * weight) * emphases[i] - step * error * slopes[i]
                emphases[i] = at_least(at_most(moved, limit), -limit)

    @kernel
    def begin_rehearsal(self) -> None:
        self.n_unrehearsed = 0

    @kernel
    def follow_scale(self) -> None:
        features, examples, limit = self.features, self.examples, self.features.moments.limit
        for i in range(examples.n_features):
            at = features.n_lagged + i
            centre, spread = centre_of(features, features.moments.means, at), features.moments.deviations[at]
            gain = in_spreads(features.spreads[at], 0.0, spread, LARGEST_RATIO)
            shift = in_spreads(centre_of(features, features.means, at), centre, spread, LARGEST_RATIO)
            stored = examples.features[i, : examples.count]
            for slots in lanes(stored):
                stored[slots] = at_least(at_most(gain * stored[slots] + shift, limit), -limit)
        self.stretch()

    @kernel
    def stretch(self) -> None:
        features, stretches, largest = self.features, self.stretches, 0.0
        deviations = features.target_moments.deviations
        for i in range(len(stretches)):
            square, deviation = 0.0, features.moments.deviations[features.n_lagged + i]
            for k in range(len(deviations)):
                effect = self.ridge.weights[self.linear_row * len(deviations) + k, i] * deviation
                square += in_spreads(effect, 0.0, deviations[k], LARGEST_RATIO) ** 2
            size = math.sqrt(square) + (self.level_effect if i < features.n_inputs else 0.0)
            stretches[i] = size * math.exp(self.emphases[i])
            largest = max(largest, stretches[i])
        for i in range(len(stretches)):
            stretches[i] = -stretches[i] / largest if largest > 0 else -1.0
        found = lowest(stretches, self.ranked, self.negated, False)
        fill(stretches, 0.0)
        for rank in range(found):
            if -self.negated[rank] > LEAST_STRETCH:
                stretches[int(self.ranked[rank])] = -self.negated[rank]

    @kernel
    def forget_examples(self) -> None:
        self.examples.count = self.examples.next_slot = self.n_unrehearsed = 0
        fill(self.emphases, 0.0)


@inline
def query_of(neighbours: Neighbours) -> Vector64:
    query: Vector64 = neighbours.features.standard[neighbours.features.n_lagged :]
    return query


@inline
def relative(distance: float, edge: float) -> float:
    return min(distance / edge, 1.0) if edge > 0 else 0.0
