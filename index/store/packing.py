"""Packs contents into a record. Apart from `record`, since numpy is slow to import and queries do not need it."""

from collections.abc import Sequence
from typing import TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from xrefd.index.model import Declaration, encode
from xrefd.index.store.record import Contents, Record, Table

Numbers: TypeAlias = NDArray[np.int64]
Symbols: TypeAlias = NDArray[np.uint64]

_BYTES = {"B": 1, "H": 2, "I": 4}


def encode_record(contents: Contents) -> bytes:
    """Equal contents give equal bytes, in whatever order they were found."""
    declarations, links = contents.declarations, sorted(set(contents.links))
    order = sorted(range(len(declarations)), key=lambda n: (declarations[n].symbol, declarations[n].name_span))
    scopes = np.zeros(len(order) + 1, np.int64)
    scopes[1:][order] = range(1, len(order) + 1)
    declarations = [declarations[number] for number in order]
    others = [*(each.symbol for each in declarations), *(end for link in links for end in link[1:]), *contents.mentions]
    owners = np.asarray(contents.occurrences[0], np.uint64)
    lines, columns, lengths, roles, old_scopes = (np.asarray(column, np.int64) for column in contents.occurrences[1:])
    symbols, places = np.unique(np.concatenate((owners, np.array(others, np.uint64))), return_inverse=True)
    places, declared_places, linked_places, _ = np.split(
        places, np.cumsum((len(owners), len(declarations), 2 * len(links)))
    )
    by_symbol = np.lexsort((lines << 32 | columns, places))
    declared, names = _pack_declarations(declarations, declared_places)
    record = Record(
        encode(contents.path),
        contents.content,
        memoryview(symbols.tobytes()),
        _pack([places[by_symbol].searchsorted(np.arange(len(symbols) + 1))]),
        _pack(np.array((lines, columns, lengths, roles, scopes[old_scopes]))[:, by_symbol]),
        declared,
        memoryview(names),
        _pack([[link[0] for link in links], linked_places[::2], linked_places[1::2]]),
        list(contents.inactive),
        dict(sorted(contents.wide.items())),
        contents.system,
        contents.supplement,
        contents.shares_locals,
        memoryview(contents.layout),
    )
    return msgspec.msgpack.encode(record)


def _pack(columns: Sequence[Sequence[int] | Numbers] | Numbers) -> Table:
    if not len(columns[0]):
        return Table("=B", memoryview(b""))
    table = np.asarray(columns, np.int64)
    widths = ["B" if most < 1 << 8 else "H" if most < 1 << 16 else "I" for most in table.max(axis=1).tolist()]
    # Of each number's four bytes, keep the low ones that its column needs.
    kept = [4 * column + byte for column, width in enumerate(widths) for byte in range(_BYTES[width])]
    data = np.ascontiguousarray(table.T, "<u4").view(np.uint8).take(kept, axis=1)
    return Table("=" + "".join(widths), memoryview(data.tobytes()))


def _pack_declarations(declarations: list[Declaration], places: Numbers) -> tuple[Table, bytes]:
    rows, names = [], bytearray()
    for declaration in declarations:
        name, (line, column, _, end) = declaration.qualified.encode(), declaration.name_span
        rows.append((declaration.traits, len(names), len(name), line, column, end - column, *declaration.extent))
        names += name + b"\n"
    return _pack([places, *zip(*rows, strict=True)]), bytes(names)
