"""What one question sees: a snapshot of the index, and the text of files."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from xrefd.index.model import KIND_MASK, SCOPES, Declaration, Symbol, Trait
from xrefd.index.source import Source
from xrefd.index.stamps import Stamp, is_settled, stamp_of
from xrefd.index.store.entries import UnitKey
from xrefd.index.store.record import Record
from xrefd.index.store.snapshot import Loaded, Snapshot

T = TypeVar("T")


@lru_cache(maxsize=8)
def _read_settled(path: str, stamp: Stamp) -> Source:
    return Source.read(path)


class Memory:
    """Answers that hold for as long as the store and the open buffers stay as they are."""

    def __init__(self) -> None:
        self.records = Loaded()
        self.declarations: dict[Symbol, list[Declaration]] = {}
        self.readings: dict[str, list[Record]] = {}
        self.wide_lines: dict[str, dict[int, bytes]] = {}
        self.derived: dict[Hashable, Any] = {}

    @property
    def size(self) -> int:
        return len(self.declarations) + len(self.wide_lines) + 100 * len(self.readings) + 20 * len(self.derived)


class View:
    def __init__(
        self, index: Snapshot, buffers: Mapping[str, Source] | None = None, memory: Memory | None = None
    ) -> None:
        self.index = index
        self.memory = memory or Memory()
        self.checkpoint: Callable[[], None] = lambda: None  # long loops call it; it raises to cancel the question
        self._buffers = buffers or {}
        self._sources = dict(self._buffers)

    def source(self, path: str) -> Source:
        if path not in self._sources:
            try:
                stamp = stamp_of(path)
                self._sources[path] = _read_settled(path, stamp) if is_settled(stamp) else Source.read(path)
            except OSError:
                self._sources[path] = Source(path, b"")  # it will leave the index in a moment
        return self._sources[path]

    def forget_text(self, path: str) -> None:
        """For an answer that goes through thousands of files."""
        if path not in self._buffers:
            self._sources.pop(path, None)

    def line(self, path: str, number: int) -> str:
        return self.source(path).line(number)

    def readings(self, path: str) -> list[Record]:
        """The file's records, without those that instantiations added."""
        known = self.memory.readings
        if path not in known:
            known[path] = list(self.index.records_of(path, supplements=False).values())
        return known[path]

    def wide_lines(self, path: str) -> dict[int, bytes]:
        known = self.memory.wide_lines
        if path not in known:
            known[path] = next((record.wide for record in self.index.records_of(path, supplements=False).values()), {})
        return known[path]

    def declarations(self, symbol: Symbol) -> list[Declaration]:
        known = self.memory.declarations
        if symbol not in known:
            records = self.index.records_declaring(symbol).values()
            found = (record.declaration(scope) for record in records for scope in record.scopes_of(symbol))
            known[symbol] = [declaration for declaration in found if not declaration.traits & Trait.BORROWED]
        return known[symbol]

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        known = self.memory.derived
        if key not in known:
            known[key] = compute()
        return known[key]  # type: ignore[no-any-return]

    def units_reading(self, path: str) -> frozenset[UnitKey]:
        return self.remembered(("units", path), lambda: frozenset(self.index.units_reading(path)))

    def are_read_together(self, path: str, other: str) -> bool:
        """Whether some unit has both files. A file that only an unsaved buffer includes goes with any."""
        units, others = self.units_reading(path), self.units_reading(other)
        return path == other or not units or not others or not units.isdisjoint(others)

    def scope_at(self, path: str, line: int, column: int) -> tuple[Record, int] | None:
        """The innermost function, class or the like around a position."""
        scopes = self.remembered(("scopes", path), lambda: _scopes(self.readings(path)))
        for place in range(bisect_right(scopes, (line, column), key=lambda scope: scope[0]) - 1, -1, -1):
            _, end, record, number = scopes[place]
            if (line, column) < end:
                return record, number
        return None


def _scopes(records: list[Record]) -> list[tuple[tuple[int, int], tuple[int, int], Record, int]]:
    found = [
        (row[7:9], row[9:11], record, number)
        for record in records
        for number, row in enumerate(record.declared, 1)
        if row[1] & Trait.DEFINITION and record.symbols[row[0]] & KIND_MASK in SCOPES
    ]
    return sorted(found, key=lambda scope: (scope[0], -scope[1][0], -scope[1][1]))
