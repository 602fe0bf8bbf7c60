"""Networks go to and from the real PyTorch."""

import numpy as np
import pytest
from twins import assert_close, describe

from streamrnn import (
    CTRNN,
    GRU,
    LRU,
    LSTM,
    SGD,
    AutoLearner,
    Elman,
    EpochwiseBPTT,
    OnlineLearner,
    Stack,
    WilliamsZipser,
)

torch = pytest.importorskip("torch")
nn = torch.nn

from streamrnn.integrations.torch import from_torch, to_torch  # noqa: E402

X, D = np.random.default_rng(0).normal(size=(2, 400, 2))


@pytest.mark.parametrize("options", [{}, {"num_layers": 3, "dropout": 0.5}, {"num_layers": 2, "bias": False}])
@pytest.mark.parametrize(
    "kind", [nn.RNN, nn.GRU, nn.LSTM, lambda *a, **k: nn.RNN(*a, nonlinearity="relu", **k)]
)
def test_a_learner_has_the_modules_outputs_and_goes_on_learning(kind, options):
    torch.manual_seed(0)
    rnn, linear = kind(2, 5, **options).eval(), nn.Linear(5, 2, bias=options.get("bias", True))
    learner, expected = from_torch(rnn, linear), linear(rnn(torch.tensor(X).float())[0]).detach().numpy()
    assert_close(learner.simulate(X), expected, 1e-6)
    outputs = learner.run(X, expected + 1)
    assert abs(outputs - expected - 1)[-50:].mean() < 0.7


def test_a_stacks_gradient_is_autograds():
    rnn, linear = nn.LSTM(2, 4, num_layers=2).double(), nn.Linear(4, 2).double()
    gradient = from_torch(rnn, linear, algorithm=EpochwiseBPTT(), optimizer=SGD(0)).gradient(X, D)
    (0.5 * (linear(rnn(torch.tensor(X))[0]) - torch.tensor(D)) ** 2).sum().backward()
    assert_close(gradient["0.U"], rnn.weight_ih_l0.grad)
    assert_close(gradient["1.W"], rnn.weight_hh_l1.grad)


@pytest.mark.parametrize(
    ("cell", "loss"),
    [
        (Elman(4), "squared"),
        (Elman(4, "relu"), "binary"),
        (GRU(4), "cross_entropy"),
        (Stack(LSTM(4), GRU(3), Elman(2)), "squared"),
    ],
    ids=describe,
)
def test_a_module_works_in_the_users_units_from_any_state(cell, loss):
    inputs, learner = (
        np.c_[X * [100, 1e-3] + [5000, 0], np.full(len(X), 7)],
        OnlineLearner(3, 2, cell=cell, loss=loss),
    )
    learner.run(inputs, {"squared": 30 * D + 200, "binary": D > 0, "cross_entropy": D[:, 0] > 0}[loss])
    learner.freeze()
    module, given = to_torch(learner), torch.tensor(inputs)
    with torch.no_grad():
        outputs, state = module(given, torch.tensor(learner.get_activity()))
        assert_close(outputs, learner.run(inputs))
        assert_close(state, learner.get_activity())
        learner.reset()
        expected = learner.run(inputs)
        assert_close(module(given), expected)
        assert_close(
            module(torch.stack([given.flip(0), given], 1), torch.zeros(2, len(state)))[0][:, 1], expected
        )
    assert_close(from_torch(module.layers, module.linear, loss=loss).run(inputs), expected)


def test_a_module_can_be_exported_as_a_graph():
    module, given = (
        to_torch(OnlineLearner(2, cell=Stack(LSTM(3), GRU(2)), scale=False)).float(),
        torch.ones(3, 1, 2),
    )
    exported = torch.export.export(module, (given, torch.zeros(1, 8))).module()
    with torch.no_grad():
        assert_close(exported(given, torch.zeros(1, 8))[0], module(given), 1e-6)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: from_torch(nn.GRU(2, 3, bidirectional=True), nn.Linear(6, 1)), "reads the future"),
        (lambda: from_torch(nn.LSTM(2, 3, proj_size=2), nn.Linear(2, 1)), "proj_size"),
        (lambda: from_torch(nn.GRUCell(2, 3), nn.Linear(3, 1)), "not GRUCell"),
        (lambda: from_torch(nn.GRU(2, 3), nn.Sequential()), "not Sequential"),
        (lambda: from_torch(nn.GRU(2, 3), nn.Linear(4, 1)), "gives 3 features"),
        (lambda: from_torch(nn.GRU(2, 3), nn.Linear(3, 1), scale=True), "scale=True"),
        (lambda: from_torch(nn.GRU(2, 3), nn.Linear(3, 1), cell=GRU(3)), "no cell"),
        (lambda: to_torch(OnlineLearner(1, lags=2)), "lags"),
        (lambda: to_torch(OnlineLearner(1, cell=None)), "no recurrent layer"),
        (lambda: to_torch(object.__new__(AutoLearner)), "AutoLearner has no counterpart"),
        *[
            (lambda cell=cell: to_torch(OnlineLearner(1, cell=cell)), "no counterpart")
            for cell in (LRU(2), Stack(GRU(2), CTRNN(2)), WilliamsZipser(2, "tanh"), Elman(2, "logistic"))
        ],
    ],
)
def test_what_has_no_counterpart_is_refused_with_the_reason(call, reason):
    with pytest.raises((TypeError, ValueError), match=reason):
        call()
