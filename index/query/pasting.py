"""The expansions that paste a macro's name together: PICK(RED), given #define PICK(name) COLOUR_##name."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from xrefd.index.model import Role, macro_symbol
from xrefd.index.pasting import marks_for, pastes
from xrefd.index.query.view import View
from xrefd.index.source import Macro, Source
from xrefd.index.store.record import Record, Row

_ARGUMENTS = re.compile(rb"\w+\s*\(((?:[^()]|\([^()]*\))*)\)")
_ARGUMENT = re.compile(rb"((?:[^(),]|\([^()]*\))*),")


def find_pasted(view: View, name: bytes) -> Iterator[tuple[Record, list[Row]]]:
    for path in {record.path for record in view.index.records_with(*marks_for(name)).values()}:
        for pattern, macro, pieces in view.remembered(("pastes", path), partial(_patterns, view, path)):
            if pattern.fullmatch(name):
                made = view.remembered(
                    ("pasted", path, macro, *pieces), partial(_names_made, view, path, macro, pieces)
                )
                yield from ((record, [row]) for record, row in made.get(name, ()))


def _patterns(view: View, path: str) -> list[tuple[re.Pattern[bytes], Macro, list[bytes]]]:
    return [
        (re.compile(b"".join(rb"\w*" if each in (macro.parameters or ()) else each for each in pieces)), macro, pieces)
        for macro, pieces in pastes(view.source(path))
    ]


def _names_made(view: View, path: str, macro: Macro, pieces: list[bytes]) -> dict[bytes, list[tuple[Record, Row]]]:
    symbol, made = macro_symbol(macro.name, view.index.anchors.portable(path)), defaultdict(list)
    for record in view.index.records_with(symbol).values():
        view.checkpoint()
        for row in record.rows_of(symbol):
            if row[3] & Role.USE:
                name = _pasted(view.source(record.path), row, macro, pieces)
                made[name].append((record, (*row[:3], Role.USE | Role.EXPANDED, row[4])))
    return made


def _pasted(source: Source, use: Row, macro: Macro, pieces: list[bytes]) -> bytes:
    written = _ARGUMENTS.match(source.code, source.offset(use[0], use[1]))
    arguments = _ARGUMENT.findall(written[1] + b",") if written else []
    values = dict(zip(macro.parameters or (), arguments, strict=False))
    return b"".join(values.get(piece, piece).strip() for piece in pieces)
