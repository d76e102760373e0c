"""Compares the store with the disk."""

import os
from collections.abc import Collection
from typing import NamedTuple

from xrefd.index import limits
from xrefd.index.stamps import content_now, stamp_of
from xrefd.index.store.entries import FileEntry, FolderEntry, UnitKey
from xrefd.index.store.snapshot import Snapshot


class Changes(NamedTuple):
    edited: list[FileEntry]  # as stored; some may be gone
    touched: list[FileEntry]  # with the new stamps of files whose content is as it was
    folders: list[FolderEntry]  # as stored
    retries: list[UnitKey]  # failed under lower limits than those in force

    def __bool__(self) -> bool:
        return bool(self.edited or self.touched or self.folders or self.retries)


def find_changes(index: Snapshot, paths: Collection[str] | None = None) -> Changes:
    """Looks at those paths and their folders, or else at everything."""
    if paths is None:
        files, folders = index.files(), index.folders()
    else:
        files = [entry for path in paths if (entry := index.file(path))]
        folders = [found for path in {*paths, *map(os.path.dirname, paths)} if (found := index.folder(path))]
    retries = [key for key in index.failed_units() if _has_more_room(index, key)] if paths is None else []
    changes = Changes([], [], [entry for entry in folders if stamp_of(entry.path) != entry.stamp], retries)
    for entry in files:
        if stamp_of(entry.path) != entry.stamp:
            content, stamp = content_now(entry.path)
            if content != entry.content:
                changes.edited.append(entry)
            elif stamp != entry.stamp:
                changes.touched.append(FileEntry(entry.path, content, stamp))
    return changes


def _has_more_room(index: Snapshot, key: UnitKey) -> bool:
    entry = index.unit(key)
    return entry is not None and any(now > then for now, then in zip(limits.in_force(), entry.limits, strict=True))


def is_build_current(index: Snapshot) -> bool:
    inputs = index.build().inputs
    return bool(inputs) and all(stamp_of(path) == stamp for path, stamp in inputs.items())


def is_up_to_date(index: Snapshot) -> bool:
    """The quick test by which a command skips loading the updater."""
    if not is_build_current(index) or index.stale_units() or not index.unit_keys().issuperset(index.build().units):
        return False
    return not find_changes(index)
