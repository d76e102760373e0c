"""The file system as one load of a build sees it."""

import os
from functools import cache

from xrefd.index.errors import UserError


class Disk:
    """Resolves each path once, and remembers which paths the result depends on."""

    def __init__(self) -> None:
        self.inputs: list[str] = []
        self.folder = cache(_real_folder)

    def file(self, directory: str, name: str) -> str:
        """The real path of a file, at the cost of one lstat."""
        path = self.place(directory, name)
        return os.path.realpath(path) if os.path.islink(path) else path

    def place(self, directory: str, name: str) -> str:
        """Where a name is entered: its folder is resolved, but it may itself be a symlink."""
        folder, base = os.path.split(name)
        return os.path.join(self.folder(directory, folder), base)

    def has(self, path: str) -> bool:
        """Whether this is a regular file. Reading a pipe or a device might never end."""
        self.inputs.append(path)
        return os.path.isfile(path)

    def read_bytes(self, path: str) -> bytes:
        if not self.has(path):
            raise UserError(f"{path}: no such file")
        try:
            with open(path, "rb") as stream:
                return stream.read()
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from error

    def read_text(self, path: str, errors: str = "strict") -> str:
        try:
            text = self.read_bytes(path).decode("utf-8-sig", errors)
        except UnicodeDecodeError as error:
            raise UserError(f"{path}: not UTF-8 text (byte {error.start})") from error
        if "\0" in text and errors == "strict":
            raise UserError(f"{path}: not UTF-8 text (it holds a NUL byte)")
        return text


def _real_folder(directory: str, name: str) -> str:
    return os.path.realpath(os.path.join(directory, name))
