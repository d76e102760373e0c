"""The files of a parsed unit, and the way from clang's locations into them.

clang numbers all the bytes of a unit in one sequence, giving each reading of a file its own stretch. After one
question to libclang about a stretch, any location in it is a subtraction.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from xrefd.index.clang import cursors
from xrefd.index.clang.api import Cursor, Location, ffi, lib
from xrefd.index.clang.parse import Parsed
from xrefd.index.clang.sources import SourceCache
from xrefd.index.source import Source

MACRO_BIT = 1 << 31  # set in a location inside an expansion
FIRST_LOADED = 1 << 30  # a precompiled header's stretches are counted down from the top


class Inclusion:
    """One reading of a file: a header without a guard may have several in one unit."""

    def __init__(self, source: Source, *, own: bool) -> None:
        self.source = source
        self.own = own  # read by this parse, not by a layer beneath it
        self.base = 0  # the location of its first byte, once known
        self.system = False
        self.guarded = False
        self.parent: Inclusion | None = None
        self.included_at = 0  # a location in the #include line
        self.offset_in_parent = 0
        self.children: list[Inclusion] = []
        self.includes: list[tuple[int, str | None]] = []  # each active #include, and the file that it names
        self.skipped: list[tuple[int, int]] = []


class Inclusions:
    def __init__(self, parsed: Parsed, cache: SourceCache) -> None:
        self._parsed, self._cache = parsed, cache
        self._file, self._offset = ffi.new("P *"), ffi.new("unsigned *")
        self._sources: dict[int, Source] = {}
        self._by_path: dict[str, list[Inclusion]] = {}
        self._bases: list[int] = []
        self._bound: list[tuple[int, Inclusion]] = []  # beside each base: the end of the stretch, and its owner
        self.root = lib.clang_getTranslationUnitCursor(parsed.handle)
        start = lib.clang_getCursorExtent(self.root)
        self._manager = start.sources, start.options
        self.builtin = Inclusion(Source("", b""), own=False)  # predefined macros and the command line
        self.own: list[Inclusion] = []
        self._read_tree()
        self._read_skipped_ranges()
        self.main = self.own[0]

    def location(self, raw: int) -> Location:
        return *self._manager, raw

    @staticmethod
    def is_own(raw: int) -> bool:
        return raw & ~MACRO_BIT < FIRST_LOADED

    def in_file(self, raw: int) -> int:
        """The location in a file that stands for this one, as in `locate`."""
        if raw < MACRO_BIT:
            return raw
        inclusion, offset = self._ask(raw)
        return inclusion.base + offset if inclusion.base else 0

    def locate(self, raw: int) -> tuple[Inclusion, int]:
        """The inclusion and offset. In a macro, that is where the argument or else the macro's name is written."""
        place = bisect_right(self._bases, raw) - 1
        if place >= 0:
            end, inclusion = self._bound[place]
            if raw <= end:
                return inclusion, raw - inclusion.base
        return self._ask(raw)

    def locate_cursor(self, cursor: Cursor) -> tuple[Inclusion, int]:
        return self.locate(cursors.raw_location(cursor))

    def spelled(self, raw: int) -> tuple[bytes, int]:
        """The text and offset at which the token is written, which may be in a macro's body."""
        lib.clang_getSpellingLocation(self.location(raw), self._file, ffi.NULL, ffi.NULL, self._offset)
        return self.source(self._file[0]).data if self._file[0] else b"", self._offset[0]

    def extent(self, cursor: Cursor, inclusion: Inclusion, inside: int) -> tuple[int, int]:
        """The cursor's offsets in `inclusion`, widened to hold `inside`, which also stands for an end elsewhere."""
        extent = lib.clang_getCursorExtent(cursor)
        (first, start), (last, end) = self.locate(extent.begin), self.locate(extent.end)
        return min(start, inside) if first is inclusion else inside, max(end, inside) if last is inclusion else inside

    def split(self, locations: Sequence[int]) -> Iterator[tuple[Inclusion, slice]]:
        """Sorted locations in files, by inclusion."""
        start = 0
        while start < len(locations):
            inclusion, _ = self.locate(locations[start])
            end = inclusion.base + len(inclusion.source.data) if inclusion.base else locations[start]
            stop = max(bisect_right(locations, end, start), start + 1)
            yield inclusion, slice(start, stop)
            start = stop

    def source(self, file: int) -> Source:
        if file not in self._sources:
            self._sources[file] = self._cache.as_parsed(self._parsed, file)
        return self._sources[file]

    def _ask(self, raw: int) -> tuple[Inclusion, int]:
        lib.clang_getFileLocation(self.location(raw), self._file, ffi.NULL, ffi.NULL, self._offset)
        file, offset = self._file[0], self._offset[0]
        if not file or not raw:
            return self.builtin, offset
        source = self.source(file)
        in_macro, own = raw & MACRO_BIT, self.is_own(raw)
        known = self._by_path.get(source.path, []) if own else []
        if in_macro and len(known) == 1:
            return known[0], offset
        # Expansions are numbered in the same sequence as readings, and the record has bound each that has any.
        if in_macro and (earlier := [each for each in known if 0 < each.base < raw - MACRO_BIT]):
            return earlier[-1], offset
        inclusion = self._latest(known if in_macro else [each for each in known if not each.base] or known, raw)
        if inclusion is None:
            inclusion = Inclusion(source, own=False)
            inclusion.system = bool(lib.clang_Location_isInSystemHeader(self.location(raw)))
        if not in_macro and not inclusion.base:
            self._bind(inclusion, raw - offset)
        return inclusion, offset

    def _latest(self, readings: list[Inclusion], raw: int) -> Inclusion | None:
        """Which of several readings of one file holds the location."""
        if len(readings) < 2:
            return readings[0] if readings else None
        here = self.location(raw)

        def is_later(reading: Inclusion) -> bool:
            start = self.location(reading.included_at)
            return bool(reading.included_at and not lib.clang_isBeforeInTranslationUnit(start, here))

        return readings[max(bisect_left(readings, True, key=is_later) - 1, 0)]

    def _bind(self, inclusion: Inclusion, base: int) -> None:
        inclusion.base = base
        inclusion.system = bool(lib.clang_Location_isInSystemHeader(self.location(base)))
        place = bisect_right(self._bases, base)
        self._bases.insert(place, base)
        self._bound.insert(place, (base + len(inclusion.source.data), inclusion))

    def _read_tree(self) -> None:
        for file, included_at in cursors.inclusions(self._parsed.handle):
            inclusion = Inclusion(self.source(file), own=True)
            inclusion.guarded = bool(lib.clang_isFileMultipleIncludeGuarded(self._parsed.handle, file))
            if included_at:
                inclusion.included_at = included_at
                inclusion.parent, inclusion.offset_in_parent = self.locate(included_at)
                inclusion.parent.children.append(inclusion)
                inclusion.system = inclusion.parent.system
            self._by_path.setdefault(inclusion.source.path, []).append(inclusion)
            self.own.append(inclusion)

    def _read_skipped_ranges(self) -> None:
        for begin, end in self._parsed.skipped_ranges():
            if begin < FIRST_LOADED:
                inclusion, start = self.locate(begin)
                inclusion.skipped.append((start, start + end - begin))
        for inclusion in [each for each in self.own if self._is_stopped_by_guard(each)]:
            self.own.remove(inclusion)
            self._by_path[inclusion.source.path].remove(inclusion)
            inclusion.own = False
            if inclusion.parent:
                inclusion.parent.children.remove(inclusion)

    def _is_stopped_by_guard(self, inclusion: Inclusion) -> bool:
        """clang learns of a guard at the file's end, so a circular #include enters the file again, to no effect."""
        if not inclusion.guarded or not inclusion.skipped or self._by_path[inclusion.source.path][0] is inclusion:
            return False
        return inclusion.skipped[0][0] <= inclusion.source.directives[0].start
