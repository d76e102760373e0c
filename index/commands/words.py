"""Splits command lines into words, and expands response files."""

import re
import shlex
from functools import lru_cache

from xrefd.index.commands.disk import Disk
from xrefd.index.errors import UserError

MAX_WORDS = 1_000_000

# The last alternative catches a quote that is never closed.
_POSIX_WORD = re.compile(r"""(?:[^\s'"\\]++|\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+")++|\S""", re.DOTALL)
_WINDOWS_WORD = re.compile(r'(?:[^\s"\\]++|\\[\\"]?|"(?:[^"\\]++|\\[\\"]?)*+"?)++')
_WINDOWS_QUOTE = re.compile(r'(\\*+)"')


def split_words(line: str, windows: bool = False) -> list[str]:
    """The words as a shell would pass them. Raises UserError if a quote is left open."""
    if windows:
        return [_WINDOWS_QUOTE.sub(_windows_quote, word) for word in _WINDOWS_WORD.findall(line)]
    if not _is_quoted(line):
        return line.split()
    # shlex is slow, so it sees only the quoted words, and each of those once.
    words = _POSIX_WORD.findall(line.replace("\\\n", ""))
    return [_unquote(word) if _is_quoted(word) else word for word in words]


class ResponseFiles:
    """Replaces each @file by the words in that file."""

    def __init__(self, disk: Disk) -> None:
        self.missing: dict[str, None] = {}
        self._disk = disk
        self._words: dict[tuple[str, str, bool], list[str]] = {}

    def expand(self, words: list[str], directory: str, windows: bool, parents: tuple[str, ...] = ()) -> list[str]:
        if "@" not in "".join(words):
            return words
        expanded: list[str] = []
        for word in words:
            if word.startswith("@"):
                name = word[1:].replace("\\", "/") if windows else word[1:]
                expanded += self._read(self._disk.place(directory, name), directory, windows, parents)
            else:
                expanded.append(word)
            if len(expanded) > MAX_WORDS:
                raise UserError(f"its response files hold more than {MAX_WORDS:,} words")
        return expanded

    def _read(self, path: str, directory: str, windows: bool, parents: tuple[str, ...]) -> list[str]:
        if path in parents:
            raise UserError(f"{path} includes itself")
        key = (path, directory, windows)
        if key not in self._words:
            if not self._disk.has(path):
                self.missing[path] = None
                return []
            words = split_words(self._disk.read_text(path), windows)
            self._words[key] = self.expand(words, directory, windows, (*parents, path))
        return self._words[key]


def _is_quoted(text: str) -> bool:
    return '"' in text or "'" in text or "\\" in text


@lru_cache(maxsize=4096)
def _unquote(word: str) -> str:
    try:
        return "".join(shlex.split(word))
    except ValueError as error:
        raise UserError(f"bad quoting: {str(error).lower()}") from error


def _windows_quote(match: re.Match[str]) -> str:
    """Backslashes are special only before a quote: pairs give one each, and an odd one keeps the quote."""
    pairs, odd = divmod(len(match[1]), 2)
    return "\\" * pairs + '"' * odd
