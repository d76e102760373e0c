"""Gathers what is found in one reading of a file, by offset, and turns it into a record."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import chain, repeat
from operator import add, itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xrefd.index.clang.identity import Entity
from xrefd.index.clang.inclusions import Inclusion
from xrefd.index.clang.places import positions, spans, word_starts
from xrefd.index.clang.stretches import Stretches
from xrefd.index.model import (
    FUNCTIONS,
    KIND_MASK,
    SPECIAL_MEMBERS,
    Declaration,
    Kind,
    Relation,
    Role,
    Span,
    Symbol,
    Trait,
    as_span,
)
from xrefd.index.source import Source
from xrefd.index.store.moving import layout_of
from xrefd.index.store.packing import Numbers, Symbols
from xrefd.index.store.record import Columns, Contents, Link

_NAMED_BY = Relation.NAMED_BY
_DECLARED_KINDS = frozenset(kind for kind in Kind if kind < Kind.UNRESOLVED_NAME)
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


class PlainUses(NamedTuple):
    """Of enumerators and namespaces, where the text spells them. They are the bulk of generated tables."""

    offsets: Numbers
    symbols: Symbols
    lengths: Numbers


class Sign:
    """A pattern that starts with a literal. Looking for that alone is many times quicker."""

    def __init__(self, literal: bytes, rest: bytes = b"") -> None:
        self.literal, self.pattern = literal, re.compile(re.escape(literal) + rest)


class Draft:
    def __init__(self, inclusion: Inclusion) -> None:
        self.inclusion = inclusion
        self.source = inclusion.source
        self._data = inclusion.source.data
        self.has_generated_scopes = False  # only then can an owner say more than a position does
        self.expansions: dict[int, tuple[int, Symbol]] = {}  # by offset: the length of a macro's name, the macro
        self.expanded = Stretches()  # the outermost macros with their arguments
        self.rows: dict[tuple[int, Symbol], tuple[int, int, Symbol]] = {}  # by offset and symbol: roles, length, owner
        self.plain_uses: PlainUses | None = None  # in a large file, these are not among the rows
        self.declarations: dict[tuple[int, Symbol], Found] = {}
        self.special_members: set[int] = set()  # where constructors and destructors are declared
        self.notable: list[int] = []  # where the walk has more to find: a function's address, or a macro's .x = 1
        self.links: set[Link] = set()
        self.mentions: set[Symbol] = set()
        self.inactive: list[tuple[int, int]] = []
        self.signatures: dict[Symbol, tuple[bytes, ...]] = {}  # the classes and enums that an overload takes
        self.outer_scope: Declaration | None = None  # the declaration that has this file's #include inside it

    @cached_property
    def unskipped(self) -> Stretches:
        return Stretches(self.inclusion.skipped).complement(len(self._data))

    def search(self, sign: Sign) -> Iterator[re.Match[bytes]]:
        """Only in what the preprocessor kept, which of a generated file is often a small part."""
        code = self.source.code
        for start, end in self.unskipped:
            if code.find(sign.literal, start, end) >= 0:
                yield from sign.pattern.finditer(code, start, end)

    def _row_offsets(self) -> Numbers:
        return np.fromiter(map(itemgetter(0), self.rows), np.int64, len(self.rows))

    def covered(self) -> NDArray[np.bool_]:
        """For each offset, whether an occurrence starts there."""
        covered = np.zeros(len(self._data) + 1, np.bool_)
        covered[self._row_offsets()] = True
        if self.plain_uses is not None:
            covered[self.plain_uses.offsets] = True
        return covered

    def uncovered_words(self, stretches: Stretches) -> Numbers:
        """The offsets of the identifiers there at which no occurrence starts."""
        starts = word_starts(self.source, stretches)
        return starts.compress(~self.covered()[starts])

    def add(self, offset: int, entity: Entity, roles: int, owner: Symbol = 0) -> int:
        """Record an occurrence, and return its length. `owner` is its function, where clang says."""
        if offset in self.expansions:
            length, macro = self.expansions[offset]
            roles |= Role.EXPANDED
            if roles & Role.USE and entity.kind in _DECLARED_KINDS:
                self.links.add((_NAMED_BY, entity.symbol, macro))
        elif self._data.startswith(entity.name, offset):
            length = len(entity.name)
        else:
            length, roles = self._unspelled(offset, entity, roles)
        key = offset, entity.symbol
        if key in self.rows:
            self.put(offset, length, entity.symbol, roles, owner)
        else:
            self.rows[key] = roles, length, owner
        return length

    def put(self, offset: int, length: int, symbol: Symbol, roles: int, owner: Symbol = 0) -> None:
        key = offset, symbol
        if known := self.rows.get(key):
            # One expansion can make several functions. The least stands for them, whichever came first.
            roles, owner = roles | known[0], min(owner, known[2]) or owner or known[2]
        self.rows[key] = roles, length, owner

    def _unspelled(self, offset: int, entity: Entity, roles: int) -> tuple[int, int]:
        data = self.source.data
        special = entity.kind in SPECIAL_MEMBERS or entity.name.startswith(b"operator")
        if special and entity.kind != Kind.CONSTRUCTOR and (spaced := _OPERATOR_NAME.match(data, offset)):
            return len(spaced[0].splitlines()[0]), roles
        token = _TOKEN.match(data, offset)
        hidden = roles & Role.IMPLICIT or (Role.IMPLICIT if special and roles & Role.USE else Role.EXPANDED)
        return len(token[0]) if token else 0, roles | hidden

    def declare(self, found: Found) -> None:
        self.declarations[found.offset, found.symbol] = found
        self.has_generated_scopes |= found.is_scope and found.start in self.expansions
        if found.symbol & KIND_MASK in SPECIAL_MEMBERS:
            self.special_members.add(found.offset)

    def _by_extent(self) -> list[Found]:
        return sorted(self.declarations.values(), key=lambda f: (f.start, -f.end, f.symbol))

    def scope_finder(self) -> Callable[[int], int]:
        """From an offset to that of the innermost scope's name. Outside all scopes, it stays as it is."""
        found = self._by_extent()
        edges, scopes = _flatten(found, 0)
        return lambda offset: found[scope - 1].offset if (scope := scopes[bisect_right(edges, offset) - 1]) else offset

    def contents(self, *, supplement: bool = False) -> tuple[Contents, dict[int, Declaration]]:
        """The record's contents, and the declaration around each #include that lies inside one."""
        source = self.source
        found = self._by_extent()
        declarations = _declarations(source, found)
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

    def _merge_plain_uses(self) -> None:
        """Those at the place of some row become rows, so that none is there twice."""
        if (plain := self.plain_uses) is not None:
            is_shared = np.isin(plain.offsets, self._row_offsets())
            for offset, symbol, length in zip(*(column[is_shared].tolist() for column in plain), strict=True):
                self.put(offset, length, symbol, Role.USE)
            rest = ~is_shared
            self.plain_uses = PlainUses(plain.offsets[rest], plain.symbols[rest], plain.lengths[rest])

    def _occurrences(self, found: list[Found], edges: list[int], scopes: list[int]) -> Columns:
        self._merge_plain_uses()
        offsets, symbols = _columns(self.rows, 2)
        roles, lengths, owners = _columns(self.rows.values(), 3)
        if (plain := self.plain_uses) is not None:
            offsets, symbols, lengths = map(_joined, (offsets, symbols, lengths), plain)
            roles = _joined(roles, np.full(len(plain.offsets), Role.USE))
        starts = offsets.view(np.int64)
        in_scopes = np.take(scopes, np.searchsorted(edges, starts, "right") - 1)
        if self.has_generated_scopes:
            # Position alone cannot tell apart the functions that one macro expansion makes.
            made = {f.symbol: (n, f) for n, f in enumerate(found, 1) if f.is_scope and f.start in self.expansions}
            for row, ((offset, _), owner) in enumerate(zip(self.rows, owners.tolist(), strict=True)):
                if owner in made and made[owner][1].start <= offset <= made[owner][1].end:
                    in_scopes[row] = made[owner][0]
        return symbols, *spans(self.source, starts, lengths.view(np.int64)), roles, in_scopes


def _columns(rows: Collection[tuple[int, ...]], width: int) -> Symbols:
    return np.fromiter(chain.from_iterable(rows), np.uint64, width * len(rows)).reshape(-1, width).T


def _joined(first: Symbols, second: NDArray[np.integer[Any]]) -> Symbols:
    return np.concatenate((first, second.view(np.uint64)))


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


def _declarations(source: Source, found: list[Found]) -> list[Declaration]:
    if not found:
        return []
    symbols, names, traits, offsets, lengths, starts, ends, _ = zip(*found, strict=True)
    places = np.array((offsets, lengths, starts, ends), np.int64)
    lines, columns, sizes = (column.tolist() for column in spans(source, places[0], places[1]))
    name_spans = map(as_span, zip(lines, columns, lines, map(add, columns, sizes), strict=True))
    extents = map(as_span, np.array((*positions(source, places[2]), *positions(source, places[3]))).T.tolist())
    texts = [name.decode(errors="replace") for name in names]
    return list(map(Declaration, symbols, texts, traits, repeat(source.path), name_spans, extents))


def _borrowed(scope: Declaration, path: str) -> Declaration:
    nowhere = Span(0, 0, 0, 0)
    return Declaration(scope.symbol, scope.qualified, scope.traits | Trait.BORROWED, path, nowhere, nowhere)
