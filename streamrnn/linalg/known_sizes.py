"""Rewrites of LLVM's text that pay once a model's sizes are constants."""

import re

_MASKED = re.compile(r"@llvm\.masked\.(load|store)\.v(\d+)f(32|64)\.p0(?=\(.*<\d+ x i1> <((?:i1 \w+,? ?)+)>)")
_ZEROS = re.compile(
    r"(?:tail )?call void @llvm\.memset\.p0\.i64\(ptr [^%@,]*(%\S+), i8 0, i64 (\d+), i1 false\)( #\d+)?"
)


def with_unrolling(text: str) -> str:
    """Loops that were kept rolled, for want of their length, may now unroll."""
    return text.replace("llvm.loop.unroll.disable", "streamrnn.loop")


def with_wide_fills(text: str) -> str:
    """LLVM would write a few zeros a word at a time, and the next load of a pack would have to wait."""

    def stored(call: re.Match[str]) -> str:
        words, odd_bytes = divmod(int(call[2]), 8)
        return (
            call[0]
            if odd_bytes or words > 16
            else f"store <{words} x double> zeroinitializer, ptr {call[1]}, align 1"
        )

    return _ZEROS.sub(stored, text)


def with_narrow_packs(text: str) -> str:
    """Make a partial pack of known length a plain, shorter access.

    A load cannot take its value from a masked store, in the compiler or in the CPU, so it must wait.
    """
    helpers: dict[str, str] = {}

    def narrowed(call: re.Match[str]) -> str:
        access, width, bits, mask = call.groups()
        count = mask.count("true")
        if not mask.startswith("i1 true, " * count):
            return call[0]
        name = f"@narrow.{access}.v{width}f{bits}.{count}"
        helpers[name] = _helper(name, access, int(width), "double" if bits == "64" else "float", count)
        return name

    return "\n".join([_MASKED.sub(narrowed, text), *helpers.values()])


def _helper(name: str, access: str, width: int, real: str, count: int) -> str:
    """Takes the arguments of the masked intrinsic that it replaces."""

    def order(lanes: list[int]) -> str:
        return f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"

    pack, part, mask = f"<{width} x {real}>", f"<{count} x {real}>", f"<{width} x i1>"
    if access == "store":
        return f"""define internal void {name}({pack} %pack, ptr %at, {mask} %mask) alwaysinline {{
            %part = shufflevector {pack} %pack, {pack} poison, {order([*range(count)])}
            store {part} %part, ptr %at, align 1
            ret void }}"""
    widened = order([min(lane, count) for lane in range(width)])
    return f"""define internal {pack} {name}(ptr %at, {mask} %mask, {pack} %rest) alwaysinline {{
        %part = load {part}, ptr %at, align 1
        %pack = shufflevector {part} %part, {part} zeroinitializer, {widened}
        ret {pack} %pack }}"""
