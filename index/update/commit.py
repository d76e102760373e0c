"""Stores finished units, unless a file has changed while they were parsed."""

import time
from typing import NamedTuple

from xrefd.index.stamps import Stamp, content_now, stamp_of
from xrefd.index.store.entries import Part, UnitEntry, UnitKey
from xrefd.index.store.folders import FolderTracker, has_missed
from xrefd.index.store.writer import Writer


class Reading(NamedTuple):
    """What one parse gave."""

    started_ns: int
    parts: list[Part]


class Finished(NamedTuple):
    key: UnitKey
    entry: UnitEntry
    readings: list[Reading]  # of its layers, then its own


class Commit:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._arrivals = writer, writer.arrivals()
        self._files: dict[str, tuple[int | None, int]] = {}  # each one's digest, and when it was last written
        self._stamps: dict[str, Stamp] = {}  # of files whose entry in the store is outdated
        self.folders = FolderTracker()
        self.has_outdated_layers = False

    def add(self, unit: Finished) -> None:
        """A unit that is outdated already is left outstanding."""
        parts, since_ns = [part for reading in unit.readings for part in reading.parts], unit.readings[0].started_ns
        files = {part.path: part.content for part in parts}
        if has_missed(self._arrivals, unit.entry, files, since_ns) or not all(map(self._holds, unit.readings[:-1])):
            self.has_outdated_layers |= unit.entry.layers > 0
        elif self._holds(unit.readings[-1]):
            for path in files.keys() & self._stamps.keys():
                self._writer.set_content(path, files[path], self._stamps.pop(path))
            self._writer.put_unit(unit.key, unit.entry, map(self._writer.number_of, parts))
            self.folders.add(unit.entry, files, since_ns)

    def _holds(self, reading: Reading) -> bool:
        # Equal bytes are not enough: clang loses its places in a file that grows between its stat and its read.
        for part in reading.parts:
            content, written_ns = self._files.get(part.path) or self._look_at(part.path)
            if content != part.content or reading.started_ns < written_ns <= time.time_ns():
                return False
        return True

    def _look_at(self, path: str) -> tuple[int | None, int]:
        stored, stamp = self._writer.file(path), stamp_of(path)
        content = stored.content if stored and stored.stamp == stamp else None
        if content is None:
            content, self._stamps[path] = content_now(path)
            stamp = stamp_of(path)
        self._files[path] = content, stamp[0] if stamp else 0
        return self._files[path]
