"""Calls that no name spells and that only an instantiation has: `delete t`, `T guard;` and `for (x : range)`."""

import re
from collections.abc import Iterator

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.classes import IMPLICIT_CALL, Classes
from xrefd.index.clang.identity import Entity
from xrefd.index.clang.loops import RangeLoops
from xrefd.index.clang.unit import Unit
from xrefd.index.model import Role

_SIGN = re.compile(rb"delete\b|for\s*\([^{}]*?[^:]:(?!:)")
_KINDS = frozenset({c.DELETE, c.RANGE_FOR})

Call = tuple[int, Entity, int]  # location, function, roles


def dependent_calls(unit: Unit, classes: Classes, instances: list[Cursor]) -> Iterator[Call]:
    yield from _of_locals(unit, classes)
    loops, has_sign = RangeLoops(unit), dict[int, bool]()
    for function in instances:
        if (location := c.raw_location(function)) not in has_sign:
            has_sign[location] = _has_sign(unit, function)
        for cursor, _ in c.descendants(function, _KINDS) if has_sign[location] else ():
            if cursor.kind == c.RANGE_FOR:
                colon, called = loops.calls(cursor)
                yield from ((colon, each, IMPLICIT_CALL) for each in called)
            elif destructor := classes.destructor_run_by(cursor):
                yield c.raw_location(cursor), destructor, IMPLICIT_CALL


def _has_sign(unit: Unit, function: Cursor) -> bool:
    inclusion, offset = unit.inclusions.locate_cursor(function)
    return bool(_SIGN.search(inclusion.source.code, *unit.inclusions.extent(function, inclusion, offset)))


def _of_locals(unit: Unit, classes: Classes) -> Iterator[Call]:
    for location, node, kind, function in unit.events.locals.values():
        is_instantiated = kind == c.VARIABLE and unit.is_instantiated(function)
        if is_instantiated and not unit.inclusions.locate(location)[0].system:
            written = lib.clang_getCursorType((kind, 0, node, 1, unit.handle))
            if destructor := classes.destructor_of(written):
                yield location, destructor, IMPLICIT_CALL | Role.DIRECT
