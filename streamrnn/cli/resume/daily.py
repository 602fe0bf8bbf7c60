"""--keep: a copy of each day's first checkpoint."""

import glob
import os
import time
from pathlib import Path
from typing import Any

from streamrnn import checkpoint
from streamrnn.checkpoint.files import sync_folder
from streamrnn.cli.paths import beside

DRAFT = "day.new"  # One name for every day, so that the next run finds what a kill has left.
_ANY_DAY = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


def keep_daily(path: str, model: Any, notes: dict[str, Any], n_days: int) -> None:
    today = Path(beside(path, time.strftime("%Y-%m-%d", time.gmtime(time.time()))))
    if not today.exists():
        # It must never lead to NAME.before, which by then will be a later day's.
        ticks = notes["ticks"] and notes["ticks"] | {"is_daily_copy": True}
        draft = beside(path, DRAFT)
        checkpoint.save(model, draft, notes=notes | {"unfinished": None, "snapshot": None, "ticks": ticks})
        os.chmod(draft, os.stat(path).st_mode)
        os.replace(draft, today)
        sync_folder(today)
    days = today.parent.glob(f"{glob.escape(today.stem)}.{_ANY_DAY}")
    # Those that a wrong clock has dated in the future go first.
    for day in sorted(days, key=lambda day: (day <= today, day))[:-n_days]:
        day.unlink(missing_ok=True)
