"""The derivative of a learner's outputs by its inputs, from central differences of its own tick.

An output depends on the inputs through more than a network: through scales that may still be moving, held
values, late targets and a blend's other members. Running the tick itself takes in all of them, for any part.
"""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.checkpoint import DEFAULT_MAX_BYTES
from streamrnn.models.base.arguments import Floats
from streamrnn.models.base.model import Model, Tables

_EPSILON = float(np.finfo(np.float64).eps)


def jacobian_of(learner: Model[Any], tables: Tables, n_outputs: int) -> Floats:
    """`learner` is a copy, and is used up. Each tick's probes start from its state before that tick."""
    assert tables.inputs is not None
    inputs, (length, n_inputs) = tables.inputs.copy(), tables.inputs.shape
    if (nbytes := 8 * length**2 * n_outputs * n_inputs) > DEFAULT_MAX_BYTES:
        raise ValueError(f"the Jacobian of {length:,} ticks would take {nbytes:,} bytes: give fewer rows")
    tables, jacobian = replace(tables, inputs=inputs), np.zeros((length, n_outputs, length, n_inputs))
    learner._prepare_for(tables)
    probe, results = copy.deepcopy(learner), np.empty((length, learner._n_results))

    def outputs_from(tick: int) -> Floats:
        probe._buffer[:] = learner._buffer
        probe._run_rows(tables, results, tick, length)
        return results[tick:, :n_outputs].copy()

    outputs_from(0)
    steps = _steps(probe)
    for tick in range(length):
        for j, value in enumerate(inputs[tick].tolist()):
            above, below = value + steps[j], value - steps[j]
            if above > below:  # or else it is missing, wild, or has never varied
                inputs[tick, j] = above
                rise = outputs_from(tick)
                inputs[tick, j] = below
                jacobian[tick:, :, tick, j] = (rise - outputs_from(tick)) / (above - below)
                inputs[tick, j] = value
        learner._run_rows(tables, results, tick, tick + 1)
    return jacobian


def _steps(learner: Model[Any]) -> Floats:
    """For each input. The cube root of the relative rounding error balances it against the curvature's."""
    fields = learner._layout.values(learner._buffer)
    rounding = float(np.finfo(getattr(learner._design, "dtype", "float64")).eps)
    for scaler in (fields.input_scaler, fields.target_scaler):  # an offset uses up digits
        varied = scaler.spreads > 0
        offsets = abs(scaler.centres[varied]) / scaler.spreads[varied]
        rounding = max(rounding, _EPSILON * offsets.max(initial=0))
    spreads = fields.input_scaler.spreads if fields.input_scaler.active else np.ones(fields.n_inputs)
    steps: Floats = np.cbrt(rounding) * spreads
    return steps
