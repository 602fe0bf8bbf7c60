"""`revised`: a model with other columns or options, made from the saved fields of an old one.

Each model's file has `revise(old, inputs, targets, options)`. It makes the new design, and says which axes of
which fields stand for columns or steps. All else is copied by name, and must have kept its shape.
"""

import copy
from collections.abc import Callable
from typing import Any

from streamrnn.models.base.model import Model
from streamrnn.models.base.names import Names
from streamrnn.models.revision import auto, forecaster, learner, monitor
from streamrnn.models.revision.arguments import Options, columns
from streamrnn.models.revision.axes import Axis

# For each kind of model, its `revise` and the argument that names its targets.
_KINDS: dict[str, tuple[Callable[[Any, Axis, Axis, Options], Any], str]] = {
    "OnlineLearner": (learner.revise, "d"),
    "AutoLearner": (auto.revise, "d"),
    "Forecaster": (forecaster.revise, "values"),
    "Monitor": (monitor.revise, "values"),
}


def revised(model: Model[Any], inputs: Any, targets: Any, options: Options) -> Any:
    if model._design.SUPERSEDED:
        raise ValueError(
            f"this {model._kind} has an earlier design, which cannot be revised. Use upgraded() first"
        )
    (revise, of_targets), old = _KINDS[model._kind], copy.deepcopy(model)
    names = old._names.known
    input_axis, input_names = columns("inputs", inputs, old._root.n_inputs, names.pop("x", ()))
    target_axis, target_names = columns("targets", targets, old._root.n_targets, names.pop(of_targets, ()))
    if not len(target_axis):
        raise ValueError("targets must have at least one column")
    options = dict(options)
    old._max_bytes = options.pop("max_bytes", old._max_bytes)
    new = revise(old, input_axis, target_axis, options)
    given = {"x": input_names, of_targets: target_names}
    new._names = Names(names | {argument: labels for argument, labels in given.items() if labels})
    Model._set_frozen(new, model.frozen)  # for any new learner inside it
    return new.specialize() if model._is_specialized else new
