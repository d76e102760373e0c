"""Spares the walk those functions and tables whose text shows that it would find nothing in them.

A visit costs a call into Python for each node, and expanded macros and generated tables have millions.
"""

import re
from bisect import bisect_left

from xrefd.index.clang import attributes
from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.draft import Draft
from xrefd.index.clang.events import Local
from xrefd.index.clang.expansion import MacroTable
from xrefd.index.clang.unit import Unit

_SIFTED = frozenset({c.FUNCTION, c.METHOD, c.VARIABLE})
# A label; .a.b = 1; an attribute; an #include.
_C_SIGNS = rb"[;{}:]\s*(?!default\b)\w+\s*:(?!:)|[{,]\s*\.\w+\s*[.\[]|__attribute|\[\[|#\s*include|_Generic|[aA]lignas"
_CPP_SIGNS = rb"|for\s*\([^;]*?[^:]:(?!:)|delete\b|template\b|namespace\b|class\b|struct\b|\]\s*[(<][^;{]*?\bauto\b"
_CPP_WORDS = frozenset({b"for", b"delete", b"template", b"namespace", b"class", b"struct", b"auto"})
_OLD_STANDARD = re.compile(r"-std=(?:c|gnu)\+\+(?:98|0|1)")


class Sieve:
    def __init__(self, unit: Unit, macros: MacroTable, options: tuple[str, ...]) -> None:
        self._unit, self._macros = unit, macros
        self._signs = re.compile(_C_SIGNS + _CPP_SIGNS * unit.is_cpp)
        # From C++20 on, any comparison may be a rewritten one.
        standards = [option for option in options if option.startswith("-std=")]
        self._is_off = unit.is_cpp and not all(map(_OLD_STANDARD.match, standards))

    def worth_walking(self, draft: Draft, roots: list[Cursor], local_rows: list[Local]) -> list[Cursor]:
        """The attributes of the others are dealt with here."""
        if self._is_off or not any(root.kind in _SIFTED for root in roots):
            return roots
        inclusions, signs, kept = self._unit.inclusions, self._offsets(draft, local_rows), []
        for root in roots:
            if root.kind in _SIFTED:
                start, end = inclusions.extent(root, draft.inclusion, inclusions.locate_cursor(root)[1])
                if start < end and bisect_left(signs, start) == bisect_left(signs, end):
                    self._add_attributes(root)
                    continue
            kept.append(root)
        return kept

    def _offsets(self, draft: Draft, local_rows: list[Local]) -> list[int]:
        """Where something may be that the walk looks for."""
        offsets = [sign.end() - 1 for sign in self._signs.finditer(draft.source.code)] + draft.notable
        base, has_attributes = draft.inclusion.base, lib.clang_Cursor_hasAttrs
        offsets += [row[0] - base for row in local_rows if has_attributes((row[2], 0, row[1], 1, self._unit.handle))]
        if self._unit.is_cpp:
            data = draft.source.data
            names = {offset: data[offset : offset + length] for offset, (length, _) in draft.expansions.items()}
            offsets += [offset for offset, name in names.items() if self._macros.reaches(name, _CPP_WORDS)]
        return sorted(offsets)

    def _add_attributes(self, root: Cursor) -> None:
        if lib.clang_Cursor_hasAttrs(root):
            for child in c.children(root):
                if child.kind in attributes.KINDS:
                    attributes.add_attribute(self._unit, child, root)
