"""The demos of layers and of PyTorch show what they say."""

import pytest
from test_demos import demo  # noqa: F401  (a fixture)


def test_two_layers_learn_what_one_does_not(demo):  # noqa: F811
    errors = {name: row[-1] for name, row in demo("two_layers", plot=True).items()}
    assert errors.pop("Elman(4), then LRU(4)") < 0.25
    assert len(errors) == 2 and min(errors.values()) > 0.7


def test_a_network_from_pytorch_recovers_from_drift(demo):  # noqa: F811
    pytest.importorskip("torch")
    rows = demo("offline_then_online", plot=True)
    trained, learning = rows["as trained"], rows["learning online"]
    print(rows)
    assert trained[0] < 0.05 and max(learning[-1], *rows["back in PyTorch"]) < trained[-1] / 3
