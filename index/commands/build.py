"""Gathers the commands of a workspace from databases, flag files or the bare tree."""

import os
from collections.abc import Collection, Sequence
from functools import cache

from xrefd.index.commands import msvc
from xrefd.index.commands.command import Build, Command
from xrefd.index.commands.compiler import Compiler, split_compiler
from xrefd.index.commands.database import Entry, decode_entry, read_database, read_flags_file
from xrefd.index.commands.disk import Disk
from xrefd.index.commands.guess import IncludeFolders
from xrefd.index.commands.project import Project
from xrefd.index.commands.root import CONFIG, DATABASE, FLAGS_FILE, folders_above, is_within, search_database
from xrefd.index.commands.system import Toolchains
from xrefd.index.commands.words import ResponseFiles
from xrefd.index.errors import UserError

GUESSED = "guessed from the folder layout"


def load_build(roots: Sequence[str], databases: Sequence[str] = ()) -> Build:
    """The commands of the workspace folders `roots`, given as real paths.

    `databases`, files or folders, win over .xrefd.toml, which wins over discovery. Raises UserError on bad input.
    """
    loader = _Loader(roots or [os.getcwd()])
    if databases:
        for name in databases:
            loader.add_named(os.path.abspath(name), loader.projects, "")
    else:
        without = [project for project in loader.projects if not loader.add_own_databases(project)]
        # One folder's database often covers the others too.
        for project in [project for project in without if not loader.covers(project.root)]:
            loader.add_tree(project)
    return loader.finish()


class _Loader:
    def __init__(self, roots: Sequence[str]) -> None:
        self._disk = Disk()
        self._toolchains = Toolchains(roots, self._disk)
        self._responses = ResponseFiles(self._disk)
        self._commands: dict[tuple[object, ...], Command] = {}
        self._notes: list[str] = []
        self.projects = [Project(root, self._disk, self._toolchains) for root in dict.fromkeys(roots)]
        self._innermost_first = sorted(self.projects, key=lambda project: -len(project.root))

    def add_own_databases(self, project: Project) -> bool:
        """Whether the project names or holds any."""
        for name in project.config.databases:
            path = os.path.normpath(os.path.join(project.root, os.path.expanduser(name)))
            self.add_named(path, [project], f" (named in {os.path.join(project.root, CONFIG)})")
        if project.config.databases:
            return True
        if found := search_database(project.root, self._disk.inputs):
            self._add_database(found, project)
        return bool(found)

    def add_named(self, path: str, projects: Sequence[Project], named_by: str) -> None:
        is_folder = os.path.isdir(path)
        candidates = [os.path.join(path, name) for name in (DATABASE, FLAGS_FILE)] if is_folder else [path]
        found = next(filter(self._disk.has, candidates), None)
        if found is None:
            cause = f"holds no {DATABASE} or {FLAGS_FILE}" if is_folder else "no such file or folder"
            raise UserError(f"{path}: {cause}{named_by}")
        if os.path.basename(found) == FLAGS_FILE:
            for project in projects:
                self.add_tree(project, found)
        else:
            self._add_database(found, projects[0])

    def add_tree(self, project: Project, flags_file: str = "") -> None:
        """Adds every source, with the flags of `flags_file`, or of the nearest such file, or guessed ones."""
        from xrefd.index.commands.tree import walk  # Its pattern library is slow to import.

        tree = walk(project.root, project.excludes, self._disk)
        guess = IncludeFolders(project.root, tree.headers)

        @cache
        def flags_for(folder: str) -> tuple[list[str], str, str]:
            nearby = (os.path.join(above, FLAGS_FILE) for above in folders_above(folder))
            if path := flags_file or next((path for path in nearby if path in tree.flags_files), ""):
                directory = self._disk.folder(os.path.dirname(path), "")
                return self._responses.expand(read_flags_file(path, self._disk), directory, False), directory, path
            self._notes.append(
                f"{project.root} has no {DATABASE}, so its flags are guessed; for exact results, make one with"
                " `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON` or `bear -- make`."
            )
            return guess.flags(folder), project.root, GUESSED

        for source in tree.sources:
            if self._project_of(source, project) is project:
                self._keep(project.command(source, Compiler("cc"), *flags_for(os.path.dirname(source))))
        if not tree.sources:
            self._notes.append(f"{project.root} has no {DATABASE} and no C or C++ source files.")
        self._note("Left out because the name is not UTF-8", sorted(tree.unnamed))

    def covers(self, root: str) -> bool:
        return any(is_within(command.file, root) for command in self._commands.values())

    def finish(self) -> Build:
        self._note("Flags may be missing until the build writes this response file", self._responses.missing)
        self._note("System headers may be missing, because this compiler did not list them", self._toolchains.silent)
        return Build([*self._commands.values()], [*dict.fromkeys(self._disk.inputs)], [*dict.fromkeys(self._notes)])

    def _add_database(self, path: str, owner: Project) -> None:
        entries = read_database(path, self._disk)
        folder = os.path.dirname(os.path.realpath(path))
        faults: list[str] = []
        vanished: list[str] = []
        for number, raw in enumerate(entries, 1):
            try:
                self._add_entry(decode_entry(raw), folder, path, owner, vanished)
            except (UserError, RecursionError) as error:
                faults.append(f"entry {number}: {error}")
        if faults and len(faults) == len(entries) > 1:
            raise UserError(f"{path}: no entry is usable; {faults[0]}")
        if not entries:
            self._notes.append(f"{path} has no entries, so nothing is indexed from it.")
        self._note(f"Skipped in {path}", faults)
        self._note(f"Listed in {path} but not on disk", dict.fromkeys(vanished))

    def _add_entry(self, entry: Entry, folder: str, origin: str, owner: Project, vanished: list[str]) -> None:
        compiler, arguments = split_compiler(entry.words())
        directory = self._disk.folder(folder, entry.directory)
        place = self._disk.place(directory, entry.file.replace("\\", "/") if compiler.msvc else entry.file)
        project = self._project_of(place, owner)
        if project.excludes(place):
            return
        if not os.path.isfile(place):
            self._disk.inputs.append(place)
            vanished.append(place)
            return
        arguments = self._responses.expand(arguments, directory, compiler.msvc)
        if compiler.msvc:
            arguments = list(msvc.respell(arguments, entry.file))
        self._keep(project.command(place, compiler, arguments, directory, origin))

    def _project_of(self, path: str, default: Project) -> Project:
        return next((project for project in self._innermost_first if is_within(path, project.root)), default)

    def _keep(self, command: Command | None) -> None:
        if command:
            meaning = (command.file, command.language, command.options, command.macros, command.search, command.forced)
            self._commands.setdefault(meaning, command)

    def _note(self, subject: str, items: Collection[str]) -> None:
        """One sentence, however many items there are."""
        if items:
            more = f" (and {len(items) - 1} more)" if len(items) > 1 else ""
            self._notes.append(f"{subject}: {next(iter(items))}{more}.")
