"""Whether another machine saw what a parse here would have seen."""

import os
from collections.abc import Iterable
from functools import cache

from xrefd.index.anchors import Anchors
from xrefd.index.cluster.messages import Report, maker
from xrefd.index.stamps import content_now
from xrefd.index.store.entries import FolderEntry, Part, as_part
from xrefd.index.store.folders import list_folder, steps_of
from xrefd.index.worker.jobs import Indexed, Parts, Result


class Differs(Exception):
    """Reads as what the machine does: "has another src/main.c"."""


class Here:
    """This machine's files, as they were when first asked about."""

    def __init__(self, anchors: Anchors) -> None:
        self.content = cache(lambda path: content_now(path)[0])
        self.targets = cache(lambda folder: list_folder(folder).targets())
        # Only clang's builtin headers may lie elsewhere, with the Python that xrefd is installed in.
        self.path = cache(lambda path: anchors.absolute(anchors.portable(path)) or path)


class Trust:
    """In one other machine."""

    def __init__(self, here: Here) -> None:
        self._here = here
        self._unshared: dict[str, list[str]] = {}  # by name: the paths that only one of the two machines has
        self._entered: set[str] = set()
        self._keys: dict[int, int] = {}  # of records before and after their paths were changed

    def accept(self, report: Report) -> None:
        """Raises Differs, or makes the results fit this machine."""
        if report.maker != maker():
            raise Differs("has another libclang" if report.maker[0] == maker()[0] else "has another release of xrefd")
        self._check_contents(report.sources.items())
        for folder in report.folders:
            self._compare(folder)
        for result in report.results:
            self._accept(result)

    def _accept(self, result: Result) -> None:
        if isinstance(result, Indexed | Parts):
            result.parts = list(map(self._as_here, result.parts))
            self._check_contents((part.path, part.content) for part in result.parts)
            self._check_names([part.path for part in result.parts])
        if isinstance(result, Indexed):
            self._check_names(result.entry.absent)
            result.replaced = {self._keys.get(key, key) for key in result.replaced}

    def _as_here(self, part: Part) -> Part:
        if (path := self._here.path(part.path)) == part.path:
            return part
        moved = as_part(part.record, path)
        self._keys[part.key] = moved.key
        return moved

    def _check_contents(self, files: Iterable[tuple[str, int | None]]) -> None:
        for path, content in files:
            if content != self._here.content(path):
                raise Differs(f"lacks {path}" if content is None else f"has another {path}")

    def _compare(self, folder: FolderEntry) -> None:
        path = self._here.path(folder.path)
        for name, _ in folder.targets().items() ^ self._here.targets(path).items():
            self._unshared.setdefault(name, []).append(os.path.join(path, name))

    def _check_names(self, paths: list[str]) -> None:
        """An unshared file with the name of a header could shadow it, or be found in place of nothing."""
        steps = steps_of(paths) if self._unshared else set()
        while (
            entered := {path for name in steps & self._unshared.keys() for path in self._unshared[name]} - self._entered
        ):
            self._entered |= entered
            for folder in filter(os.path.isdir, entered):
                self._compare(FolderEntry.of(folder, (), {}))
        for name in self._unshared.keys() & map(os.path.basename, paths):
            if files := [path for path in self._unshared[name] if not os.path.isdir(path)]:
                raise Differs(f"{'lacks' if os.path.exists(files[0]) else 'has an extra'} {files[0]}")
