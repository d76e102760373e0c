"""Guesses include folders from where a project keeps its headers."""

import os
from collections.abc import Iterable, Sequence

from xrefd.index.commands.root import folders_above, is_within

# Every folder costs a lookup for each #include.
MAX_FOLDERS = 200

_PUBLIC_NAMES = ("include", "includes", "inc")
_STANDARD_NAMES = "assert ctype errno features limits locale math signal stddef stdint stdio stdlib string time unistd"
_STANDARD_HEADERS = frozenset(f"{name}.h" for name in _STANDARD_NAMES.split())


class IncludeFolders:
    """Guesses from names alone, so that editing a file never changes the guess."""

    def __init__(self, root: str, headers: Sequence[str]) -> None:
        holders = {os.path.dirname(header) for header in headers}
        above = {folder for holder in holders for folder in folders_above(holder) if is_within(folder, root)}
        # With -I, a project's own time.h would take the place of the system's, even inside system headers.
        shadowing = {os.path.dirname(header) for header in headers if os.path.basename(header) in _STANDARD_HEADERS}
        tops = {root, os.path.join(root, "src")} & above
        self._public = _shallowest(folder for folder in above if os.path.basename(folder).lower() in _PUBLIC_NAMES)
        self._shadowing = shadowing
        self._tops = _shallowest(tops - shadowing)
        self._private = _shallowest((holders | tops) - {*self._public, *self._tops})

    def flags(self, folder: str) -> list[str]:
        """The flags for the sources in a folder. In a tree of several libraries, their own include/ comes first."""
        own = [public for public in reversed(self._public) if is_within(folder, os.path.dirname(public))]
        others = [public for public in self._public if public not in own and public not in self._shadowing]
        angled = [f"-I{path}" for path in (*own, *self._tops, *others)]
        # -iquote is searched before -I, so the likelier folders are repeated ahead of the rest.
        quoted = [*own, *self._tops, *self._private] if self._private else []
        return angled + [f"-iquote{path}" for path in quoted]


def _shallowest(folders: Iterable[str]) -> list[str]:
    return sorted(folders, key=lambda folder: (folder.count(os.sep), folder))[:MAX_FOLDERS]
