"""Truncated BPTT by PyTorch's autograd.

Autograd needs the window's graph at the present weights, so each tick runs the window forward again. The
library reuses the stored activity: the two have the same gradient, and part ways only as the weights move.
"""

from collections import deque

import numpy as np
import torch

# These loop over the window in C++, which beats a Python loop over the matching cell.
LAYERS = {"Elman": torch.nn.RNN, "GRU": torch.nn.GRU, "LSTM": torch.nn.LSTM}


class TorchBPTT:
    def __init__(self, cell: str, weights: dict, rate: float, window: int) -> None:
        self.rate, given = rate, {name: torch.tensor(array) for name, array in weights.items()}
        n_inputs, n_units = given["U"].shape[1], given["W"].shape[1]
        self.layer = LAYERS[cell](n_inputs, n_units, dtype=torch.float64)
        # PyTorch has every bias twice. The second is a weight of its own only in the GRU's candidate.
        second_bias, self.own_bias = torch.zeros_like(given["b"]), torch.zeros_like(given["b"])
        if "b_hn" in given:
            second_bias[-n_units:], self.own_bias[-n_units:] = given["b_hn"], 1
        names = "weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"
        values = given["U"], given["W"], given["b"], second_bias
        self.layer.load_state_dict(dict(zip(names, values, strict=True)))
        self.readout = given["V"].requires_grad_(), given["c"].requires_grad_()
        self.parameters = [*self.readout, *self.layer.parameters()]
        self.inputs, self.states = deque(maxlen=window), deque([None], maxlen=window)

    def step(self, x: np.ndarray, d: np.ndarray) -> np.ndarray:
        self.inputs.append(x)
        activity, state = self.layer(torch.from_numpy(np.array(self.inputs)), self.states[0])
        self.states.append(state.detach() if torch.is_tensor(state) else [part.detach() for part in state])
        output = torch.nn.functional.linear(activity[-1], *self.readout)
        y = output.detach().numpy()
        gradients = torch.autograd.grad(output, self.parameters, torch.from_numpy(y - d))
        with torch.no_grad():
            gradients[-1].mul_(self.own_bias)
            torch._foreach_add_(self.parameters, gradients, alpha=-self.rate)
        return y
