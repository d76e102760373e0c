"""Brings the store's idea of what is stale in line with the disk."""

import os
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from xrefd.index.source import Source, digest
from xrefd.index.store.entries import FileEntry, Part
from xrefd.index.store.moving import has_same_code
from xrefd.index.store.store import Store
from xrefd.index.store.writer import Writer
from xrefd.index.update.changes import Changes, content_now, find_changes
from xrefd.index.update.folders import FolderChanges
from xrefd.index.update.units import Units


class Findings(NamedTuple):
    movable: list[str]  # headers in which only comments or spacing seem to have changed
    headers_changed: bool  # so layers may be outdated
    search_changed: bool  # an #include may lead elsewhere, which no layer can tell by itself
    anything: bool


def scan(store: Store, units: Units, paths: Collection[str] | None, *, reread: bool) -> Findings:
    """Look at `paths`, or at everything. Raises BuildError if the build's files are wrong."""
    with store.read() as index:
        changes = find_changes(index, paths)
        # The build lists only sources that exist. Before it is loaded, any lost file may be one.
        lost = [entry.path for entry in changes.edited if not os.path.isfile(entry.path)]
        reread |= any(path in units.of_file or not units.of_file for path in lost)
        reload = reread or not units.is_current(index)
        try:
            if reload:
                units.load(index, reread=reread)
        finally:
            # A half-written database must not hold up saves.
            findings = _record(store, units, changes, reload) if changes or reload else None
    return findings or Findings([], False, False, False)


def _record(store: Store, units: Units, changes: Changes, reloaded: bool) -> Findings:
    with store.write() as writer:
        if reloaded:
            units.store(writer)
        for entry in changes.touched:
            if _still_holds(writer, entry):
                writer.put_file(entry)
        edited = [entry.path for entry in changes.edited if _still_holds(writer, entry)]
        movable = [path for path in edited if _may_move(writer, path)]
        mark_readers_stale(writer, set(edited).difference(movable))
        folders = FolderChanges(writer)
        for folder in changes.folders:
            folders.compare(folder)
        writer.mark_stale(folders.stale)
    return Findings(movable, any(path not in units.of_file for path in edited), bool(folders.stale), True)


def _still_holds(writer: Writer, entry: FileEntry) -> bool:
    """Another process may have stored a newer version meanwhile."""
    stored = writer.file(entry.path)
    return stored is not None and stored.content == entry.content


def _may_move(writer: Writer, path: str) -> bool:
    record = next((record for record in writer.records_of(path).values() if record.layout), None)
    with suppress(OSError):
        return record is not None and has_same_code(record, Source.read(path))
    return False


def mark_readers_stale(writer: Writer, paths: Collection[str]) -> None:
    writer.mark_stale(writer.units_having(number for path in paths for number in writer.stored_of(path)))


def store_moved(writer: Writer, path: str, old_keys: list[int], parts: list[Part]) -> bool:
    """False if the file or its records have changed again."""
    content, stamp = content_now(path)
    if content != parts[0].content or set(old_keys) != set(map(digest, writer.stored_of(path).values())):
        return False
    writer.replace_records(dict(zip(old_keys, parts, strict=True)), stamp)
    return True
