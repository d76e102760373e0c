"""Columns and file names as the client has them. The index counts characters, and knows files by their real paths."""

import os
import re
from functools import lru_cache
from urllib.parse import quote, unquote, urlsplit

from xrefd.index.commands.root import is_within

_NOT_IN_PATHS = re.compile("[\0\ud800-\udfff]")


class Encoding:
    def __init__(self, offered: object) -> None:
        known = [name for name in offered if name in ("utf-8", "utf-16", "utf-32")] if isinstance(offered, list) else []
        self.name: str = known[0] if known else "utf-16"

    def _width(self, character: str) -> int:
        code = ord(character)
        if self.name != "utf-8":
            return 2 if code > 0xFFFF and self.name == "utf-16" else 1
        # Editors read a byte that is not UTF-8 as Latin-1, which takes two.
        return 1 if code < 0x80 else 2 if code < 0x800 or 0xDC80 <= code <= 0xDCFF else 3 if code <= 0xFFFF else 4

    def to_units(self, line: str, column: int) -> int:
        return column if line.isascii() else sum(map(self._width, line[:column])) + max(column - len(line), 0)

    def to_column(self, line: str, units: int) -> int:
        if line.isascii():
            return min(units, len(line))
        for column, character in enumerate(line):
            units -= self._width(character)
            if units < 0:
                return column
        return len(line)


def path_of(uri: str) -> str | None:
    """As the client spells it; None if it is not a file."""
    try:
        parts = urlsplit(uri)
    except ValueError:
        return None
    path = unquote(parts.path, errors="surrogateescape")
    # The index keeps paths as text, so it has no file whose name is not UTF-8.
    return path if parts.scheme == "file" and path.startswith("/") and not _NOT_IN_PATHS.search(path) else None


class Uris:
    """Spells each file the way the client does, which may be through a symlink."""

    def __init__(self, roots: list[str]) -> None:
        self._opened: dict[str, str] = {}
        self._spelled = lru_cache(maxsize=1 << 14)(self._spell)
        self.set_roots(roots)

    def set_roots(self, roots: list[str]) -> None:
        self._folders = {os.path.realpath(root): root.rstrip("/") for root in roots}
        self._spelled.cache_clear()

    def opened(self, uri: str, spelled: str, real: str) -> None:
        self._opened[real] = uri
        # A linked folder in the workspace, whose other files are best shown through the link too.
        folder, real_folder = os.path.dirname(spelled), os.path.dirname(real)
        if os.path.realpath(folder) == real_folder != folder and not any(
            is_within(real, root) for root in self._folders
        ):
            while os.path.realpath(os.path.dirname(folder)) == os.path.dirname(real_folder) != os.path.dirname(folder):
                folder, real_folder = os.path.dirname(folder), os.path.dirname(real_folder)
            self._folders[real_folder] = folder
            self._spelled.cache_clear()

    def closed(self, real: str) -> None:
        self._opened.pop(real, None)

    def of(self, path: str) -> str:
        return self._opened.get(path) or self._spelled(path)

    def _spell(self, path: str) -> str:
        root = max((root for root in self._folders if is_within(path, root)), key=len, default=None)
        return "file://" + quote(
            os.fsencode(path if root is None else self._folders[root] + path[len(root.rstrip("/")) :])
        )
