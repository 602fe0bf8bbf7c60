"""Makes a module that a browser can load from one WebAssembly object, with no linker.

An object is valid as it stands, with its data at address zero. But it imports its memory, its table and its
stack pointer, so here they are defined. Each is the only one of its kind, and so keeps its number.
"""

from io import BytesIO

PAGE = 2**16
_IMPORT, _TABLE, _MEMORY, _GLOBAL, _EXPORT = 2, 4, 5, 6, 7
_ORDER = 1, _IMPORT, 3, _TABLE, _MEMORY, _GLOBAL, _EXPORT, 8, 9, 12, 10, 11
_A_FUNCTION, _A_TABLE, _A_MEMORY, _A_GLOBAL = range(4)
_FUNCTIONS, _I32, _I32_CONSTANT, _END = b"\x70", b"\x7f", b"\x41", b"\x0b"


def standalone(code: bytes, stack_bytes: int, state_bytes: int) -> bytes:
    """Its memory has the data, the stack, and from `__heap_base` on, room for a state and a page more."""
    source, sections = BytesIO(code[8:]), {}
    while kind := source.read(1):
        sections[kind[0]] = source.read(_read(source))

    imports, functions, minimum = BytesIO(sections[_IMPORT]), [], {_A_TABLE: 0, _A_MEMORY: 0}
    for _ in range(_read(imports)):
        start = imports.tell()
        for _ in ("module", "name"):
            imports.read(_read(imports))
        what = _read(imports)
        numbers = [_read(imports) for _ in range({_A_FUNCTION: 1, _A_TABLE: 3}.get(what, 2))]
        minimum[what] = numbers[-1]
        if what == _A_FUNCTION:
            functions.append(sections[_IMPORT][start : imports.tell()])

    heap = minimum[_A_MEMORY] * PAGE + stack_bytes + -stack_bytes % 16
    exports = BytesIO(sections[_EXPORT])
    n_exports = _read(exports)
    added = _sized(b"memory") + bytes([_A_MEMORY, 0]) + _sized(b"__heap_base") + bytes([_A_GLOBAL, 1])
    at_heap = _I32_CONSTANT + _number(heap) + _END
    sections |= {
        _IMPORT: _vector(functions),
        _TABLE: _vector([_FUNCTIONS + b"\0" + _number(minimum[_A_TABLE] + 1)]),  # the first is null
        _MEMORY: _vector([b"\0" + _number((heap + state_bytes) // PAGE + 2)]),
        _GLOBAL: _vector([_I32 + b"\1" + at_heap, _I32 + b"\0" + at_heap]),  # the stack grows down from it
        _EXPORT: _number(n_exports + 2) + exports.read() + added,
    }
    return code[:8] + b"".join(bytes([kind]) + _sized(sections[kind]) for kind in _ORDER if kind in sections)


def _read(source: BytesIO) -> int:
    low = source.read(1)[0]
    return low if low < 128 else low - 128 + (_read(source) << 7)


def _number(value: int) -> bytes:
    """LEB128, in a form that means the same signed and unsigned."""
    return bytes([value]) if value < 64 else bytes([value & 127 | 128]) + _number(value >> 7)


def _sized(data: bytes) -> bytes:
    return _number(len(data)) + data


def _vector(items: list[bytes]) -> bytes:
    return _number(len(items)) + b"".join(items)
