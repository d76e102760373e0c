"""Stores finished units, unless a file has changed while they were parsed."""

import os
from typing import NamedTuple

from xrefd.index.stamps import Stamp, stamp_of
from xrefd.index.store.entries import Part, UnitEntry, UnitKey
from xrefd.index.store.writer import Writer
from xrefd.index.update.changes import content_now
from xrefd.index.update.folders import FolderTracker


class Finished(NamedTuple):
    key: UnitKey
    entry: UnitEntry
    parts: list[Part]
    started_ns: int


class Commit:
    def __init__(self, writer: Writer, folders: FolderTracker) -> None:
        self._writer, self._folders = writer, folders
        self._contents: dict[str, int | None] = {}
        self._stamps: dict[str, Stamp] = {}  # of files whose entry in the store is outdated

    def add(self, unit: Finished) -> None:
        """A unit that is outdated already is left outstanding."""
        files = {part.path: part.content for part in unit.parts}
        if any(self._content(path) != content for path, content in files.items()):
            return
        for path, content in files.items():
            if path in self._stamps:
                self._writer.set_content(path, content, self._stamps.pop(path))
        self._writer.put_unit(unit.key, unit.entry, unit.parts)
        self._folders.track(self._writer, unit.entry, set(map(os.path.dirname, files)), unit.started_ns)

    def _content(self, path: str) -> int | None:
        if path not in self._contents:
            stored = self._writer.file(path)
            if stored and stored.stamp == stamp_of(path):
                self._contents[path] = stored.content
            else:
                self._contents[path], self._stamps[path] = content_now(path)
        return self._contents[path]
