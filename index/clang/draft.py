"""Gathers what is found in one reading of a file, by offset, and turns it into a record."""

import re
from bisect import bisect_right
from typing import NamedTuple

from xrefd.index.clang.identity import Entity
from xrefd.index.clang.inclusions import Inclusion
from xrefd.index.model import FUNCTIONS, KIND_MASK, Declaration, Kind, Relation, Role, Span, Symbol, Trait
from xrefd.index.source import Source
from xrefd.index.store.moving import layout_of
from xrefd.index.store.record import Contents, Link

_TOKEN = re.compile(rb"""[\w$\x80-\xff]+|->|[-+*/%^&|~!=<>]{1,3}|.""", re.DOTALL)
_OPERATOR_NAME = re.compile(rb"""operator\b(?:\s*(?:\(\s*\)|\[\s*\]|""\s*\w+|[-+*/%^&|~!=<>,]+))?|~\s*\w+""")


class Found(NamedTuple):
    """A declaration, in offsets."""

    symbol: Symbol
    qualified: bytes
    traits: int
    offset: int
    length: int
    start: int
    end: int
    is_scope: bool  # uses inside it are grouped under it


class Draft:
    def __init__(self, inclusion: Inclusion) -> None:
        self.inclusion = inclusion
        self.source = inclusion.source
        self.expansions: dict[int, tuple[int, Symbol]] = {}  # by offset: the length of a macro's name, the macro
        self.rows: dict[tuple[int, Symbol], tuple[int, int, Symbol]] = {}  # by offset and symbol: roles, length, owner
        self.declarations: dict[tuple[int, Symbol], Found] = {}
        self.special_members: set[int] = set()  # where constructors and destructors are declared
        self.links: set[Link] = set()
        self.mentions: set[Symbol] = set()
        self.inactive: list[tuple[int, int]] = []
        self.signatures: dict[Symbol, tuple[bytes, ...]] = {}  # the classes and enums that an overload takes
        self.outer_scope: Declaration | None = None  # the declaration that has this file's #include inside it

    def add(self, offset: int, entity: Entity, roles: int, owner: Symbol = 0) -> int:
        """Record an occurrence, and return its length. `owner` is its function, where clang says."""
        name = entity.name
        if offset in self.expansions:
            length, macro = self.expansions[offset]
            roles |= Role.EXPANDED
            if roles & Role.USE and entity.kind < Kind.UNRESOLVED_NAME:
                self.links.add((Relation.NAMED_BY, entity.symbol, macro))
        elif self.source.data.startswith(name, offset):
            length = len(name)
        else:
            length, roles = self._unspelled(offset, entity, roles)
        self.put(offset, length, entity.symbol, roles, owner)
        return length

    def put(self, offset: int, length: int, symbol: Symbol, roles: int, owner: Symbol = 0) -> None:
        key = offset, symbol
        if known := self.rows.get(key):
            # One expansion can make several functions. The least stands for them, whichever came first.
            roles, owner = roles | known[0], min(owner, known[2]) or owner or known[2]
        self.rows[key] = roles, length, owner

    def _unspelled(self, offset: int, entity: Entity, roles: int) -> tuple[int, int]:
        data = self.source.data
        special = entity.kind in (Kind.CONSTRUCTOR, Kind.DESTRUCTOR) or entity.name.startswith(b"operator")
        if special and entity.kind != Kind.CONSTRUCTOR and (spaced := _OPERATOR_NAME.match(data, offset)):
            return len(spaced[0].splitlines()[0]), roles
        token = _TOKEN.match(data, offset)
        hidden = roles & Role.IMPLICIT or (Role.IMPLICIT if special and roles & Role.USE else Role.EXPANDED)
        return len(token[0]) if token else 0, roles | hidden

    def declare(self, found: Found) -> None:
        self.declarations[found.offset, found.symbol] = found
        if found.symbol & KIND_MASK in (Kind.CONSTRUCTOR, Kind.DESTRUCTOR):
            self.special_members.add(found.offset)

    def contents(self, *, supplement: bool = False) -> tuple[Contents, dict[int, Declaration]]:
        """The record's contents, and the declaration around each #include that lies inside one."""
        source = self.source
        found = sorted(self.declarations.values(), key=lambda f: (f.start, -f.end, f.symbol))
        declarations = [_declaration(source, each) for each in found]
        outer = 0
        if self.outer_scope:
            declarations.append(_borrowed(self.outer_scope, source.path))
            outer = len(declarations)
        edges, scopes = _flatten(found, outer)
        occurrences = self._occurrences(found, edges, scopes)
        around = {offset: scopes[bisect_right(edges, offset) - 1] for offset, _ in self.inclusion.includes}
        enclosing = {offset: declarations[scope - 1] for offset, scope in around.items() if scope}
        continues = any(scope.kind in FUNCTIONS for scope in (*enclosing.values(), self.outer_scope) if scope)
        contents = Contents(
            source.path,
            source.digest,
            occurrences,
            declarations,
            self.links,
            self.inactive,
            self.mentions,
            source.wide_lines,
            self.inclusion.system,
            supplement,
            continues,
            b"" if supplement or self.inclusion.system or self.inclusion.parent is None else layout_of(source),
        )
        return contents, enclosing

    def _occurrences(
        self, found: list[Found], edges: list[int], scopes: list[int]
    ) -> list[tuple[Symbol, int, int, int, int, int]]:
        source, starts = self.source, self.source.line_starts
        functions = {each.symbol: (number, each) for number, each in enumerate(found, 1) if each.is_scope}
        occurrences = []
        for (offset, symbol), (roles, length, owner) in self.rows.items():
            # Position alone cannot tell apart the functions that one macro expansion makes.
            scope, function = functions.get(owner, (0, None))
            if function is None or not function.start <= offset <= function.end:
                scope = scopes[bisect_right(edges, offset) - 1]
            if source.is_ascii:
                line = bisect_right(starts, offset) - 1
                column = offset - starts[line]
            else:
                line, column = source.position(offset)
                length = source.position(offset + length)[1] - column
            occurrences.append((symbol, line, column, max(length, 0), roles, scope))
        return occurrences


def _flatten(found: list[Found], outer: int) -> tuple[list[int], list[int]]:
    """The offsets at which the innermost scope changes, and that scope's number from each on."""
    edges, scopes = [0], [outer]
    open_scopes = [(1 << 62, outer)]

    def close_until(offset: int) -> None:
        while open_scopes[-1][0] <= offset:
            edges.append(max(open_scopes.pop()[0], edges[-1]))
            scopes.append(open_scopes[-1][1])

    for number, each in enumerate(found, 1):
        if each.is_scope:
            close_until(each.start)
            open_scopes.append((each.end, number))
            edges.append(each.start)
            scopes.append(number)
    close_until(1 << 61)
    return edges, scopes


def _declaration(source: Source, found: Found) -> Declaration:
    position = source.position
    line, column = position(found.offset)
    end = column + found.length if source.is_ascii else max(position(found.offset + found.length)[1], column)
    extent = Span(*position(found.start), *position(found.end))
    name = found.qualified.decode(errors="replace")
    return Declaration(found.symbol, name, found.traits, source.path, Span(line, column, line, end), extent)


def _borrowed(scope: Declaration, path: str) -> Declaration:
    nowhere = Span(0, 0, 0, 0)
    return Declaration(scope.symbol, scope.qualified, scope.traits | Trait.BORROWED, path, nowhere, nowhere)
