"""A folder in which the workers of one machine leave what they have worked out, for each other."""

import os
from contextlib import suppress


class Board:
    """A file for each key. The folder may be emptied or be full at any time, which only costs time."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def get(self, key: int) -> bytes | None:
        try:
            with open(f"{self._folder}/{key:x}", "rb", 0) as file:
                return file.read()
        except OSError:
            return None

    def put(self, key: int, value: bytes) -> None:
        partial = f"{self._folder}/partial-{os.getpid()}"
        with suppress(OSError):
            if not os.path.isdir(self._folder):
                os.mkdir(self._folder)
            with open(partial, "wb") as file:
                file.write(value)
            os.rename(partial, f"{self._folder}/{key:x}")
