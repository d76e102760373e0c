"""Flags for a file that the build does not mention."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from xrefd.index.commands.command import Command
from xrefd.index.commands.languages import settled_language
from xrefd.index.commands.options import settle
from xrefd.index.commands.root import folders_above


def borrow(path: str, commands: Sequence[Command]) -> Command:
    """A command for the real path `path`, with the flags of its nearest neighbour."""
    language = settled_language(path)
    if not commands:
        return _default(path, language)
    lender = _nearest(path, language, commands)
    language = language or lender.language
    return replace(
        lender,
        file=path,
        language=language,
        options=settle(lender.options, language),
        # A header that is forced on itself would be hidden by its own guard, and a C++ header cannot be forced on C.
        forced=tuple(item for item in lender.forced if item[1] != path and language in (lender.language, "c++")),
        origin=f"borrowed from {lender.file}",
    )


def _nearest(path: str, language: str | None, commands: Sequence[Command]) -> Command:
    """Prefers the same language, then the most folders in common, then the same stem: list.h goes with list.c."""
    *folders, name = path.split(os.sep)
    stem = os.path.splitext(name)[0]

    def distance(command: Command) -> tuple[bool, int, bool, int, int, str]:
        *other_folders, other_name = command.file.split(os.sep)
        shared = _shared_length(folders, other_folders)
        return (
            language not in (None, command.language),
            -shared,
            os.path.splitext(other_name)[0] != stem,
            len(other_folders) - shared,
            -_shared_length(name, other_name),
            command.file,
        )

    return min(commands, key=distance)


def _shared_length(one: Sequence[str], other: Sequence[str]) -> int:
    differences = (at for at, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differences, min(len(one), len(other)))


def _default(path: str, language: str | None) -> Command:
    nearby = (os.path.join(folder, "include") for folder in folders_above(os.path.dirname(path))[:3])
    # Not -I, because this may find /usr/include, which must keep its place at the end of the search for <x.h>.
    search = tuple(("-iquote", os.path.realpath(folder)) for folder in nearby if os.path.isdir(folder))
    # Most C headers parse as C++, but not the other way round.
    return Command(path, language or "c++", search=search, origin="default flags")
