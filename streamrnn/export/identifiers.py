"""Turns the names that users give into C's identifiers and comments, or says why a name cannot serve."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

LONGEST = 40  # with the longest ending, a name stays within the 63 characters that C99 tells apart

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t
    class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    contract_assert decltype default delete do double dynamic_cast else enum explicit export extern false
    float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true try typedef typeid
    typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq
"""
# The standard's, and those that they include in the usual C libraries.
_HEADERS = """
    alloca assert complex ctype endian errno features fenv float inttypes iso646 limits locale malloc math
    newlib picolibc pthread sched setjmp signal stdalign stdarg stdatomic stdbit stdbool stdckdint stddef
    stdint stdio stdlib stdnoreturn string strings tgmath threads time uchar unistd wchar wctype
"""
_REFUSALS = {
    _KEYWORDS: "it is a keyword of C or C++",
    _HEADERS: "{name}.h would hide the C library's own header",
    "c g m gcc gcc_s nosys rdimon": "lib{name}.a would hide a library that C programs are linked with",
    "aio atomic cnd mtx res sem": "the C library has a {name}_init of its own",
    "aux con nul prn " + " ".join(f"com{n} lpt{n}" for n in range(1, 10)): "Windows allows no file {name}.h",
}


def checked_name(name: Any) -> str:
    """It begins every identifier in the header, and names the files."""
    if not isinstance(name, str):
        raise TypeError(f"name must be text such as 'model', not {name!r}")
    if len(name) > LONGEST or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name):
        raise ValueError(
            f"name must suit C: up to {LONGEST} ASCII letters and digits, with a letter first and single "
            f"underscores between words, such as 'pump_3', not {name[: 2 * LONGEST]!r}"
        )
    for words, reason in _REFUSALS.items():
        if name.lower() in words.split():  # some file systems ignore case
            raise ValueError(f"name cannot be {name!r}, as {reason.format(name=name.lower())}")
    if name.lower().startswith(("pthread_", "posix_")):
        raise ValueError(f"name cannot be {name!r}, as the C library reserves names that begin so")
    return name


def column_words(labels: Sequence[str | int]) -> list[str]:
    """Distinct ends for identifiers. One that would be empty or shared takes its column's number."""
    words = list(map(_word, labels))
    while True:
        counts = Counter(words)
        if not (unfit := [j for j, word in enumerate(words) if not word or counts[word] > 1]):
            return words
        for j in unfit:
            words[j] = f"{words[j]}_{j}".lstrip("_")


def _word(label: str | int) -> str:
    letters = unicodedata.normalize("NFKD", str(label).casefold())
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return "_".join(re.findall("[A-Za-z0-9]+", unaccented)).upper()[:LONGEST].rstrip("_")


def in_comment(text: str) -> str:
    """Printable ASCII that opens and closes no comment, and has no trigraph."""
    unsafe = r"[^ -~]|/(?=\*)|(?<=\*)/|(?<=\?)\?"
    return re.sub(unsafe, lambda found: f"<U+{ord(found[0]):04X}>", text)


def quoted(label: str | int) -> str:
    return in_comment(json.dumps(label, ensure_ascii=False))
