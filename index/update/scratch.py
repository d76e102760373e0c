"""The folder for precompiled layers, and the locks by which processes share out the work on one project."""

import fcntl
import os
import shutil
import time
from contextlib import suppress
from itertools import count, product

from xrefd.index.layers.layer import LAYER_SUFFIX
from xrefd.index.locks import held_and_orphaned, hold, holding
from xrefd.index.store.database import unwritable
from xrefd.index.store.entries import UnitKey
from xrefd.index.worker.jobs import BOARD, LATER, REST

_PREFIX = "scratch-"
_numbers = count()


def new_name() -> str:
    return f"{time.time_ns()}-{next(_numbers)}"


def named_at(name: str) -> int:
    """When a layer got its name, which is before its parse began."""
    return int(name.partition("-")[0])


class Scratch:
    def __init__(self, cache: str) -> None:
        self._cache = cache
        self._folder: str | None = None
        self._lock = -1

    def folder(self) -> str:
        if self._folder is None:
            folder = os.path.realpath(os.path.join(self._cache, f"{_PREFIX}{os.getpid()}-{new_name()}"))
            try:
                with holding(self._cache):  # or another process could take it for an orphan before it is locked
                    os.mkdir(folder, 0o700)
                    self._folder, self._lock = folder, hold(folder)
            except OSError as error:
                raise unwritable(folder, error) from error
        return self._folder

    def remove_orphans(self) -> None:
        with suppress(OSError), holding(self._cache):
            for folder in held_and_orphaned(self._cache, _PREFIX)[1]:
                shutil.rmtree(folder, ignore_errors=True)

    def size_of(self, name: str) -> int:
        return os.path.getsize(os.path.join(self.folder(), name + ".pch"))

    def remove(self, name: str) -> None:
        for stem, suffix in (
            product((name, name + REST, name + LATER), (".pch", ".trace", LAYER_SUFFIX)) if self._folder else ()
        ):
            with suppress(OSError):
                os.unlink(os.path.join(self.folder(), stem + suffix))

    def clear_board(self) -> None:
        if self._folder is not None:
            shutil.rmtree(os.path.join(self._folder, BOARD), ignore_errors=True)

    def close(self) -> None:
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
            os.close(self._lock)
            self._folder = None


class Claims:
    """Locks on single bytes of one file. The system frees them when their process dies."""

    BATCH = b"\0" * 8  # held by the one process that is working through the stale units

    def __init__(self, cache: str) -> None:
        path = os.path.join(cache, "claims")
        try:
            self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise unwritable(path, error) from error

    def take(self, key: UnitKey) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int.from_bytes(key) >> 2)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def release(self, key: UnitKey) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, int.from_bytes(key) >> 2)

    def close(self) -> None:
        os.close(self._file)
