"""An index as a stream of items that hold no path of the checkout, and no compile flags."""

import os
from collections.abc import Iterator
from typing import TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from xrefd.index.anchors import Anchors
from xrefd.index.commands.command import Command
from xrefd.index.model import Problem
from xrefd.index.source import digest
from xrefd.index.store.entries import as_part
from xrefd.index.store.snapshot import RecordNumber, Snapshot, as_runs


class FileItem(Struct, tag=1, array_like=True):
    path: str
    content: int
    records: list[RecordNumber]


class UnitItem(Struct, tag=2, array_like=True):
    command: int  # see `portable_key`
    records: bytes  # their numbers, as runs
    problems: list[Problem]
    problem_count: int
    absent: list[str]


class RecordItem(Struct, tag=3, array_like=True):
    number: RecordNumber
    record: bytes  # with an empty path


class FolderItem(Struct, tag=4, array_like=True):
    """What an #include could find there."""

    path: str
    names: dict[bytes, bytes]  # for a link, where it leads


Item: TypeAlias = FileItem | UnitItem | RecordItem | FolderItem


def portable_key(command: Command, anchors: Anchors) -> int:
    """Equal for one way of compiling one file, in any checkout."""
    words = [anchors.without_folders(word) for word in (*command.options, *command.macros)]
    paths = [(flag, anchors.portable(path)) for flag, path in (*command.search, *command.forced)]
    return digest(msgspec.msgpack.encode((anchors.portable(command.file), command.language, words, paths)))


def items_of(index: Snapshot) -> Iterator[Item]:
    """In the order of `Item`, so that a reader knows which records it wants before they come."""
    anchors, stale = index.anchors, index.stale_units()
    numbers = []
    for file in index.files():
        numbers += (own := list(index.stored_of(file.path)))
        yield FileItem(anchors.portable(file.path), file.content, own)
    for key, unit in index.units().items():
        if not (key in stale or unit.failure or unit.borrowed):
            problems = [
                replace(each, path=anchors.portable(each.path), message=anchors.without_folders(each.message))
                for each in unit.problems
            ]
            runs = as_runs(set(index.parts_of(key)))
            yield UnitItem(portable_key(unit.command, anchors), runs, problems, unit.problem_count, unit.absent)
    for number in sorted(numbers):
        yield RecordItem(number, as_part(index.stored(number) or b"", "").record)
    for folder in index.folders():
        names = {os.fsencode(name): os.fsencode(anchors.portable(to)) for name, to in folder.targets().items()}
        yield FolderItem(anchors.portable(folder.path), names)
