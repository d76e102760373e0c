"""Where an #include leads, as far as the command's own folders decide that."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias, TypeVar

from xrefd.index.source import Directive, Source, once_per_source

File = TypeVar("File")
Search: TypeAlias = tuple[tuple[str, str], ...]

_ORDER = ("-iquote", "-I", "-isystem", "-idirafter")
_HEADER_NAME = re.compile(rb'\s*(?:"([^"\n]+)"|<([^>\n]+)>)')
_PROBE = re.compile(rb"__has_include(?:_next)?\s*\(")


class HeaderName(NamedTuple):
    name: str
    quoted: bool

    def __str__(self) -> str:
        return f'"{self.name}"' if self.quoted else f"<{self.name}>"


def _name_at(source: Source, offset: int) -> HeaderName | None:
    found = _HEADER_NAME.match(source.data, offset)
    return HeaderName(os.fsdecode(found[1] or found[2]), bool(found[1])) if found else None


def header_name(source: Source, include: Directive) -> HeaderName | None:
    """None if a macro supplies the name."""
    return _name_at(source, include.body)


@once_per_source
def probed_names(source: Source) -> list[HeaderName]:
    """The arguments of __has_include."""
    probes = _PROBE.finditer(source.data) if b"__has_include" in source.data else ()
    return [name for probe in probes if (name := _name_at(source, probe.end()))]


def with_includers(files: Iterable[File], includes: Iterable[tuple[File, File]]) -> set[File]:
    """The files, and all that lead to one of them. `includes` has pairs of an includer and what it includes."""
    includers = defaultdict(list)
    for includer, included in includes:
        includers[included].append(includer)
    found = list(files)
    for file in found:  # grows as it is walked
        found += includers.pop(file, ())
    return set(found)


class Resolver:
    """Remembers what it has seen on disk, so it suits one task and not a longer life."""

    def __init__(self) -> None:
        self._real: dict[tuple[str, str], str | None] = {}
        self._first: dict[tuple[Search, HeaderName], str | None] = {}

    def file_in(self, folder: str, name: str) -> str | None:
        key = folder, name
        if key not in self._real:
            path = os.path.join(folder, name)
            self._real[key] = os.path.realpath(path) if os.path.isfile(path) else None
        return self._real[key]

    def matches(self, search: Search, header: HeaderName) -> Iterator[tuple[bool, str]]:
        """Each file of that name in search order, and whether it counts as a system header."""
        # clang drops a -I folder that is also given as a system folder.
        system = {folder for flag, folder in search if flag in _ORDER[2:]}
        for wanted in _ORDER[not header.quoted :]:
            for flag, folder in search:
                is_dropped = flag == "-I" and folder in system
                if flag == wanted and not is_dropped and (path := self.file_in(folder, header.name)):
                    yield folder in system, path

    def searched(self, search: Search, header: HeaderName) -> str | None:
        key = search, header
        if key not in self._first:
            self._first[key] = next((path for _, path in self.matches(search, header)), None)
        return self._first[key]

    def beside(self, includer: str, header: HeaderName) -> str | None:
        return self.file_in(os.path.dirname(includer), header.name) if header.quoted else None
