"""Brings the store's idea of what is stale in line with the disk."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from xrefd.index.source import Source, digest
from xrefd.index.stamps import content_now
from xrefd.index.store.entries import FileEntry, Part
from xrefd.index.store.folders import units_redirected
from xrefd.index.store.moving import has_same_code
from xrefd.index.store.store import Store
from xrefd.index.store.writer import Writer
from xrefd.index.update.changes import find_changes
from xrefd.index.update.units import Units


class Findings(NamedTuple):
    anything: bool = False
    movable: Sequence[str] = ()  # headers in which only comments or spacing seem to have changed
    lost: Collection[str] = ()
    search_changed: bool = False  # an #include may lead elsewhere, which no layer can tell by itself


def scan(store: Store, units: Units, paths: Collection[str] | None, *, reread: bool) -> Findings:
    """Look at `paths`, or at everything, and at the build. Raises BuildError if the build's files are wrong."""
    findings = scan_files(store, paths)
    # The build lists only sources that exist. Before it is loaded, any lost file may be one.
    reread |= any(path in units.of_file or not units.is_loaded for path in findings.lost)
    with store.read() as index:
        if not reread and units.is_current(index):
            return findings
        units.load(index, reread=reread)
    with store.write() as writer:
        units.store(writer)
    return findings._replace(anything=True)


def scan_files(store: Store, paths: Collection[str] | None) -> Findings:
    with store.read() as index:
        changes = find_changes(index, paths)
    if not changes:
        return Findings()
    with store.write() as writer:
        for entry in changes.touched:
            if _still_holds(writer, entry):
                writer.put_file(entry)
        edited = [entry.path for entry in changes.edited if _still_holds(writer, entry)]
        lost = {path for path in edited if not os.path.isfile(path)}
        movable = [path for path in edited if path not in lost and _may_move(writer, path)]
        mark_readers_stale(writer, set(edited).difference(movable))
        redirected = units_redirected(writer, changes.folders)
        writer.mark_stale([*redirected, *changes.retries])
    return Findings(bool(changes.edited or redirected or changes.retries), movable, lost, bool(redirected))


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
    """Without `parts`, or if the file or its records have changed again, its readers have to be parsed after all."""
    (content, stamp), stored = content_now(path), writer.file(path)
    if stored and stored.content == content:
        return False  # another process was quicker, or the edit is undone
    is_whole = len(parts) == len(old_keys) > 0 and set(old_keys) == set(map(digest, writer.stored_of(path).values()))
    if is_whole and content == parts[0].content:
        writer.replace_records(dict(zip(old_keys, parts, strict=True)), stamp)
        return True
    mark_readers_stale(writer, [path])
    return False
