"""Names for compiled code that change whenever the code should.

Numba's disk cache watches only the file that defines a function, and two functions of one name can be
linked to each other's code. A name that holds a digest of everything the code depends on cures both.
"""

import hashlib
import re
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numba

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^\s*(?:from|import) (streamrnn[\w.]*)", re.MULTILINE)
_BUILD = repr((numba.config.CPU_NAME, numba.config.CPU_FEATURES, numba.config.BOUNDSCHECK)).encode()


@cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """A file's digest, and the files of this package that it imports."""
    source = path.read_bytes()
    imported: list[Path] = []
    for name in _IMPORT.findall(source):
        module = _ROOT.joinpath(*name.decode().split("."))
        imported += [*module.glob("*.py"), *module.parent.glob(module.name + ".py")]
    return hashlib.sha256(source).digest(), imported


@cache
def _digest_with_imports(module: str) -> bytes:
    reached: set[Path] = set()
    waiting = [Path(str(sys.modules[module].__file__))]
    while waiting:
        if (path := waiting.pop()) not in reached:
            reached.add(path)
            waiting += _read(path)[1]
    return b"".join(sorted(_read(path)[0] for path in reached))


def fingerprint(modules: Iterable[str]) -> str:
    """A digest of these modules, of all that they import from this package, and of the build's settings."""
    return hashlib.sha256(b"".join([_BUILD, *map(_digest_with_imports, modules)])).hexdigest()[:16]
