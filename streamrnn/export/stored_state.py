"""Marks a device's state with the design that it belongs to, and reads it back into a Python model."""

import copy
import hashlib
import json
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from streamrnn.export.frozen import frozen_state
from streamrnn.export.state import DeviceState
from streamrnn.models.base.model import Model
from streamrnn.models.learner import OnlineLearner
from streamrnn.runtime.layout import Buffer
from streamrnn.runtime.settings import to_json

AnyModel = TypeVar("AnyModel", bound=Model[Any])

_DESIGN, _TAG, _LENGTH = slice(0, 4), slice(0, 8), slice(8, 16)


def tag_of(model: Model[Any], state: DeviceState, buffer: Buffer) -> bytes:
    """Half is of the design, and half of the weights and scales that a frozen library holds itself."""
    settings = _essentials(to_json(model._design))
    design = json.dumps([settings, state.signature], sort_keys=True, default=repr).encode()
    fixed = b"".join(state.fixed[name].view(buffer).tobytes() for name in sorted(state.fixed))
    return hashlib.sha256(design).digest()[:4] + hashlib.sha256(design + fixed).digest()[:4]


def _essentials(value: Any) -> Any:
    """Threads change no result, and neither does the module that a user's part is in."""
    if isinstance(value, dict):
        kept = {name: _essentials(entry) for name, entry in value.items() if name != "threads"}
        return kept | {"kind": value["kind"].rpartition(".")[2]}
    return list(map(_essentials, value)) if isinstance(value, list) else value


def with_state(model: AnyModel, stored: Any) -> AnyModel:
    try:
        data = memoryview(stored).tobytes()
    except TypeError:
        raise TypeError(
            f"with_state takes the bytes of a device's state, not {type(stored).__name__}. "
            "For a file, give Path(name).read_bytes()"
        ) from None
    if len(data) < _LENGTH.stop:
        raise ValueError(f"this state has the wrong length: {len(data)} bytes are too few for any model")
    twin = copy.deepcopy(model)
    state = _state_in(data, twin)
    length = int.from_bytes(data[_LENGTH], "little")
    if len(data) != length:
        raise ValueError(
            f"this state has the wrong length: {len(data):,} bytes, where the device's has {length:,}. "
            "Store sizeof the state, no more and no less"
        )
    try:
        state.read_into(twin._buffer, data)
    except (ValueError, TypeError) as error:  # the latter is NumPy's, for a field past the end
        raise ValueError(f"this state is damaged: {error}") from error
    if state.fixed:
        twin._layout.values(twin._buffer).is_frozen[...] = np.True_
    return twin


def _state_in(data: bytes, model: Model[Any]) -> DeviceState:
    for state in _possible_states(model):
        tag = tag_of(model, state, model._buffer)
        if data[_TAG] == tag:
            return state
        if data[_DESIGN] == tag[_DESIGN] and state.fixed:
            raise ValueError(
                "this state is of a frozen export, so it holds no weights or scales, and this model's are "
                "not the library's. Call with_state on the model that was exported"
            )
    raise ValueError(
        f"these bytes are no state of {model!r}: they are of another design, or of another release of "
        "streamrnn, or damaged"
    )


def _possible_states(model: Model[Any]) -> Iterator[DeviceState]:
    yield DeviceState(model._layout)
    if isinstance(model, OnlineLearner):
        yield frozen_state(model._layout)
