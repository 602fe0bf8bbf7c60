from itertools import pairwise

import pytest

from streamrnn import LRU, AutoLearner, Elman, Forecaster, OnlineLearner
from streamrnn.linalg.hardware import CACHE_LINE, CACHE_WAY


def arrays_of(model):
    """Each array's start and bytes, in the buffer's order."""
    places = (place for block in model._layout.places.values() for place in block.values())
    return sorted((place.offset, place.shape[0] * place.strides[0]) for place in places if place.shape)


@pytest.mark.parametrize(
    "make",
    [lambda: OnlineLearner(4, cell=LRU(1024)), lambda: OnlineLearner(3, cell=Elman(65)), Forecaster],
)
def test_arrays_do_not_overlap_and_no_pack_straddles_a_cache_line(make):
    model = make()
    arrays = arrays_of(model)
    for (start, nbytes), (following, _) in pairwise([*arrays, (model._layout.nbytes, 0)]):
        assert start + nbytes <= following
        assert start % CACHE_LINE == 0 or start % CACHE_LINE + nbytes <= CACHE_LINE


def test_weights_gradient_and_traces_of_a_round_width_start_in_different_cache_sets():
    places = OnlineLearner(4, cell=LRU(1024))._layout.saved
    names = "weights.values", "optimizer.gradient", "algorithm.latest", "algorithm.sensitivities.p"
    starts = sorted(places[name].offset % CACHE_WAY for name in names)
    assert min(later - start for start, later in pairwise([*starts, starts[0] + CACHE_WAY])) > 2 * CACHE_LINE


def test_the_gaps_between_arrays_are_a_small_share_of_a_default_model():
    model = AutoLearner(1)
    assert sum(nbytes for _, nbytes in arrays_of(model)) > 0.95 * model._layout.nbytes
