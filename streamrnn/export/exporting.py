"""An export from end to end: what is refused, which calls a model gets, and its files."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from streamrnn.checkpoint import PathLike
from streamrnn.export.calls import Call, reset, switch, validity_check
from streamrnn.export.folder import check_room, write_files
from streamrnn.export.frozen import frozen_state
from streamrnn.export.header import header_of
from streamrnn.export.identifiers import checked_name
from streamrnn.export.learner_calls import learner_calls
from streamrnn.export.library import Library, build_library
from streamrnn.export.monitor_calls import monitor_calls
from streamrnn.export.state import DeviceState
from streamrnn.export.stored_state import tag_of
from streamrnn.export.targets import TARGETS
from streamrnn.export.timed_calls import timed_calls
from streamrnn.models.base.model import Model
from streamrnn.models.base.supervised import Supervised
from streamrnn.models.learner import OnlineLearner
from streamrnn.models.monitor import Monitor

# A program holds the first state as well as its own, and its static data must lie within 2 GiB.
MOST_BYTES = 2**29

Labels = Mapping[str, Sequence[str | int]]
"""The names of columns, by argument, as a model's `Names` has them."""


def export(model: Model[Any], folder: PathLike, target: str, name: str, labels: Labels) -> Library:
    name = checked_name(name)
    _check_exportable(model, target)
    if not os.fspath(folder):
        raise ValueError("folder is empty: give '.' for the working folder")
    check_room(Path(folder), names := file_names(name, target))

    model = model._with_buffer(model._snapshot())  # other threads may go on with theirs
    is_fixed = isinstance(model, OnlineLearner) and model.frozen
    state = frozen_state(model._layout) if is_fixed else DeviceState(model._layout)
    tag = tag_of(model, state, model._buffer)
    calls = _calls_of(model, state) | {"is_valid": validity_check(state, tag, TARGETS[target])}
    library = build_library(state, model._buffer, TARGETS[target], name=name, calls=calls, tag=tag)
    header = header_of(model, name, target, calls, library, labels).encode("ascii")
    contents = [content for content in (header, library.archive, library.module) if content is not None]
    write_files(Path(folder), dict(zip(names, contents, strict=True)))
    return library


def file_names(name: str, target: str) -> list[str]:
    return [f"{name}.h", f"lib{name}.a", *[f"{name}.wasm"] * (target == "wasm")]


def _check_exportable(model: Model[Any], target: Any) -> None:
    if not isinstance(target, str) or target not in TARGETS:
        raise ValueError(f"target must be one of {', '.join(map(repr, TARGETS))}, not {target!r}")
    if model._design.keeps_all_history():
        raise ValueError(
            f"{model._design.algorithm} keeps an unbounded history, and an export has no heap to grow it in. "
            "Export model.revised(algorithm=BPTT(h)), which keeps the weights"
        )
    if TARGETS[target].is_microcontroller and not isinstance(model, OnlineLearner):
        others = ", ".join(name for name, it in TARGETS.items() if not it.is_microcontroller)
        raise ValueError(
            f"only an OnlineLearner goes on {target}: this {model._kind} computes in float64, and has "
            f"{model._layout.nbytes:,} bytes of state. Use an OnlineLearner, or one of the targets {others}"
        )
    if isinstance(model, Monitor) and model._design.SUPERSEDED:
        raise ValueError("this monitor was saved with an earlier design, which has no export. Use upgraded()")
    if model._layout.nbytes > MOST_BYTES:
        raise ValueError(
            f"this model has {model._layout.nbytes:,} bytes of state, and an export can have {MOST_BYTES:,}. "
            f"Try {model._design.cheaper_choice()}"
        )


def _calls_of(model: Model[Any], state: DeviceState) -> dict[str, Call]:
    if isinstance(model, Supervised):
        return learner_calls(model, state) | {"reset": reset}
    calls = timed_calls(model._root) | (monitor_calls() if isinstance(model, Monitor) else {})
    return calls | {"reset": reset, "freeze": switch(state, True), "unfreeze": switch(state, False)}
