"""The shipped weights, and the kernels that run them beside the network that was trained."""

import pickle
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest

from streamrnn import Fleet, Forecaster
from streamrnn.models.base.model import Model
from streamrnn.models.forecaster.pretrained.shape import LEVELS
from streamrnn.models.forecaster.pretrained.weights import LATEST, STARTS, weights_named
from train.examples import record
from train.simulator.series import simulate


def without_online_learning(model):
    adaptation = replace(
        model._design.adaptation,
        candidate_variance=0.0,
        base_variance=0.0,
        conformal_rate=0.0,
        prior_outcomes=1e12,
    )
    screening = replace(model._design.screening, wild_errors=1e9)
    Model.__init__(model, replace(model._design, adaptation=adaptation, screening=screening), 0)
    return model


def trained_network(torch):
    from train.network import Network

    network = Network()
    parameters = list(network.parameters())
    torch.nn.utils.vector_to_parameters(1.0 + torch.arange(sum(map(torch.numel, parameters))), parameters)
    places = network.packed().astype(int)  # of each stored weight among the parameters, from 1
    values = np.zeros(places.max() + 1, np.float32)
    values[places] = weights_named(LATEST)
    torch.nn.utils.vector_to_parameters(torch.from_numpy(values[1:]), parameters)
    return network


@pytest.mark.parametrize("interval", [None, 3600, 86_400])
def test_the_kernels_give_what_the_torch_network_gives(interval):
    torch, n, horizons = pytest.importorskip("torch"), 700, np.arange(1, 20) ** 2 // 4 + np.arange(1, 20)
    series = simulate(np.random.default_rng(3), n + horizons[-1], interval, is_clean=True)
    series = series._replace(values=series.values + np.random.default_rng(0).normal(size=len(series.values)))
    series.is_holiday[:], series.values[[50, *range(300, 330)]] = False, np.nan
    ticks = np.flatnonzero(~np.isnan(series.values[:n]))
    origins = np.array([5, 60, 299, len(ticks) - 1])
    inputs, records, scales = record(series, np.arange(len(ticks)), origins, np.tile(horizons, (4, 1)))
    with torch.no_grad():
        network, inputs = trained_network(torch), torch.from_numpy(inputs)
        parts = (torch.from_numpy(records[name].copy()) for name in ("keys", "offsets", "sizes", "steps"))
        mean, quantiles = network(network.gru(inputs)[0][origins], inputs[origins], *parts)

    model, start = without_online_learning(Forecaster(horizon=horizons.tolist(), interval=interval)), 0
    for row, tick in enumerate(ticks[origins]):
        model.run(series.values[start : tick + 1], times=series.times[start : tick + 1] if interval else None)
        start, ours = tick + 1, np.c_[model.forecast().mean, model.quantiles(LEVELS)[..., 0].T]
        moves = (ours - series.values[tick]) / scales[row]
        np.testing.assert_allclose(moves, np.c_[mean[row], quantiles[row]], atol=2e-3, rtol=1e-3)


def test_torch_training_resumes_and_writes_weights_that_fit(tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    from train import __main__ as training

    for name, value in {"BATCH": 8, "POOL": 120}.items():
        monkeypatch.setattr(training, name, value)
    training.train(tmp_path, 2, seed=0)
    (first,) = tmp_path.glob("*.npy")
    training.train(tmp_path, 4, seed=0)
    (second,) = tmp_path.glob("*.npy")
    saved = torch.load(tmp_path / "training.pt")
    assert second != first and np.load(second).shape == (STARTS[-1],)
    assert saved["step"] == saved["parts"][-1]["state"][0]["step"] == 4


def test_all_models_share_one_small_copy_that_no_checkpoint_holds():
    shipped = [
        it for it in files("streamrnn.models.forecaster.pretrained").iterdir() if it.name.endswith(".npy")
    ]
    assert sum(len(file.read_bytes()) for file in shipped) < 1_000_000
    fleet, weights = Fleet(Forecaster(2, 5)), weights_named(LATEST)
    fleet.update("a", [1, 2])
    for model in (fleet["a"], pickle.loads(pickle.dumps(Forecaster()))):
        network = model._layout.values(model._buffer).channels[-1].predictor.network
        assert network.values == weights.ctypes.data and not weights.flags.writeable
    assert weights[:8].tobytes() not in pickle.dumps(fleet) and LATEST.encode() in pickle.dumps(fleet)


@pytest.mark.parametrize("digest", ["0123456789abcdef", "../../py"])
def test_weights_that_this_release_lacks_are_named(digest):
    with pytest.raises(ValueError, match=r"no pretrained weights called .* upgrade"):
        replace(Forecaster()._design, weights=digest)
