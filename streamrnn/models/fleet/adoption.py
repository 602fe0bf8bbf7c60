"""Whether a model that was made elsewhere can take a place in a fleet."""

import dataclasses
import math
from typing import Any

from streamrnn.models.base.model import Model
from streamrnn.runtime.layout import Buffer
from streamrnn.runtime.settings import Settings

# Learners of format 1 lack this setting. No argument chooses it, and it changes the meaning of no field.
_TEMPLATES_CHOICE = ["holds_scales"]


def state_for(template: Model[Any], model: Model[Any]) -> Buffer:
    """A copy of the model's state in the template's layout, or ValueError with what sets them apart."""
    if model._design == template._design:
        return model._snapshot()
    apart = _differences(template._design, model._design)
    if apart != _TEMPLATES_CHOICE:
        cause = _cause(template, model, apart)
        raise ValueError(f"the model must have the design of the template, {template!r}, {cause}")
    theirs, state = model._snapshot(), template._layout.new_buffer(0)
    for name, place in template._layout.saved.items():
        if (given := model._layout.saved[name]).shape == place.shape:
            place.view(state)[...] = given.view(theirs)
        elif (
            name.endswith("startup.steps") and model.ticks
        ):  # So that no scale which it has learned is dropped.
            place.view(state)[...] = math.inf
    return state


def _differences(ours: Settings, theirs: Settings) -> list[str]:
    if type(ours) is not type(theirs) or not dataclasses.is_dataclass(ours):
        return []
    names = (field.name for field in dataclasses.fields(ours))
    return [name for name in names if getattr(ours, name) != getattr(theirs, name)]


def _cause(template: Model[Any], model: Model[Any], apart: list[str]) -> str:
    if type(model) is type(template) and model._design.SUPERSEDED:
        both = " and fleet.upgraded()" if template._design.SUPERSEDED else ""
        return f"and {model!r} has an earlier design: use model.upgraded(){both}"
    if type(model) is type(template) and template._design.SUPERSEDED:
        return f"which is an earlier design than that of {model!r}: use fleet.upgraded()"
    return f"not {model!r}" + (f". They differ in {', '.join(apart)}" if apart else "")
