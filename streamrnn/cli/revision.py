"""--revise: makes a checkpoint's model and notes suit a run's flags. Its file changes only at a save."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from streamrnn.cli.columns import Columns, fold
from streamrnn.cli.jobs import job_class
from streamrnn.cli.jobs.job import Settings, refusals_as_messages
from streamrnn.cli.jobs.network import network_learner
from streamrnn.cli.messages import CommandError, say
from streamrnn.cli.request import Request
from streamrnn.cli.resume.checkpoint import Checkpoint
from streamrnn.cli.resume.history import History
from streamrnn.cli.resume.place import revised_mark
from streamrnn.cli.resume.settings import LEFT_ALONE, command_of, differing_flags, flags_typed, names_after
from streamrnn.models.revision.axes import NEW, Axis, same

_OPTIONS = "--horizon", "--coverage", "--alarm-rate", "--sensitivity", "--hold", "--holidays"
_FOR_EACH_TARGET = "--bounds", "--wrap"
_REVISABLE = "--target", "--input", *_OPTIONS, "--bounds", "--learning-rate"


def revise(request: Request, checkpoint: Checkpoint) -> None:
    notes, columns, path = checkpoint.notes, request.columns, checkpoint.path
    saved, differing = notes["settings"], differing_flags(notes, columns, request.typed)
    if command_of(notes) != request.command or not differing:
        return
    names = {"--target": columns.targets, "--input": columns.inputs}
    targets, inputs = (_matched(names_after(saved, flag), names[flag]) for flag in names)
    settings = saved | {
        flag: request.typed[flag] for flag in differing if flag not in names and flag in request.typed
    }
    _check_revisable(path, differing, saved, settings, request.typed)
    for flag, axis in zip(names, (targets, inputs), strict=True):  # A column that stays keeps its spelling.
        kept = axis.pick(names_after(saved, flag), None)
        settings[flag] = [old or name for old, name in zip(kept, names[flag], strict=True)]
    settings = {flag: value for flag, value in settings.items() if flag not in names or value}

    model = checkpoint.model
    if request.max_bytes and columns.keys:
        model.max_bytes = request.max_bytes
    try:
        with refusals_as_messages():
            checkpoint.model = model.revised(
                inputs=inputs.pick(range(inputs.n_old), None),
                targets=targets.pick(range(targets.n_old), None),
                **_options(request, differing, settings),
            )
    except CommandError as refusal:
        raise CommandError(
            f"--revise cannot give {path} {flags_typed(differing, settings)}: {refusal}. {LEFT_ALONE}"
        ) from refusal

    # Going back to an earlier model would undo the revision.
    notes |= {"settings": settings, "snapshot": None, "unfinished": None}
    if not (numeric := targets + inputs + same(len(columns.known))).is_same:
        _revise_rows(notes, numeric, replace(columns, has_classes="--classes" in settings))
    checkpoint.is_stale = True
    say(f"Revising {path} from {flags_typed(differing, saved)} to {flags_typed(differing, settings)}.")


def _check_revisable(
    path: str, differing: list[str], saved: Settings, settings: Settings, typed: Settings
) -> None:
    for flag in differing:
        is_for_new_targets = "--target" in differing and flag in ("--wrap", "--cumulative")
        lacks_rate = flag == "--learning-rate" and flag not in saved
        is_label = flag == "--target" and "--classes" in saved
        if not (flag in _REVISABLE or is_for_new_targets) or lacks_rate or is_label:
            then = flags_typed([flag], saved)
            raise CommandError(f"--revise cannot change {flag}: {path} was made with {then}. {LEFT_ALONE}")
    for flag in _FOR_EACH_TARGET if "--target" in differing else ():
        if len(settings.get(flag, ())) > 1 and flag not in typed:
            raise CommandError(
                f"{path} has {flag} for each --target, so give it again for the new ones. {LEFT_ALONE}"
            )


def _matched(old: Sequence[str], new: Sequence[str]) -> Axis:
    """Names match whatever their case, unless the exact one is there too."""
    free = {fold(name): place for place, name in enumerate(old) if name not in new}
    exact = {name: place for place, name in enumerate(old)}
    return Axis([exact.pop(name) if name in exact else free.pop(fold(name), NEW) for name in new], len(old))


def _options(request: Request, differing: list[str], settings: Settings) -> dict[str, Any]:
    job = job_class(request.command, settings)(request.columns, settings)
    options = {flag[2:].replace("-", "_"): settings[flag] for flag in differing if flag in _OPTIONS}
    options |= job.stream_options()  # These and the next hold for new targets too.
    options |= {flag[2:]: job._for_each_target(flag) for flag in _FOR_EACH_TARGET if flag in settings}
    if "--learning-rate" in differing:
        make: Any = network_learner(settings)
        options |= (
            {"optimizer": make.keywords["optimizer"]} if request.command == "learn" else {"learner": make}
        )
    return options | ({"max_bytes": request.max_bytes} if request.max_bytes else {})


def _revise_rows(notes: dict[str, Any], numeric: Axis, columns: Columns) -> None:
    """The rows that wait for the model, and those by which the run finds its place, get the new columns."""
    ticks, rows = notes.get("ticks") or {}, notes.get("rows") or {}
    chunks = [
        rows.get("recent"),
        rows.get("to_replay"),
        ticks.get("held"),
        (notes.get("last_line") or {}).get("row"),
    ]
    counted, tables = numeric + same(1), []  # The last count is of rows.
    if ticks.get("sums"):
        waiting, sums, counts, _ = ticks["sums"]
        tables = [(waiting["values"], numeric, math.nan), (sums, numeric, 0.0), (counts, counted, 0.0)]
    elif ticks.get("open"):  # As formats 2 and 3 kept them.
        _, means, _, counts = ticks["open"]
        tables = [(means, numeric, math.nan), (counts, counted, 0.0)]
    tables += [(chunk["values"], numeric, math.nan) for chunk in chunks if chunk]
    for table, axis, missing in tables:
        table[:] = [axis.pick(row, missing) for row in table]
    if (
        rows
    ):  # With a new column's values, recent rows would seem mended. So they are known only by their times.
        history = History(columns, notes["settings"]["--interval"], notes)
        history.forget_values()
        history.recent, history.is_complete = history.plan, rows["is_complete"]
        notes["rows"] = history.saved()
    # The checksums were of the old columns.
    notes |= {"last_rows": [revised_mark(mark, numeric) for mark in notes["last_rows"]], "history": None}
