"""Attributes, whose arguments libclang leaves out of the tree."""

import re

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib, text
from xrefd.index.clang.draft import Draft
from xrefd.index.clang.identity import unresolved
from xrefd.index.clang.unit import Unit
from xrefd.index.clang.uses import add_by_name
from xrefd.index.model import Relation, Role, Trait
from xrefd.index.source import IDENTIFIER, KEYWORDS

KINDS = frozenset({c.ATTRIBUTE, c.VISIBILITY_ATTRIBUTE, c.EXPORT_ATTRIBUTE, c.ALIGNED_ATTRIBUTE})

_NAME = re.compile(rb"(?:\w+\s*::\s*)?_*([A-Za-z]\w*?)_*\b")
# With one of these, a symbol is wanted although no code names it.
_KEEPING = frozenset(
    b"used retain unused maybe_unused constructor destructor section visibility dllexport weak interrupt".split()
)
_TAKES_NAMES = re.compile(
    rb"cleanup|alias|ifunc|weakref|malloc|[aA]lign(?:ed|as)|\w*(?:_by|capabilit|lock|acquired_)\w*"
)
_SUPPRESS_INITIALISERS, _TERSE = 6, 17


def add_attribute(unit: Unit, attribute: Cursor, declaration: Cursor) -> None:
    location = c.raw_location(attribute)
    name = _NAME.match(*unit.inclusions.spelled(location))
    if not name or not (name[1] in _KEEPING or _TAKES_NAMES.fullmatch(name[1])):
        return
    draft, offset = unit.place(location)
    home, declared_at = unit.place(c.raw_location(declaration))
    if draft is None or draft is not home:
        return  # inherited from an earlier declaration
    if name[1] in _KEEPING:
        key = declared_at, unit.entities.exactly(declaration).symbol
        if found := draft.declarations.get(key):
            draft.declare(found._replace(traits=found.traits | Trait.KEPT))
    else:
        _add_arguments(unit, draft, name[1], declaration, unit.inclusions.extent(attribute, draft.inclusion, offset))


def _add_arguments(unit: Unit, draft: Draft, name: bytes, declaration: Cursor, extent: tuple[int, int]) -> None:
    roles = Role.CALL if name == b"cleanup" else 0
    # The printed form has macros expanded, so it also shows an argument that only a macro's body spells.
    for arguments in re.findall(rb"%s_*\(((?:[^()]|\([^()]*\))*)\)" % name, _printed(declaration)):
        if arguments.startswith(b"0x"):  # clang prints a list of expressions as their addresses
            arguments = draft.source.code[extent[0] : extent[1]].partition(b"(")[2]
        for word in set(IDENTIFIER.findall(arguments)) - KEYWORDS:
            written = re.compile(rb"\b%s\b" % re.escape(word)).search(draft.source.data, *extent)
            if not written and extent[0] not in draft.expansions:
                continue
            add_argument(unit, draft, written.start() if written else extent[0], word, declaration, roles)


def add_argument(unit: Unit, draft: Draft, offset: int, name: bytes, declaration: Cursor, roles: int) -> None:
    if (target := _look_up(declaration, name)) is not None:
        draft.add(offset, unit.entities.exactly(target), Role.USE | roles)
        return
    add_by_name(draft, offset, name, roles)
    if offset in draft.expansions:
        draft.links.add((Relation.NAMED_BY, unresolved(name).symbol, draft.expansions[offset][1]))


def _printed(declaration: Cursor) -> bytes:
    policy = lib.clang_getCursorPrintingPolicy(declaration)
    for choice in (_SUPPRESS_INITIALISERS, _TERSE):
        lib.clang_PrintingPolicy_setProperty(policy, choice, 1)
    printed = text(lib.clang_getCursorPrettyPrinted(declaration, policy))
    lib.clang_PrintingPolicy_dispose(policy)
    return printed


def _look_up(scope: Cursor, name: bytes) -> Cursor | None:
    """A parameter or member of that name, in or around the declaration."""
    while scope.kind not in c.NAMESPACES and not c.NULL <= scope.kind < c.UNEXPOSED_EXPR:
        for member in c.children(scope):
            if member.kind in (c.PARAMETER, c.FIELD, c.VARIABLE, c.METHOD) and c.spelling(member) == name:
                return member
        scope = lib.clang_getCursorSemanticParent(scope)
    return None
