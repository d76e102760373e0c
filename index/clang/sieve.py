"""Leads the walk only to those parts of functions and tables whose text shows that it may find something there.

A visit costs a call into Python for each node, and expanded macros and generated tables have millions.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterator

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.draft import Draft, Sign
from xrefd.index.clang.events import Local
from xrefd.index.clang.expansion import SELECTS_CALLS, MacroTable
from xrefd.index.clang.inclusions import Inclusion
from xrefd.index.clang.stretches import Stretches
from xrefd.index.clang.unit import Unit
from xrefd.index.model import FUNCTIONS, KIND_MASK, Relation
from xrefd.index.source import IDENTIFIER

_SIFTED = frozenset({c.FUNCTION, c.METHOD, c.VARIABLE})
_WALKED_WHOLE = c.CLASSES | {c.GENERIC_SELECTION, c.FUNCTION_TEMPLATE}
_NAMED_BY = Relation.NAMED_BY
# For the reversed text, where it starts with a literal: a colon, a word other than `default`, a statement's end.
_LABEL = re.compile(rb":(?<!::)(?!:)\s*+(?!tluafed\b)(\w++)(?<![0-9])\s*+(?=[;{})]|:(?!:))")
_C_SIGNS = (
    Sign(b".", rb"\w++\s*+(?:\.\w++\s*+|\[[^\]]*\]\s*+)++=(?!=)"),  # .a.b = 1
    Sign(b"#", rb"\s*include"),
    *map(Sign, (b"__attribute", b"[[", b"_Generic", b"lignas")),
)
_CPP_SIGNS = (
    Sign(b"for", rb"\s*\([^;]*?[^:]:(?!:)"),
    *map(Sign, (b"delete", b"template", b"namespace", b"class", b"struct")),
)
_GENERIC_LAMBDA = Sign(b"]", rb"\s*(?:<|\([^;{]*?\bauto\b)")
_CPP_WORDS = frozenset({b"for", b"delete", b"template", b"namespace", b"class", b"struct", b"auto"})
_GOTO = frozenset({b"goto"})
_OLD_STANDARD = re.compile(r"-std=(?:c|gnu)\+\+(?:98|0|1)")


class Sieve:
    def __init__(self, unit: Unit, macros: MacroTable, options: tuple[str, ...]) -> None:
        self._unit, self._macros = unit, macros
        self._patterns = _C_SIGNS + _CPP_SIGNS * unit.is_cpp
        # From C++20 on, any comparison may be a rewritten one.
        standards = [option for option in options if option.startswith("-std=")]
        self._is_off = unit.is_cpp and not all(map(_OLD_STANDARD.match, standards))
        self._inclusion: Inclusion | None = None
        self._whole = Stretches()  # what has to be walked whole

    def prepare(self, draft: Draft, local_rows: list[Local]) -> None:
        """Call this before asking about the draft's roots."""
        self._inclusion = draft.inclusion
        if not self._is_off:
            # Within an expansion, offsets say little about which node holds which.
            signs = map(draft.expanded.around, self._signs(draft, local_rows))
            self._whole = Stretches([*signs, *self._generic_lambdas(draft)])

    def _signs(self, draft: Draft, local_rows: list[Local]) -> Iterator[int]:
        code, base, handle = draft.source.code, draft.inclusion.base, self._unit.handle
        yield from (sign.start() for pattern in self._patterns for sign in draft.search(pattern))
        yield from draft.notable
        yield from (row[0] - base for row in local_rows if lib.clang_Cursor_hasAttrs((row[2], 0, row[1], 1, handle)))
        names = {offset: code[offset : offset + length] for offset, (length, _) in draft.expansions.items()}
        yield from self._labels(draft, names)
        named = (
            macro
            for relation, symbol, macro in draft.links
            if relation == _NAMED_BY and symbol & KIND_MASK in FUNCTIONS
        )
        choosing = {macro for macro, count in Counter(named).items() if count > 1}
        for offset, name in names.items():
            selects = draft.expansions[offset][1] in choosing and self._macros.reaches(name, SELECTS_CALLS)
            if selects or (self._unit.is_cpp and self._macros.reaches(name, _CPP_WORDS)):
                yield offset

    def _labels(self, draft: Draft, macro_names: dict[int, bytes]) -> Iterator[int]:
        code, offsets = draft.source.code, sorted(macro_names)
        for found in draft.declarations.values():
            if found.is_scope and found.symbol & KIND_MASK in FUNCTIONS:
                labels = {label[::-1] for label in _LABEL.findall(code[found.start : found.end][::-1])}
                if labels:
                    yield from _words(code, labels, found.start, found.end)
                    inside = offsets[bisect_left(offsets, found.start) : bisect_left(offsets, found.end)]
                    yield from (offset for offset in inside if self._macros.reaches(macro_names[offset], _GOTO))

    def _generic_lambdas(self, draft: Draft) -> Iterator[tuple[int, int]]:
        """Their bodies are templates. Where one ends is not known here, so each takes its whole function."""
        starts = [found.start() for found in draft.search(_GENERIC_LAMBDA)] if self._unit.is_cpp else []
        for found in draft.declarations.values() if starts else ():
            if found.is_scope and bisect_left(starts, found.start) < bisect_left(starts, found.end):
                yield found.start, found.end

    def _is_in_template(self, root: Cursor) -> bool:
        extent = lib.clang_getCursorExtent(root)
        inclusion, start = self._unit.inclusions.locate(extent.begin)
        return inclusion.source.data.startswith(b"template", start)

    def descendants(self, root: Cursor, kinds: Container[int]) -> list[tuple[Cursor, Cursor]]:
        """As cursors.descendants, for the kinds that the signs are about."""
        if self._is_off or root.kind not in _SIFTED or self._is_in_template(root):
            return c.descendants(root, kinds)
        found, pending, locate = [], [root], self._unit.inclusions.locate
        while pending:
            parent = pending.pop()
            extent = lib.clang_getCursorExtent(parent)
            (first, start), (last, end) = locate(extent.begin), locate(extent.end)
            sign, sign_end = self._whole.next_from(start)
            is_whole = (sign <= start and end <= sign_end) or (sign <= end and parent.kind in _WALKED_WHOLE)
            if is_whole or first is not self._inclusion or last is not first or end < start:
                found += c.descendants(parent, kinds)
            elif sign <= end or (parent is root and lib.clang_Cursor_hasAttrs(root)):
                children = c.children(parent)
                found += [(child, parent) for child in children if child.kind in kinds]
                pending += reversed(children) if sign <= end else ()
        return found


def _words(code: bytes, wanted: set[bytes], start: int, end: int) -> Iterator[int]:
    for word in wanted:
        offset = start - 1
        while (offset := code.find(word, offset + 1, end)) >= 0:
            if (word_at := IDENTIFIER.match(code, offset)) and word_at[0] == word:
                yield offset
