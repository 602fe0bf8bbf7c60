"""A progress bar for files, where there is a terminal to show it on."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamrnn.base.extras import require
from streamrnn.cli.messages import say
from streamrnn.cli.reader import Source

DELAY_SECONDS = 0.5
BYTES_WORTH_A_BAR = 5_000_000


@contextmanager
def progress_bar(source: Source, *, rows_on_terminal: bool) -> Iterator[Callable[[], object]]:
    """Gives a function to call whenever more of the source has been dealt with."""
    bar = None
    if not source.live and sys.stderr.isatty() and not rows_on_terminal:
        size = source.stream.seek(0, os.SEEK_END)
        try:
            tqdm = require("tqdm").tqdm
            bar = tqdm(total=size, unit="B", unit_scale=True, leave=False, delay=DELAY_SECONDS)
        except ImportError as absent:
            if size >= BYTES_WORTH_A_BAR:
                say(f"No progress bar: {absent}")
    if bar is None:
        yield lambda: None
    else:
        with bar:
            yield lambda: bar.update(source.bytes_read - bar.n)
