"""Sorts a compiler's arguments into the few kinds that we keep."""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from msgspec import Struct

from xrefd.index.commands.disk import Disk
from xrefd.index.commands.options import allowed_option

_SEARCH = ("-I", "-iquote", "-isystem", "-idirafter")
_FORCED = ("-include", "-imacros", "-include-pch")
# Folder options, as the start of the single word that clang takes.
_FOLDER_OPTIONS = {
    "--sysroot": "--sysroot=",
    "--gcc-toolchain": "--gcc-toolchain=",
    "--gcc-install-dir": "--gcc-install-dir=",
    "-isysroot": "-isysroot",
    "-iframework": "-iframework",
    "-F": "-F",
}
_WORD_OPTIONS = {"-target": "--target={}", "--target": "--target={}", "--std": "-std={}", "--stdlib": "-stdlib={}"}
_SYNONYMS = {
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--include-directory": "-I",
    "--include": "-include",
    "--imacros": "-imacros",
    "--language": "-x",
    "-cxx-isystem": "-isystem",
    "-isystem-after": "-idirafter",
}
_PREFIXED = {"-iwithprefix": "-idirafter", "-iwithprefixbefore": "-I"}
_WITH_VALUE = {
    "-D",
    "-U",
    "-x",
    "-iprefix",
    *_SEARCH,
    *_FORCED,
    *_FOLDER_OPTIONS,
    *_WORD_OPTIONS,
    *_SYNONYMS,
    *_PREFIXED,
}
_JOINED = re.compile(
    "({})(.+)".format("|".join(flag + "=" * flag.startswith("--") for flag in sorted(_WITH_VALUE, key=len)[::-1])),
    re.DOTALL,
)
# Their values are dropped with them, because a value may look like a flag: -Xlinker -O1.
_DROPPED_WITH_VALUE = re.compile(r"-(?:o|M[FTQJ]|mllvm|mmlir|X(?!clang$|preprocessor$)[\w-]+|plugin-arg-.*)")
_HANDED_ON = ("-Xclang", "-Xpreprocessor")
_INTEL_PROCESSOR = re.compile(r"[A-Z]|host$")  # -xHost and -xAVX2 name no language
_MACRO_NAME = re.compile(r"(?!\d)[\w$]+(?:$|[=( ])")


class Flags(Struct):
    """The fields mean what those of `Command` do."""

    language: str = ""  # the value of -x
    options: list[str] = []
    macros: list[str] = []
    search: list[tuple[str, str]] = []
    forced: list[tuple[str, str]] = []
    prefix: str = ""  # the value of -iprefix


class FlagReader:
    """Reads arguments, doing the work for each distinct word once."""

    def __init__(self, disk: Disk, remove: Sequence[str] = ()) -> None:
        self._disk = disk
        self._remove = re.compile("|".join(map(fnmatch.translate, remove))) if remove else None
        self._parse = cache(_parse)
        self._forced_file = cache(self._find_forced_file)

    def read(self, arguments: Iterable[str], directory: str, flags: Flags) -> None:
        """Adds what the arguments say to `flags`."""
        words = _unwrap(arguments)
        for word in words:
            if (parsed := self._parse(word)) is None:
                continue
            flag, value = parsed
            if value is None:
                value = next(words, "")
            if value and not (self._remove and self._is_removed(self._remove, word, flag, value)):
                self._add(_SYNONYMS.get(flag, flag), value, directory, flags)

    @staticmethod
    def _is_removed(patterns: re.Pattern[str], word: str, flag: str, value: str) -> bool:
        return any(patterns.match(spelling) for spelling in (word, flag + value, f"{flag} {value}"))

    def _add(self, flag: str, value: str, directory: str, flags: Flags) -> None:
        if not flag:
            flags.options.append(value)
        elif flag in ("-D", "-U"):
            if _MACRO_NAME.match(value):
                flags.macros.append(flag + value)
        elif flag in _SEARCH:
            if value != "-":
                flags.search.append((flag, self._search_folder(directory, value)))
        elif flag in _FORCED:
            if header := self._forced_file(directory, value, flag == "-include-pch"):
                flags.forced.append((flag.removesuffix("-pch"), header))
        elif flag in _FOLDER_OPTIONS:
            flags.options.append(_FOLDER_OPTIONS[flag] + self._disk.folder(directory, value))
        elif flag in _WORD_OPTIONS:
            if option := allowed_option(_WORD_OPTIONS[flag].format(value)):
                flags.options.append(option)
        elif flag in _PREFIXED:
            self._add(_PREFIXED[flag], flags.prefix + value, directory, flags)
        elif flag == "-iprefix":
            flags.prefix = value
        elif flag == "-x" and not _INTEL_PROCESSOR.match(value):
            flags.language = value

    def _search_folder(self, directory: str, name: str) -> str:
        """A folder under the sysroot keeps its leading "=", since the sysroot may be given later."""
        if name.startswith(("=", "$SYSROOT")):
            return "=" + name.removeprefix("=").removeprefix("$SYSROOT")
        return self._disk.folder(directory, name)

    def _find_forced_file(self, directory: str, name: str, precompiled: bool) -> str | None:
        """The header to include. Another compiler's precompiled form of it is of no use to us."""
        if precompiled or name.endswith((".pch", ".gch")):
            stem = os.path.splitext(name)[0]
            headers = (self._disk.file(directory, stem + suffix) for suffix in ("", ".h", ".hpp"))
            return next(filter(self._disk.has, headers), None)
        path = self._disk.file(directory, name)
        if self._disk.has(path):
            return path
        if os.path.isabs(name):
            return None if os.path.exists(path + ".gch") else path
        return None if name.startswith(("-", "@")) else name


def _unwrap(arguments: Iterable[str]) -> Iterator[str]:
    """Words meant for the preprocessor or for clang's front end meet the same allow-list as the rest."""
    for word in arguments:
        if word.startswith("-Wp,"):
            yield from word.split(",")[1:]
        elif word not in _HANDED_ON:
            yield word


def _parse(word: str) -> tuple[str, str | None] | None:
    """("-I", "src") for -Isrc; ("-I", None) if the value is the next word; ("", "-O2"); None for a dropped word."""
    if not word.startswith("-"):
        return None
    if word in _WITH_VALUE or _DROPPED_WITH_VALUE.fullmatch(word):
        return word, None
    if match := _JOINED.fullmatch(word):
        return match[1].removesuffix("="), match[2].lstrip()
    option = allowed_option(word)
    return ("", option) if option else None
