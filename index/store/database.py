"""The LMDB file: its tables, and opening it so that a damaged one is never trusted."""

import fcntl
import os
import sys
from contextlib import suppress
from typing import Any, Final

import lmdb

from xrefd.index.errors import UserError
from xrefd.index.stamps import stamp_of

_ADDRESS_SPACE: Final = 1 << 40  # only reserved, so the file can grow without a change of the map

TABLES: Final = (
    "meta",  # a few single values
    "records",  # record number -> digest, then the record
    "numbers",  # a record's digest -> its number
    "counts",  # record number -> how many units have it
    "postings",  # one key, whose sorted values are the top half of a symbol and then a record number
    "units",  # unit key -> UnitEntry
    "parts",  # unit key -> its record numbers
    "stale",  # the keys of units that must be parsed again
    "faulty",  # unit key -> FAILED or WITH_ERRORS, so that counting them reads no UnitEntry
    "files",  # the symbol of a path -> FileEntry
    "folders",  # the symbol of a path -> FolderEntry
)
FAILED, WITH_ERRORS = b"failed", b"errors"
POSTINGS_KEY: Final = b"p"
CHECKSUM_KEY: Final = b"checksum"


class DamagedIndex(Exception):
    """The index holds something that xrefd did not write. It has to be built again."""


DAMAGE: Final = (DamagedIndex, lmdb.CorruptedError, lmdb.PageNotFoundError, lmdb.InvalidError, lmdb.PanicError)


def open_environment(path: str) -> tuple[lmdb.Environment, dict[str, Any]]:
    # Without sync, a power cut may tear the file. The seal is then missing, and the file is verified.
    environment = lmdb.open(
        path, _ADDRESS_SPACE, subdir=False, sync=False, mode=0o600, max_dbs=len(TABLES), readahead=False
    )
    environment.reader_check()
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
    """Several processes may have it open. The last one to close it in good order leaves a seal beside it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.has_written = False
        try:
            self._users = os.open(path + "-users", os.O_RDWR | os.O_CREAT, 0o600)
            with _Turn(path):
                if self._is_alone():
                    self._make_sound()
                fcntl.flock(self._users, fcntl.LOCK_SH)
                self.environment, self.tables = open_environment(path)
        except (OSError, lmdb.Error) as error:
            raise unwritable(path, error) from error

    def _is_alone(self) -> bool:
        try:
            fcntl.flock(self._users, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _make_sound(self) -> None:
        seal = ""
        with suppress(FileNotFoundError), open(self.path + "-seal", errors="replace") as file:
            seal = file.read()
            os.unlink(file.name)
        if os.path.exists(self.path) and seal != str(stamp_of(self.path)) and not self._passes_verification():
            self._remove()
        with suppress(FileNotFoundError):
            os.unlink(self.path + "-lock")  # it holds nothing that lasts, and may be damaged too

    def _passes_verification(self) -> bool:
        import subprocess  # slow to import, and seldom needed

        # In a process of its own, because a damaged file kills its reader with SIGBUS or SIGABRT.
        command = [sys.executable, "-P", "-m", "xrefd.index.store.verify", self.path]
        quiet = subprocess.DEVNULL
        return subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, check=False).returncode == 0

    def _remove(self) -> None:
        for suffix in ("", "-lock"):
            with suppress(FileNotFoundError):
                os.unlink(self.path + suffix)

    def start_afresh(self) -> None:
        """Replace a damaged file. Readers of the old one finish on it."""
        with _Turn(self.path):
            self._remove()
            self.environment.close()
            self.environment, self.tables = open_environment(self.path)

    def close(self) -> None:
        with suppress(OSError, lmdb.Error), _Turn(self.path):
            if self._is_alone():
                if self.has_written and self._is_wasteful():
                    compact(self.environment, self.path)
                self.environment.close()
                _seal(self.path)
        self.environment.close()
        os.close(self._users)

    def _is_wasteful(self) -> bool:
        with self.environment.begin() as reading:
            figures = [reading.stat(table) for table in self.tables.values()]
        pages = sum(each["branch_pages"] + each["leaf_pages"] + each["overflow_pages"] for each in figures)
        postings = figures[TABLES.index("postings")]["entries"] * 12  # LMDB leaves their pages out of its figures
        return os.path.getsize(self.path) > 1.2 * (pages * figures[0]["psize"] + postings) + (1 << 20)


def compact(environment: lmdb.Environment, path: str) -> None:
    """Replace the file by a copy without free pages. Nobody else may have it open."""
    with open(os.open(path + "-copy", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as copy:
        try:
            environment.copyfd(copy.fileno(), compact=True)
        except lmdb.Error:
            os.unlink(path + "-copy")
            raise
    os.replace(path + "-copy", path)


def _seal(path: str) -> None:
    with open(path, "rb") as data:
        os.fsync(data.fileno())
    with open(os.open(path + "-seal", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as seal:
        seal.write(str(stamp_of(path)))


class _Turn:
    """Lets one process at a time open or close the database."""

    def __init__(self, path: str) -> None:
        self._path = path + "-turn"

    def __enter__(self) -> None:
        self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def __exit__(self, *_: object) -> None:
        os.close(self._file)


def unwritable(path: str, error: Exception) -> UserError:
    cause = error.strerror if isinstance(error, OSError) else str(error).rpartition(": ")[2]
    return UserError(
        f"cannot write the index in {os.path.dirname(path)} ({cause}):"
        " make room or allow writing, or set XREFD_CACHE_DIR"
    )
