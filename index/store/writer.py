"""Changing the store. All that one Writer does happens, or none of it."""

from collections import Counter
from collections.abc import Iterable
from itertools import repeat
from typing import Any

import lmdb
import msgspec

from xrefd.index.anchors import Anchors
from xrefd.index.model import Symbol
from xrefd.index.source import digest
from xrefd.index.stamps import Stamp
from xrefd.index.store.database import CHECKSUM_KEY, FAILED, POSTINGS_KEY, WITH_ERRORS
from xrefd.index.store.entries import Arrival, BuildEntry, FileEntry, FolderEntry, Part, UnitEntry, UnitKey
from xrefd.index.store.record import Record, decode_record
from xrefd.index.store.snapshot import (
    ARRIVALS_KEY,
    BUILD_KEY,
    DECLARED,
    LINKED,
    LINKED_AND_DECLARED,
    LOW_HALF,
    NAMED,
    NUMBER_BITS,
    RecordNumber,
    Snapshot,
    as_runs,
    home_symbol,
    path_key,
)

CHECKSUM_MASK = (1 << 64) - 1
_LAST_NUMBER_KEY = b"last number"

_encode = msgspec.msgpack.encode


def entry_checksum(key: bytes, value: bytes) -> int:
    return digest(key + value)


def _postings(record: Record, number: RecordNumber, file: Symbol) -> set[int]:
    symbols = record.symbols
    declared, linked = {row[0] for row in record.declared}, {place for link in record.links for place in link[1:]}
    classes = dict.fromkeys(record.searchable_symbols(), NAMED)
    for places, kind in ((linked, LINKED), (declared, DECLARED), (linked & declared, LINKED_AND_DECLARED)):
        classes.update(dict.fromkeys(classes.keys() & map(symbols.__getitem__, places), kind))
    classes[home_symbol(file)] = NAMED if record.supplement else DECLARED
    return {symbol & ~LOW_HALF | kind << NUMBER_BITS | number for symbol, kind in classes.items()}


class Writer(Snapshot):
    def __init__(self, transaction: "lmdb.Transaction[bytes]", tables: dict[str, Any], anchors: Anchors) -> None:
        super().__init__(transaction, tables, anchors, set())
        self._checksum_change = 0  # the store keeps the sum over all entries, for `verify`
        self._count_changes: Counter[RecordNumber] = Counter()
        self._takers: dict[RecordNumber, UnitKey] = {}
        self._numbers: dict[int, RecordNumber] = {}

    def _put(self, table: str, key: bytes, value: bytes) -> None:
        old = self._get(table, key)
        if old != value:
            self._transaction.put(key, value, db=self._tables[table])
            self._checksum_change += entry_checksum(key, value) - (0 if old is None else entry_checksum(key, old))

    def _delete(self, table: str, key: bytes) -> None:
        old = self._transaction.pop(key, db=self._tables[table])
        self._checksum_change -= 0 if old is None else entry_checksum(key, old)

    def put_build(self, entry: BuildEntry) -> None:
        self._put("meta", BUILD_KEY, _encode(entry))

    def put_arrivals(self, arrivals: list[Arrival]) -> None:
        self._put("meta", ARRIVALS_KEY, _encode(arrivals))

    def put_file(self, entry: FileEntry) -> None:
        self._put("files", path_key(entry.path), _encode(entry))

    def put_folder(self, entry: FolderEntry) -> None:
        self._put("folders", path_key(entry.path), _encode(entry))

    def put_unit_entry(self, key: UnitKey, entry: UnitEntry) -> None:
        self._put("units", key, _encode(entry))

    def mark_stale(self, keys: Iterable[UnitKey]) -> None:
        for key in keys:
            self._put("stale", key, b"")

    def put_unit(self, key: UnitKey, entry: UnitEntry, records: Iterable[RecordNumber]) -> None:
        self._set_parts(key, set(records))
        self.put_unit_entry(key, entry)
        self._delete("stale", key)
        if entry.failure or entry.problem_count:
            self._put("faulty", key, FAILED if entry.failure else WITH_ERRORS)
        else:
            self._delete("faulty", key)

    def remove_unit(self, key: UnitKey) -> None:
        self._set_parts(key, set())
        for table in ("parts", "units", "stale", "faulty"):
            self._delete(table, key)

    def set_content(self, path: str, content: int, stamp: Stamp) -> None:
        """Positions from two versions of a file must never mix, so the old records go, and their units go stale."""
        old = self.file(path)
        if old and old.content != content:
            numbers = self.stored_of(path)
            self.mark_stale(self.units_having(numbers))
            for number in numbers:
                self._remove_record(number)
        self.put_file(FileEntry(path, content, stamp))

    def replace_records(self, replacements: dict[int, Part], stamp: Stamp) -> None:
        """Swap each record, given by its digest, for one of the same file that differs only in positions."""
        moved: dict[RecordNumber, RecordNumber] = {}
        for key, part in replacements.items():
            moved[int.from_bytes(self._get("numbers", key.to_bytes(8)) or b"")] = self.number_of(part)
            self.put_file(FileEntry(part.path, part.content, stamp))
        for unit in self.units_having(moved):
            self._set_parts(unit, {moved.get(number, number) for number in self.parts_of(unit)})

    def _set_parts(self, key: UnitKey, numbers: set[RecordNumber]) -> None:
        old = set(self.parts_of(key))
        self._count_changes.update(numbers - old)
        self._count_changes.subtract(old - numbers)
        self._takers.update(dict.fromkeys(numbers - old, key))
        self._put("parts", key, as_runs(numbers))

    def _holders(self, number: RecordNumber) -> tuple[int, UnitKey]:
        count, last = super()._holders(number)
        return count + self._count_changes[number], self._takers.get(number, last)

    def number_of(self, part: Part) -> RecordNumber:
        """Stores the record if it is new. Its file must have an entry with the same content: see `set_content`."""
        if number := self._numbers.get(part.key):
            return number
        key = part.key.to_bytes(8)
        number = int.from_bytes(self._get("numbers", key) or b"")
        if not number:
            number = int.from_bytes(self._get("meta", _LAST_NUMBER_KEY) or b"") + 1
            self._put("meta", _LAST_NUMBER_KEY, number.to_bytes(4))
            self._put("numbers", key, number.to_bytes(4))
            self._put("records", number.to_bytes(4), key + part.record)
            postings = sorted(_postings(decode_record(part.record), number, self.file_symbol(part.path)))
            cursor = self._transaction.cursor(self._tables["postings"])
            cursor.putmulti(zip(repeat(POSTINGS_KEY), map(int.to_bytes, postings, repeat(8))))
            self._checksum_change += sum(postings)
            self._count_changes[number] = 0  # so that it goes again unless a unit takes it
        self._numbers[part.key] = number
        return number

    def _remove_record(self, number: RecordNumber) -> str | None:
        """Returns the record's path, unless it was gone already."""
        data = self.stored(number)
        if data is None:
            return None
        record = decode_record(data)
        for posting in _postings(record, number, self.file_symbol(record.path)):
            self._transaction.delete(POSTINGS_KEY, posting.to_bytes(8), db=self._tables["postings"])
            self._checksum_change -= posting
        self._numbers.pop(digest(data), None)
        self._delete("numbers", digest(data).to_bytes(8))
        self._delete("records", number.to_bytes(4))
        return record.path

    def finish(self) -> bool:
        """Drop the records that no unit has any more. Returns whether anything has changed."""
        emptied = set()
        for number in self._count_changes:
            key, (count, last) = number.to_bytes(4), self._holders(number)
            if count:
                self._put("counts", key, count.to_bytes(4) + last)
            else:
                self._delete("counts", key)
                emptied.add(self._remove_record(number))
        for path in emptied:
            if path is not None and not self.stored_of(path):
                self._delete("files", path_key(path))
        if self._checksum_change:
            total = int.from_bytes(self._get("meta", CHECKSUM_KEY) or b"") + self._checksum_change
            self._transaction.put(CHECKSUM_KEY, (total & CHECKSUM_MASK).to_bytes(8), db=self._tables["meta"])
        return bool(self._checksum_change)
