"""Reading the store: one consistent view of it."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile
from typing import Any, TypeAlias

import lmdb
import msgspec

from xrefd.index.anchors import Anchors
from xrefd.index.commands.command import Command
from xrefd.index.model import NAME_SHIFT, Kind, Symbol, encode, file_symbol, make_symbol
from xrefd.index.source import digest
from xrefd.index.store.database import FAILED, POSTINGS_KEY, WITH_ERRORS, DamagedIndex
from xrefd.index.store.entries import Arrival, BuildEntry, FileEntry, FolderEntry, UnitEntry, UnitKey
from xrefd.index.store.record import Record, decode_record

RecordNumber: TypeAlias = int  # never used twice. Those laid over the store are negative

BUILD_KEY, ARRIVALS_KEY = b"build", b"arrivals"
# A posting is the top half of a symbol, two bits that say what the record has of it, and the record's number.
LOW_HALF, NUMBER_BITS = (1 << 32) - 1, 30
NAMED, LINKED, LINKED_AND_DECLARED, DECLARED = range(4)  # in this order, each question is about one range
_NUMBER_MASK = (1 << NUMBER_BITS) - 1

_decode_file = msgspec.msgpack.Decoder(FileEntry).decode
_decode_folder = msgspec.msgpack.Decoder(FolderEntry).decode
_decode_unit = msgspec.msgpack.Decoder(UnitEntry).decode


def path_key(path: str) -> bytes:
    return digest(encode(path)).to_bytes(8)


def home_symbol(file: Symbol) -> Symbol:
    """Each of the file's records is posted under this too. All but supplements count as declaring it."""
    return make_symbol(Kind.FILE, file.to_bytes(8))


def as_runs(numbers: set[RecordNumber]) -> bytes:
    """Where each run of numbers starts and stops. Headers that are read together are numbered together."""
    return array("I", sorted(numbers.symmetric_difference([number + 1 for number in numbers]))).tobytes()


def from_runs(runs: bytes) -> Iterator[RecordNumber]:
    bounds = memoryview(runs).cast("I")
    return chain.from_iterable(map(range, bounds[::2], bounds[1::2]))


def _is_in_runs(number: RecordNumber, runs: bytes) -> bool:
    return bool(bisect_right(memoryview(runs).cast("I"), number) & 1)


class Loaded(dict[RecordNumber, Record]):
    """Records never change, so these can serve later snapshots of the same store."""

    size = 0  # in bytes


class Snapshot:
    def __init__(
        self, transaction: "lmdb.Transaction[bytes]", tables: dict[str, Any], anchors: Anchors, checked: set[int]
    ) -> None:
        self.anchors = anchors
        self._transaction, self._tables = transaction, tables
        self._checked = checked  # the records whose digests this process has verified
        self.loaded = Loaded()
        self._extra: dict[RecordNumber, Record] = {}
        self._hidden: set[bytes] = set()

    def lay_over(self, records: Sequence[Record]) -> None:
        """From now on these stand in for all stored records of their files."""
        self._extra = {-number: record for number, record in enumerate(records, 1)}
        self._hidden = {record.raw_path for record in records}

    @property
    def version(self) -> int:
        """Grows with each change to the store."""
        return self._transaction.id()

    def _get(self, table: str, key: bytes) -> bytes | None:
        return self._transaction.get(key, db=self._tables[table])

    def _items(self, table: str) -> Iterator[tuple[bytes, bytes]]:
        return iter(self._transaction.cursor(self._tables[table]))

    def _postings(self, low: int, high: int) -> list[int]:
        cursor = self._transaction.cursor(self._tables["postings"])
        values = cursor.iternext_dup() if cursor.set_range_dup(POSTINGS_KEY, low.to_bytes(8)) else iter(())
        return list(map(int.from_bytes, takewhile(high.to_bytes(8).__ge__, values)))

    def numbers_for(self, symbol: Symbol, least: int = NAMED, most: int = DECLARED) -> list[RecordNumber]:
        """The stored records that mention the symbol, and now and then one that does not."""
        top = symbol & ~LOW_HALF
        postings = self._postings(top | least << NUMBER_BITS, top | most << NUMBER_BITS | _NUMBER_MASK)
        return [posting & _NUMBER_MASK for posting in postings]

    def file_symbol(self, path: str) -> Symbol:
        return file_symbol(self.anchors.portable(path))

    def numbers_of(self, path: str, *, supplements: bool = True) -> list[RecordNumber]:
        """The file's stored records, and now and then another's."""
        return self.numbers_for(home_symbol(self.file_symbol(path)), NAMED if supplements else DECLARED)

    def stored(self, number: RecordNumber) -> bytes | None:
        value = self._get("records", number.to_bytes(4))
        if value is None:
            return None
        if number not in self._checked:
            if digest(value[8:]) != int.from_bytes(value[:8]):
                raise DamagedIndex(f"record {number} has changed")
            self._checked.add(number)
        return value[8:]

    def _load(self, numbers: Iterable[RecordNumber]) -> dict[RecordNumber, Record]:
        found, loaded = {}, self.loaded
        for number in numbers:
            record = loaded.get(number)
            if record is None:
                if (data := self.stored(number)) is None:
                    raise DamagedIndex(f"record {number} is missing")
                record = loaded[number] = decode_record(data)
                loaded.size += len(data)
            if record.raw_path not in self._hidden:
                found[number] = record
        return found

    def records_with(self, *symbols: Symbol) -> dict[RecordNumber, Record]:
        """All records that may mention one of the symbols. For a local, add the records of its file."""
        return self._load([number for symbol in symbols for number in self.numbers_for(symbol)]) | self._extra

    def records_declaring(self, symbol: Symbol) -> dict[RecordNumber, Record]:
        return self._load(self.numbers_for(symbol, LINKED_AND_DECLARED)) | self._extra

    def records_linking(self, symbol: Symbol) -> dict[RecordNumber, Record]:
        return self._load(self.numbers_for(symbol, LINKED, LINKED_AND_DECLARED)) | self._extra

    def records_named(self, name_hash: int, *, declaring: bool) -> dict[RecordNumber, Record]:
        postings = self._postings(name_hash << NAME_SHIFT, (name_hash + 1 << NAME_SHIFT) - 1)
        least = LINKED_AND_DECLARED << NUMBER_BITS if declaring else 0
        return self._load(each & _NUMBER_MASK for each in postings if each & LOW_HALF >= least) | self._extra

    def records_of(self, path: str, *, supplements: bool = True) -> dict[RecordNumber, Record]:
        raw = encode(path)
        numbers = self.numbers_of(path, supplements=supplements)
        records = (self._load(numbers) | self._extra).items()
        return {number: r for number, r in records if r.raw_path == raw and (supplements or not r.supplement)}

    def stored_of(self, path: str) -> dict[RecordNumber, bytes]:
        raw = encode(path)
        candidates = ((number, self.stored(number)) for number in self.numbers_of(path))
        return {number: data for number, data in candidates if data and decode_record(data).raw_path == raw}

    def all_records(self, after: RecordNumber = 0) -> Iterator[tuple[RecordNumber, Record]]:
        """The stored ones come first, by number."""
        cursor = self._transaction.cursor(self._tables["records"])
        for key in cursor.iternext(values=False) if cursor.set_range((after + 1).to_bytes(4)) else ():
            number = int.from_bytes(key)
            record = decode_record(self.stored(number) or b"")
            if record.raw_path not in self._hidden:
                yield number, record
        yield from self._extra.items()

    def file(self, path: str) -> FileEntry | None:
        value = self._get("files", path_key(path))
        return None if value is None else _decode_file(value)

    def path_named(self, symbol: Symbol) -> str | None:
        paths = (decode_record(self.stored(number) or b"").path for number in self.numbers_for(home_symbol(symbol)))
        return next((path for path in paths if self.file_symbol(path) == symbol), None)

    def files(self) -> list[FileEntry]:
        return [_decode_file(value) for _, value in self._items("files")]

    def folder(self, path: str) -> FolderEntry | None:
        value = self._get("folders", path_key(path))
        return None if value is None else _decode_folder(value)

    def folders(self) -> list[FolderEntry]:
        return [_decode_folder(value) for _, value in self._items("folders")]

    def count(self, table: str) -> int:
        return self._transaction.stat(self._tables[table])["entries"]

    def arrivals(self) -> list[Arrival]:
        value = self._get("meta", ARRIVALS_KEY)
        return [] if value is None else msgspec.msgpack.decode(value, type=list[Arrival])

    def build(self) -> BuildEntry:
        value = self._get("meta", BUILD_KEY)
        return BuildEntry() if value is None else msgspec.msgpack.decode(value, type=BuildEntry)

    def unit(self, key: UnitKey) -> UnitEntry | None:
        value = self._get("units", key)
        return None if value is None else _decode_unit(value)

    def units(self) -> dict[UnitKey, UnitEntry]:
        found, seen = {}, dict[Any, Any]()
        for key, value in self._items("units"):
            entry = found[key] = _decode_unit(value)
            # Most units have the same flags, and a server keeps them all.
            entry.command = Command(*[seen.setdefault(each, each) for each in msgspec.structs.astuple(entry.command)])
        return found

    def unit_keys(self) -> set[UnitKey]:
        return set(self._transaction.cursor(self._tables["units"]).iternext(values=False))

    def stale_units(self) -> set[UnitKey]:
        return {key for key, _ in self._items("stale")}

    def failed_units(self) -> list[UnitKey]:
        return [key for key, fault in self._items("faulty") if fault == FAILED]

    def fault_counts(self) -> tuple[int, int]:
        """How many units failed, and how many have compile errors."""
        faults = [fault for _, fault in self._items("faulty")]
        return faults.count(FAILED), faults.count(WITH_ERRORS)

    def has_failed(self, key: UnitKey) -> bool:
        return self._get("faulty", key) == FAILED

    def is_fresh(self, key: UnitKey) -> bool:
        return self._get("units", key) is not None and self._get("stale", key) is None

    def parts_of(self, key: UnitKey) -> list[RecordNumber]:
        return list(from_runs(self._get("parts", key) or b""))

    def part_count(self, key: UnitKey) -> int:
        bounds = memoryview(self._get("parts", key) or b"").cast("I")
        return sum(bounds[1::2]) - sum(bounds[::2])

    def _holders(self, number: RecordNumber) -> tuple[int, UnitKey]:
        """How many units have the record, and the last that took it."""
        value = self._get("counts", number.to_bytes(4)) or b""
        return int.from_bytes(value[:4]), value[4:]

    def units_having(self, numbers: Iterable[RecordNumber]) -> list[UnitKey]:
        """A source file's record names its one unit. For headers, a scan is cheaper than keeping a reverse table."""
        found, shared = set[UnitKey](), set[RecordNumber]()
        for number in numbers:
            count, last = self._holders(number)
            if count == 1 and _is_in_runs(number, self._get("parts", last) or b""):
                found.add(last)
            else:
                shared.add(number)
        if len(shared) > 32:
            found.update(key for key, runs in self._items("parts") if not shared.isdisjoint(from_runs(runs)))
        elif shared:
            found.update(key for key, runs in self._items("parts") for n in shared if _is_in_runs(n, runs))
        return sorted(found)

    def units_reading(self, path: str) -> list[UnitKey]:
        return self.units_having(self.stored_of(path))
