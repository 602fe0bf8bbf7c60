"""The steps that bring an older checkpoint up to the present format, one version at a time.

A new field that may start at its `initial` needs no step: `state(..., since=VERSION)` declares it. Nor does a
new setting whose default keeps the old behaviour.
"""

from typing import Any

from streamrnn.checkpoint.packing import Fields


class Migration:
    """From one version to the next. Both methods change their argument in place."""

    def header(self, header: dict[str, Any]) -> None:
        """The header is plain JSON: no part has been made from it yet."""

    def fields(self, fields: Fields) -> None:
        """Called for each model in the file. The arrays may be read-only, so replace those that change."""


class _FromVersion1(Migration):
    def header(self, header: dict[str, Any]) -> None:
        header["settings"] |= {"names": [], "specialized": False}


MIGRATIONS: list[Migration] = [_FromVersion1(), Migration(), Migration()]
"""The first leads from version 1 to version 2, and so on. A step that has been released never changes."""

VERSION = len(MIGRATIONS) + 1


def steps_from(version: int) -> list[Migration]:
    return MIGRATIONS[version - 1 :]
