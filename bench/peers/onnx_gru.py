"""A frozen GRU and its readout in ONNX Runtime, whose GRU has float32 only."""

from collections.abc import Callable
from itertools import cycle

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def _session(weights: dict) -> onnxruntime.InferenceSession:
    n, n_inputs = len(weights["b_hn"]), weights["U"].shape[1]

    def in_onnx_order(gates: np.ndarray) -> np.ndarray:
        reset, update, fresh = np.split(gates, 3)
        return np.concatenate([update, reset, fresh])

    biases = np.concatenate([in_onnx_order(weights["b"]), np.zeros(2 * n), weights["b_hn"]])
    constants = {name: in_onnx_order(weights[name])[None] for name in "UW"}
    constants |= {"B": biases[None], "V": weights["V"].T, "c": weights["c"]}
    nodes = [
        helper.make_node(
            "GRU", ["x", "U", "W", "B", "", "h"], ["hs", "new_h"], hidden_size=n, linear_before_reset=1
        ),
        helper.make_node("MatMul", ["hs", "V"], ["product"]),
        helper.make_node("Add", ["product", "c"], ["y"]),
    ]
    shapes = {"x": ["ticks", 1, n_inputs], "h": [1, 1, n], "y": ["ticks", 1, 1, 1], "new_h": [1, 1, n]}
    x, h, y, new_h = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, it) for name, it in shapes.items()
    )
    stored = [numpy_helper.from_array(it.astype(np.float32), name) for name, it in constants.items()]
    graph = helper.make_graph(nodes, "gru", [x, h], [y, new_h], stored)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 14)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def onnx_run(weights: dict) -> Callable:
    """Takes float32 rows, and keeps its state between calls."""
    session, h = _session(weights), np.zeros((1, 1, len(weights["b_hn"])), np.float32)

    def run(X: np.ndarray) -> np.ndarray:
        nonlocal h
        Y, h = session.run(["y", "new_h"], {"x": X.reshape(-1, 1, X.shape[-1]), "h": h})
        return Y.reshape(*X.shape[:-1], 1)

    return run


def onnx_steps(weights: dict) -> list[Callable]:
    """Variants of `step`. The second binds its arrays once, and two states take turns."""
    session = _session(weights)
    x, y = np.zeros((1, 1, weights["U"].shape[1]), np.float32), np.zeros((1, 1, 1, 1), np.float32)
    states = list(np.zeros((2, 1, 1, len(weights["b_hn"])), np.float32))
    bindings = [session.io_binding(), session.io_binding()]
    for binding, (h, new_h) in zip(bindings, (states, states[::-1]), strict=True):
        for name, array in {"x": x, "h": h, "y": y, "new_h": new_h}.items():
            bind = binding.bind_input if name in ("x", "h") else binding.bind_output
            bind(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
    # The states are named here to keep them alive, as the bindings hold only their addresses.
    turns, row, output = cycle([(binding, states) for binding in bindings]), x.ravel(), y.ravel()

    def bound_step(inputs: np.ndarray) -> np.ndarray:
        row[:] = inputs
        session.run_with_iobinding(next(turns)[0])
        return output

    return [onnx_run(weights), bound_step]
