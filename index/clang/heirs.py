"""Constructors that a class inherits with `using Base::Base`. The indexer reports no call of one."""

import re
from itertools import islice

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.classes import IMPLICIT_CALL, original_constructor
from xrefd.index.clang.draft import Draft
from xrefd.index.clang.finding import Finder
from xrefd.index.clang.unit import Unit
from xrefd.index.model import Kind, Symbol
from xrefd.index.source import Source, once_per_source

_INHERITING = re.compile(rb"using\s[\w\s:]*?\b(\w+)(?:<[^;]*>)?::\1\s*;")
_CALLS = frozenset({c.CALL})


@once_per_source
def _inheriting_offsets(source: Source) -> list[int]:
    return [found.start() for found in _INHERITING.finditer(source.code)]


class Heirs:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._symbols: set[Symbol] = set()
        self._examined = 0  # of the unit's entities, which only grow in number

    def _catch_up(self) -> None:
        entities = self._unit.entities
        new = list(islice(reversed(entities.values()), len(entities) - self._examined))
        self._examined, wanted = len(entities), Kind.CLASS
        self._symbols.update(entity.symbol for entity in new if entity.kind is wanted and self._inherits(entity.cursor))

    def _inherits(self, declaration: Cursor) -> bool:
        definition = lib.clang_getCursorDefinition(declaration)
        inclusion, offset = self._unit.inclusions.locate_cursor(definition)
        if inclusion.system:
            return False
        offsets = _inheriting_offsets(inclusion.source)
        start, end = self._unit.inclusions.extent(definition, inclusion, offset) if offsets else (0, 0)
        return any(start < each < end for each in offsets)

    def add_calls(self, draft: Draft, finder: Finder) -> None:
        """Searches only the declarations that name such a class."""
        if not self._unit.is_cpp:
            return
        self._catch_up()
        named_at = [offset for offset, symbol in draft.rows if symbol in self._symbols] if self._symbols else []
        for found in draft.declarations.values() if named_at else ():
            if found.is_scope and any(found.start <= offset < found.end for offset in named_at):
                for call, _ in c.descendants(finder.at(found.offset), _CALLS):
                    callee = lib.clang_getCursorReferenced(call)
                    if (original := original_constructor(callee)) is not callee:
                        self._unit.add(call, self._unit.entities.of(original), IMPLICIT_CALL)
