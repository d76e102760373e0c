"""A unit's declarations at namespace scope, by inclusion."""

from bisect import bisect_right
from collections import defaultdict

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor
from xrefd.index.clang.inclusions import Inclusion
from xrefd.index.clang.unit import INSTANTIATED, Unit


class Outline:
    def __init__(self, unit: Unit, declarations: list[Cursor]) -> None:
        self._unit = unit
        self.roots: dict[Inclusion, list[Cursor]] = defaultdict(list)
        self.instances: list[Cursor] = []  # of the project's own functions
        self._names: dict[Inclusion, list[int]] = defaultdict(list)  # the offset of each root's name
        self._blocks: dict[Inclusion, list[tuple[int, int]]] = defaultdict(list)  # namespaces and extern "C" blocks
        for cursor in declarations:
            self._add(cursor)

    def _add(self, cursor: Cursor) -> None:
        kind, unit = cursor.kind, self._unit
        if unit.is_cpp and kind in c.FUNCTIONS and unit.owners.of(cursor) == INSTANTIATED:
            if not unit.is_system(cursor):
                self.instances.append(cursor)
            return
        inclusion, offset = unit.inclusions.locate_cursor(cursor)
        if inclusion.system or not inclusion.own:
            return
        if kind not in c.NAMESPACES:
            self.roots[inclusion].append(cursor)
            self._names[inclusion].append(offset)
            return
        start, end = unit.inclusions.extent(cursor, inclusion, offset)
        self._blocks[inclusion].append((start, end if end > offset else len(inclusion.source.data)))
        for inner in c.children(cursor):
            self._add(inner)

    def is_inside_declaration(self, inclusion: Inclusion, offset: int) -> bool:
        names = self._names.get(inclusion, [])
        place = bisect_right(names, offset)
        # The name comes before the body, except in typedef struct { ... } name;
        for number in range(max(place - 1, 0), min(place + 1, len(names))):
            start, end = self._unit.inclusions.extent(self.roots[inclusion][number], inclusion, names[number])
            if start < offset < end:
                return True
        return False

    def is_nested(self, inclusion: Inclusion, offset: int) -> bool:
        """Whether the offset is anywhere but at file scope."""
        in_block = any(start < offset < end for start, end in self._blocks.get(inclusion, ()))
        return in_block or self.is_inside_declaration(inclusion, offset)
