"""A quick guess, without a compiler, at the headers that each unit includes. A wrong guess costs only time."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from xrefd.index.commands.command import Command
from xrefd.index.layers.conditions import Conditions
from xrefd.index.layers.search import HeaderName, Resolver, Search, header_name
from xrefd.index.source import IDENTIFIER, INCLUDES, Directive, Source, words

_MOST_HEADER_BYTES = 1 << 19  # larger ones are generated tables, of which each reader takes a part
_MOST_PREAMBLE_BYTES = 1 << 15
_C_HEADER_BYTES, _CPP_HEADER_BYTES = 5_000, 50_000  # what one of the system's typically adds to those before it
_C_HEADER = re.compile(r"\.h$|^c(?!hrono|omplex|ondition)")
_NOT_BLANK = re.compile(rb"\S")


class Header:
    """A file, or a name in angle brackets that is left to the compiler's own folders."""

    def __init__(self, name: str, source: Source | None, size: int) -> None:
        self.name = name
        self.source = source
        self.size = size
        self.guarded = _is_guarded(source) if source else not name.startswith(("<assert.h>", "<cassert>"))
        self.edges: dict[tuple[Search, Conditions], list[tuple[Header, str]]] = {}  # each with its spelling
        self._includes: dict[Conditions, list[HeaderName]] = {}

    def includes(self, conditions: Conditions) -> list[HeaderName]:
        if conditions not in self._includes:
            source = self.source or Source("", b"")
            directives = source.directives
            has_guard_block = self.guarded and bool(directives) and directives[0].keyword in (b"ifndef", b"if")
            active = conditions.surely_active(source, directives[1:-1] if has_guard_block else directives)
            names = (header_name(source, directive) for directive in active if directive.keyword == b"include")
            self._includes[conditions] = list(filter(None, names))
        return self._includes[conditions]

    def included(self) -> list["Header"]:
        """Under the first flags with which it was reached."""
        return [header for header, _ in next(iter(self.edges.values()), ())]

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
    if _NOT_BLANK.search(code, 0, directives[0].start) or _NOT_BLANK.search(code, directives[-1].end):
        return False
    guard = [word for word in IDENTIFIER.findall(code, directives[0].body, directives[0].end) if word != b"defined"]
    is_whole = all(depth for _, depth in list(_with_depth(directives))[1:-1])
    return is_whole and len(guard) == 1 and any(macro.name == guard[0] for macro in source.macros.values())


def _with_depth(directives: list[Directive]) -> Iterator[tuple[Directive, int]]:
    """Each directive with the number of conditionals around it."""
    depth = 0
    for directive in directives:
        depth -= directive.keyword == b"endif"
        yield directive, depth
        depth += directive.keyword in (b"if", b"ifdef", b"ifndef")


class Preamble(NamedTuple):
    """The directives that come before a source file's first line of code."""

    source: Source
    prelude: list[Directive]  # #define and #undef ahead of all includes
    includes: list[HeaderName]
    ends: list[int]  # the offset at which each of those lines ends
    interruptions: list[tuple[int, bytes | None]]  # after so many includes: a macro is set, or (None) anything else


def _read_start(path: str, size: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""  # the parse will say what is wrong


def read_preamble(path: str) -> Preamble:
    source = Source(path, _read_start(path, _MOST_PREAMBLE_BYTES))
    preamble, end = Preamble(source, [], [], [], []), 0
    for directive, depth in _with_depth(source.directives):
        follows_code = (
            not depth and directive.keyword != b"endif" and _NOT_BLANK.search(source.code, end, directive.start)
        )
        if follows_code or directive.end == _MOST_PREAMBLE_BYTES:
            break
        end = directive.end
        macro = (
            IDENTIFIER.search(source.code, directive.body, end) if directive.keyword in (b"define", b"undef") else None
        )
        if not depth and directive.keyword in INCLUDES and (name := header_name(source, directive)):
            preamble.includes.append(name)
            preamble.ends.append(end)
        elif macro and not depth and not preamble.includes:
            preamble.prelude.append(directive)
        else:
            preamble.interruptions.append((len(preamble.includes), None if depth or not macro else macro[0]))
    return preamble


class Scanner:
    def __init__(self) -> None:
        self._resolver = Resolver()
        self._headers: dict[str, Header] = {}

    def reached(self, command: Command, conditions: Conditions, names: list[HeaderName]) -> dict[Header, str]:
        """The headers that these includes surely bring in, in order, each with a spelling that works anywhere."""
        found: dict[Header, str] = {}
        pending, key = self.resolve(command, command.file, names)[::-1], (command.search, conditions)
        while pending:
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
            data = _read_start(path, _MOST_HEADER_BYTES)
            source = Source(path, data if len(data) < _MOST_HEADER_BYTES else b"")
            self._headers[path] = Header(path, source, len(source.code.translate(None, b" \t\n")) or len(data) // 4)
        return self._headers[path]
