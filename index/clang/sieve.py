"""Leads the walk only to those parts of functions and tables whose text shows that it may find something there.

A visit costs a call into Python for each node, and expanded macros and generated tables have millions.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Container, Iterator

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.draft import Draft
from xrefd.index.clang.events import Local
from xrefd.index.clang.expansion import SELECTS_CALLS, MacroTable
from xrefd.index.clang.inclusions import Inclusion
from xrefd.index.clang.unit import Unit
from xrefd.index.model import FUNCTIONS, KIND_MASK, Relation

_SIFTED = frozenset({c.FUNCTION, c.METHOD, c.VARIABLE})
_WALKED_WHOLE = c.CLASSES | {c.GENERIC_SELECTION, c.FUNCTION_TEMPLATE}
_NAMED_BY = Relation.NAMED_BY
_WORD = re.compile(rb"\w++")
_LABEL = re.compile(rb"(?:[;{})]|:(?<!::))\s*+(?!default\b)([A-Za-z_]\w*+)\s*+:(?!:)")
# .a.b = 1; an attribute; an #include. Separate searches that each start with a literal are the quickest.
_C_SIGNS = (
    rb"\.\w++\s*+(?:\.\w++\s*+|\[[^\]]*\]\s*+)++=(?!=)",
    b"__attribute",
    rb"\[\[",
    rb"#\s*include",
    b"_Generic",
    b"lignas",
)
_CPP_SIGNS = (rb"for\s*\([^;]*?[^:]:(?!:)", b"delete", b"template", b"namespace", b"class", b"struct")
_GENERIC_LAMBDA = re.compile(rb"\]\s*(?:<|\([^;{]*?\bauto\b)")
_CPP_WORDS = frozenset({b"for", b"delete", b"template", b"namespace", b"class", b"struct", b"auto"})
_GOTO = frozenset({b"goto"})
_OLD_STANDARD = re.compile(r"-std=(?:c|gnu)\+\+(?:98|0|1)")


class Sieve:
    def __init__(self, unit: Unit, macros: MacroTable, options: tuple[str, ...]) -> None:
        self._unit, self._macros = unit, macros
        self._patterns = [re.compile(sign) for sign in _C_SIGNS + _CPP_SIGNS * unit.is_cpp]
        # From C++20 on, any comparison may be a rewritten one.
        standards = [option for option in options if option.startswith("-std=")]
        self._is_off = unit.is_cpp and not all(map(_OLD_STANDARD.match, standards))
        self._inclusion: Inclusion | None = None
        self._starts: list[int] = []  # of the stretches that have to be walked whole
        self._ends: list[int] = []

    def prepare(self, draft: Draft, expansions: list[tuple[int, int, int]], local_rows: list[Local]) -> None:
        """Call this before asking about the draft's roots."""
        self._inclusion, self._starts, self._ends = draft.inclusion, [], []
        if self._is_off:
            return
        signs = sorted(self._signs(draft, local_rows))
        # Within an expansion, offsets say little about which node holds which.
        stretches = [(a, b) for a, b, _ in expansions if bisect_left(signs, a) < bisect_left(signs, b)]
        for start, end in sorted([*stretches, *self._generic_lambdas(draft), *((sign, sign + 1) for sign in signs)]):
            if self._ends and start < self._ends[-1]:
                self._ends[-1] = max(end, self._ends[-1])
            else:
                self._starts.append(start)
                self._ends.append(end)

    def _signs(self, draft: Draft, local_rows: list[Local]) -> Iterator[int]:
        code, base, handle = draft.source.code, draft.inclusion.base, self._unit.handle
        yield from (sign.start() for pattern in self._patterns for sign in pattern.finditer(code))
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
                labels = set(_LABEL.findall(code, found.start, found.end))
                if labels:
                    yield from _words(code, labels, found.start, found.end)
                    inside = offsets[bisect_left(offsets, found.start) : bisect_left(offsets, found.end)]
                    yield from (offset for offset in inside if self._macros.reaches(macro_names[offset], _GOTO))

    def _generic_lambdas(self, draft: Draft) -> Iterator[tuple[int, int]]:
        """Their bodies are templates. Where one ends is not known here, so each takes its whole function."""
        starts = [found.start() for found in _GENERIC_LAMBDA.finditer(draft.source.code)] if self._unit.is_cpp else []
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
            place = bisect_right(self._ends, start)
            sign = self._starts[place] if place < len(self._starts) else end + 1
            is_whole = (sign <= start and end <= self._ends[place]) or (sign <= end and parent.kind in _WALKED_WHOLE)
            if is_whole or first is not self._inclusion or last is not first or end < start:
                found += c.descendants(parent, kinds)
            elif sign <= end or (parent is root and lib.clang_Cursor_hasAttrs(root)):
                children = c.children(parent)
                found += [(child, parent) for child in children if child.kind in kinds]
                pending += reversed(children) if sign <= end else ()
        return found


def _words(code: bytes, wanted: set[bytes], start: int, end: int) -> Iterator[int]:
    return (word.start() for word in _WORD.finditer(code, start, end) if word[0] in wanted)
