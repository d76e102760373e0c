"""Finds the sources and headers of a project that has no database."""

import os
import re
from collections.abc import Callable

from msgspec import Struct
from pathspec import GitIgnoreSpec

from xrefd.index.commands.disk import Disk
from xrefd.index.commands.languages import is_header, is_source
from xrefd.index.commands.root import FLAGS_FILE

# CMakeFiles holds the programs with which CMake tests the compiler.
_SKIPPED = ("CMakeFiles", "node_modules")

Rules = tuple[tuple[str, GitIgnoreSpec], ...]  # each with the folder it applies to, the innermost first


class Tree(Struct):
    sources: list[str] = []
    headers: list[str] = []
    flags_files: set[str] = set()
    unnamed: list[str] = []  # paths that are not valid text, and so cannot be stored or sent to an editor


def walk(root: str, excludes: Callable[[str], bool], disk: Disk) -> Tree:
    """Follows no symlinks to folders: they may loop or lead out of the project."""
    tree = Tree()
    pending = [(root, _with_rules((), root, os.path.join(".git", "info", "exclude"), disk))]
    while pending:
        folder, rules = pending.pop()
        entries = _entries(folder, disk)
        # The folder's own stat tells when a .gitignore appears.
        if any(entry.name == ".gitignore" for entry in entries):
            rules = _with_rules(rules, folder, ".gitignore", disk)
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            path = entry.path + os.sep * is_folder
            if entry.name == FLAGS_FILE and os.path.isfile(path):
                tree.flags_files.add(path)
            elif not _is_wanted(entry.name, is_folder) or excludes(path) or _is_ignored(path, rules):
                continue
            elif (shown := path.encode(errors="replace").decode()) != path:
                tree.unnamed.append(shown)
            elif is_folder:
                pending.append((entry.path, rules))
            elif os.path.isfile(path):
                (tree.sources if is_source(path) else tree.headers).append(path)
    tree.sources.sort()
    return tree


def _entries(folder: str, disk: Disk) -> list[os.DirEntry[str]]:
    disk.inputs.append(folder)
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _is_wanted(name: str, is_folder: bool) -> bool:
    if name.startswith("."):
        return False
    return name not in _SKIPPED if is_folder else is_source(name) or is_header(name)


def _with_rules(rules: Rules, folder: str, name: str, disk: Disk) -> Rules:
    path = os.path.join(folder, name)
    if not disk.has(path):
        return rules
    lines = disk.read_text(path, errors="surrogateescape").splitlines()
    return ((os.path.join(folder, ""), GitIgnoreSpec.from_lines(filter(_is_pattern, lines))), *rules)


def _is_pattern(line: str) -> bool:
    """git, too, passes over a line that it cannot read."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _is_ignored(path: str, rules: Rules) -> bool:
    for folder, patterns in rules:
        verdict = patterns.check_file(path.removeprefix(folder)).include
        if verdict is not None:
            return verdict
    return False
