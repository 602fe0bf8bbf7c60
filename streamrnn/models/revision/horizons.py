"""Revises a forecaster that has a learner for each horizon. A new horizon's learner starts afresh."""

from dataclasses import fields as dataclass_fields
from dataclasses import replace
from typing import Any

from streamrnn.models.auto.design import StackedDesign, default_design
from streamrnn.models.auto.members import watcher
from streamrnn.models.forecaster.design import ForecastDesign, ForecasterDesign
from streamrnn.models.forecaster.learners import learners_for
from streamrnn.models.revision import auto, learner
from streamrnn.models.revision.arguments import Options
from streamrnn.models.revision.axes import Axis, matched, same
from streamrnn.models.revision.transfer import Transfer


def redesigned(old: Any, changes: Options, inputs: Axis, channels: Axis, make: Any) -> ForecastDesign:
    """`make` is the option `learner`, if it was given."""
    before = old._design
    if any(design.SUPERSEDED for design in before.learners):
        raise ValueError("this Forecaster's learners have an earlier design, so it cannot be revised")
    shared = {
        field.name: getattr(before, field.name) for field in dataclass_fields(ForecasterDesign)
    } | changes
    shown, seen = shared["horizons"], channels + inputs + same(before.n_known)
    options = {} if make is None else _options_of(make, ForecasterDesign(**shared), before.learners[0], old)
    designs = []
    for steps in (horizons := shown if 1 in shown else (*shown, 1)):
        was = _source(before, steps, steps in shown)
        if was is not None:
            own = options if was < before.n_shown else {}
            designs.append(
                _resized(before.learners[was], old._root.horizons[was].learner, seen, channels, own)
            )
        elif steps not in shown:
            designs.append(watcher(len(seen), len(channels)))
        elif isinstance(first := before.learners[0], StackedDesign):
            designs.append(
                default_design(len(seen), len(channels), steps - 1, steps - 1, first.loss, first.coverage)
            )
        else:
            designs.append(replace(learner.redesigned(first, seen, channels, options), max_delay=steps - 1))
    shared |= {"horizons": horizons, "learners": tuple(designs)}
    return ForecastDesign(**shared, calibrating=before.calibrating)


def carry(fields: Transfer, old: Any, new: Any, inputs: Axis, channels: Axis) -> None:
    before, after = old._design, new._design
    seen = channels + inputs + same(before.n_known)
    sources = [_source(before, steps, index < after.n_shown) for index, steps in enumerate(after.horizons)]
    for now, was, own in fields.each("horizons", matched(range(len(before.horizons)), sources)):
        own.carry("bases means half_widths", None, channels)
        own.within("calibration").by_column(channels)
        designs = before.learners[was], after.learners[now]
        blocks = old._root.horizons[was].learner, new._root.horizons[now].learner
        kind = auto if isinstance(designs[0], StackedDesign) else learner
        kind.carry(own.within("learner"), designs, blocks, seen, channels)
        own.whole()


def _source(old: ForecastDesign, steps: int, is_shown: bool) -> int | None:
    """The learner that served only the alarm is too plain to be shown."""
    horizons = old.shown if is_shown else old.horizons
    return horizons.index(steps) if steps in horizons else None


def _resized(design: Any, block: Any, seen: Axis, channels: Axis, options: Options) -> Any:
    if isinstance(design, StackedDesign):
        return auto.redesigned(design, block, seen, channels, options)
    return learner.redesigned(design, seen, channels, options)


def _options_of(make: Any, shared: ForecasterDesign, first: Any, old: Any) -> Options:
    """Those that `make` gives its learners."""
    made = learners_for(replace(shared, horizons=(1,), n_shown=1), make, 0, old._max_bytes)[0]._design
    if type(made) is not type(first):
        raise ValueError("learner cannot be changed to another kind of learner")
    kind = auto if isinstance(made, StackedDesign) else learner
    return {name: getattr(made, name) for name in kind.CHANGEABLE + kind.FIXED if not name.endswith("_delay")}
