"""A saved file's records at short notice: only the functions that the edit can reach are parsed again.

The bodies of the others are blanked out for clang, and their occurrences are taken from the last full parse.
Another full parse always follows, so in doubt there is simply no sketch.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from xrefd.index.model import (
    FUNCTIONS,
    KIND_MASK,
    Declaration,
    Kind,
    Relation,
    Role,
    Span,
    Symbol,
    Trait,
    make_symbol,
)
from xrefd.index.source import INCLUDES, Source
from xrefd.index.store.record import Contents, Link

_BRACE = re.compile(rb"[{}]")
_SEEN_FROM_OUTSIDE = re.compile(rb"\b(?:auto|consteval|constexpr|template)\b")  # in the head of a function
_BLANKS = bytes(byte if byte in b"\r\n" else 32 for byte in range(256))
_FEWEST_BYTES = 2000  # of bodies, for a sketch to be worth its time


class NoSketch(Exception):
    pass


class _Blanked(Source):
    def __init__(self, real: Source, ranges: list[tuple[int, int]]) -> None:
        data = bytearray(real.data)
        for start, end in ranges:
            data[start:end] = data[start:end].translate(_BLANKS)
        super().__init__(real.path, bytes(data), real.portable_path)
        self._real = real

    def rank(self, offset: int) -> int:
        return self._real.rank(offset)  # so that locals get the symbols that a full parse gives them


class Sketch:
    def __init__(self, old: Source, contents: Contents, new: Source, precompiled: range) -> None:
        """`contents` are those of `old`. The #include lines at the offsets `precompiled` are in a layer."""
        self._old, self._contents, self._new = old, contents, new
        self._start, self._end = _changed_part(old, new)  # in the old text
        self._growth = len(new.data) - len(old.data)
        if self._start < precompiled.stop or self._has_directive(old, self._start, self._end):
            raise NoSketch("a directive has changed")
        if self._has_directive(new, self._start, self._end + self._growth):
            raise NoSketch("a directive is new")
        self._last_line = old.line_at(self._end)
        self._lines_added = new.line_at(self._end + self._growth) - self._last_line
        includes = [(d.start, d.end) for d in old.directives if d.keyword in INCLUDES and d.start in precompiled]
        self._kept = includes + list(self._unaffected_bodies())
        if not includes and sum(end - start for start, end in self._kept) < _FEWEST_BYTES:
            raise NoSketch("too little would be saved")
        self.text = _Blanked(new, [(self._moved(start), self._moved(start) + end - start) for start, end in self._kept])

    @staticmethod
    def _has_directive(source: Source, start: int, end: int) -> bool:
        return any(each.start <= end and start <= each.end for each in source.directives)

    def _moved(self, offset: int) -> int:
        return offset + self._growth if offset > self._start else offset

    def _unaffected_bodies(self) -> Iterator[tuple[int, int]]:
        """Those before the edit, unless it is in their class. Those after it too, if it is inside a body."""
        old, definitions = self._old, [each for each in self._contents.declarations if each.is_definition]
        bodies = sorted(set(filter(None, map(self._private_body, definitions))))
        if any(start <= self._start and self._end <= end and self._stays_whole(start, end) for start, end in bodies):
            first_later_line = old.line_starts[min(self._last_line + 1, len(old.line_starts) - 1)]
            yield from (body for body in bodies if body[1] < self._start or body[0] >= first_later_line)
            return
        line = old.line_at(self._start)
        classes = (d.extent for d in definitions if d.kind == Kind.CLASS and d.extent.line <= line <= d.extent.end_line)
        limit = min((old.offset(*extent[:2]) for extent in classes), default=self._start)
        yield from (body for body in bodies if body[1] < limit)

    def _private_body(self, function: Declaration) -> tuple[int, int] | None:
        """What lies between its braces, if no other code depends on that."""
        if function.kind not in FUNCTIONS or function.traits & Trait.IN_FUNCTION:
            return None
        old, extent = self._old, function.extent
        start, end = old.offset(*extent[:2]), old.offset(*extent[2:])
        opening = _last_block(old.code, start, end)
        if opening is None or _SEEN_FROM_OUTSIDE.search(old.code, start, opening) or b"#" in old.code[start:end]:
            return None
        return None if extent.end_line in old.lines_not_ascii else (opening + 1, end - 1)

    def _stays_whole(self, start: int, end: int) -> bool:
        return _last_block(self._new.code, start - 1, end + 1 + self._growth) == start - 1

    def complete(self, parsed: Contents) -> Contents:
        """From the contents of `text`, those of the real file."""
        old, symbols = self._contents, self._new_symbols()
        edges = [self._old.position(edge) for part in self._kept for edge in part]
        moved_edges = [(self._moved_line(line), column) for line, column in edges]
        inner = [d for d in old.declarations if bisect_right(edges, d.name_span[:2]) % 2]
        declarations = parsed.declarations + [self._moved_declaration(each, symbols) for each in inner]
        kept = self._moved_rows(_rows(old, edges, inside=True), symbols)
        kept[5] = self._new_scopes(kept[5], declarations, symbols)
        if set(kept[0].tolist()) & {d.symbol for d in old.declarations} - {d.symbol for d in declarations}:
            raise NoSketch("a symbol has changed")
        return parsed._replace(
            content=self._new.digest,
            occurrences=list(np.concatenate((_rows(parsed, moved_edges, inside=False), kept), axis=1)),
            declarations=declarations,
            links=[*parsed.links, *self._kept_links(kept, edges, symbols, set(parsed.links))],
            wide=self._new.wide_lines,
        )

    def _kept_links(
        self, kept: NDArray[np.uint64], edges: list[tuple[int, int]], symbols: dict[Symbol, Symbol], found: set[Link]
    ) -> Iterator[Link]:
        """A link has no position, so this goes by where its ends are named."""
        used, rest = set(kept[0].tolist()), _rows(self._contents, edges, inside=False)
        taken, taken_elsewhere = (set(rows[0, rows[4] & Role.ADDRESS > 0].tolist()) for rows in (kept, rest))
        for relation, old_subject, old_object in self._contents.links:
            link = relation, symbols.get(old_subject, old_subject), symbols.get(old_object, old_object)
            if relation != Relation.STORED_IN:
                if link[1] in used and (link[2] in used or relation != Relation.NAMED_BY):
                    yield link
            elif link[1] in taken and link not in found:
                if old_subject in taken_elsewhere:
                    raise NoSketch("a function may no longer be stored")
                yield link

    def carry_over(self, supplement: Contents) -> Contents:
        """What instantiations added outside the edited lines. The rest comes with the full parse."""
        edited = [(self._old.line_at(self._start), 0), (self._last_line + 1, 0)]
        rows = self._moved_rows(_rows(supplement, edited, inside=False), self._new_symbols())
        return supplement._replace(content=self._new.digest, occurrences=list(rows), wide=self._new.wide_lines)

    def _moved_line(self, line: int) -> int:
        return line + self._lines_added if line > self._last_line else line

    def _moved_rows(self, rows: NDArray[np.uint64], symbols: dict[Symbol, Symbol]) -> NDArray[np.uint64]:
        lines = rows[1].view(np.int64)
        lines[lines > self._last_line] += self._lines_added
        rows[0] = np.array([symbols.get(symbol, symbol) for symbol in rows[0].tolist()], np.uint64)
        return rows

    def _moved_declaration(self, declaration: Declaration, symbols: dict[Symbol, Symbol]) -> Declaration:
        name_span, extent = (
            Span(self._moved_line(span.line), span.column, self._moved_line(span.end_line), span.end_column)
            for span in (declaration.name_span, declaration.extent)
        )
        symbol = symbols.get(declaration.symbol, declaration.symbol)
        return replace(declaration, symbol=symbol, name_span=name_span, extent=extent)

    def _new_scopes(
        self, scopes: NDArray[np.uint64], declarations: list[Declaration], symbols: dict[Symbol, Symbol]
    ) -> NDArray[np.uint64]:
        numbers = {(each.symbol, each.name_span): number for number, each in enumerate(declarations, 1)}
        table = np.zeros(len(self._contents.declarations) + 1, np.uint64)
        for scope in set(scopes.tolist()) - {0}:
            moved = self._moved_declaration(self._contents.declarations[scope - 1], symbols)
            if (number := numbers.get((moved.symbol, moved.name_span))) is None:
                raise NoSketch(f"{moved.qualified} is gone")
            table[scope] = number
        return table.take(scopes.view(np.int64))

    def _new_symbols(self) -> dict[Symbol, Symbol]:
        """For those that are known by their place, and come after the edit."""
        old, found = self._old, {}
        for symbol, line, column, length, roles, _ in zip(*self._contents.occurrences, strict=True):
            if line >= self._last_line and roles & Role.DECLARES and (offset := old.offset(line, column)) >= self._end:
                kind, name = symbol & KIND_MASK, old.data[offset : offset + length]
                if symbol == make_symbol(kind, name, old.place_identity(offset)):
                    found[symbol] = make_symbol(kind, name, self._new.place_identity(offset + self._growth))
        return found


def _changed_part(old: Source, new: Source) -> tuple[int, int]:
    before, after = np.frombuffer(old.data, np.uint8), np.frombuffer(new.data, np.uint8)
    start = _common_length(before, after)
    tail = _common_length(before[start:][::-1], after[start:][::-1])
    if old.data == new.data or not new.code.endswith(old.code[len(before) - tail :]):
        raise NoSketch("nothing has changed, or a comment now ends elsewhere")
    return start, len(before) - tail


def _common_length(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> int:
    size = min(len(a), len(b))
    return int(np.append(a[:size] != b[:size], True).argmax())


def _last_block(code: bytes, start: int, end: int) -> int | None:
    """The brace that is closed by the last byte of the range."""
    opened, last = [], None
    for brace in _BRACE.finditer(code, start, end):
        if brace[0] == b"{":
            opened.append(brace.start())
        elif not opened:
            return None
        else:
            last = opened.pop()
    return last if not opened and code[end - 1 : end] == b"}" else None


def _rows(contents: Contents, edges: list[tuple[int, int]], *, inside: bool) -> NDArray[np.uint64]:
    """The occurrences, as columns, inside or outside the ranges that these positions start and end."""
    rows = np.array(contents.occurrences, np.uint64)
    bounds = np.array([line << 32 | column for line, column in edges], np.uint64)
    return rows.compress(bounds.searchsorted(rows[1] << 32 | rows[2], "right") % 2 == inside, axis=1)
