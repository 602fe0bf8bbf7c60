"""Progress, where there is a terminal to show it on."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamrnn.cli.feed import Feed
from streamrnn.cli.messages import say
from streamrnn.compiler.progress import reported_to
from streamrnn.models.base.extras import require

DELAY_SECONDS = 0.5
BYTES_WORTH_A_BAR = 5_000_000


@contextmanager
def compilation_shown() -> Iterator[None]:
    """Without tqdm, as this is what a new user sees first."""

    def show(done: int, total: int) -> None:
        if sys.stderr.isatty():
            line = f"Compiling, for this first run only: {done} of {total} parts"
            print(f"\r{line if done < total else ' ' * len(line)}\r", end="", file=sys.stderr, flush=True)

    with reported_to(show):
        yield


@contextmanager
def progress_bar(feed: Feed, *, rows_on_terminal: bool) -> Iterator[Callable[[], object]]:
    """Gives a function to call whenever more of a file has been dealt with."""
    bar = None
    if not feed.live and sys.stderr.isatty() and not rows_on_terminal:
        try:
            layout = "{l_bar}{bar}| {elapsed}<{remaining}"
            bar = require("tqdm").tqdm(total=1, bar_format=layout, leave=False, delay=DELAY_SECONDS)
        except ImportError as absent:
            if feed.size >= BYTES_WORTH_A_BAR:
                say(f"No progress bar: {absent}")
    if bar is None:
        yield lambda: None
    else:
        with bar:
            yield lambda: bar.update(min(feed.share_read, 1) - bar.n)
