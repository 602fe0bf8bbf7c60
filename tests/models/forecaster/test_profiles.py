"""The history and its distance profiles, against plain loops over the lags."""

from dataclasses import dataclass

import numpy as np

from streamrnn.linalg import Vector64
from streamrnn.models.base.model import Model, Tables
from streamrnn.models.forecaster.pretrained.profiles import LASTING, SPANS, DistanceProfiles
from streamrnn.runtime.block import kernel, setting
from streamrnn.runtime.root import Design, ModelBlock
from streamrnn.stream.history import History

CAPACITY = 50


class Searcher(ModelBlock):
    """Takes a value and the ticks to skip before it, and gives the analogues of the longest span."""

    profiles: DistanceProfiles = setting()

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        self.profiles.history.skip(int(inputs[1]))
        self.profiles.history.append(inputs[0], 0.0)
        self.profiles.compare()
        results[0] = results[1] = 0.0
        self.profiles.search(LASTING, results)
        return 0

    @kernel
    def reset(self) -> int:
        return 0


@dataclass(frozen=True)
class SearcherDesign(Design):
    def build(self):
        profiles = DistanceProfiles(history=History(CAPACITY))
        return Searcher(profiles=profiles, n_inputs=2, n_targets=0, n_results=2)


class Search(Model):
    _design_class = SearcherDesign


def searched(values):
    ticks, model = np.flatnonzero(~np.isnan(values)), Search(SearcherDesign(), 0)
    lags = model._run_tables(Tables(np.c_[values[ticks], np.diff(ticks, prepend=-1) - 1], None))
    return lags[-1], model._layout.values(model._buffer).profiles


def plain_distance(values, lag, span, by_shape):
    differences = values[lag:] - values[:-lag]
    distance = offset = 0.0
    for count, apart in enumerate(differences[~np.isnan(differences)], 1):
        distance += max(1 / span, 1 / count) * (abs(apart - offset) - distance)
        offset += by_shape * max(2 / span, 1 / count) * (apart - offset)
    return distance


def test_every_distance_is_the_running_mean_over_the_pairs_that_were_read():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(170) < 0.2, np.nan, rng.normal(size=170).cumsum())
    values[[0, -1]] = 1.0
    profiles = searched(values)[1]
    for profile, (span, by_shape) in enumerate(zip(SPANS, [False, True, True, False], strict=True)):
        expected = [plain_distance(values, lag, span, by_shape) for lag in range(1, CAPACITY)]
        np.testing.assert_allclose(profiles.distances[profile, 1:], expected, rtol=1e-4)


def test_the_lowest_dips_are_the_season_and_its_double():
    rng = np.random.default_rng(1)
    values = np.resize(rng.normal(size=13), 200) + 0.01 * np.arange(200)
    assert searched(values)[0].tolist() == [13, 26]
