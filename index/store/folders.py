"""Notices new files that an #include would now find: one that was missing, or one that shadows another."""

import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Protocol

from xrefd.index.commands.root import is_within
from xrefd.index.stamps import UNKNOWN, is_settled, stamp_of, trusted
from xrefd.index.store.entries import Arrival, FolderEntry, UnitEntry, UnitKey
from xrefd.index.store.writer import Writer

_SYSTEM_FOLDERS = ("/usr/include", "/usr/local/include")
_MOST_ARRIVALS = 500


def list_folder(folder: str, before_ns: int | None = None) -> FolderEntry:
    """With `before_ns`, only the names that are older."""
    stamp, targets = stamp_of(folder), {}
    limit = None if is_settled(stamp, before_ns) else before_ns
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if limit is None or entry.stat(follow_symlinks=False).st_ctime_ns < limit:
                    targets[entry.name] = os.path.realpath(entry.path) if entry.is_symlink() else ""
    return FolderEntry.of(folder, trusted(stamp, before_ns), targets)


class FolderTable(Protocol):
    def folder(self, path: str) -> FolderEntry | None: ...

    def put_folder(self, entry: FolderEntry) -> None: ...


def steps_of(paths: Iterable[str]) -> set[str]:
    return set(os.sep.join(paths).split(os.sep))


class FolderTracker:
    """Starts to track the folders in which the includes of newly stored units were looked for."""

    def __init__(self) -> None:
        self._inputs, self._roots, self._absent = set[str](), set[str](), set[str]()
        self._since_ns = time.time_ns()

    def add_files(self, paths: Iterable[str], since_ns: int) -> None:
        self._inputs.update(paths)
        self._since_ns = min(self._since_ns, since_ns)

    def add(self, entry: UnitEntry, paths: Iterable[str], since_ns: int) -> None:
        self.add_files(paths, since_ns)
        self._roots.update(folder for _, folder in entry.command.search)
        self._absent.update(entry.absent)

    def store(self, writer: FolderTable) -> set[str]:
        """Returns the new folders that may have changed since the units were parsed."""
        homes = {path.rpartition(os.sep)[0] or os.sep for path in self._inputs}
        seen, steps = homes | self._roots, steps_of([*homes, *self._absent])
        for inner in set(map(os.path.dirname, self._absent)):
            seen |= _existing_steps([*homes, *self._roots, *_SYSTEM_FOLDERS], inner)
        pending, unsettled = list(seen), set()
        for folder in pending:  # grows as it is walked
            if (entry := writer.folder(folder)) is None:
                writer.put_folder(entry := list_folder(folder, self._since_ns))
                unsettled |= {folder} if entry.stamp == UNKNOWN else set()
            # "llvm/IR/Value.h" was also looked for in llvm/IR under every other folder.
            targets = entry.targets()
            for name in targets.keys() & steps:
                inner = targets[name] or os.path.join(folder, name)
                if inner not in seen and os.path.isdir(inner):
                    seen.add(inner)
                    pending.append(inner)
        return unsettled


def _existing_steps(roots: Iterable[str], inner: str) -> set[str]:
    found = set()
    for folder in roots:
        for step in (os.sep if os.path.isabs(inner) else "", *inner.split(os.sep)):
            folder = os.path.normpath(os.path.join(folder, step))
            if not os.path.isdir(folder):
                break
            found.add(folder)
    return found


def has_missed(arrivals: list[Arrival], entry: UnitEntry, paths: Collection[str], since_ns: int) -> bool:
    """Whether a name that the unit looked for has turned up in a new place since its parse began."""
    late = [(os.fsdecode(each.name), os.fsdecode(each.real_path)) for each in arrivals if each.noticed_ns > since_ns]
    steps = steps_of([*paths, *entry.absent]) if late else set()
    return any(name in steps and not any(is_within(path, place) for path in paths) for name, place in late)


def units_redirected(writer: Writer, folders: list[FolderEntry]) -> set[UnitKey]:
    """Compares tracked folders with the disk, and gives the units that might now include something else."""
    comparison = _Comparison(writer)
    for folder in folders:
        comparison.compare(folder)
    if comparison.arrivals:
        writer.put_arrivals((writer.arrivals() + comparison.arrivals)[-_MOST_ARRIVALS:])
    return comparison.stale


class _Comparison:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self.stale: set[UnitKey] = set()
        self.arrivals: list[Arrival] = []

    def compare(self, old: FolderEntry) -> None:
        new = list_folder(old.path)
        self._writer.put_folder(new)
        before, now = old.targets().items(), new.targets().items()
        for name, target in now - before:
            self._appeared(name, target or os.path.join(old.path, name))
        for name, target in before - now:
            self.stale.update(self._looking_for.get(name, ()))  # __has_include may have found it
            if target:
                self.stale |= self._includers(path for path in self._paths if is_within(path, target))

    def _appeared(self, name: str, real_path: str) -> None:
        self.arrivals.append(Arrival(time.time_ns(), os.fsencode(name), os.fsencode(real_path)))
        if name not in self._by_step and name not in self._looking_for:
            return
        if not os.path.isdir(real_path):
            namesakes = (path for path in self._by_step.get(name, ()) if os.path.basename(path) == name)
            affected = self._includers(namesakes).union(self._looking_for.get(name, ()))
            self.stale |= affected.difference(self._writer.units_reading(real_path))  # those have seen it already
        elif self._writer.folder(real_path) is None:
            self.compare(FolderEntry.of(real_path, (), {}))
        else:  # it is back, or a link now leads to it
            self.stale |= self._includers(
                path for path in self._by_step.get(name, ()) if not is_within(path, real_path)
            )
            self.stale.update(self._looking_for.get(name, ()))

    def _includers(self, paths: Iterable[str]) -> set[UnitKey]:
        readers = ((path, key) for path in paths for key in self._writer.units_reading(path))
        return {key for path, key in readers if self._units[key].command.file != path}

    @cached_property
    def _units(self) -> dict[UnitKey, UnitEntry]:
        return self._writer.units()

    @cached_property
    def _paths(self) -> list[str]:
        return [entry.path for entry in self._writer.files()]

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
            for step in steps_of(entry.absent):
                found[step].append(key)
        return found
