"""Which units the project should have, and which of them have to be parsed."""

import os
import time
from collections import defaultdict
from collections.abc import Collection

from msgspec.structs import replace

from xrefd.index.commands.borrow import borrow
from xrefd.index.commands.build import load_build
from xrefd.index.commands.command import Command
from xrefd.index.commands.languages import is_source
from xrefd.index.errors import UserError
from xrefd.index.project import Project
from xrefd.index.stamps import stamp_of, trusted
from xrefd.index.store.entries import BuildEntry, UnitKey, unit_key
from xrefd.index.store.snapshot import Snapshot
from xrefd.index.store.writer import Writer
from xrefd.index.update.changes import is_build_current


class BuildError(UserError):
    """The compile commands cannot be read at the moment."""


class Units:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._listed: dict[UnitKey, Command] | None = None  # by the build
        self._borrowed: dict[str, Command] = {}
        self.commands: dict[UnitKey, Command] = {}
        self.of_file: dict[str, list[UnitKey]] = {}
        self.notes: list[str] = []
        self._entry = BuildEntry()

    @property
    def is_loaded(self) -> bool:
        return self._listed is not None

    def is_as_stored(self, index: Snapshot) -> bool:
        """False once another process has read a newer build."""
        return self.is_loaded and index.build().units == self._entry.units

    def is_current(self, index: Snapshot) -> bool:
        return self.is_as_stored(index) and is_build_current(index)

    @property
    def inputs(self) -> Collection[str]:
        return self._entry.inputs

    def is_input(self, path: str) -> bool:
        return path in self.inputs and not is_source(path)

    def load(self, index: Snapshot, *, reread: bool) -> None:
        """Raises BuildError if the build's files are wrong, and then keeps what it had."""
        stored, entry = index.units(), index.build()
        if reread or not is_build_current(index) or not stored.keys() >= set(entry.units):
            started = time.time_ns()
            try:
                build = load_build(self._project.roots, self._project.databases)
            except UserError as error:
                raise BuildError(str(error)) from error
            self._listed = {unit_key(command): command for command in build.commands}
            inputs = {path: trusted(stamp_of(path), started) for path in build.inputs}
            entry = BuildEntry(inputs, list(self._listed), build.notes)
        else:
            self._listed = {key: stored[key].command for key in entry.units}
        self._entry, self.notes = entry, entry.notes
        commands = list(self._listed.values())
        files = {command.file for command in commands}
        opened = {*self._borrowed, *(unit.command.file for unit in stored.values() if unit.borrowed)}
        self._borrowed = {path: borrow(path, commands) for path in opened - files if os.path.isfile(path)}
        self._gather()

    def _gather(self) -> None:
        self.commands = (self._listed or {}) | {unit_key(command): command for command in self._borrowed.values()}
        of_file = defaultdict(list)
        for key, command in self.commands.items():
            of_file[command.file].append(key)
        self.of_file = dict(of_file)

    def store(self, writer: Writer) -> None:
        """Record the build. A unit with outdated flags stays until `drop_replaced`, so that answers have no gap."""
        if self._listed is None:
            return
        writer.put_build(self._entry)
        for key, entry in writer.units().items():
            command = self.commands.get(key)
            if command and (command.origin, self.is_borrowed(command.file)) != (entry.command.origin, entry.borrowed):
                writer.put_unit_entry(key, replace(entry, command=command, borrowed=self.is_borrowed(command.file)))
        self.drop_replaced(writer)

    def drop_replaced(self, writer: Writer) -> None:
        stored = writer.unit_keys()
        for key in stored - self.commands.keys():
            entry = writer.unit(key)
            if (
                entry
                and entry.borrowed
                and entry.command.file not in self.of_file
                and os.path.isfile(entry.command.file)
            ):
                continue  # another process has it open
            if entry and stored.issuperset(self.of_file.get(entry.command.file, ())):
                writer.remove_unit(key)

    def is_borrowed(self, path: str) -> bool:
        return path in self._borrowed

    def neighbours_command(self, path: str) -> Command:
        return borrow(path, list((self._listed or {}).values()))

    def adopt(self, path: str) -> None:
        """Give a file that the build lacks the flags of its neighbour."""
        self._borrowed[path] = self.neighbours_command(path)
        self._gather()

    def drop_included(self, writer: Writer) -> None:
        """A header needs no unit of its own once a real one includes it."""
        for path in list(self._borrowed):
            if any(key in (self._listed or ()) for key in writer.units_reading(path)):
                writer.remove_unit(unit_key(self._borrowed.pop(path)))
                self._gather()

    def outstanding(self, index: Snapshot) -> set[UnitKey]:
        return (self.commands.keys() - index.unit_keys()) | (index.stale_units() & self.commands.keys())
