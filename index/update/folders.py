"""Notices new files that an #include would now find: one that was missing, or one that shadows another."""

import os
import zlib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from xrefd.index.stamps import is_settled, stamp_of, trusted
from xrefd.index.store.entries import FolderEntry, UnitEntry, UnitKey
from xrefd.index.store.writer import Writer

_SYSTEM_FOLDERS = ("/usr/include", "/usr/local/include")


def _list(folder: str, before_ns: int | None = None) -> set[bytes]:
    """Each name, and for a link also where it leads. With `before_ns`, only those that are older."""
    names = set()
    with suppress(OSError), os.scandir(os.fsencode(folder)) as entries:
        for entry in entries:
            with suppress(OSError):
                if before_ns is None or entry.stat(follow_symlinks=False).st_ctime_ns < before_ns:
                    names.add(entry.name + (b"/" + os.path.realpath(entry.path) if entry.is_symlink() else b""))
    return names


def _entry(folder: str, before_ns: int | None = None) -> FolderEntry:
    stamp = stamp_of(folder)
    names = _list(folder, None if is_settled(stamp, before_ns) else before_ns)
    return FolderEntry(folder, trusted(stamp, before_ns), zlib.compress(b"\0".join(sorted(names)), 1))


def _names(entry: FolderEntry) -> set[bytes]:
    return set(zlib.decompress(entry.listing).split(b"\0")) - {b""}


class FolderTracker:
    """Starts to track the folders in which the includes of newly stored units were looked for."""

    def __init__(self) -> None:
        self._seen: set[tuple[object, str]] = set()

    def track(self, writer: Writer, entry: UnitEntry, input_folders: set[str], started_ns: int) -> None:
        search, wanted = entry.command.search, set[str]()
        roots = [folder for _, folder in search]
        for folder in input_folders:
            if (search, folder) not in self._seen:
                self._seen.add((search, folder))
                wanted.update((folder, *roots))
                # "llvm/IR/Value.h" was also looked for in llvm/IR under every other search folder.
                for inner in (folder[len(root) + 1 :] for root in roots if folder.startswith(root + os.sep)):
                    wanted.update(_existing_steps([*roots, os.path.dirname(entry.command.file)], inner))
        for inner in {os.path.dirname(name) for name in entry.absent}:
            wanted.update(_existing_steps([*roots, *input_folders, *_SYSTEM_FOLDERS], inner))
        for folder in wanted:
            if writer.folder(folder) is None:
                writer.put_folder(_entry(folder, started_ns))


def _existing_steps(roots: Iterable[str], inner: str) -> set[str]:
    found = set()
    for folder in roots:
        for step in ("", *inner.split(os.sep)):
            folder = os.path.normpath(os.path.join(folder, step))
            if not os.path.isdir(folder):
                break
            found.add(folder)
    return found


class FolderChanges:
    """Compares tracked folders with the disk, and marks the units that might now include something else."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self.stale: set[UnitKey] = set()

    def compare(self, old: FolderEntry) -> None:
        new = _entry(old.path)
        self._writer.put_folder(new)
        before, now = _names(old), _names(new)
        for name in now - before:
            self._appeared(os.path.join(old.path, os.fsdecode(name.partition(b"/")[0])))
        for name in before - now:
            if target := os.fsdecode(name.partition(b"/")[2]):
                self._mark(path for path in self._paths if path == target or path.startswith(target + os.sep))

    def _appeared(self, path: str) -> None:
        name = os.path.basename(path)
        if not os.path.isdir(path):
            # A file that was written just before it was first indexed shows up here too.
            readers = set(self._writer.units_reading(path)) if name in self._by_step else set()
            if not readers or os.path.islink(path):
                self._mark(other for other in self._by_step.get(name, ()) if os.path.basename(other) == name)
            self.stale.update(set(self._looking_for.get(name, ())) - readers)
        elif (name in self._by_step or name in self._looking_for) and self._writer.folder(path) is None:
            self.compare(FolderEntry(path, (), zlib.compress(b"")))

    def _mark(self, paths: Iterable[str]) -> None:
        numbers = [number for path in paths for number in self._writer.stored_of(path)]
        self.stale.update(self._writer.units_having(numbers))

    @cached_property
    def _units(self) -> dict[UnitKey, UnitEntry]:
        return self._writer.units()

    @cached_property
    def _paths(self) -> list[str]:
        """The files that were included."""
        sources = {entry.command.file for entry in self._units.values()}
        return [entry.path for entry in self._writer.files() if entry.path not in sources]

    @cached_property
    def _by_step(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._paths:
            for step in path.split(os.sep):
                found[step].append(path)
        return found

    @cached_property
    def _looking_for(self) -> dict[str, list[UnitKey]]:
        found = defaultdict(list)
        for key, entry in self._units.items():
            for step in {step for name in entry.absent for step in name.split("/")}:
                found[step].append(key)
        return found
