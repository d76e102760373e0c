"""Names for files that do not depend on where a checkout lies. Symbols are made from these, so an index can move."""

import os
import re
from collections.abc import Iterable

from xrefd.index.toolchain import BUILTIN_FOLDER, BUILTIN_PACKAGE, package_folder

_BUILTIN, _BUILTIN_STEPS = "builtin", f"/{BUILTIN_PACKAGE}/{BUILTIN_FOLDER}/"


class Anchors:
    """A project's roots, then the folders of the databases that were named with -p."""

    def __init__(self, folders: Iterable[str]) -> None:
        self.folders = tuple(folders)
        self._prefixes = {str(number): folder.rstrip("/") + "/" for number, folder in enumerate(self.folders)}

    def portable(self, path: str) -> str:
        """Such as "0:kernel/fork.c". A path outside the project stays as it is."""
        if _BUILTIN_STEPS in path:
            return f"{_BUILTIN}:{path.rpartition(_BUILTIN_STEPS)[2]}"
        for name, prefix in self._prefixes.items():
            if (path + "/").startswith(prefix):
                return f"{name}:{path[len(prefix) :]}"
        return path

    def without_folders(self, text: str) -> str:
        """For a flag or a message, which may hold a path anywhere."""
        for name, prefix in self._prefixes.items():
            if (folder := prefix[:-1]) and folder in text:
                text = re.sub(rf"{re.escape(folder)}(?:/|(?![\w.-]))", f"{name}:", text)
        return text

    def absolute(self, portable: str) -> str | None:
        """None unless `portable` is what this project would call some path."""
        name, _, rest = portable.partition(":")
        prefix = (
            package_folder(BUILTIN_PACKAGE) + f"/{BUILTIN_FOLDER}/" if name == _BUILTIN else self._prefixes.get(name)
        )
        path = os.path.normpath(portable if prefix is None else prefix + rest)
        return path if os.path.isabs(path) and "\0" not in path and self.portable(path) == portable else None
