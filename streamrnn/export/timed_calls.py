"""The steps of Forecaster and Monitor, whose rows may have times."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.export.calls import INVALID, Call, give, result_of, take
from streamrnn.export.entry_points import Int32
from streamrnn.linalg import Vector
from streamrnn.models.base.times import YEAR_10000
from streamrnn.models.forecaster.tick import ForecasterBlock
from streamrnn.models.monitor.tick import MonitorRoot
from streamrnn.runtime.root import ModelBlock
from streamrnn.stream.clock import DAY, TIME, TIME_COLUMNS, ZONE, Clock


def timed_calls(root: ForecasterBlock | MonitorRoot) -> dict[str, Call]:
    # A monitor's results begin with the record of an incident, which has calls of its own.
    kind, skipped = (
        (MonitorRoot, root.incidents.width) if isinstance(root, MonitorRoot) else (ForecasterBlock, 0)
    )

    def step(model: ForecasterBlock, inputs: Vector, targets: Vector, outputs: Vector) -> Int32:
        clock = model.clock
        result = _tick(model, clock, _next_time(clock), clock.zone, inputs, targets)
        give(outputs, model.result_row[skipped:])
        return result

    def step_at(
        model: ForecasterBlock, time: float, zone: float, inputs: Vector, targets: Vector, outputs: Vector
    ) -> Int32:
        # As in `time_row`, an absurd time after the first is left to the clock.
        if not (abs(time) < (math.inf if model.ticks else YEAR_10000) and abs(zone) < DAY):
            return INVALID
        result = _tick(model, model.clock, time, zone, inputs, targets)
        give(outputs, model.result_row[skipped:])
        return result

    calls: dict[str, Call] = {"step": step, "step_at": step_at} if root.clock.interval else {"step": step}
    for call in calls.values():  # both roots have a clock, but not in the same place
        call.__annotations__ = call.__annotations__ | {"model": kind}
    return calls


@inline
def _next_time(clock: Clock) -> float:
    """From the clock's own grid, as adding up intervals would drift off it."""
    if not clock.interval or math.isnan(clock.time):
        return 0.0
    return (clock.tick_of(clock.time) + 1) * clock.interval + clock.phase


@inline
def _tick(model: ModelBlock, clock: Clock, time: float, zone: float, inputs: Vector, targets: Vector) -> int:
    if clock.interval:
        model.context_row[TIME], model.context_row[ZONE] = time, zone
    take(model.input_row, inputs, 0)
    take(model.context_row[TIME_COLUMNS if clock.interval else 0 :], inputs, model.n_inputs)
    take(model.target_row, targets, 0)
    return result_of(model.tick(model.input_row, model.target_row, model.result_row))
