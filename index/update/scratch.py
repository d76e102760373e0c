"""The folder for precompiled layers, and the locks by which processes share out the work on one project."""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress

from xrefd.index.layers.layer import LAYER_SUFFIX
from xrefd.index.store.database import unwritable
from xrefd.index.store.entries import UnitKey

_PREFIX = "scratch-"


class Scratch:
    def __init__(self, cache: str) -> None:
        self._cache = cache
        self._folder: str | None = None
        self._lock = -1
        self._names = 0

    def folder(self) -> str:
        if self._folder is None:
            self._remove_orphans()
            try:
                # Named as a scratch folder only once it is locked, or another process could take it for an orphan.
                fresh = tempfile.mkdtemp(prefix="new-", dir=self._cache)
                self._lock = os.open(fresh, os.O_RDONLY)
                fcntl.flock(self._lock, fcntl.LOCK_EX)
                self._folder = os.path.join(self._cache, _PREFIX + os.path.basename(fresh))
                os.rename(fresh, self._folder)
            except OSError as error:
                raise unwritable(os.path.join(self._cache, _PREFIX), error) from error
        return os.path.realpath(self._folder)

    def _remove_orphans(self) -> None:
        for name in os.listdir(self._cache):
            if name.startswith(_PREFIX):
                with suppress(OSError):
                    lock = os.open(os.path.join(self._cache, name), os.O_RDONLY)
                    try:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        shutil.rmtree(os.path.join(self._cache, name))
                    finally:
                        os.close(lock)

    def new_name(self) -> str:
        self._names += 1
        return str(self._names)

    def size_of(self, name: str) -> int:
        return os.path.getsize(os.path.join(self.folder(), name + ".pch"))

    def remove(self, name: str) -> None:
        for suffix in (".pch", ".trace", LAYER_SUFFIX):
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(self.folder(), name + suffix))

    def close(self) -> None:
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
            os.close(self._lock)
            self._folder = None


class Claims:
    """Locks on single bytes of one file. The system frees them when their process dies."""

    BATCH = b"\0" * 8  # held by the one process that is working through the stale units

    def __init__(self, cache: str) -> None:
        self._file = os.open(os.path.join(cache, "claims"), os.O_RDWR | os.O_CREAT, 0o600)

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
