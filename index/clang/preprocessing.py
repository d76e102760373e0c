"""The unit's preprocessing record, by inclusion."""

from typing import NamedTuple

import numpy as np

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.inclusions import Inclusion, Inclusions
from xrefd.index.clang.memory import macros_of, ranges_of
from xrefd.index.errors import UserError
from xrefd.index.layers.layer import LAYER_SUFFIX
from xrefd.index.model import Kind, Symbol, macro_symbol, make_symbol
from xrefd.index.store.packing import Numbers, Symbols


class Expansions(NamedTuple):
    """The uses of macros in one inclusion."""

    starts: Numbers
    lengths: Numbers  # of the names
    ends: Numbers  # after the arguments
    symbols: Symbols


class Preprocessing:
    def __init__(self, inclusions: Inclusions) -> None:
        self._inclusions = inclusions
        # libclang lists the declarations at file scope only together with the whole record.
        self._listing = listing = c.Listing(inclusions.root)
        is_entry = (listing.kinds >= c.MACRO_DEFINITION) & (listing.kinds <= c.INCLUDE)
        self.declarations = listing.cursors(np.flatnonzero(~is_entry))
        _check_layout(listing, np.flatnonzero(is_entry)[-1:], self.declarations[-1:])
        self.definitions = {inclusion: offsets for inclusion, offsets, _ in self._entries(c.MACRO_DEFINITION)}
        for inclusion, offsets, rows in self._entries(c.INCLUDE):
            files = map(lib.clang_getIncludedFile, listing.cursors(rows))
            paths = [inclusions.source(file).path if file else None for file in files]
            inclusion.includes += zip(offsets.tolist(), paths, strict=True)
        self.expansions = self._expansions([each for each in self._entries(c.MACRO_EXPANSION) if not each[0].system])

    def _entries(self, kind: int) -> list[tuple[Inclusion, Numbers, Numbers]]:
        """Each inclusion that has some, with their offsets and their rows in the listing."""
        rows = np.flatnonzero(self._listing.kinds == kind)
        starts = ranges_of(self._listing.nodes[rows]).first_tokens
        order = starts.argsort(kind="stable")
        rows, starts = rows[order], starts[order]
        found = []
        for inclusion, part in self._inclusions.split(starts.data):
            first = int(starts[part.start])
            base = inclusion.base or first - self._inclusions.locate(first)[1]  # the command line has none
            found.append((inclusion, starts[part] - base, rows[part]))
        return found

    def _expansions(self, entries: list[tuple[Inclusion, Numbers, Numbers]]) -> dict[Inclusion, Expansions]:
        if not entries:
            return {}
        rows = np.concatenate([rows for _, _, rows in entries])
        nodes = self._listing.nodes[rows]
        _, examples, macros = np.unique(macros_of(nodes), return_index=True, return_inverse=True)
        table = np.array(list(map(self._identify, self._listing.cursors(rows[examples]))), np.uint64)
        lengths, in_headers, in_main = table[macros].T
        first, last = ranges_of(nodes)
        sizes = np.where(last > first, last - first + 1, lengths.view(np.int64))  # a last token of its own is a )
        found, start = {}, 0
        for inclusion, offsets, _ in entries:
            part, start = slice(start, start + len(offsets)), start + len(offsets)
            symbols = in_main if inclusion is self._inclusions.main else in_headers
            found[inclusion] = Expansions(offsets, lengths[part].view(np.int64), offsets + sizes[part], symbols[part])
        return found

    def _identify(self, use: Cursor) -> tuple[int, Symbol, Symbol]:
        """The length of the name, and the symbol that a use stands for in a header, and in the main file."""
        name, definition = c.spelling(use), lib.clang_getCursorReferenced(use)
        inclusion = None if definition.kind == c.NULL else self._inclusions.locate_cursor(definition)[0]
        path = inclusion.source.portable_path if inclusion else ""
        if not inclusion or not path or path.endswith(LAYER_SUFFIX):
            bare = make_symbol(Kind.MACRO_NAME, name)
            return len(name), bare, bare
        exact = macro_symbol(name, None if inclusion.system else path)
        # A header must not get another record for each source file that defines a macro ahead of it.
        return len(name), make_symbol(Kind.MACRO_NAME, name) if inclusion is self._inclusions.main else exact, exact


def _check_layout(listing: c.Listing, entries: Numbers, declarations: list[Cursor]) -> None:
    """XREFD_LIBCLANG may name a version whose objects are laid out otherwise."""
    ours = [*ranges_of(listing.nodes[entries]).first_tokens.tolist(), *map(c.raw_location, declarations)]
    theirs = [lib.clang_getCursorExtent(entry).begin for entry in listing.cursors(entries)]
    if ours != theirs + [lib.clang_getCursorLocation(declaration).raw for declaration in declarations]:
        raise UserError("this libclang lays out its objects in a way that xrefd does not know")
