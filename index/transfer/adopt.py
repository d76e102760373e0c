"""Takes from another index the units that would come out the same here."""

import os
import time
from collections.abc import Iterable, Mapping
from functools import cache

from msgspec.structs import replace

from xrefd.index.commands.command import Command
from xrefd.index.stamps import UNKNOWN, content_now
from xrefd.index.store.entries import FolderEntry, UnitEntry, UnitKey, as_part
from xrefd.index.store.folders import FolderTracker, units_redirected
from xrefd.index.store.snapshot import RecordNumber, from_runs
from xrefd.index.store.writer import Writer
from xrefd.index.transfer.items import FileItem, FolderItem, Item, RecordItem, UnitItem, portable_key


def adopt(writer: Writer, items: Iterable[Item], wanted: Mapping[UnitKey, Command]) -> int:
    """Returns how many of the wanted units are now fresh. The store must be in line with the disk beforehand."""
    adoption = _Adoption(writer, wanted)
    for item in items:
        adoption.take(item)
    return adoption.finish()


class _Adoption:
    """Their numbers for records are not ours. Commands come from our build alone, and are only compared."""

    def __init__(self, writer: Writer, wanted: Mapping[UnitKey, Command]) -> None:
        self._writer, self._anchors, self._wanted = writer, writer.anchors, wanted
        self._keys = {portable_key(command, self._anchors): key for key, command in wanted.items()}
        self._began_ns, self._on_disk = time.time_ns(), cache(content_now)
        self._files: dict[RecordNumber, tuple[str, int]] = {}  # the path here, and the content that it has to have
        self._needed: set[RecordNumber] = set()
        self._ours: dict[RecordNumber, RecordNumber] = {}
        self._units: dict[UnitKey, UnitItem] = {}
        self._folders: list[FolderEntry] = []

    def take(self, item: Item) -> None:
        match item:
            case FileItem() if path := self._anchors.absolute(item.path):
                self._files.update(dict.fromkeys(item.records, (path, item.content)))
            case UnitItem() if item.command in self._keys and all(map(self._is_same_here, from_runs(item.records))):
                self._units[self._keys[item.command]] = item
                self._needed.update(from_runs(item.records))
            case RecordItem() if item.number in self._needed and self._is_same_here(item.number):
                self._add_record(item)
            case FolderItem() if path := self._anchors.absolute(item.path):
                targets = {os.fsdecode(name): self._here(os.fsdecode(to)) for name, to in item.names.items()}
                self._folders.append(FolderEntry.of(path, UNKNOWN, targets))

    def _here(self, portable: str) -> str:
        return self._anchors.absolute(portable) or ""

    def _is_same_here(self, number: RecordNumber) -> bool:
        file = self._files.get(number)
        return file is not None and self._on_disk(file[0])[0] == file[1]

    def _add_record(self, item: RecordItem) -> None:
        path, content = self._files[item.number]
        if (part := as_part(item.record, path)).content == content:
            self._writer.set_content(path, content, self._on_disk(path)[1])
            self._ours[item.number] = self._writer.number_of(part)

    def finish(self) -> int:
        tracker, adopted = FolderTracker(), set()
        for key, item in self._units.items():
            theirs, command = list(from_runs(item.records)), self._wanted[key]
            if all(map(self._ours.__contains__, theirs)) and command.file in (paths := self._paths(theirs)):
                entry = self._entry(command, item)
                self._writer.put_unit(key, entry, map(self._ours.__getitem__, theirs))
                tracker.add(entry, paths, self._began_ns)
                adopted.add(key)
        # A file that is only here may shadow a header, or be one that they looked for in vain.
        redirected = adopted & units_redirected(self._writer, self._folders) if adopted else set()
        self._writer.mark_stale(redirected)
        tracker.store(self._writer)
        return len(adopted - redirected)

    def _paths(self, numbers: list[RecordNumber]) -> set[str]:
        return {self._files[number][0] for number in numbers}

    def _entry(self, command: Command, item: UnitItem) -> UnitEntry:
        problems = [replace(problem, path=self._here(problem.path)) for problem in item.problems]
        return UnitEntry(command, problems, item.problem_count, absent=item.absent)
