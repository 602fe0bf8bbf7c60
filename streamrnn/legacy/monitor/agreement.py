"""What the other channels and the outside inputs imply that each channel should read.

With P the inverse of the correlation matrix and z the standardised values, the error of the best linear fit
of value j on all the others is (P z)[j] / P[j, j]. So one matrix gives every fit. It is inverted one pivot
on each tick, which keeps the ticks even.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, add_scaled, clear, copy, dot, fill, lanes
from streamrnn.runtime.block import Block, kernel, scratch, setting, state

RIDGE = 1e-6  # keeps exact copies of a channel invertible
MOST_SWEEPS = 8
LARGEST_DEPARTURE = 30.0  # in deviations, of those that are learned


class Agreement(Block):
    size: int = setting()
    last: int = setting()
    rate: float = setting()
    fewest: int = setting()  # ticks learned before the first fit
    least_gain: float = setting()  # a value's variance over that of its fit's error, for the fit to count
    departure_rate: float = setting()
    count: int = state()
    pivot: int = state(most="last")
    means: Vector64 = state("size", initial=math.nan)
    covariance: Matrix64 = state("size", "size")
    inverting: Matrix64 = state("size", "size")
    inverting_scales: Vector64 = state("size")
    precision: Matrix64 = state("size", "size")  # zero until the first inversion ends
    scales: Vector64 = state("size")
    standard: Vector64 = state("size")  # the latest values, with the missing ones filled in
    departures: Vector64 = state("size")  # running means of the errors
    # Filled by the caller, with NaN for what is missing.
    values: Vector64 = scratch("size")
    implied: Vector64 = scratch("size")
    spare: Vector64 = scratch("size")

    @kernel
    def compare(self) -> None:
        """Set `implied`, which is NaN where there is no good fit, and move `departures`."""
        is_settled = self.fill_in()
        for j in range(self.size):
            gain, self.implied[j] = self.precision[j, j], math.nan
            if is_settled and gain > self.least_gain:
                self.implied[j] = self.means[j] + self.scales[j] * _implied_standard(self, j)
            error = self.values[j] - self.implied[j]
            if not math.isnan(error):
                most = LARGEST_DEPARTURE * self.scales[j]
                self.departures[j] += self.departure_rate * (
                    min(max(error, -most), most) - self.departures[j]
                )

    @kernel
    def standard_departure(self, j: int) -> float:
        """In deviations of the fit's error. Zero if the value or its fit is missing."""
        if math.isnan(self.values[j] - self.implied[j]):
            return 0.0
        return float(abs(self.departures[j]) / self.scales[j] * math.sqrt(self.precision[j, j]))

    @kernel
    def is_led_astray(self, j: int, faulty: int) -> bool:
        """Whether a fault in one value would account for half of another's departure."""
        precision = self.precision
        correlation = precision[j, faulty] / math.sqrt(precision[j, j] * precision[faulty, faulty])
        return bool(abs(correlation) * self.standard_departure(faulty) > self.standard_departure(j) / 2)

    @kernel
    def fill_in(self) -> bool:
        """Standardise the values, and fit each missing one in turn until they settle."""
        for j in range(self.size):
            if not self.scales[j] > 0:
                self.standard[j] = 0.0
            elif not math.isnan(self.values[j]):
                self.standard[j] = _bounded((self.values[j] - self.means[j]) / self.scales[j])
        for _ in range(MOST_SWEEPS):
            largest = 0.0
            for j in range(self.size):
                if math.isnan(self.values[j]) and self.precision[j, j] > 0:
                    before, self.standard[j] = self.standard[j], _bounded(_implied_standard(self, j))
                    largest = max(largest, (self.standard[j] - before) ** 2 * self.precision[j, j])
            if largest < 0.01:
                return True
        return False

    @kernel
    def learn(self) -> None:
        """A missing value counts as its fit, with that fit's variance."""
        offsets, is_settled = self.spare, self.fill_in()
        for j in range(self.size):
            if math.isnan(self.means[j]) and not math.isnan(self.values[j]) and self.count:
                self.restart()  # a newcomer would seem to have been constant
        for j in range(self.size):
            if math.isnan(self.means[j]):
                self.means[j] = self.values[j]
            offset = self.values[j] - self.means[j]
            offsets[j] = (
                self.standard[j] * self.scales[j] if math.isnan(offset) or self.scales[j] > 0 else offset
            )
        if is_settled:
            self.count += 1
            rate = max(self.rate, 1 / self.count)
            for j in range(self.size):
                row, factor = self.covariance[j], rate * offsets[j]
                for i in lanes(row):
                    row[i] = (1 - rate) * (row[i] + factor * offsets[i])
                if math.isnan(self.values[j]) and self.precision[j, j] > 0:
                    row[j] += rate * self.scales[j] ** 2 / self.precision[j, j]
            add_scaled(self.means, rate, offsets)
        if self.count >= self.fewest:
            self.invert_a_little()

    @kernel
    def invert_a_little(self) -> None:
        """One pivot of Gauss-Jordan elimination in place."""
        matrix, scales, k = self.inverting, self.inverting_scales, self.pivot
        if k == 0:
            for j in range(self.size):
                scales[j] = math.sqrt(self.covariance[j, j])
                self.spare[j] = 1 / scales[j] if scales[j] > 0 else 0.0
            for j in range(self.size):
                for i in lanes(scales):
                    matrix[j, i] = self.covariance[j, i] * self.spare[j] * self.spare[i]
                matrix[j, j] = 1 + RIDGE
        row, inverse = matrix[k], 1 / max(matrix[k, k], RIDGE)
        row[k] = 1.0
        for i in lanes(row):
            row[i] *= inverse
        for j in range(self.size):
            if j != k:
                factor, matrix[j, k] = matrix[j, k], 0.0
                add_scaled(matrix[j], -factor, row)
        self.pivot = k + 1 if k < self.last else 0
        if k == self.last:
            copy(self.scales, scales)
            for j in range(self.size):
                copy(self.precision[j], matrix[j])

    @kernel
    def restart(self) -> None:
        self.count = self.pivot = 0
        clear(self.covariance)
        clear(self.precision)
        fill(self.means, math.nan)
        fill(self.scales, 0.0)
        fill(self.departures, 0.0)


@inline
def _bounded(standard: float) -> float:
    return min(max(standard, -LARGEST_DEPARTURE), LARGEST_DEPARTURE)


@inline
def _implied_standard(agreement: Agreement, j: int) -> float:
    return float(
        agreement.standard[j] - dot(agreement.precision[j], agreement.standard) / agreement.precision[j, j]
    )
