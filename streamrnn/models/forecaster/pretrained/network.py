"""The pretrained network's forward pass. A test holds it to `train/network.py`.

A GRU reads each tick's features. From its state, four heads of attention weigh the lags. For each step ahead,
a perceptron then gives gains on candidate moves and on sizes of error, so forecasts scale with the data.
"""

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import (
    Matrix,
    Vector,
    as_matrix,
    at_least,
    at_most,
    copy,
    exp,
    fill,
    lanes,
    logistic,
    multiply,
    sqrt,
    vector_matrix,
)
from streamrnn.linalg.views import Matrix32, Vector32
from streamrnn.models.forecaster.pretrained import shape, weights
from streamrnn.models.forecaster.pretrained.compression import compressed, soft_log
from streamrnn.models.forecaster.pretrained.features import (
    FIRST_ABOUT,
    FIRST_LOCAL,
    FIRST_RECALLED,
    N_ABOUT,
    N_INPUTS,
    N_STEP_ROWS,
    Features,
)
from streamrnn.models.forecaster.pretrained.lags import N_KEYS, N_LAGS, N_OFFSETS
from streamrnn.models.forecaster.pretrained.shape import MEDIAN, N_CANDIDATES, N_HEADS, N_UNITS
from streamrnn.models.forecaster.pretrained.summary import N_LOCAL, N_SIZES
from streamrnn.rnn.cells.gru import GRUBlock
from streamrnn.rnn.network.cell import CellBlock, Weights
from streamrnn.runtime.block import Block, constant, kernel, scratch, setting

BATCH, FEW_STEPS = 16, 4  # steps go through together, a column each, unless they are few
# What a head sums over the lags, each times the lag's weight: 1, the offsets, some keys, and that weight.
FIRST_OFFSET, FIRST_KEY, CONCENTRATION, N_POOLED = 1, 1 + N_OFFSETS, 7, 8


@inline
def _layer(values: Vector, index: int) -> Matrix:
    layer: Matrix = as_matrix(values[weights.STARTS[index] :], weights.ROWS[index], weights.COLUMNS[index])
    return layer


@inline
def _biases(values: Vector, index: int) -> Vector32:
    biases: Vector32 = _layer(values, index)[weights.ROWS[index] - 1]
    return biases


@inline
def _silu(values: Vector) -> None:
    for i in lanes(values):
        values[i] *= logistic(values[i])


class PretrainedNetwork(Block):
    """It has no state, so a model's channels share one.

    After `forecast`, `forecasts` has the mean and then the quantiles, and `candidates` has what it mixed. All
    are moves from the latest value, in the series' scale.
    """

    values: Vector32 = constant()
    cell: CellBlock = setting()
    sources: Vector32 = scratch(N_UNITS + N_INPUTS)
    context: Vector32 = scratch(shape.N_CONTEXT)
    queries: Vector32 = scratch(N_HEADS * (N_KEYS + shape.N_EMBEDDED))
    bias: Vector32 = scratch(shape.N_FIRST_LAYER)
    attention: Matrix32 = scratch(N_HEADS, N_LAGS)
    pooled: Matrix32 = scratch(N_HEADS * N_POOLED, N_LAGS)
    table: Matrix32 = scratch(N_STEP_ROWS, BATCH)
    sums: Matrix32 = scratch(N_HEADS * (N_POOLED + 2), BATCH)
    candidates: Matrix32 = scratch(N_CANDIDATES, BATCH)
    spreads: Matrix32 = scratch(N_HEADS, BATCH)
    # The perceptron's layers take turns in these two.
    odd: Matrix32 = scratch(max(shape.N_STEP_INPUTS, shape.N_SECOND_LAYER), BATCH)
    even: Matrix32 = scratch(max(shape.N_FIRST_LAYER, shape.N_OUTPUTS), BATCH)
    forecasts: Matrix32 = scratch(1 + len(shape.LEVELS), BATCH)

    def __init__(self, digest: str) -> None:
        cell = GRUBlock(Weights(size=0), N_UNITS, 0)
        cell.weights.size = 0  # only its gates are used, as its weights are among the shared ones
        super().__init__(values=weights.weights_named(digest), cell=cell)

    def own_dtype(self) -> str:
        return "float32"

    @kernel
    def affine(self, index: int, inputs: Vector32, outputs: Vector32) -> None:
        """Add a layer's outputs."""
        layer = _layer(self.values, index)
        for i in lanes(outputs):
            outputs[i] += layer[len(inputs), i]
        vector_matrix(outputs, inputs, layer[: len(inputs)], True)

    @kernel
    def affine_columns(self, index: int, inputs: Matrix32, outputs: Matrix32, biases: Vector32) -> None:
        for row in range(outputs.rows):
            fill(outputs[row], biases[row])
        multiply(outputs, _layer(self.values, index)[: inputs.rows].T, inputs, True)

    @kernel
    def advance(self, inputs: Vector32, units: Vector32) -> None:
        """One tick of the GRU."""
        cell, unused = self.cell, self.pooled
        fill(cell.drives, 0.0)
        self.affine(weights.RECURRENT, units, cell.drives[: 3 * N_UNITS])
        self.affine(weights.DRIVING, inputs, cell.drives[N_UNITS:])
        cell.activate(as_matrix(cell.drives, 4, N_UNITS), as_matrix(units, 1, N_UNITS), unused, unused[4:])

    @kernel
    def attend(self, features: Features, units: Vector32) -> None:
        """All that is the same for every step."""
        keys, attention, embedded = features.lags.keys, self.attention, self.pooled[: shape.N_EMBEDDED]
        copy(self.sources[:N_UNITS], units)
        copy(self.sources[N_UNITS:], features.inputs)
        for outputs in (self.context, self.queries, self.bias):
            fill(outputs, 0.0)
        self.affine(weights.CONTEXT, self.sources, self.context)
        _silu(self.context)
        self.affine(weights.QUERIES, self.context, self.queries)
        self.affine(weights.BIAS, self.context, self.bias)

        self.affine_columns(weights.EMBEDDING, keys, embedded, _biases(self.values, weights.EMBEDDING))
        for row in range(embedded.rows):
            _silu(embedded[row])
        queries = as_matrix(self.queries, N_HEADS, N_KEYS + shape.N_EMBEDDED)
        multiply(attention, queries[:, :N_KEYS], keys, False)
        multiply(attention, queries[:, N_KEYS:], embedded, True)
        for head in range(N_HEADS):
            own, pooled, largest = attention[head], self.pooled[head * N_POOLED :], attention[head, 0]
            for k in range(N_LAGS):
                largest = max(largest, own[k])
            for i in lanes(own):
                own[i] = pooled[0, i] = weight = exp(at_least(own[i] - largest, -30.0)) + shape.LEAST_WEIGHT
                pooled[CONCENTRATION, i] = weight * weight
                for k in range(N_OFFSETS):
                    pooled[FIRST_OFFSET + k, i] = weight * features.lags.offsets[k, i]
                    pooled[FIRST_KEY + k, i] = weight * keys[shape.POOLED_KEYS[k], i]

    @kernel
    def forecast(self, features: Features, count: int) -> None:
        """For the first `count` columns of `table`, whose given rows the caller has set."""
        features.describe_steps(self.table[:, :count])
        self.pool(count)
        if count > FEW_STEPS:
            self.perceptron_batch(count)
        for column in range(count if count <= FEW_STEPS else 0):
            self.perceptron(column)
        self.mix(self.even[: shape.N_OUTPUTS, :count], features.sizes)

    @kernel
    def perceptron_batch(self, count: int) -> None:
        """The perceptron, from the inputs in `odd` to the outputs in `even`."""
        seen, first = self.odd[: shape.N_STEP_INPUTS, :count], self.even[: shape.N_FIRST_LAYER, :count]
        second, outputs = self.odd[: shape.N_SECOND_LAYER, :count], self.even[: shape.N_OUTPUTS, :count]
        self.affine_columns(weights.FIRST, seen, first, self.bias)
        for row in range(first.rows):
            _silu(first[row])
        self.affine_columns(weights.SECOND, first, second, _biases(self.values, weights.SECOND))
        for row in range(second.rows):
            _silu(second[row])
        self.affine_columns(weights.OUTPUTS, second, outputs, _biases(self.values, weights.OUTPUTS))

    @kernel
    def perceptron(self, column: int) -> None:
        """The same for one column, with the units along the lanes, which few steps would leave empty."""
        seen, first = self.sources[: shape.N_STEP_INPUTS], self.context[: shape.N_FIRST_LAYER]
        second, outputs = self.sources[: shape.N_SECOND_LAYER], self.context[: shape.N_OUTPUTS]
        for row in range(len(seen)):
            seen[row] = self.odd[row, column]
        copy(first, self.bias)
        self.affine(weights.FIRST, seen, first)
        _silu(first)
        fill(second, 0.0)
        self.affine(weights.SECOND, first, second)
        _silu(second)
        fill(outputs, 0.0)
        self.affine(weights.OUTPUTS, second, outputs)
        for row in range(len(outputs)):
            self.even[row, column] = outputs[row]

    @kernel
    def pool(self, count: int) -> None:
        """Each head's weighted means over the lags, as candidates and as the perceptron's inputs."""
        table, sums, candidates, seen = self.table[:, :count], self.sums[:, :count], self.candidates, self.odd
        moves, half, moments = table[FIRST_RECALLED:], N_HEADS // 2, sums[N_HEADS * N_POOLED :]
        for kind in range(2):
            masks, first = moves[(1 + kind) * N_LAGS : (2 + kind) * N_LAGS], kind * half
            start, stop = first * N_POOLED, (first + half) * N_POOLED
            multiply(sums[start:stop], self.pooled[start:stop], masks, False)
            for row in (first, N_HEADS + first):  # the mean, and then the mean square
                for k in range(N_LAGS):
                    for i in lanes(masks[k]):
                        masks[k, i] *= moves[k, i]
                multiply(moments[row : row + half], self.attention[first : first + half], masks, False)
        for i in lanes(table[0]):
            for k in range(N_LOCAL):
                candidates[k, i] = table[FIRST_LOCAL + k, i]
            for head in range(N_HEADS):
                own, stats = sums[head * N_POOLED :], seen[N_CANDIDATES + head * shape.N_HEAD_STATS :]
                mass, at = own[0, i] + 1e-12, N_LOCAL + head * (1 + N_OFFSETS)
                per_mass = 1 / mass
                candidates[at, i] = level = moments[head, i] * per_mass
                variance = at_least(moments[N_HEADS + head, i] * per_mass - level * level, 0.0)
                self.spreads[head, i] = sqrt(variance + shape.LEAST_VARIANCE)
                concentration = at_most(at_least(own[CONCENTRATION, i] * per_mass * per_mass, 1e-3), 100.0)
                stats[0, i], stats[1, i] = soft_log(variance + shape.LEAST_VARIANCE) / 2, soft_log(mass) / 2
                stats[2, i] = soft_log(concentration) / 2
                for k in range(N_OFFSETS):
                    candidates[at + 1 + k, i] = level + own[FIRST_OFFSET + k, i] * per_mass
                    stats[3 + k, i] = own[FIRST_KEY + k, i] * per_mass
            for k in range(N_CANDIDATES):
                seen[k, i] = compressed(candidates[k, i])
            for k in range(N_ABOUT):
                seen[shape.N_STEP_INPUTS - N_ABOUT + k, i] = table[FIRST_ABOUT + k, i]

    @kernel
    def mix(self, outputs: Matrix32, sizes: Vector32) -> None:
        quantiles, spacing, most = self.forecasts[1:], outputs[shape.FIRST_QUANTILE :], shape.LARGEST_EXPONENT
        for i in lanes(outputs[0]):
            largest = outputs[0, i]
            for k in range(1, N_CANDIDATES):
                largest = at_least(largest, outputs[k, i])
            total = shared = free = unit = 0 * largest
            for k in range(N_CANDIDATES):
                share, candidate = exp(at_least(outputs[k, i] - largest, -60.0)), self.candidates[k, i]
                total, shared = total + share, shared + share * candidate
                free += outputs[shape.FIRST_GAIN + k, i] * candidate
            self.forecasts[0, i] = mean = shared / total + shape.FREE_GAIN * free
            for k in range(shape.N_BAND_SIZES):
                gain = exp(at_most(outputs[shape.FIRST_SIZE_GAIN + k, i] - 2, most))
                unit += gain * sizes[k] if k < N_SIZES - 1 else gain * self.spreads[k - N_SIZES + 1, i]
            quantiles[MEDIAN, i] = below = above = mean + unit * spacing[MEDIAN, i]
            for k in range(1, MEDIAN + 1):
                quantiles[MEDIAN - k, i] = below = below - unit * exp(at_most(spacing[MEDIAN - k, i], most))
                quantiles[MEDIAN + k, i] = above = above + unit * exp(at_most(spacing[MEDIAN + k, i], most))
