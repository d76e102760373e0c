"""Runs clang on one file."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from struct import Struct
from typing import NamedTuple

from msgspec.structs import replace

from xrefd.index.clang import cursors
from xrefd.index.clang.api import Location, builtin_headers, ffi, lib, text
from xrefd.index.clang.precompiled import forget_skipped_ranges
from xrefd.index.commands.command import Command

_DETAILED_PREPROCESSING, _INCOMPLETE, _FOR_SERIALIZATION, _KEEP_GOING = 0x1, 0x2, 0x10, 0x200
_ERROR = 3
_RANGE = Struct("=16xII")

_OUR_FLAGS = (
    "-ferror-limit=0",
    "-Wno-everything",
    # These two mark code whose meaning depends on an earlier header, which a layer must not hide.
    "-Werror=implicit-function-declaration",
    "-Werror=visibility",
    # Otherwise C's strlen and its like start as implicit declarations, and the indexer drops all their uses.
    "-fno-builtin",
)

_index = lib.clang_createIndex(1, 0)  # 1: report nothing that came from a precompiled header
indexing_action = lib.clang_IndexAction_create(_index)
# A worker that crashes is replaced. One that recovers may go on with a damaged heap.
lib.clang_toggleCrashRecovery(0)


class ParseError(Exception):
    """clang produced no tree at all."""


class Error(NamedTuple):
    location: Location
    message: str


class Parsed(NamedTuple):
    handle: int
    path: str
    command: Command
    unsaved: Mapping[str, bytes]
    started_ns: int

    def errors(self) -> list[Error]:
        return _errors(self.handle)

    def save(self, path: str) -> None:
        if lib.clang_saveTranslationUnit(self.handle, os.fsencode(path), 0):
            raise ParseError(f"cannot write {path}")
        forget_skipped_ranges(path, len(self.skipped_ranges()))

    def skipped_ranges(self) -> list[tuple[int, int]]:
        listing = lib.clang_getAllSkippedRanges(self.handle)
        ranges = ffi.buffer(listing.ranges, listing.count * _RANGE.size)[:] if listing.count else b""
        lib.clang_disposeSourceRangeList(listing)
        return list(_RANGE.iter_unpack(ranges))


def _errors(handle: int) -> list[Error]:
    diagnostics = (lib.clang_getDiagnostic(handle, number) for number in range(lib.clang_getNumDiagnostics(handle)))
    return [
        Error(lib.clang_getDiagnosticLocation(d), text(lib.clang_getDiagnosticSpelling(d)).decode(errors="replace"))
        for d in diagnostics
        if lib.clang_getDiagnosticSeverity(d) >= _ERROR
    ]


def _run(path: str, arguments: list[str], unsaved: Mapping[str, bytes], options: int) -> int:
    strings = [ffi.new("char[]", os.fsencode(word)) for word in arguments]
    buffers = [
        (ffi.new("char[]", os.fsencode(name)), ffi.from_buffer(data), len(data)) for name, data in unsaved.items()
    ]
    handle = ffi.new("P *")
    lib.clang_parseTranslationUnit2(
        _index, os.fsencode(path), strings, len(strings), buffers or ffi.NULL, len(buffers), options, handle
    )
    return int(handle[0])


def _complaints(language: str, options: list[str]) -> str | None:
    """What clang says of these options on an empty file, or None if it gives up."""
    handle = _run("/empty", ["-x", language, *options, "-w"], {"/empty": b"\n"}, 0)
    if not handle:
        return None
    errors = _errors(handle)
    lib.clang_disposeTranslationUnit(handle)
    return "\n".join(error.message for error in errors)


@cache
def _accepted(language: str, options: tuple[str, ...]) -> list[str]:
    """The options without those that clang refuses, as it does many of GCC's."""
    complaints = _complaints(language, list(options))
    named = set(re.findall(r"'(-[^']+)'", complaints or ""))
    rest = [option for option in options if option not in named and option.partition("=")[0] + "=" not in named]
    if complaints == "" or _complaints(language, rest) == "":
        return rest
    kept: list[str] = []
    for option in sorted(rest, key=lambda option: not option.startswith("--target")):
        if _complaints(language, [*kept, option]) == "":
            kept.append(option)
    return kept


@cache
def _resource_flags() -> list[str]:
    return ["-resource-dir", builtin_headers()]


def _arguments(command: Command, layer: str | None, header: bool) -> list[str]:
    words = ["-x", command.language + ("-header" if header else ""), *_accepted(command.language, command.options)]
    words += [*_resource_flags(), *_OUR_FLAGS, *command.macros]
    words += [word for pair in command.search for word in pair]
    # Through -Xclang, since the driver would swap in a precompiled header of the build's own.
    words += [word for flag, path in command.forced for word in ("-Xclang", flag, "-Xclang", path)]
    if layer:
        # clang's validation refuses harmless differences and accepts harmful ones; xrefd.index.layers decides.
        words += ["-include-pch", layer, "-Xclang", "-fno-validate-pch"]
    if header:
        words.append("-fpch-instantiate-templates")  # or every unit would instantiate the layer's templates again
    return words


@contextmanager
def parse(
    command: Command, layer: str | None = None, unsaved: Mapping[str, bytes] | None = None, *, header: bool = False
) -> Iterator[Parsed]:
    """Parse `command.file` after the precompiled header `layer`. With `header`, the result can be saved as one."""
    options = _DETAILED_PREPROCESSING | _KEEP_GOING | (_INCOMPLETE | _FOR_SERIALIZATION if header else 0)
    started = time.time_ns()
    handle = _run(command.file, _arguments(command, layer, header), unsaved or {}, options)
    if not handle:
        raise ParseError("clang could not read it with these flags")
    try:
        yield Parsed(handle, command.file, command, unsaved or {}, started)
    finally:
        lib.clang_disposeTranslationUnit(handle)


def predefined_macros(command: Command) -> set[bytes]:
    """From the compiler, the flags and the forced includes."""
    try:
        with parse(replace(command, file="/empty"), None, {"/empty": b"\n"}) as parsed:
            found = cursors.children(lib.clang_getTranslationUnitCursor(parsed.handle))
            return {cursors.spelling(cursor) for cursor in found if cursor.kind == cursors.MACRO_DEFINITION}
    except ParseError:
        return set()
