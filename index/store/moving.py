"""Carries records over to another text of their file, without a parse."""

import re
import zlib
from array import array
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import TypeAlias

import msgspec
from msgspec.structs import replace

from xrefd.index.model import Declaration, Role, Span, Trait
from xrefd.index.source import SPACING, Source
from xrefd.index.store.record import Contents, Record, as_columns, decode_record

Position: TypeAlias = tuple[int, int]

_MOST_LAYOUT_BYTES = 1 << 19  # larger headers are generated, and nobody edits their comments
_SKELETON = bytes(byte if byte in SPACING else ord("x") for byte in range(256))
_RUN = re.compile(rb"[^ \t\r\n\f\v\\]+")
_TOKEN = re.compile(rb'[\w$\x80-\xff.]+"?|[-+*/%&|^<>=!:#]+|"\w*|[^\s\\]')


def move(
    contents: Contents,
    source: Source,
    start: Callable[[int, int], Position | None],
    nearest: Callable[[int, int], Position],
) -> Contents:
    """`start` says where a token is now, if it still exists. `nearest` does so for the ends of declarations."""
    occurrences = as_columns(
        (symbol, *position, length, roles, scope)
        for symbol, line, column, length, roles, scope in zip(*contents.occurrences, strict=True)
        if (position := start(line, column))
    )

    def moved(declaration: Declaration) -> Declaration:
        if declaration.traits & Trait.BORROWED:
            return declaration
        old, extent = declaration.name_span, declaration.extent
        line, column = start(old.line, old.column) or nearest(old.line, old.column)
        name_span = Span(line, column, line, column + old.end_column - old.column)
        last_line, last_column = nearest(extent.end_line, max(extent.end_column - 1, 0))
        return replace(declaration, name_span=name_span, extent=Span(*nearest(*extent[:2]), last_line, last_column + 1))

    return contents._replace(
        content=source.digest,
        occurrences=occurrences,
        declarations=list(map(moved, contents.declarations)),
        inactive=[(nearest(first - 1, 0)[0] + 1, nearest(end, 0)[0]) for first, end in contents.inactive],
        wide=source.wide_lines,
    )


def layout_of(source: Source) -> bytes:
    """Where the code's characters stand, without the characters. With the new text, that restores the old code."""
    if len(source.data) > _MOST_LAYOUT_BYTES:
        return b""
    lengths = [end - start for start, end in pairwise(source.line_starts)]
    return zlib.compress(msgspec.msgpack.encode((source.code_digest, source.code.translate(_SKELETON), lengths)), 1)


def has_same_code(record: Record, source: Source) -> bool:
    """A quick first test for `move_past_spacing`."""
    return bool(record.layout) and msgspec.msgpack.decode(zlib.decompress(record.layout))[0] == source.code_digest


def move_past_spacing(records: list[bytes], source: Source) -> list[Contents] | None:
    """The contents for `source`, or None unless it differs from their text only in comments and spacing."""
    all_contents = [decode_record(record).unpack() for record in records]
    layout = next((contents.layout for contents in all_contents if contents.layout), None)
    old = layout and _restore(layout, source)
    if not old or _tokens(old) != _tokens(source) or any(map(_depends_on_lines, all_contents)):
        return None
    runs = [run.span() for run in _RUN.finditer(source.code)]
    ranks = list(accumulate((end - start for start, end in runs), initial=0))

    def place(line: int, column: int) -> Position:
        wide = all_contents[0].wide.get(line)
        offset = old.line_starts[min(line, len(old.line_starts) - 1)] + (
            Source("", wide).offset(0, column) if wide else column
        )
        rank = min(old.rank(offset), ranks[-1] - 1)
        run = bisect_right(ranks, rank) - 1
        return source.position(runs[run][0] + rank - ranks[run]) if runs else (0, 0)

    pairs = list(zip(old.directives, source.directives, strict=True))
    firsts = {old.line_at(was.end) + 1: source.line_at(now.end) + 1 for was, now in pairs}
    ends = {old.line_at(was.start): source.line_at(now.start) for was, now in pairs}
    return [
        move(contents, source, place, place)._replace(
            inactive=[(firsts[first], ends[end]) for first, end in contents.inactive],
            layout=contents.layout and layout_of(source),
        )
        for contents in all_contents
    ]


def _restore(layout: bytes, source: Source) -> Source | None:
    """The old code, with its comments and literals blank."""
    code_digest, skeleton, lengths = msgspec.msgpack.decode(zlib.decompress(layout))
    if code_digest != source.code_digest:
        return None
    characters = iter(source.code.translate(None, SPACING))
    code = bytes(next(characters) if byte == ord("x") else byte for byte in skeleton)
    old = Source(source.path, code)
    old.code, old.line_starts = code, array("q", accumulate(lengths, initial=0))
    return old


def _tokens(source: Source) -> tuple[list[bytes], list[tuple[int, int]], list[bool]]:
    """All that spacing can decide: where tokens and directives end, and which macros take arguments."""
    directives = [(source.rank(directive.start), source.rank(directive.end)) for directive in source.directives]
    return _TOKEN.findall(source.code), directives, [macro.parameters is None for macro in source.macros.values()]


def _depends_on_lines(contents: Contents) -> bool:
    """A name that a macro made and that ends in a number may have come from __LINE__."""
    rows = zip(*contents.occurrences, strict=True)
    made = {symbol for symbol, *_, roles, _ in rows if roles & Role.EXPANDED and roles & Role.DECLARES}
    return any(d.symbol in made and any(map(str.isdigit, d.name)) for d in contents.declarations)
