"""A record: everything found in one reading of one file, packed and immutable.

A header can mean different things in different units, so a file may have several records.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, repeat
from operator import sub
from struct import Struct as Packer
from typing import Any, NamedTuple, TypeAlias

import msgspec

from xrefd.index.model import KIND_MASK, NAME_SHIFT, Declaration, Kind, Symbol, as_span

# line, column, length, roles, scope. The scope is 1 + the number of the enclosing declaration, or 0.
Row: TypeAlias = tuple[int, int, int, int, int]
Link: TypeAlias = tuple[int, Symbol, Symbol]  # a Relation, its subject and its object
Columns: TypeAlias = Sequence[Any]  # six lists or arrays: the symbols, then each part of their Rows


def as_columns(occurrences: Iterable[tuple[int, ...]]) -> Columns:
    return list(zip(*occurrences, strict=True)) or [()] * 6


class Contents(NamedTuple):
    """A record before packing."""

    path: str
    content: int  # the digest of the file's bytes
    occurrences: Columns
    declarations: list[Declaration]
    links: Iterable[Link] = ()
    inactive: Sequence[tuple[int, int]] = ()  # lines that the preprocessor skipped: the first, and the one after
    mentions: Iterable[Symbol] = ()  # symbols to be found here although they have no occurrence
    wide: dict[int, bytes] = {}  # noqa: RUF012 - the lines that are not ASCII, to convert columns without the file
    system: bool = False
    supplement: bool = False  # holds only what template instantiations added to the file's other records
    shares_locals: bool = False  # a function here continues in another file, or the other way round
    layout: bytes = b""  # for a header: see xrefd.index.store.moving


@cache
def _packer(layout: str) -> Packer:
    return Packer(layout)


class Table(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Rows of numbers, each column as narrow as its largest value allows."""

    layout: str
    data: memoryview

    def __len__(self) -> int:
        return len(self.data) // _packer(self.layout).size

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return _packer(self.layout).iter_unpack(self.data)

    def __getitem__(self, number: int) -> tuple[Any, ...]:
        packer = _packer(self.layout)
        return packer.unpack_from(self.data, number * packer.size)

    def between(self, start: int, stop: int) -> list[Any]:
        packer = _packer(self.layout)
        return list(packer.iter_unpack(self.data[start * packer.size : stop * packer.size]))

    def matching(self, column: int, value: int) -> Iterator[int]:
        """The numbers of the rows that hold `value`, found by a byte search."""
        if not self.data:
            return
        cell, size = _packer("=" + self.layout[column + 1]), _packer(self.layout).size
        if value >> 8 * cell.size:
            return
        data, wanted, lead = bytes(self.data), cell.pack(value), _packer(self.layout[: column + 1]).size
        found = data.find(wanted, lead)
        while found >= 0:
            number, stray = divmod(found - lead, size)
            if not stray:
                yield number
            found = data.find(wanted, lead + (number + 1) * size)


class Record(msgspec.Struct, array_like=True, frozen=True, gc=False):
    raw_path: bytes
    content: int
    symbol_data: memoryview  # sorted; the tables name a symbol by its place here
    starts: Table  # for each symbol, its first row; then the number of rows
    rows: Table  # sorted by symbol, then by position
    declared: Table  # symbol, traits, where its name is in `names` and how long, name's span, extent
    names: memoryview  # qualified names, each ended by a newline
    links: Table
    inactive: list[tuple[int, int]]
    wide: dict[int, bytes]
    system: bool
    supplement: bool
    shares_locals: bool
    layout: memoryview

    @property
    def path(self) -> str:
        return self.raw_path.decode(errors="surrogateescape")

    @property
    def symbols(self) -> Sequence[Symbol]:
        return self.symbol_data.cast("Q")

    @property
    def _starts(self) -> Sequence[int]:
        return self.starts.data.cast(self.starts.layout[1])  # type: ignore[call-overload, no-any-return]

    def place_of(self, symbol: Symbol) -> int:
        """The symbol's place in `symbols`, or -1."""
        symbols = self.symbol_data.cast("Q")
        place = bisect_left(symbols, symbol)
        return place if place < len(symbols) and symbols[place] == symbol else -1

    def symbols_named(self, name_hash: int) -> Sequence[Symbol]:
        symbols = self.symbols
        return symbols[
            bisect_left(symbols, name_hash << NAME_SHIFT) : bisect_left(symbols, name_hash + 1 << NAME_SHIFT)
        ]

    def rows_of(self, symbol: Symbol) -> list[Row]:
        place = self.place_of(symbol)
        if place < 0:
            return []
        starts = self._starts
        return self.rows.between(starts[place], starts[place + 1])

    def rows_by_symbol(self, is_wanted: Callable[[Symbol], bool]) -> Iterator[tuple[Symbol, list[Row]]]:
        starts = self._starts
        wanted = (each for each in zip(self.symbols, starts, starts[1:], strict=False) if is_wanted(each[0]))
        return ((symbol, self.rows.between(start, stop)) for symbol, start, stop in wanted)

    def _with_symbols(self, numbers: Iterable[int]) -> Iterator[tuple[Symbol, Row]]:
        symbols, starts = self.symbols, self._starts
        for number in numbers:
            yield symbols[bisect_left(starts, number + 1) - 1], self.rows[number]

    def on_line(self, line: int) -> Iterator[tuple[Symbol, Row]]:
        return self._with_symbols(self.rows.matching(0, line))

    def in_scope(self, scope: int) -> Iterator[tuple[Symbol, Row]]:
        return self._with_symbols(self.rows.matching(4, scope))

    def occurrences(self) -> Iterator[tuple[Symbol, Row]]:
        starts = self._starts
        owners = chain.from_iterable(map(repeat, self.symbols, map(sub, starts[1:], starts)))
        return zip(owners, self.rows, strict=True)

    def qualified_name(self, scope: int) -> str:
        start, length = self.declared[scope - 1][2:4]
        return str(self.names[start : start + length], "utf-8", "replace")

    def scope_symbol(self, scope: int) -> Symbol:
        return self.symbols[self.declared[scope - 1][0]] if scope else 0

    def declaration(self, scope: int) -> Declaration:
        row = self.declared[scope - 1]
        place, traits, start, size, line, column, length = row[:7]
        name = str(self.names[start : start + size], "utf-8", "replace")
        name_span = as_span((line, column, line, column + length))
        return Declaration(self.symbols[place], name, traits, self.path, name_span, as_span(row[7:]))

    def scopes_of(self, symbol: Symbol) -> list[int]:
        """The scope number of each of the symbol's declarations."""
        place, declared = self.place_of(symbol), self.declared
        if place < 0:
            return []
        first = bisect_left(declared, (place,))
        return list(range(first + 1, bisect_left(declared, (place + 1,), first) + 1))

    def declarations(self) -> list[Declaration]:
        return [self.declaration(scope) for scope in range(1, len(self.declared) + 1)]

    def linked(self, symbol: Symbol, relation: int, *, as_subject: bool) -> list[Symbol]:
        """The symbols at the other end of the relation."""
        place = self.place_of(symbol)
        if place < 0:
            return []
        this, other = (1, 2) if as_subject else (2, 1)
        links = map(self.links.__getitem__, self.links.matching(this, place))
        return [self.symbols[link[other]] for link in links if link[0] == relation]

    def searchable_symbols(self) -> Iterable[Symbol]:
        """The symbols that another file might look for here."""
        return self.symbols if self.shares_locals else [s for s in self.symbols if s & KIND_MASK < Kind.LOCAL]

    def unpack(self) -> Contents:
        symbols = self.symbols
        return Contents(
            self.path,
            self.content,
            as_columns((symbol, *row) for symbol, row in self.occurrences()),
            self.declarations(),
            [(relation, symbols[subject], symbols[target]) for relation, subject, target in self.links],
            self.inactive,
            [symbol for symbol in symbols if symbol & KIND_MASK == Kind.INACTIVE_NAME],
            self.wide,
            self.system,
            self.supplement,
            self.shares_locals,
            bytes(self.layout),
        )


decode_record = msgspec.msgpack.Decoder(Record).decode
