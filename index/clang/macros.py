"""Occurrences that the preprocessor sees: macros, #include lines, and the code that it skips."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat

from xrefd.index.anchors import Anchors
from xrefd.index.clang.draft import Draft, Found
from xrefd.index.clang.inclusions import Inclusion
from xrefd.index.clang.places import lie_in
from xrefd.index.clang.preprocessing import Expansions, Preprocessing
from xrefd.index.clang.stretches import Stretches
from xrefd.index.model import LARGE_INACTIVE_CODE, Kind, Role, Trait, file_symbol, macro_symbol, make_symbol
from xrefd.index.source import CONDITIONALS, IDENTIFIER, KEYWORDS, Directive, Macro, Source, words

_LAST_OF_ARGUMENT = re.compile(rb"(\w++)\s*+[,)]")
_HEADER_NAME = re.compile(rb'"[^"\n]*"|<[^>\n]*>|\w+')
_MOST_INACTIVE_BYTES = 1 << 16  # beyond this a query searches the text instead; generated files skip megabytes


_BODY_NAME, _INACTIVE_NAME, _MACRO_NAME = Kind.BODY_NAME, Kind.INACTIVE_NAME, Kind.MACRO_NAME
_bare = lru_cache(1 << 14)(make_symbol)


def add_preprocessed(draft: Draft, record: Preprocessing, anchors: Anchors) -> None:
    """Call this first: the draft needs the expansions to tell which names a macro made."""
    source, inclusion = draft.source, draft.inclusion
    offsets = record.definitions[inclusion].tolist() if inclusion in record.definitions else []
    macros = list(filter(None, map(source.macros.get, offsets))) if offsets else []
    for macro in macros:
        _add_definition(draft, macro)
    inactive = list(_inactive_ranges(inclusion))
    draft.inactive = [(source.line_at(start) + 1, source.line_at(end)) for start, end in inactive]
    if inclusion.system:
        return
    if inclusion in record.expansions:
        _add_expansions(draft, record.expansions[inclusion])
    _add_includes(draft, anchors)
    _add_tested_names(draft, inactive, {macro.name for macro in macros})
    _add_inactive_words(draft, inactive)


def _add_expansions(draft: Draft, expansions: Expansions) -> None:
    starts, lengths, ends, symbols = (column.tolist() for column in expansions)
    draft.expansions = dict(zip(starts, zip(lengths, symbols, strict=True), strict=True))
    draft.rows.update(zip(zip(starts, symbols, strict=True), zip(repeat(Role.USE), lengths, repeat(0)), strict=True))
    draft.expanded = Stretches(zip(starts, ends, strict=True))


def add_bare_arguments(draft: Draft) -> None:
    """Call this last. In LIST(DECLARE), clang records no use of DECLARE, as it expands only later."""
    if not draft.expansions:
        return
    code, starts = draft.source.code, draft.uncovered_words(draft.unskipped)
    for start in starts[lie_in(starts, draft.expanded)].tolist():
        word = _LAST_OF_ARGUMENT.match(code, start)
        if word and word[1] not in KEYWORDS and _starts_argument(code, start):
            draft.put(start, len(word[1]), _bare(_MACRO_NAME, word[1]), Role.USE | Role.CANDIDATE)


def _starts_argument(code: bytes, offset: int) -> bool:
    while code[offset - 1 : offset].isspace():
        offset -= 1
    return code[offset - 1] in b"(,"


def macro_definition(source: Source, macro: Macro, *, system: bool) -> Found:
    symbol, start = macro_symbol(macro.name, None if system else source.portable_path), macro.directive.start
    end = start + len(source.code[start : macro.directive.end].rstrip())
    return Found(symbol, macro.name, Trait.DEFINITION, macro.offset, len(macro.name), start, end, True)


def _add_definition(draft: Draft, macro: Macro) -> None:
    source, system = draft.source, draft.inclusion.system
    found = macro_definition(source, macro, system=system)
    draft.put(macro.offset, found.length, found.symbol, Role.DEFINITION)
    draft.declare(found)
    if system:
        return
    code = source.code
    for word in IDENTIFIER.finditer(code, macro.body, found.end):
        if word[0] not in KEYWORDS and word[0] not in (macro.parameters or ()) and not _is_pasted(code, word):
            draft.put(word.start(), len(word[0]), _bare(_BODY_NAME, word[0]), Role.USE)


def _is_pasted(code: bytes, word: re.Match[bytes]) -> bool:
    before, after = code[word.start() - 4 : word.start()].rstrip(), code[word.end() : word.end() + 4].lstrip()
    return (before.endswith(b"##") and not before.endswith(b",##")) or after.startswith(b"##")


def _inactive_ranges(inclusion: Inclusion) -> Iterator[tuple[int, int]]:
    """From the end of each directive that starts a skip to the start of the one that ends it."""
    directives = inclusion.source.directives if inclusion.skipped else []
    for start, end in sorted(inclusion.skipped):
        first = bisect_right(directives, start, key=lambda directive: directive.end)
        last = bisect_right(directives, end, key=lambda directive: directive.start) - 1
        if first < last:
            yield directives[first].end, directives[last].start


def _active(directives: list[Directive], inactive: list[tuple[int, int]]) -> Iterator[Directive]:
    for directive in directives:
        place = bisect_right(inactive, (directive.start,)) - 1
        if place < 0 or directive.start >= inactive[place][1]:
            yield directive


def _add_includes(draft: Draft, anchors: Anchors) -> None:
    data = draft.source.data
    for offset, path in draft.inclusion.includes:
        keyword = IDENTIFIER.search(data, offset)
        if path and keyword and (name := _HEADER_NAME.search(data, keyword.end())):
            draft.put(name.start(), len(name[0]), file_symbol(anchors.portable(path)), Role.USE)


def _add_tested_names(draft: Draft, inactive: list[tuple[int, int]], defined_here: set[bytes]) -> None:
    """clang records no #undef, and no test of a macro that is not defined."""
    source = draft.source
    for directive in _active(source.directives, inactive):
        if directive.keyword in CONDITIONALS or directive.keyword == b"undef":
            if b"__has_" in source.code[directive.body : directive.end]:
                continue  # its argument is a header or a feature
            for word in IDENTIFIER.finditer(source.code, directive.body, directive.end):
                name = word[0]
                if word.start() not in draft.expansions and name not in KEYWORDS:
                    here = name in defined_here
                    symbol = macro_symbol(name, source.portable_path) if here else make_symbol(Kind.MACRO_NAME, name)
                    draft.put(word.start(), len(name), symbol, Role.USE)


def _add_inactive_words(draft: Draft, inactive: list[tuple[int, int]]) -> None:
    if sum(end - start for start, end in inactive) > _MOST_INACTIVE_BYTES:
        draft.mentions.add(LARGE_INACTIVE_CODE)
        return
    for start, end in inactive:
        names = words(draft.source.code[start:end]) - KEYWORDS
        draft.mentions.update(_bare(_INACTIVE_NAME, name) for name in names if not name[:1].isdigit())
