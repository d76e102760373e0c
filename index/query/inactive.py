"""Code that no configuration compiles. It can only be matched by name."""

import re
from collections.abc import Iterator

from xrefd.index.model import KIND_MASK, LARGE_INACTIVE_CODE, LOCALS, Kind, Role, encode, make_symbol
from xrefd.index.query.names import is_visible
from xrefd.index.query.symbols import Target, declarations_of
from xrefd.index.query.uses import Collector, FileUses
from xrefd.index.query.view import View
from xrefd.index.source import IDENTIFIER, Source, words
from xrefd.index.store.record import Record


def never_compiled(records: list[Record]) -> list[tuple[int, int]]:
    """The ranges of lines that every reading of the file skipped."""
    # What a system header skips depends on the order of includes, and holds no uses.
    readings = [record.inactive for record in records if not (record.supplement or record.system)]
    common = readings[0] if readings else []
    for ranges in readings[1:]:
        common = [(max(a, c), min(b, d)) for a, b in common for c, d in ranges if max(a, c) < min(b, d)]
    return [(first, end) for first, end in common if first < end]


def find_unconfirmed(view: View, target: Target) -> list[FileUses]:
    collector = Collector(view)
    for path, line, column, length in unconfirmed_places(view, target):
        collector.add_at(path, line, column, length, Role.USE | Role.UNCONFIRMED)
    return collector.files()


def unlisted_words(view: View) -> set[bytes]:
    """Those in the inactive code of files that have too much to list them. It pays for thousands of names."""
    found = set()
    for path in {record.path for record in view.index.records_with(LARGE_INACTIVE_CODE).values()}:
        source = view.source(path)
        for start, stop in _offsets(source, never_compiled(view.readings(path))):
            found |= words(source.data[start:stop])
    return found


def unconfirmed_places(
    view: View, target: Target, unlisted: set[bytes] | None = None
) -> Iterator[tuple[str, int, int, int]]:
    declarations = [d for symbol in target.symbols for d in declarations_of(view, symbol, target.path)[:1]]
    name = encode(declarations[0].name if declarations else target.name)
    if not IDENTIFIER.fullmatch(name):
        return
    marks = [make_symbol(Kind.INACTIVE_NAME, name), *[LARGE_INACTIVE_CODE] * (unlisted is None or name in unlisted)]
    paths = {r.path for r in view.index.records_with(*marks).values() if any(r.place_of(mark) >= 0 for mark in marks)}
    # A local can only be meant in its own function.
    homes = [view.scope_at(d.path, *d.name_span[:2]) for d in declarations if d.symbol & KIND_MASK in LOCALS]
    others = [declaration for declaration in declarations if declaration.symbol & KIND_MASK not in LOCALS]
    for path in paths:
        is_in_reach = not declarations or any(is_visible(view, declaration, path) for declaration in others)
        readings = view.readings(path) if is_in_reach or path == target.path else []
        for line, column in _matches(view, path, name, never_compiled(readings)):
            if is_in_reach or view.scope_at(path, line, column) in homes:
                yield path, line, column, len(name.decode())


def _offsets(source: Source, lines: list[tuple[int, int]]) -> list[tuple[int, int]]:
    starts = source.line_starts
    return [(starts[min(first, len(starts) - 1)], starts[min(end, len(starts) - 1)]) for first, end in lines]


def _matches(view: View, path: str, name: bytes, ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    if not ranges or name not in (source := view.source(path)).data:
        return []
    found = []
    word = re.compile(rb"%s(?<![\w$]%s)(?![\w$])" % (re.escape(name), re.escape(name)))
    for start, stop in _offsets(source, ranges):
        if word.search(source.data, start, stop):
            code = Source(path, source.data[start:stop]).code
            found += [source.position(start + match.start()) for match in word.finditer(code)]
    return found
