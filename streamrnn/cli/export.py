"""streamrnn export: a checkpoint's model as a C library and its header."""

import os
from typing import Any

from streamrnn import Fleet
from streamrnn.cli.messages import CommandError, say
from streamrnn.cli.resume.checkpoint import read
from streamrnn.cli.resume.settings import names_after


def export(path: str, folder: str, target: str, name: str) -> None:
    from streamrnn.export import exporting  # which no other command needs

    model, notes = read(path)
    if isinstance(model, Fleet):
        raise CommandError(
            f"{path} holds a model for each key, and an export is one model. Choose one in Python: "
            f"streamrnn.load({path!r})[key].export(folder)"
        )
    try:
        library = exporting.export(model, folder, target, name, model._names.known | _labels(notes))
    except ValueError as error:
        raise CommandError(str(error).replace("upgraded()", "streamrnn upgrade")) from error
    files = (os.path.join(folder, each) for each in exporting.file_names(name, target))
    say(f"Exported for {target}: {', '.join(files)}")
    for what, size in (
        ("code", library.code_bytes),
        ("state", library.state_bytes),
        ("stack", library.stack_bytes),
    ):
        print(f"{what:5} {size:>12,} bytes")


def _labels(notes: dict[str, Any]) -> dict[str, Any]:
    """A run keeps its columns' names in its notes, and not in its model."""
    settings = notes.get("settings", {})
    inputs, known, targets = (names_after(settings, flag) for flag in ("--input", "--known", "--target"))
    if "--classes" in settings:
        targets = (notes.get("job") or {}).get("classes", [])
    labels = {"x": inputs, "future": known, "d": targets, "values": targets}
    return {argument: names for argument, names in labels.items() if names}
