"""An exported file may come from anywhere. These checks raise ValueError for what could upset a query."""

import re
import zlib

import msgspec
import numpy as np

from xrefd.index.model import KIND_MASK, Kind, Relation
from xrefd.index.store.packing import Numbers
from xrefd.index.store.record import Record, Table, decode_record
from xrefd.index.transfer.items import FileItem, FolderItem, Item, RecordItem, UnitItem

_PORTABLE_PATH = re.compile(r"(?:/|\w+:)[^\0]*")
_MOST_LAYOUT_BYTES = 8 << 20


def check_item(item: Item) -> Item:
    match item:
        case FileItem():
            _check_path(item.path)
        case FolderItem():
            _check_path(item.path)
            _require(all(re.fullmatch(rb"[^/\0]+", name) for name in item.names), "a folder")
            _require(item.names.keys().isdisjoint((b".", b"..")), "a folder")
        case UnitItem():
            bounds = np.frombuffer(item.records, np.uint32).astype(np.int64)
            _require(len(bounds) % 2 == 0 and np.all(np.diff(bounds) > 0), "a unit")
        case RecordItem():
            _check_record(decode_record(item.record))
    return item


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} is malformed")


def _check_path(path: str) -> None:
    if not _PORTABLE_PATH.fullmatch(path) or ".." in re.split("[:/]", path):
        raise ValueError("a path in it leads out of its folder")


def _columns(table: Table, count: int) -> Numbers:
    _require(
        re.fullmatch(f"=[BHI]{{{count}}}", table.layout) or (table.layout, len(table.data)) == ("=B", 0), "a table"
    )
    if not table.data:
        return np.zeros((count, 0), np.int64)
    rows = np.frombuffer(table.data, np.dtype([("", code) for code in table.layout[1:]]))
    return np.array([rows[name] for name in rows.dtype.names or ()], np.int64)


def _check_record(record: Record) -> None:
    symbols = np.frombuffer(record.symbol_data, np.uint64)
    (starts,), rows = _columns(record.starts, 1), _columns(record.rows, 5)
    declared, links = _columns(record.declared, 11), _columns(record.links, 3)
    conditions = (
        np.all(symbols[1:] > symbols[:-1]) and set((symbols & KIND_MASK).tolist()) <= set(Kind),
        len(starts) == len(symbols) + 1 and starts[0] == 0 and starts[-1] == rows.shape[1],
        np.all(np.diff(starts) >= 0) and np.all(rows[4] <= declared.shape[1]),
        np.all(declared[0] < len(symbols)) and np.all(declared[2] + declared[3] <= len(record.names)),
        np.all(links[0] < len(Relation)) and np.all(links[1:] < len(symbols)),
        all(min(lines) >= 0 for lines in record.inactive),
    )
    _require(all(conditions), "a record")
    if record.layout:
        unpacker = zlib.decompressobj()
        msgspec.msgpack.decode(
            unpacker.decompress(record.layout, _MOST_LAYOUT_BYTES), type=tuple[int, bytes, list[int]]
        )
        _require(unpacker.eof, "a record")
