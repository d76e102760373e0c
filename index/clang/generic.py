"""_Generic. The indexer reports all its arms alike, and libclang does not say which one is selected."""

from collections import defaultdict

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.classes import parameter_types
from xrefd.index.clang.unit import Unit
from xrefd.index.model import Role

_NAMES, _CALLS = frozenset({c.DECL_REF}), frozenset({c.CALL})


def settle_selections(unit: Unit, root: Cursor, selections: list[Cursor]) -> None:
    """A function in an arm that is not selected stays a use, but is no call."""
    # Most only pick a type, as in Linux's READ_ONCE.
    selections = [selection for selection in selections if any(map(_names_function, c.operands(selection)[1:]))]
    if not selections:
        return
    callees = {_callee(call).detail for call, _ in c.descendants(root, _CALLS)}
    roles: dict[int, int] = {}  # by the expression that names a function
    for selection in selections:  # outer ones come first
        arms = c.operands(selection)[1:]
        selected = {arm.detail for arm in _selected(selection, arms)}
        for arm in arms:
            if arm.detail not in selected:
                roles.update((name.detail, 0) for name in (arm, *(name for name, _ in c.descendants(arm, _NAMES))))
            elif selection.detail in callees:
                callees.add(_bare(arm).detail)
    # One expansion may name a function several times, and they all share a row.
    places: dict[tuple[int, int], int] = defaultdict(int)
    drafts = {}
    for name, _ in c.descendants(root, _NAMES):
        if (function := lib.clang_getCursorReferenced(name)).kind in c.FUNCTIONS:
            draft, offset = unit.place(c.raw_location(name))
            key = offset, unit.entities.of(function).symbol
            places[key] |= roles.get(name.detail, Role.CALL if name.detail in callees else Role.ADDRESS)
            drafts[key] = draft
    for key, draft in drafts.items():
        if draft and key in draft.rows:
            old, length, owner = draft.rows[key]
            draft.rows[key] = old & ~(Role.CALL | Role.ADDRESS) | places[key], length, owner


def _names_function(arm: Cursor) -> bool:
    return arm.kind != c.C_CAST and lib.clang_getCursorReferenced(_bare(arm)).kind in c.FUNCTIONS


def _selected(selection: Cursor, arms: list[Cursor]) -> list[Cursor]:
    """Those that have the result's type; of several, the ones whose function takes the controlling type."""
    fitting = [arm for arm in arms if c.type_of(arm).node == c.type_of(selection).node] or arms
    wanted = lib.clang_getUnqualifiedType(c.type_of(c.operands(selection)[0])).node
    return [arm for arm in fitting if wanted in parameter_types(lib.clang_getCursorReferenced(_bare(arm)))] or fitting


def _callee(call: Cursor) -> Cursor:
    return _bare(next(iter(c.operands(call)), call))


def _bare(expression: Cursor) -> Cursor:
    """Without parentheses and implicit casts."""
    while expression.kind in (c.UNEXPOSED_EXPR, c.PARENTHESES) and (inner := c.operands(expression)):
        expression = inner[0]
    return expression
