"""Finds which functions are stored in which function pointers."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, Type, lib
from xrefd.index.clang.inclusions import MACRO_BIT, Inclusion
from xrefd.index.clang.unit import Unit
from xrefd.index.model import Relation

_STORES = frozenset({c.BINARY, c.VARIABLE, c.FIELD, c.PARAMETER, c.INIT_LIST, c.CONSTRUCTOR})
_WRAPPERS = frozenset(
    {c.UNEXPOSED_EXPR, c.PARENTHESES, c.UNARY, c.C_CAST, c.STATIC_CAST, c.REINTERPRET_CAST, c.FUNCTIONAL_CAST}
)


def add_stores(unit: Unit, roots: list[Cursor]) -> None:
    for cursor in _stores_around(unit, roots):
        for holder, value in _assignments(cursor):
            for function in _functions_in(value):
                unit.link(value, Relation.STORED_IN, unit.entities.of(function), unit.entities.of(holder))


def _notable_offsets(unit: Unit, inclusion: Inclusion) -> list[int]:
    """Where functions may be named, and where a fragment that names one is included."""
    if (draft := unit.drafts.get(inclusion)) is None:
        return []
    fragments = [child.offset_in_parent for child in inclusion.children if _notable_offsets(unit, child)]
    return sorted(draft.notable + fragments)


def _stores_around(unit: Unit, roots: list[Cursor]) -> Iterator[Cursor]:
    """Descends only towards the notable offsets. Generated code and macros' expansions have millions of other nodes."""
    locate, notable = unit.inclusions.locate, cache(partial(_notable_offsets, unit))
    pending = roots.copy() if roots and notable(unit.inclusions.locate_cursor(roots[0])[0]) else []
    while pending:
        cursor = pending.pop()
        extent = lib.clang_getCursorExtent(cursor)
        (first, start), (last, end) = locate(extent.begin), locate(extent.end)
        if first is last and (draft := unit.drafts.get(first)):
            start, end = draft.expanded.around(min(start, end))[0], draft.expanded.around(max(start, end))[1]
            if bisect_left(notable(first), start) == bisect_left(notable(first), end):
                continue
        yield cursor
        if c.raw_location(cursor) & MACRO_BIT:  # offsets tell its parts apart no further
            yield from (inner for inner, _ in c.descendants(cursor, _STORES))
        else:
            pending += c.children(cursor)


def _assignments(cursor: Cursor) -> Iterator[tuple[Cursor, Cursor]]:
    """Pairs of a variable or field, and an expression that is put in it."""
    if cursor.kind == c.BINARY and lib.clang_getCursorBinaryOperatorKind(cursor) == c.ASSIGNMENT:
        left, *_, right = c.children(cursor) or (cursor, cursor)
        if (holder := _holder(left)) is not None:
            yield holder, right
    elif cursor.kind in (c.VARIABLE, c.FIELD, c.PARAMETER):
        yield from ((cursor, value) for value in c.operands(cursor)[-1:])
    elif cursor.kind == c.CONSTRUCTOR:
        pairs = pairwise(c.children(cursor))
        yield from ((lib.clang_getCursorReferenced(name), value) for name, value in pairs if name.kind == c.MEMBER_REF)
    elif cursor.kind == c.INIT_LIST:
        yield from _initialised(c.type_of(cursor), deque(c.operands(cursor)))


def _holder(left: Cursor) -> Cursor | None:
    while left.kind in (c.PARENTHESES, c.SUBSCRIPT, c.UNEXPOSED_EXPR) and (inner := c.operands(left)):
        left = inner[0]
    target = lib.clang_getCursorReferenced(left) if left.kind in (c.DECL_REF, c.MEMBER_ACCESS) else left
    return target if target.kind in (c.VARIABLE, c.FIELD, c.PARAMETER) else None


def _functions_in(value: Cursor) -> Iterator[Cursor]:
    if value.kind == c.DECL_REF:
        if (target := lib.clang_getCursorReferenced(value)).kind in c.FUNCTIONS:
            yield target
        return
    inner = []
    if value.kind in _WRAPPERS:
        inner = c.operands(value)[-1:]
    elif value.kind == c.CONDITIONAL:
        inner = c.operands(value)[1:]
    elif value.kind == c.INIT_LIST and c.element_type(c.type_of(value)).kind != c.RECORD_TYPE:
        inner = c.operands(value)
    for each in inner:
        yield from _functions_in(each)


def _designation(value: Cursor) -> list[Cursor]:
    """For `.a.b = x`: a, b and x. Otherwise nothing."""
    parts = c.children(value) if value.kind == c.UNEXPOSED_EXPR else []
    return parts if len(parts) > 1 and c.type_of(value).kind == c.VOID_TYPE else []


def _members(record: Type) -> list[Cursor]:
    named = [field for field in c.fields(record) if not lib.clang_Cursor_isBitField(field) or c.spelling(field)]
    return [*c.bases(record), *named]


def _initialised(aggregate: Type, values: deque[Cursor]) -> Iterator[tuple[Cursor, Cursor]]:
    """The fields that one pair of braces fills. Inner braces are visited on their own."""
    record = c.element_type(aggregate)
    if record.kind != c.RECORD_TYPE:
        return
    members, position = _members(record), 0
    while values:
        if parts := _designation(values[0]):
            values.popleft()
            names = [lib.clang_getCursorReferenced(part) for part in parts if part.kind == c.MEMBER_REF]
            if names:
                yield names[-1], parts[-1]
                position = 1 + next((n for n, member in enumerate(members) if member.node == names[0].node), position)
        elif aggregate.kind in c.ARRAY_TYPES:
            yield from _fill(None, record, values)
        elif position < len(members):
            yield from _fill(members[position], c.type_of(members[position]), values)
            position += 1
        else:
            return


def _fill(holder: Cursor | None, held: Type, values: deque[Cursor]) -> Iterator[tuple[Cursor, Cursor]]:
    """Take one object's values: one, or several if its braces are left out."""
    given = c.type_of(values[0]).kind
    is_whole = values[0].kind == c.INIT_LIST or given == c.RECORD_TYPE or given in c.ARRAY_TYPES
    parts: list[tuple[Cursor | None, Type]] = []
    if held.kind == c.RECORD_TYPE and not is_whole:
        members = _members(held)[: 1 if lib.clang_getTypeDeclaration(held).kind == c.UNION else None]
        parts = [(member, c.type_of(member)) for member in members]
    elif held.kind in c.ARRAY_TYPES and not is_whole:
        parts = [(holder, lib.clang_getArrayElementType(held))] * min(lib.clang_getArraySize(held), len(values))
    if not parts:
        value = values.popleft()
        if holder is not None and holder.kind == c.FIELD:
            yield holder, value
    for part in parts:
        if values and not _designation(values[0]):
            yield from _fill(*part, values)
