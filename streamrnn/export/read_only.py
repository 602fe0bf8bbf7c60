"""Moves fields from the state to read-only data, by rewriting the text of translated kernels.

Where their values are known, the code that they rule out is dropped, and so is data that no code reads.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from numpy.typing import NDArray

from streamrnn.export.state import Key

# As runtime/block.py names these instructions.
_FIELD = re.compile(r"(%field\.(\w+)\.at[.\d]*) = getelementptr i8, (.*)")
_CONSTANT = re.compile(r"(%constant\.at[.\d]*) = load i64, (ptr [^,]+),.*")


def with_read_only_fields(text: str, names: Collection[str]) -> str:
    """A field of one of these names is found by @locate, and a constant's place holds its data."""
    used = {}

    def located(found: re.Match[str]) -> str:
        if found[2] not in names:
            return found[0]
        used[found[2]] = f"declare ptr @locate.{found[2]}(ptr, i64)"
        return f"{found[1]} = call ptr @locate.{found[2]}({found[3]})"

    return "\n".join([_CONSTANT.sub(r"\1 = ptrtoint \2 to i64", _FIELD.sub(located, text)), *used.values()])


def read_only_text(fields: Mapping[Key, NDArray[Any]]) -> str:
    """The data, each once, and for each name @locate: from the first word in a Program to an address."""
    data: dict[bytes, int] = {}
    by_name: dict[str, list[tuple[int, int]]] = {}
    for number, ((_, name), values) in enumerate(fields.items(), 1):
        by_name.setdefault(name, []).append((number, data.setdefault(values.tobytes(), len(data))))
    lines = [data_text(f"data{index}", values) for values, index in data.items()]
    for name, found in by_name.items():
        lines += [f"define ptr @locate.{name}(ptr %state, i64 %word) alwaysinline {{"]
        lines += ["%at0 = getelementptr i8, ptr %state, i64 %word"]
        for step, (number, index) in enumerate(found):
            lines += [f"%is{step} = icmp eq i64 %word, {-number}"]
            lines += [f"%at{step + 1} = select i1 %is{step}, ptr @data{index}, ptr %at{step}"]
        lines += [f"ret ptr %at{len(found)} }}"]
    return "\n".join(lines)


def data_text(name: str, data: bytes) -> str:
    escaped = "\\" + data.hex("\\") if data else ""
    return f'@{name} = constant [{len(data)} x i8] c"{escaped}", align 16'
