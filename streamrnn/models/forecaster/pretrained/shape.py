"""The network's sizes and the meaning of its outputs, which its kernels and its trainer share."""

from streamrnn.models.forecaster.pretrained.features import N_ABOUT
from streamrnn.models.forecaster.pretrained.lags import N_OFFSETS
from streamrnn.models.forecaster.pretrained.profiles import LASTING, LONG_SHAPE, RECENT
from streamrnn.models.forecaster.pretrained.summary import N_LOCAL, N_SIZES

N_UNITS, N_CONTEXT, N_EMBEDDED, N_FIRST_LAYER, N_SECOND_LAYER = 64, 128, 16, 96, 64
N_HEADS = 4  # of attention. The second half weigh days of the other type far less
POOLED_KEYS = RECENT, LONG_SHAPE, LASTING
# Each head gives its weighted mean of what followed the lags: as it was, and moved by each offset.
N_CANDIDATES = N_LOCAL + N_HEADS * (1 + N_OFFSETS)
# Those that are given out, to be stacked: no change, and each head's first two.
STACKED = 0, *(N_LOCAL + head * (1 + N_OFFSETS) + k for head in range(N_HEADS) for k in (0, 1))
N_HEAD_STATS = 3 + len(POOLED_KEYS)  # its spread, its weight in all, how concentrated that is, and those keys
N_STEP_INPUTS = N_CANDIDATES + N_HEADS * N_HEAD_STATS + N_ABOUT

LEVELS = 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99
LEVEL_SHARES = 0.025, 0.105, 0.24, 0.26, 0.24, 0.105, 0.025  # of all outcomes, that each quantile stands for
MEDIAN = len(LEVELS) // 2
# The outputs for a step: logits of the candidates' shares, and free gains on them; the logarithms of gains on
# sizes and spreads, whose sum is the band's unit; and in that unit the median and the gaps between quantiles.
N_BAND_SIZES = N_SIZES - 1 + N_HEADS
FIRST_GAIN, FIRST_SIZE_GAIN = N_CANDIDATES, 2 * N_CANDIDATES
FIRST_QUANTILE = FIRST_SIZE_GAIN + N_BAND_SIZES
N_OUTPUTS = FIRST_QUANTILE + len(LEVELS)

LEAST_WEIGHT, LEAST_VARIANCE, FREE_GAIN, LARGEST_EXPONENT = 1e-6, 1e-5, 0.1, 6.0
