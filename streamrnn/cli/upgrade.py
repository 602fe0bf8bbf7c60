"""streamrnn upgrade: a checkpoint with models of today's design, at the same place in its input."""

import os
import shutil
from contextlib import ExitStack
from typing import Any

from streamrnn import Fleet, checkpoint
from streamrnn.checkpoint.files import replace_file
from streamrnn.cli.messages import CommandError, say
from streamrnn.cli.paths import beside, check_paths, claimed
from streamrnn.cli.resume.checkpoint import read


def has_newer_design(model: Any) -> bool:
    return bool((model._template if isinstance(model, Fleet) else model)._design.SUPERSEDED)


def upgrade(old: str, new: str, max_bytes: int | None) -> None:
    check_paths({"NEW": new}, {})
    os.stat(old)  # Its error names the file, before any lock is made for it.
    if os.path.exists(new):
        raise CommandError(f"{new} exists, and an upgrade replaces nothing; name a new file")
    with ExitStack() as stack:
        for path in (new, old):
            # A run would move on from the place that we copy. None can be saving where we may not write.
            if os.access(os.path.dirname(os.path.realpath(path)), os.W_OK):
                stack.enter_context(claimed(beside(path, "lock"), path, is_lock_file=True))
        model, notes = read(old, max_bytes)
        is_old, model = has_newer_design(model), _upgraded(model, max_bytes)
        # The checkpoint is written last, so that one which exists is complete.
        if notes.get("unfinished") and os.path.exists(before := beside(old, "before")):
            earlier, its_notes = read(before, max_bytes)
            checkpoint.save(_upgraded(earlier, max_bytes), beside(new, "before"), its_notes)
        if has_journal := os.path.exists(journal := beside(old, "journal")):
            with open(journal, "rb") as source:
                replace_file(beside(new, "journal"), lambda file: shutil.copyfileobj(source, file))
        if "snapshot" in notes:  # Going back to it would have the new design answer rows again.
            notes["snapshot"] = None
        checkpoint.save(model, new, notes)
    say(f"Upgraded {old} to {new}." if is_old else f"{old} has today's design already, so {new} is a copy.")
    if has_journal:
        say(f"{new} takes over the broker's session, so do not run both.")


def _upgraded(model: Any, max_bytes: int | None) -> Any:
    if max_bytes and isinstance(model, Fleet):
        model.max_bytes = max_bytes
    try:
        return model.upgraded()
    except (ValueError, MemoryError) as error:
        raise CommandError(str(error).replace("max_bytes", "--max-bytes")) from error
