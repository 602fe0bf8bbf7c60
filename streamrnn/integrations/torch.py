"""Networks from PyTorch, to go on learning online, and back."""

from typing import TYPE_CHECKING, Any

import numpy as np

from streamrnn.models.base.extras import require
from streamrnn.models.learner import OnlineLearner
from streamrnn.rnn.algorithms.bptt import BPTT
from streamrnn.rnn.cells.elman import Elman
from streamrnn.rnn.cells.gru import GRU
from streamrnn.rnn.cells.lstm import LSTM
from streamrnn.rnn.cells.stack import Stack
from streamrnn.rnn.network.cell import Arrays, Cell

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch")

__all__ = ["from_torch", "to_torch"]

WINDOW = 16  # networks that were trained offline are mostly too wide for RTRL


def from_torch(rnn: Any, linear: Any, **options: Any) -> OnlineLearner:
    """A learner with the outputs of `linear(rnn(X)[0])`, and copies of their weights.

    `rnn` is an nn.RNN, nn.GRU or nn.LSTM, or a list of them that feed each other. `options` are
    OnlineLearner's, and the algorithm is BPTT(16) by default.
    """
    modules = list(rnn) if isinstance(rnn, list | tuple | torch.nn.ModuleList) else [rnn]
    _check_modules(modules, linear)
    if "cell" in options:
        raise TypeError("from_torch takes no cell, as rnn decides it")
    if options.get("scale"):
        raise ValueError(
            "scale=True would change what the trained weights see. Leave it out, and give the learner values "
            "that are scaled as they were in training"
        )
    layers = [_read_layer(module, index) for module in modules for index in range(module.num_layers)]
    cells = [cell for cell, _ in layers]
    options = {"algorithm": BPTT(WINDOW), "scale": False, **options}
    cell = Stack(*cells) if len(cells) > 1 else cells[0]
    learner = OnlineLearner(modules[0].input_size, linear.out_features, cell=cell, **options)
    weights = {"V": _array(linear.weight), "c": _bias(linear, "bias", linear.out_features)}
    for prefix, (_, own) in zip(_prefixes(cell), layers, strict=True):
        weights |= {prefix + name: array for name, array in own.items()}
    learner.set_weights(weights)
    return learner


def _check_modules(modules: list[Any], linear: Any) -> None:
    if not isinstance(linear, torch.nn.Linear):
        raise TypeError(f"linear must be an nn.Linear, not {type(linear).__name__}")
    for module in modules or [None]:
        if not isinstance(module, torch.nn.RNN | torch.nn.GRU | torch.nn.LSTM):
            raise TypeError(f"rnn must be an nn.RNN, nn.GRU or nn.LSTM, not {type(module).__name__}")
        if module.bidirectional:
            raise ValueError("a bidirectional network reads the future, which a stream does not have yet")
        if module.proj_size:
            raise ValueError("an LSTM with proj_size has no counterpart, as streamrnn's has no projection")
    widths = [*(module.input_size for module in modules[1:]), linear.in_features]
    for module, width in zip(modules, widths, strict=True):
        if module.hidden_size != width:
            raise ValueError(f"{module} gives {module.hidden_size} features, but what follows takes {width}")


def _read_layer(module: Any, index: int) -> tuple[Cell, Arrays]:
    """The gates come in PyTorch's order. It has two biases for each, which add up."""
    n, U = module.hidden_size, _array(getattr(module, f"weight_ih_l{index}"))
    by_input, by_state = (_bias(module, f"bias_{side}_l{index}", len(U)) for side in ("ih", "hh"))
    weights = {"U": U, "W": _array(getattr(module, f"weight_hh_l{index}")), "b": by_input + by_state}
    if isinstance(module, torch.nn.GRU):  # except the candidate's, as the reset gate acts on one of them
        weights["b"][2 * n :], weights["b_hn"] = by_input[2 * n :], by_state[2 * n :]
        return GRU(n), weights
    return LSTM(n) if isinstance(module, torch.nn.LSTM) else Elman(n, module.nonlinearity), weights


def _array(tensor: Any) -> Any:
    return tensor.detach().cpu().double().numpy()


def _bias(module: Any, name: str, size: int) -> Any:
    tensor = getattr(module, name, None)
    return np.zeros(size) if tensor is None else _array(tensor)


def _prefixes(cell: Cell) -> list[str]:
    """Of each layer's weights."""
    return [f"{index}." for index in range(len(cell.layers))] if isinstance(cell, Stack) else [""]


class Network(torch.nn.Module):  # type: ignore[misc]
    """`module(X)` starts from a reset state. X has shape (ticks, inputs) or (ticks, batch, inputs).

    `module(X, state)` starts from a state like `get_activity()`'s, and returns the outputs and the new state.
    """

    def __init__(self, layers: list[Any], linear: Any, link: Any) -> None:
        super().__init__()
        self.layers, self.linear, self.link = torch.nn.ModuleList(layers), linear, link

    def forward(self, X: Any, state: Any = None) -> Any:
        X, start = X.to(self.linear.weight.dtype), 0
        parts: list[Any] = []
        for layer in self.layers:
            if state is None:
                X = layer(X)[0]
                continue
            is_lstm = isinstance(layer, torch.nn.LSTM)
            stop = start + (1 + is_lstm) * layer.hidden_size
            own, start = state[None, ..., start:stop].to(X.dtype), stop
            X, own = layer(X, tuple(part.contiguous() for part in own.chunk(2, -1)) if is_lstm else own)
            parts += own if is_lstm else [own]
        outputs = self.link(self.linear(X))
        return outputs if state is None else (outputs, torch.cat(parts, -1)[0])


def to_torch(learner: OnlineLearner) -> Network:
    """A module with the outputs that the learner would give if frozen now, in the user's units."""
    if not isinstance(learner, OnlineLearner):
        raise TypeError(f"to_torch takes an OnlineLearner: {type(learner).__name__} has no counterpart")
    design = learner._design
    if design.cell is None:
        raise ValueError("cell=None has no recurrent layer to give PyTorch: get_weights() has its filter")
    for cell in design.cell._layers():
        if type(cell) not in (Elman, GRU, LSTM) or getattr(cell, "activation", "") == "logistic":
            raise ValueError(
                f"{cell} has no counterpart in PyTorch, which has only GRU, LSTM, and Elman with tanh or relu"
            )
    if design.lags:
        raise ValueError("lags have no counterpart in PyTorch, whose readout sees only the last layer")
    links = {"binary": torch.nn.Sigmoid(), "cross_entropy": torch.nn.Softmax(-1)}
    if learner._root.loss.has_link and design.loss not in links:
        raise ValueError(f"the link of {design.loss} has no counterpart in PyTorch")
    weights, dtype = _in_users_units(learner, design.cell), getattr(torch, design.dtype)
    with torch.random.fork_rng(devices=[]):  # a new module draws weights, which must not move the user's seed
        layers = [
            _write_layer(cell, {name.removeprefix(prefix): w for name, w in weights.items()}, dtype)
            for prefix, cell in zip(_prefixes(design.cell), design.cell._layers(), strict=True)
        ]
        linear = torch.nn.Linear(design.cell.n_hidden, design.n_outputs, dtype=dtype)
    _load(linear, weight=weights["V"], bias=weights["c"])
    network = Network(layers, linear, links.get(str(design.loss), torch.nn.Identity()))
    network.eval()
    return network


def _in_users_units(learner: OnlineLearner, cell: Cell) -> Arrays:
    """The weights, with the inputs' scales folded into the first layer and the targets' into the readout."""
    fields, first = learner._settled(), _prefixes(cell)[0]
    weights = {name: w.astype(float) for name, w in learner.get_weights().items()}
    if (scaler := fields.input_scaler).active:
        weights[first + "U"] /= np.where(scaler.spreads > 0, scaler.spreads, np.inf)
        weights[first + "b"] -= weights[first + "U"] @ scaler.centres
    if (scaler := fields.target_scaler).active:
        weights["V"] *= scaler.spreads[:, None]
        weights["c"] = weights["c"] * scaler.spreads + scaler.centres
    return weights


def _write_layer(cell: Cell, weights: Arrays, dtype: Any) -> Any:
    sizes, by_state = (weights["U"].shape[1], cell.n_hidden), np.zeros_like(weights["b"])
    if isinstance(cell, Elman):
        module = torch.nn.RNN(*sizes, nonlinearity=cell.activation, dtype=dtype)
    elif isinstance(cell, GRU):
        module, by_state[2 * cell.n_hidden :] = torch.nn.GRU(*sizes, dtype=dtype), weights["b_hn"]
    else:
        module = torch.nn.LSTM(*sizes, dtype=dtype)
    _load(
        module,
        weight_ih_l0=weights["U"],
        weight_hh_l0=weights["W"],
        bias_ih_l0=weights["b"],
        bias_hh_l0=by_state,
    )
    return module


def _load(module: Any, **arrays: Any) -> None:
    module.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
