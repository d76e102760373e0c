"""Cuts each reading of a file at its #include lines. A layer changes the order of the pieces, and nothing else."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

from xrefd.index.layers.layer import Visit
from xrefd.index.layers.search import header_name
from xrefd.index.model import KIND_MASK, Kind, Role, Symbol, Trait, split_qualified
from xrefd.index.source import IDENTIFIER, INCLUDES, Directive, Macro, Source, once_per_source, words
from xrefd.index.store.record import Record

_LOOKED_UP = frozenset({Kind.FUNCTION, Kind.CLASS, Kind.ENUM, Kind.TYPEDEF, Kind.VARIABLE, Kind.UNRESOLVED_NAME})
_NOT_AT_NAMESPACE_SCOPE = Trait.MEMBER | Trait.IN_FUNCTION | Trait.BORROWED
_TESTS = frozenset({b"ifdef", b"ifndef", b"elifdef", b"elifndef"})
_INERT = _TESTS | {b"define", b"undef", b"else", b"endif"}
_INVOKED = re.compile(rb"\b(\w++)\s*(?=\()|[(,]\s*(\w++)\s*(?=[,)])")
_USING = re.compile(rb"using(?<!\wusing)\s+(?:namespace\s+(?:\w*\s*::\s*)*(\w+)|(?:\w*\s*::\s*)+(\w+))\s*;")
_STACKED_MACRO = re.compile(rb'\s*p(?:ush|op)_macro\s*\(\s*"(\w+)"')


class Setting(NamedTuple):
    """The last thing that a segment does to a macro."""

    source: Source
    macro: Macro | None  # None after #undef
    system: bool
    first: int  # the offset of the segment's first directive on this macro


class Declared(NamedTuple):
    """A declaration at namespace scope."""

    name: bytes
    namespace: bytes  # the innermost
    signature: tuple[bytes, ...] | None
    defines: bool


class Segment:
    def __init__(self, source: Source, ranges: list[tuple[int, int]], system: bool, visit: Visit | None = None) -> None:
        self.source = source
        self.visit = visit
        self.system = system
        self.bit = 0  # its place in sets of segments, once it has one
        self.load_symbols: Callable[[], None] = lambda: None  # fills the collections below
        self._ranges = ranges  # the active parts
        self._arguments: dict[bytes, set[bytes]] = {}
        self.declares: dict[Symbol, Declared] = {}
        self.statics: set[Symbol] = set()  # among those
        self.binds: dict[Symbol, bool] = {}  # what name lookup found here, and whether always after a qualifier
        self.opens: set[bytes] = set()  # namespaces
        self.usings: set[tuple[bytes, bytes]] = set()  # the namespace that has a `using`, and what that names

    def _directives(self) -> Iterator[Directive]:
        directives = self.source.directives
        for start, end in self._ranges:
            first = bisect_left(directives, start, key=lambda directive: directive.start)
            yield from directives[first : bisect_left(directives, end, first, key=lambda directive: directive.start)]

    @cached_property
    def settings(self) -> dict[bytes, Setting]:
        source, found = self.source, dict[bytes, Setting]()
        for directive in self._directives():
            if directive.keyword in (b"define", b"undef"):
                name = IDENTIFIER.search(source.code, directive.body, directive.end)
                macro = source.macros.get(name.start()) if name else None
                word, first = name[0] if name else b"", directive.start
            elif directive.keyword == b"pragma" and (stacked := _STACKED_MACRO.match(source.data, directive.body)):
                # Its result depends on the state before it, so it counts as a reader and a definition of its own.
                word, macro, first = stacked[1], Macro(stacked[1], 0, None, directive.body, directive), directive.end
            else:
                continue
            found[word] = Setting(source, macro, self.system, found[word].first if word in found else first)
        return found

    @cached_property
    def _pieces(self) -> list[tuple[int, int]]:
        """The ranges without the directives that expand nothing."""
        return self._without([d for d in self._directives() if d.keyword in _INERT or self._is_plain(d)])

    @cached_property
    def tested(self) -> set[bytes]:
        """The macros of which it asks only whether they are defined."""
        code = self.source.code
        return words(b" ".join(code[d.body : d.end] for d in self._directives() if d.keyword in _TESTS))

    def _without(self, directives: list[Directive]) -> list[tuple[int, int]]:
        edges = [edge for directive in directives for edge in (directive.start, directive.end)]
        edges = sorted(edges + [edge for bounds in self._ranges for edge in bounds])
        return list(zip(edges[::2], edges[1::2], strict=True))

    def _is_plain(self, directive: Directive) -> bool:
        return directive.keyword in INCLUDES and header_name(self.source, directive) is not None

    def words_before(self, offset: int = 1 << 62) -> set[bytes]:
        source = self.source
        found = words(b" ".join([source.code[start : min(end, offset)] for start, end in self._pieces]))
        return found | {name for name, setting in self.settings.items() if setting.macro and not setting.macro.offset}

    @cached_property
    def invoked(self) -> set[bytes]:
        """The names that are followed by arguments, passed to what may be a macro, or used in a directive."""
        code = self.source.code
        in_code = (a or b for piece in self._pieces for a, b in _INVOKED.findall(code, *piece))
        return {
            *in_code,
            *words(b" ".join(code[d.body : d.end] for d in self._directives() if d.keyword not in _INERT)),
        }

    def template_arguments(self, template: bytes) -> set[bytes]:
        """The words that follow `template<`."""
        if template not in self._arguments:
            use = re.compile(rb"%s\s*<([^;{]*)" % re.escape(template))
            found = (text for piece in self._pieces for text in use.findall(self.source.code, *piece))
            self._arguments[template] = words(b" ".join(found))
        return self._arguments[template]

    @cached_property
    def is_blank(self) -> bool:
        code = self.source.code
        return not self.settings and not self.tested and not any(code[start:end].strip() for start, end in self._pieces)

    @cached_property
    def has_code(self) -> bool:
        """Whether there is anything besides directives."""
        return any(self.source.code[start:end].strip() for start, end in self._without(list(self._directives())))

    @cached_property
    def file_name_words(self) -> set[bytes]:
        """The macros that may supply a header's name, where the text of a string does matter."""
        code = self.source.code
        lines = (code[d.body : d.end] for d in self._directives() if not self._is_plain(d) and d.keyword != b"define")
        computed = [code[d.body : d.end] for d in self._directives() if d.keyword in INCLUDES and not self._is_plain(d)]
        return words(b" ".join([*computed, *(line for line in lines if b"__has_include" in line)]))


def cut(visit: Visit, record: Record, source: Source) -> list[Segment]:
    """One segment up to and including each #include line, and one after the last."""
    starts = source.line_starts
    bounds = [0, *(include.line + 1 for include in visit.includes), len(starts) - 1]
    segments = []
    for first, end in pairwise(bounds):
        ranges, line = [], first
        for skip_from, skip_to in record.inactive:
            if first <= skip_from < end:
                ranges.append((starts[line], starts[skip_from]))
                line = min(skip_to, end)
        ranges.append((starts[line], starts[end]))
        segments.append(Segment(source, ranges, record.system, visit))
    # Most of a main file stays where it is, and its symbols are never asked for.
    for number, segment in enumerate(segments):
        segment.load_symbols = partial(_add_symbols, segment, range(bounds[number], bounds[number + 1]), visit, record)
    return segments


def _add_symbols(segment: Segment, lines: range, visit: Visit, record: Record) -> None:
    if not segment.has_code:
        return
    symbols = record.symbols
    for place, traits, start, size, line, *_ in record.declared:
        symbol = symbols[place]
        kind = symbol & KIND_MASK
        if kind == Kind.NAMESPACE:
            segment.opens.add(bytes(record.names[start : start + size]).rpartition(b"::")[2])
        elif line in lines and kind in _LOOKED_UP and not traits & _NOT_AT_NAMESPACE_SCOPE:
            owner, name = split_qualified(str(record.names[start : start + size], "utf-8"))
            defines = traits & Trait.DEFINITION or (symbol in segment.declares and segment.declares[symbol].defines)
            namespace = owner.rpartition("::")[2].encode()
            segment.declares[symbol] = Declared(name.encode(), namespace, visit.signatures.get(symbol), bool(defines))
            if traits & Trait.INTERNAL:
                segment.statics.add(symbol)
    if not record.system:
        _add_bindings(segment, lines, record)
        if _usings(segment.source):
            _add_usings(segment, lines, record)


def _add_bindings(segment: Segment, lines: range, record: Record) -> None:
    source, binds = segment.source, segment.binds
    declared_at = {row[4:6] for row in record.declared}  # a specialisation's name also counts as a use of its template
    for symbol, (line, column, _, roles, _) in record.occurrences():
        if line in lines and roles & Role.USE and binds.get(symbol, True) and _is_looked_up(symbol & KIND_MASK, roles):
            offset = source.line_starts[line] + column
            if symbol & KIND_MASK != Kind.CLASS or (line, column) not in declared_at:
                binds[symbol] = source.data[offset - 2 : offset] == b"::"


def _is_looked_up(kind: int, roles: int) -> bool:
    """A member operator competes with the free ones. No other member does."""
    return kind in _LOOKED_UP or (kind == Kind.METHOD and bool(roles & Role.IMPLICIT))


@once_per_source
def _usings(source: Source) -> list[tuple[int, bytes]]:
    """The line of each, and what it names."""
    return [(source.line_at(using.start()), using[1] or using[2]) for using in _USING.finditer(source.code)]


def _add_usings(segment: Segment, lines: range, record: Record) -> None:
    source, symbols = segment.source, record.symbols
    scopes = (scope for scope, row in enumerate(record.declared, 1) if symbols[row[0]] & KIND_MASK == Kind.NAMESPACE)
    namespaces = list(map(record.declaration, scopes))
    for line, name in _usings(source):
        if line < lines.stop and not any(first <= line < end for first, end in record.inactive):
            segment.opens.add(name)
            if line in lines and not any(row[4] for _, row in record.on_line(line)):
                around = [d for d in namespaces if d.extent.line <= line <= d.extent.end_line]
                home = max(around, key=lambda namespace: namespace.extent).name.encode() if around else b""
                segment.usings.add((home, name))
