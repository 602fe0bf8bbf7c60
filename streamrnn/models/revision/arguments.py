"""Checks the arguments of `revised`."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from streamrnn.models.base.names import Labels
from streamrnn.models.revision.axes import NEW, Axis, same
from streamrnn.runtime.settings import whole_number
from streamrnn.stream.meters import Metering, channel_flags

Options = dict[str, Any]
_SIZES = {"n_inputs": "inputs", "n_outputs": "targets", "n_channels": "targets"}


def columns(argument: str, given: Any, n_old: int, names: Labels) -> tuple[Axis, Labels]:
    """Where each column comes from, and their names, unless one has none."""
    if given is None:
        return same(n_old), names
    if isinstance(given, str | Mapping | set | frozenset) or not isinstance(given, Iterable):
        raise TypeError(f"{argument} must be a list of names, old numbers and None, not {given!r}")
    sources, labels = list[int](), list[Any]()
    for column in given:
        if isinstance(column, str):
            if n_old and not names:
                raise ValueError(
                    f"{argument} has the name {column!r}, but this model's have no names. "
                    "Give their old numbers, with None for a new one"
                )
            sources.append(names.index(column) if column in names else NEW)
            labels.append(str(column))
        elif column is None:
            sources.append(NEW)
            labels.append(None)
        elif not n_old:
            raise ValueError(f"{argument} has {column!r}, but this model has none. Give None for a new one")
        else:
            sources.append(whole_number(f"an old number in {argument}", column, 0, n_old - 1))
            labels.append(names[sources[-1]] if names else None)
        is_repeat = sources[-1] != NEW and sources[-1] in sources[:-1]
        if is_repeat or (labels[-1] is not None and labels[-1] in labels[:-1]):
            raise ValueError(f"{argument} has the column {column!r} twice")
    return Axis(sources, n_old), () if None in labels else tuple(labels)


def check_options(options: Options, changeable: Collection[str], fixed: Options) -> None:
    """An option in `fixed` may be given, but only with the value that it has there."""
    for name, value in options.items():
        if name in _SIZES:
            raise ValueError(f"{name} cannot be given: say which columns stay with {_SIZES[name]}=")
        if name in fixed and value != fixed[name]:
            raise ValueError(
                f"{name} cannot be changed, as what was learned depends on it: "
                f"it is {fixed[name]!r}, not {value!r}"
            )
        if name not in fixed and name not in changeable:
            raise ValueError(f"{name} cannot be changed. This model can change {', '.join(changeable)}")


def check_kept(name: str, old: Any, new: Any, channels: Axis) -> None:
    """An option with a value for each channel, which only a new channel may choose."""
    if any(old[was] != new[now] for now, was in channels.kept()):
        raise ValueError(
            f"{name} cannot be changed for a channel that stays, as what it learned depends on it"
        )


def revised_metering(old: Metering, channels: Axis, options: Options) -> Metering:
    flags: Options = {
        name: channel_flags(name, options.get(name, channels.pick(getattr(old, name), False)), len(channels))
        for name in ("cumulative", "hold")
    }
    check_kept("cumulative", old.cumulative, flags["cumulative"], channels)
    return replace(old, **flags)
