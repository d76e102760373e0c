"""From a place in the text to the cursor there."""

from bisect import bisect_right

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.inclusions import Inclusion
from xrefd.index.clang.unit import Unit


def cursor_at(unit: Unit, inclusion: Inclusion, offset: int) -> Cursor:
    return lib.clang_getCursor(unit.handle, unit.inclusions.location(inclusion.base + offset))


class Finder:
    """Inside a function template, libclang's own search ends in whichever instantiation came last."""

    def __init__(self, unit: Unit, inclusion: Inclusion, roots: list[Cursor]) -> None:
        self._unit, self._inclusion = unit, inclusion
        functions = ((*self._extent(root), root) for root in roots if unit.is_cpp and root.kind in c.FUNCTIONS)
        self._templates = [
            (start, end, root)
            for start, end, root in functions
            if root.kind == c.FUNCTION_TEMPLATE or inclusion.source.data.startswith(b"template", start)
        ]

    def _extent(self, cursor: Cursor) -> tuple[int, int]:
        extent, locate = lib.clang_getCursorExtent(cursor), self._unit.inclusions.locate
        (first, start), (last, end) = locate(extent.begin), locate(extent.end)
        return (start, end) if first is last is self._inclusion else (0, 0)

    def at(self, offset: int) -> Cursor:
        place = bisect_right(self._templates, offset, key=lambda template: template[0]) - 1
        if place < 0 or offset >= self._templates[place][1]:
            return cursor_at(self._unit, self._inclusion, offset)
        return self._innermost(self._templates[place][2], offset)

    def _innermost(self, cursor: Cursor, offset: int) -> Cursor:
        if cursor.kind < c.NULL and self._unit.inclusions.locate_cursor(cursor) == (self._inclusion, offset):
            return cursor
        inner = (child for child in c.children(cursor) if offset in range(*self._extent(child)))
        return next((self._innermost(child, offset) for child in inner), cursor)
