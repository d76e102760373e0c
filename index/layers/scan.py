"""A quick guess, without a compiler, at the headers that each unit includes. A wrong guess costs only time."""

import copy
import re
from collections.abc import Iterator
from functools import cached_property

from xrefd.index.commands.command import Command
from xrefd.index.layers.conditions import Conditions
from xrefd.index.layers.search import HeaderName, Resolver, Search, header_name
from xrefd.index.source import IDENTIFIER, Directive, Source, words

_MOST_HEADER_BYTES = 1 << 19  # larger ones are generated tables, of which each reader takes a part
_FEWEST_PROBES = 8  # HAVE_ macros in a generated configuration
_C_HEADER_BYTES, _CPP_HEADER_BYTES = 5_000, 50_000  # what one of the system's typically adds to those before it
_C_HEADER = re.compile(r"\.h$|^c(?!hrono|omplex|ondition)")
_FEATURE = re.compile(rb"define\s+_(?:\w+_SOURCE|FILE_OFFSET_BITS)\b")
NOT_BLANK = re.compile(rb"\S")


class Header:
    """A file, or a name in angle brackets that is left to the compiler's own folders."""

    def __init__(self, name: str, source: Source | None, size: int) -> None:
        self.name = name
        self.source = source
        self.size = size
        self.guarded = _is_guarded(source) if source else not name.startswith(("<assert.h>", "<cassert>"))
        self.is_imported = False
        self.edges: dict[tuple[Search, Conditions], list[tuple[Header, str]]] = {}  # each with its spelling
        self._includes: dict[Conditions, list[HeaderName]] = {}

    @cached_property
    def once(self) -> "Header":
        """As a layer takes it by #import, which keeps the unit from reading it again."""
        imported = copy.copy(self)
        imported.guarded = imported.is_imported = True
        return imported

    @cached_property
    def is_configuration(self) -> bool:
        return self.source is not None and self.source.code.count(b"#define HAVE_") >= _FEWEST_PROBES

    @cached_property
    def sets_features(self) -> bool:
        return self.source is not None and _FEATURE.search(self.source.code) is not None

    def _inside_guard(self) -> tuple[Source, list[Directive]]:
        source = self.source or Source("", b"")
        directives = source.directives
        has_guard_block = self.guarded and bool(directives) and directives[0].keyword in (b"ifndef", b"if")
        return source, directives[1:-1] if has_guard_block else directives

    def settle(self, conditions: Conditions) -> Conditions:
        """Those that hold after this header."""
        return conditions.after(*self._inside_guard())

    def includes(self, conditions: Conditions) -> list[HeaderName]:
        if conditions not in self._includes:
            source, directives = self._inside_guard()
            active = (
                each for each, truth in conditions.walk(source, directives) if truth and each.keyword == b"include"
            )
            self._includes[conditions] = list(filter(None, (header_name(source, each) for each in active)))
        return self._includes[conditions]

    def included(self) -> list["Header"]:
        """Under the latest flags with which it was reached."""
        return [header for header, _ in next(reversed(self.edges.values()), ())]

    @cached_property
    def words_outside_macros(self) -> set[bytes]:
        if self.source is None:
            return set()
        edges = [0, *(edge for m in self.source.macros.values() for edge in (m.body, m.directive.end)), None]
        return words(b" ".join(self.source.code[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)))


def _is_guarded(source: Source) -> bool:
    directives, code = source.directives, source.code
    if any(d.keyword == b"pragma" and code[d.body : d.end].strip() == b"once" for d in directives[:4]):
        return True
    if len(directives) < 3 or directives[0].keyword not in (b"ifndef", b"if") or directives[-1].keyword != b"endif":
        return False
    if NOT_BLANK.search(code, 0, directives[0].start) or NOT_BLANK.search(code, directives[-1].end):
        return False
    guard = [word for word in IDENTIFIER.findall(code, directives[0].body, directives[0].end) if word != b"defined"]
    is_whole = all(depth for _, depth in list(with_depth(directives))[1:-1])
    return is_whole and len(guard) == 1 and any(macro.name == guard[0] for macro in source.macros.values())


def with_depth(directives: list[Directive]) -> Iterator[tuple[Directive, int]]:
    """Each directive with the number of conditionals around it."""
    depth = 0
    for directive in directives:
        depth -= directive.keyword == b"endif"
        yield directive, depth
        depth += directive.keyword in (b"if", b"ifdef", b"ifndef")


def read_start(path: str, size: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""  # the parse will say what is wrong


class Scanner:
    def __init__(self) -> None:
        self._resolver = Resolver()
        self._headers: dict[str, Header] = {}

    def reached(
        self, command: Command, conditions: Conditions, names: list[HeaderName], most: int = 1 << 30
    ) -> dict[Header, str]:
        """The headers that these includes surely bring in, in order, each with a spelling that works anywhere."""
        found: dict[Header, str] = {}
        pending, key = self.resolve(command, command.file, names)[::-1], (command.search, conditions)
        while pending and len(found) < most:
            header, spelling = pending.pop()
            if header not in found:
                found[header] = spelling
                edges = header.edges.get(key)
                if edges is None:
                    edges = header.edges[key] = self.resolve(command, header.name, header.includes(conditions))[::-1]
                pending += edges
        return found

    def resolve(self, command: Command, includer: str, names: list[HeaderName]) -> list[tuple[Header, str]]:
        found = []
        for name in names:
            searched = self._resolver.searched(command.search, name)
            path = self._resolver.beside(includer, name) or searched
            if path:
                # How a header is found decides whether it is a system header, and where #include_next goes on.
                found.append((self._header(path), str(name) if path == searched else f'"{path}"'))
            elif not name.quoted:
                key = f"{name} {command.language}"
                if key not in self._headers:
                    self._headers[key] = Header(
                        key, None, _C_HEADER_BYTES if _C_HEADER.search(name.name) else _CPP_HEADER_BYTES
                    )
                found.append((self._headers[key], str(name)))
        return found

    def _header(self, path: str) -> Header:
        if path not in self._headers:
            data = read_start(path, _MOST_HEADER_BYTES)
            source = Source(path, data if len(data) < _MOST_HEADER_BYTES else b"")
            self._headers[path] = Header(path, source, len(source.code.translate(None, b" \t\n")) or len(data) // 4)
        return self._headers[path]
