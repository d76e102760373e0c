"""The LMDB file: its tables, and opening it so that a damaged one is never trusted."""

import os
import sys
import time
import zlib
from contextlib import suppress
from typing import Any, Final

import lmdb
import msgspec

from xrefd.index.errors import UserError
from xrefd.index.locks import held_and_orphaned, hold, holding
from xrefd.index.stamps import stamp_of

_ADDRESS_SPACE: Final = 1 << 40  # only reserved, so the file can grow without a change of the map
_LOCK_FILE_BYTES: Final = 8192
_MOST_FREE_SHARE: Final = 0.05  # with more free pages than this, the file is compacted when it is closed

TABLES: Final = (
    "meta",  # a few single values
    "records",  # record number -> digest, then the record
    "numbers",  # a record's digest -> its number
    "counts",  # record number -> how many units have it, then the key of the last that took it
    "postings",  # one key, whose sorted values are the top half of a symbol and then a record number
    "units",  # unit key -> UnitEntry
    "parts",  # unit key -> its record numbers, as runs
    "stale",  # the keys of units that must be parsed again
    "faulty",  # unit key -> FAILED or WITH_ERRORS, so that counting them reads no UnitEntry
    "files",  # the digest of a path -> FileEntry
    "folders",  # the digest of a path -> FolderEntry
)
FAILED, WITH_ERRORS = b"failed", b"errors"
POSTINGS_KEY: Final = b"p"
CHECKSUM_KEY: Final = b"checksum"


class DamagedIndex(Exception):
    """The index holds something that xrefd did not write. It has to be built again."""


DAMAGE: Final = (
    DamagedIndex,
    lmdb.CorruptedError,
    lmdb.PageNotFoundError,
    lmdb.InvalidError,
    lmdb.PanicError,
    msgspec.DecodeError,
    zlib.error,
)


def open_environment(path: str, *, lock: bool = True) -> tuple[lmdb.Environment, dict[str, Any]]:
    # Without sync, a power cut may tear the file. The seal is then missing, and the file is verified.
    environment = lmdb.open(
        path, _ADDRESS_SPACE, subdir=False, sync=False, mode=0o600, max_dbs=len(TABLES), readahead=False, lock=lock
    )
    try:
        with environment.begin() as reading:  # opening a table for writing would wait for any other writer
            exists = reading.get(TABLES[-1].encode()) is not None
        tables = {
            name: environment.open_db(
                name.encode(), create=not exists, dupsort=name == "postings", dupfixed=name == "postings"
            )
            for name in TABLES
        }
    except lmdb.Error:
        environment.close()
        raise
    return environment, tables


class Database:
    """Several processes may have it open, each holding a mark. They take turns to open and close it.

    The last to close it leaves a seal. Without a seal, or with the mark of a process that died, it is verified.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.has_written = False
        self._mark: tuple[str, int] | None = None
        self._inode: int | None = None  # of the file that is open
        self._open(afresh=False)

    @property
    def is_replaced(self) -> bool:
        """Whether somebody has rebuilt or deleted the file since it was opened."""
        return stamp_of(self.path)[-1:] != (self._inode,)

    def start_afresh(self) -> None:
        """Replace the file, unless another process has just done so."""
        self._open(afresh=not self.is_replaced)

    def _open(self, *, afresh: bool) -> None:
        self._leave()
        try:
            with holding(self.path + "-turn") as turn:
                users, dead = self._marks()
                if not users:
                    _remove(self.path + "-lock", self.path + "-copy")  # neither holds anything that lasts
                is_trusted = not dead and (users or _is_sealed(self.path))
                if afresh or not (is_trusted or self._passes_verification(turn, is_alone=not users)):
                    _remove(self.path)
                if not os.path.exists(self.path):
                    _remove(self.path + "-lock")
                _remove(*dead)
                mark = f"{self.path}-user-{os.getpid()}-{time.time_ns()}"
                self._mark = mark, hold(mark)
                _allocate(self.path + "-lock")
                self.environment, self.tables = open_environment(self.path)
                self._inode = os.stat(self.path).st_ino
        except (OSError, lmdb.Error) as error:
            self._leave()
            raise unwritable(self.path, error) from error

    def _marks(self) -> tuple[list[str], list[str]]:
        folder, name = os.path.split(self.path)
        return held_and_orphaned(folder, name + "-user-")

    def _passes_verification(self, turn: int, *, is_alone: bool) -> bool:
        if not os.path.exists(self.path):
            return False
        import subprocess  # slow to import, and seldom needed

        # In a process of its own, because a damaged file kills its reader with SIGBUS or SIGABRT.
        # It shares our turn, so that nobody opens the file under it should we be killed.
        command = [sys.executable, "-P", "-m", "xrefd.index.store.verify", self.path, *["compact"] * is_alone]
        quiet = subprocess.DEVNULL
        return not subprocess.call(command, stdin=quiet, stdout=quiet, stderr=quiet, pass_fds=[turn])

    def close(self) -> None:
        with suppress(OSError, lmdb.Error), holding(self.path + "-turn"):
            if not self.is_replaced and len(self._marks()[0]) == 1:
                if self.has_written and self._is_wasteful():
                    with suppress(OSError, lmdb.Error):  # there may be no room for it
                        compact(self.environment, self.tables, self.path)
                _seal(self.path)
            self._leave()
        self._leave()

    def _leave(self) -> None:
        if self._inode is not None:
            self.environment.close()
        if self._mark:
            with suppress(OSError):
                os.unlink(self._mark[0])
            os.close(self._mark[1])
        self._mark = self._inode = None

    def _is_wasteful(self) -> bool:
        with self.environment.begin() as reading:
            figures = [reading.stat(table) for table in self.tables.values()]
        pages = sum(each["branch_pages"] + each["leaf_pages"] + each["overflow_pages"] for each in figures)
        return (1 - _MOST_FREE_SHARE) * os.path.getsize(self.path) > (pages + len(TABLES)) * figures[0]["psize"]


def _remove(*paths: str) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            os.unlink(path)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _allocate(lock_file: str) -> None:
    """LMDB maps a sparse lock file, and on a full disk its first write there would be a SIGBUS."""
    if not os.path.exists(lock_file) or os.path.getsize(lock_file) < _LOCK_FILE_BYTES:
        with open(lock_file, "wb", opener=_private) as file:
            file.write(bytes(_LOCK_FILE_BYTES))


def compact(environment: lmdb.Environment, tables: dict[str, Any], path: str) -> None:
    """Replace the file by a copy whose pages are full. Nobody else may have it open."""
    # Table by table, because lmdb 3.1's own compacting copy crashes on large sets of fixed-size values.
    try:
        copy, copied = open_environment(path + "-copy", lock=False)
        with copy, environment.begin() as reading, copy.begin(write=True) as writing:
            for name, table in tables.items():
                writing.cursor(copied[name]).putmulti(reading.cursor(table), append=True)
        os.replace(path + "-copy", path)
    finally:
        _remove(path + "-copy")


def _is_sealed(path: str) -> bool:
    with suppress(FileNotFoundError), open(path + "-seal", errors="replace") as seal:
        return seal.read() == str(stamp_of(path))
    return False


def _seal(path: str) -> None:
    if not _is_sealed(path):
        with open(path, "rb") as data:
            os.fsync(data.fileno())
        with open(path + "-seal", "w", opener=_private) as seal:
            seal.write(str(stamp_of(path)))


def unwritable(path: str, error: Exception) -> UserError:
    cause = error.strerror if isinstance(error, OSError) else str(error).rpartition(": ")[2]
    return UserError(
        f"cannot write the index in {os.path.dirname(path)} ({cause}):"
        " make room or allow writing, or set XREFD_CACHE_DIR"
    )
