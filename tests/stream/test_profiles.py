"""The analogues, against their definition."""

import numpy as np

from streamrnn import Forecaster


def test_each_span_holds_its_running_distances_and_finds_their_lowest_dips():
    values, forecaster = (
        np.sin(np.arange(900) / 5) + np.random.default_rng(0).normal(0, 0.2, 900),
        Forecaster(),
    )
    forecaster.run(values)
    _, quick, shape, _ = forecaster._layout.values(forecaster._buffer).channels[0].analogues.likenesses
    by_level, by_shape, offsets = np.zeros((3, 500))
    for t in range(500, 900):  # long enough for these spans to forget how they began
        apart = values[t] - values[t - np.arange(500)]
        by_level += (abs(apart) - by_level) / 4
        by_shape += (abs(apart - offsets) - by_shape) / 16
        offsets += (apart - offsets) / 8
    np.testing.assert_allclose(quick.distances[:500], by_level, atol=1e-5)
    np.testing.assert_allclose(shape.distances[:500], by_shape, atol=1e-5)

    distances = quick.distances[:900]
    dips = [lag for lag in range(2, 899) if distances[lag - 1] > distances[lag] <= distances[lag + 1]]
    best = sorted(dips, key=distances.__getitem__)[: quick.n_found]
    assert quick.n_found >= 8 and quick.lags[: quick.n_found].tolist() == best
    np.testing.assert_allclose(
        quick.weights[: len(best)], (distances[best[0]] / distances[best]) ** 4, rtol=0.01
    )
