"""Lets a program show that kernels are being compiled, which takes some seconds when the cache is empty."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[int, int], None]
_listeners: list[Listener] = []


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    """Calls `listener(done, total)` for each batch of kernels that the cache lacks, from 0 to the total."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def report(done: int, total: int) -> None:
    for listener in _listeners:
        listener(done, total)
