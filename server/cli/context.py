"""What every command works with."""

import os
import re
from argparse import Namespace
from functools import cached_property

from xrefd.index.commands.root import is_within
from xrefd.index.errors import UserError
from xrefd.index.project import Project
from xrefd.index.query.symbols import Target
from xrefd.index.query.targets import included_file, target_at, target_named
from xrefd.index.query.uses import counted
from xrefd.index.query.view import View
from xrefd.server.cli.output import Output

POSITION = re.compile(r"(.+):(\d+):(\d+):?")
FOUND, NOT_FOUND = 0, 1


class Context:
    def __init__(self, project: Project, view: View, options: Namespace, size: int, given_up: dict[str, str]) -> None:
        self.project, self.view, self.options = project, view, options
        self.index_size = size
        self.given_up = given_up
        self.out = Output(project.roots[0])

    @cached_property
    def within(self) -> list[str]:
        for path in self.options.within:
            if not os.path.exists(path):
                raise UserError(f"--in {path}: no such file or folder")
        return [os.path.realpath(path) for path in self.options.within]

    def is_wanted(self, path: str) -> bool:
        return not self.within or any(is_within(path, place) for place in self.within)

    def target(self, query: str, *, for_calls: bool = False) -> Target | None:
        """If there is none, this says so."""
        if place := POSITION.fullmatch(query):
            target = self._target_at(place[1], int(place[2]), int(place[3]))
            if target is None:
                self.out.note(f"no symbol at {query}")
            return target
        files = self.within if hasattr(self.options, "within") else []
        target = target_named(self.view, query, files, for_calls=for_calls)
        target = target or (included_file(self.view, os.path.realpath(query)) if os.path.isfile(query) else None)
        if target is None:
            from xrefd.index.query.search import suggestions

            near = suggestions(self.view, query)
            self.out.note(f"no symbol named {query}" + (f"; did you mean {', '.join(near)}?" if near else ""))
        return target

    def _target_at(self, file: str, line: int, byte: int) -> Target | None:
        if not os.path.isfile(file):
            raise UserError(f"{file}: no such file")
        source = self.view.source(os.path.realpath(file))
        if not 1 <= line < len(source.line_starts) or byte < 1:
            raise UserError(f"{file} has no line {line}, column {byte}; both count from 1")
        offset = min(source.offset(line - 1, 0) + byte - 1, source.line_starts[line] - 1)
        return target_at(self.view, source.path, *source.position(offset))

    def warn_of_gaps(self) -> None:
        if failed := self.view.index.fault_counts()[0] + len(self.given_up):
            self.out.note(
                f"{counted(failed, 'unit')} could not be indexed, so results may be missing; see `xrefd status`"
            )
