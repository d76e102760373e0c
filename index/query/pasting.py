"""The expansions that paste a macro's name together: PICK(RED), given #define PICK(name) COLOUR_##name."""

import re
from collections.abc import Iterator

from xrefd.index.model import Role, macro_symbol
from xrefd.index.pasting import marks_for, pastes
from xrefd.index.query.view import View
from xrefd.index.source import Macro, Source
from xrefd.index.store.record import Record, Row

_ARGUMENTS = re.compile(rb"\w+\s*\(((?:[^()]|\([^()]*\))*)\)")
_ARGUMENT = re.compile(rb"((?:[^(),]|\([^()]*\))*),")


def find_pasted(view: View, name: bytes) -> Iterator[tuple[Record, list[Row]]]:
    for path in {record.path for record in view.index.records_with(*marks_for(name)).values()}:
        for macro, pieces in pastes(view.source(path)):
            pattern = b"".join(rb"\w*" if piece in (macro.parameters or ()) else piece for piece in pieces)
            if re.fullmatch(pattern, name):
                yield from _expansions_giving(view, name, path, macro, pieces)


def _expansions_giving(
    view: View, name: bytes, path: str, macro: Macro, pieces: list[bytes]
) -> Iterator[tuple[Record, list[Row]]]:
    symbol = macro_symbol(macro.name, view.index.anchors.portable(path))
    for record in view.index.records_with(symbol).values():
        view.checkpoint()
        uses = (row for row in record.rows_of(symbol) if row[3] & Role.USE)
        giving = (row for row in uses if _pasted(view.source(record.path), row, macro, pieces) == name)
        yield record, [(*row[:3], Role.USE | Role.EXPANDED, row[4]) for row in giving]


def _pasted(source: Source, use: Row, macro: Macro, pieces: list[bytes]) -> bytes:
    written = _ARGUMENTS.match(source.code, source.offset(use[0], use[1]))
    arguments = _ARGUMENT.findall(written[1] + b",") if written else []
    values = dict(zip(macro.parameters or (), arguments, strict=False))
    return b"".join(values.get(piece, piece).strip() for piece in pieces)
