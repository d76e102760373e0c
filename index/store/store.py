"""A project's store, and the way in to reading and writing it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import lmdb

from xrefd.index.source import digest
from xrefd.index.store.database import DAMAGE, DamagedIndex, Database, unwritable
from xrefd.index.store.snapshot import Snapshot
from xrefd.index.store.writer import Writer

# Raise this with any change to what is stored or extracted. An index of another format is built again.
FORMAT = 1


class Store:
    def __init__(self, folder: str) -> None:
        # Another libclang may resolve the same text differently.
        name = f"index-{FORMAT}-{digest(os.fsencode(os.environ.get('XREFD_LIBCLANG', ''))) >> 40:06x}"
        self._database = Database(os.path.join(folder, name))
        self._checked: set[int] = set()
        self.generation = 0  # grows when the store is replaced, since record numbers then start again
        for other in os.listdir(folder):
            if other.startswith("index-") and not other.startswith(name):
                with suppress(OSError):
                    os.unlink(os.path.join(folder, other))

    @property
    def size(self) -> int:
        return os.path.getsize(self._database.path)

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        try:
            with self._database.environment.begin() as transaction:
                yield Snapshot(transaction, self._database.tables, self._checked)
        except DAMAGE as error:
            raise DamagedIndex(str(error)) from error

    @contextmanager
    def write(self) -> Iterator[Writer]:
        try:
            with self._database.environment.begin(write=True) as transaction:
                writer = Writer(transaction, self._database.tables)
                yield writer
                self._database.has_written |= writer.finish()
        except DAMAGE as error:
            raise DamagedIndex(str(error)) from error
        except lmdb.Error as error:  # a full disk has no class of its own
            raise unwritable(self._database.path, error) from error

    def start_afresh(self) -> None:
        self._database.start_afresh()
        self._checked = set()
        self.generation += 1

    def close(self) -> None:
        self._database.close()
