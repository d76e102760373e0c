"""A project's store, and the way in to reading and writing it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import lmdb

from xrefd.index.anchors import Anchors
from xrefd.index.source import digest
from xrefd.index.store.database import DAMAGE, DamagedIndex, Database, unwritable
from xrefd.index.store.snapshot import Snapshot
from xrefd.index.store.writer import Writer

# Raise this with any change to what is stored or extracted. An index of another format is built again.
FORMAT = 5
_MOST_CHECKED = 200_000  # each save adds a number


def _file_name() -> str:
    # Another libclang may resolve the same text differently.
    return f"index-{FORMAT}-{digest(os.fsencode(os.environ.get('XREFD_LIBCLANG', ''))) >> 40:06x}"


class Store:
    def __init__(self, folder: str, anchors: Anchors) -> None:
        self._anchors = anchors
        name = _file_name()
        self._database = Database(os.path.join(folder, name))
        self._checked: set[int] = set()
        self._readers, self._readers_change = 0, threading.Condition()
        self.generation = 0  # grows when the store is replaced, since record numbers then start again
        for other in os.listdir(folder):
            if other.startswith("index-") and not other.startswith(name):
                with suppress(OSError):
                    os.unlink(os.path.join(folder, other))

    @staticmethod
    def exists(folder: str) -> bool:
        return os.path.exists(os.path.join(folder, _file_name()))

    @property
    def size(self) -> int:
        return os.path.getsize(self._database.path)

    @property
    def is_replaced(self) -> bool:
        return self._database.is_replaced

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        """Any thread may read."""
        self._count_reader(1)
        try:
            with self._transaction(write=False) as transaction:
                yield Snapshot(transaction, self._database.tables, self._anchors, self._checked)
        finally:
            self._count_reader(-1)

    def _count_reader(self, change: int) -> None:
        with self._readers_change:
            self._readers += change
            self._readers_change.notify()

    @contextmanager
    def write(self) -> Iterator[Writer]:
        with self._transaction(write=True) as transaction:
            self._database.environment.reader_check()  # a killed reader would keep free pages from being reused
            writer = Writer(transaction, self._database.tables, self._anchors)
            yield writer
            self._database.has_written |= writer.finish()
        if len(self._checked) > _MOST_CHECKED:
            self._checked = set()

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator["lmdb.Transaction[bytes]"]:
        try:
            with self._database.environment.begin(write=write) as transaction:
                yield transaction
        except DAMAGE as error:
            raise DamagedIndex(str(error)) from error
        except lmdb.Error as error:  # a full disk has no class of its own
            raise unwritable(self._database.path, error) from error

    def start_afresh(self) -> None:
        """Waits for the reads of other threads, since it unmaps their pages."""
        with self._readers_change:
            self._readers_change.wait_for(lambda: not self._readers)
            self._checked = set()
            self.generation += 1
            self._database.start_afresh()

    def close(self) -> None:
        self._database.close()
