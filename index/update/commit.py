"""Stores finished units, unless a file has changed while they were parsed."""

from typing import NamedTuple

from xrefd.index.stamps import Stamp, stamp_of
from xrefd.index.store.entries import Part, UnitEntry, UnitKey
from xrefd.index.store.writer import Writer
from xrefd.index.update.changes import content_now
from xrefd.index.update.folders import FolderTracker, has_missed


class Finished(NamedTuple):
    key: UnitKey
    entry: UnitEntry
    parts: list[Part]
    since_ns: int  # when its parse began, or that of its first layer


class Commit:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._arrivals = writer, writer.arrivals()
        self._contents: dict[str, int | None] = {}
        self._stamps: dict[str, Stamp] = {}  # of files whose entry in the store is outdated
        self.folders = FolderTracker()
        self.has_outdated_layers = False

    def add(self, unit: Finished) -> None:
        """A unit that is outdated already is left outstanding."""
        files = {part.path: part.content for part in unit.parts}
        if any(self._content(part.path) != part.content for part in unit.parts):
            return
        if has_missed(self._arrivals, unit.entry, files, unit.since_ns):
            self.has_outdated_layers |= unit.entry.layers > 0
            return
        for path in files.keys() & self._stamps.keys():
            self._writer.set_content(path, files[path], self._stamps.pop(path))
        self._writer.put_unit(unit.key, unit.entry, unit.parts)
        self.folders.add(unit.entry, files, unit.since_ns)

    def _content(self, path: str) -> int | None:
        if path not in self._contents:
            stored = self._writer.file(path)
            if stored and stored.stamp == stamp_of(path):
                self._contents[path] = stored.content
            else:
                self._contents[path], self._stamps[path] = content_now(path)
        return self._contents[path]
