"""A new git worktree starts from the index of another worktree of its repository."""

import os
from collections.abc import Mapping
from contextlib import closing, suppress

from xrefd.index.commands.command import Command
from xrefd.index.commands.root import find_repository
from xrefd.index.errors import UserError
from xrefd.index.project import Project, cached_projects
from xrefd.index.store.database import DamagedIndex
from xrefd.index.store.entries import UnitKey
from xrefd.index.store.store import Store
from xrefd.index.transfer.adopt import adopt
from xrefd.index.transfer.items import items_of

_MOST_TRIED = 3


def adopt_from_worktrees(project: Project, store: Store, commands: Mapping[UnitKey, Command]) -> None:
    """The most recently used come first. One that cannot be read only costs time."""
    if (place := _place_in_repository(project.roots[0])) is None:
        return
    others = [
        (cache, anchors)
        for cache, anchors in cached_projects()
        if anchors.folders[0] != project.roots[0] and _place_in_repository(anchors.folders[0]) == place
    ]
    for cache, anchors in [other for other in others if Store.exists(other[0])][:_MOST_TRIED]:
        with suppress(DamagedIndex, UserError), closing(Store(cache, anchors)) as other:
            if _covers_all(other, store, commands):
                return


def _covers_all(other: Store, store: Store, commands: Mapping[UnitKey, Command]) -> bool:
    with other.read() as theirs, store.write() as writer:
        wanted = {key: command for key, command in commands.items() if not writer.is_fresh(key)}
        return adopt(writer, items_of(theirs), wanted) == len(wanted)


def _place_in_repository(root: str) -> tuple[str, str] | None:
    """The folder that all worktrees share, and where the project lies in each."""
    if (top := find_repository(root)) is None or not os.path.exists(folder := os.path.join(top, ".git")):
        return None
    if os.path.isfile(folder):
        folder = os.path.join(top, _first_line(folder).removeprefix("gitdir: "))
    shared = os.path.join(folder, _first_line(os.path.join(folder, "commondir")))
    return os.path.realpath(shared), os.path.relpath(root, top)


def _first_line(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.readline(4096).rstrip(b"\r\n").replace(b"\0", b""))
    return ""
