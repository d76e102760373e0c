"""Names that macros put together with ##. clang records no use of a macro that is named in this way."""

import re
from collections.abc import Iterator

from xrefd.index.model import Kind, Symbol, make_symbol
from xrefd.index.source import Macro, Source, once_per_source

_PASTE = re.compile(rb"\b\w++(?:[\s\\]*##[\s\\]*\w++)+")
_PIECE = re.compile(rb"\w+")


def pastes(source: Source) -> Iterator[tuple[Macro, list[bytes]]]:
    """For each `COLOUR_ ## name` in the file: its macro, and its pieces."""
    for macro in source.macros.values() if b"##" in source.code else ():
        for paste in _PASTE.finditer(source.code, macro.body, macro.directive.end) if macro.parameters else ():
            yield macro, _PIECE.findall(paste[0])


@once_per_source
def pasting_marks(source: Source) -> set[Symbol]:
    """What a record mentions, so that a query can find the file from the start or the end of a name."""
    marks = set()
    for macro, pieces in pastes(source):
        if pieces[0] not in (macro.parameters or ()):
            marks.add(_mark(pieces[0] + b"##"))
        elif pieces[-1] not in (macro.parameters or ()):
            marks.add(_mark(b"##" + pieces[-1]))
    return marks


def marks_for(name: bytes) -> list[Symbol]:
    """Those of all the pastes that could give this name."""
    return [_mark(text) for cut in range(1, len(name)) for text in (name[:cut] + b"##", b"##" + name[cut:])]


def _mark(text: bytes) -> Symbol:
    return make_symbol(Kind.INACTIVE_NAME, text)
