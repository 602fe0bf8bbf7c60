"""watch: gaps in which it was the service that was silent, as after going back to a daily copy."""

from dataclasses import replace

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns


def with_outage(chunk: Chunk, columns: Columns, last_ticks: dict[str, float]) -> Chunk:
    """Marks each key's first row after its time in `last_ticks`, and takes the key out of that."""
    is_first = np.zeros(len(chunk), bool)
    for row, (key, tick) in enumerate(zip(chunk.keys(columns), chunk.seconds.tolist(), strict=True)):
        if tick > last_ticks.get(key, tick):
            is_first[row] = True
            del last_ticks[key]
    return replace(chunk, follows_outage=is_first)


def outage_cuts(chunk: Chunk, columns: Columns) -> list[int]:
    """Where to divide the chunk so that a row after an outage is its key's first, for `Watch` to excuse."""
    if not chunk.ends_outage.any():
        return []
    cuts, seen = [], set[str]()
    for row, (key, ends_outage) in enumerate(zip(chunk.keys(columns), chunk.ends_outage, strict=True)):
        if ends_outage and key in seen:
            cuts.append(row)
            seen.clear()
        seen.add(key)
    return cuts
