"""The values in the store's tables, other than records."""

import os
import zlib
from functools import lru_cache
from typing import TypeAlias

import msgspec
from msgspec import Struct

from xrefd.index.commands.command import Command
from xrefd.index.model import Problem, encode
from xrefd.index.source import digest
from xrefd.index.stamps import Stamp
from xrefd.index.store.record import decode_record

UnitKey: TypeAlias = bytes


def unit_key(command: Command) -> UnitKey:
    """Other flags make another unit."""
    return digest(msgspec.msgpack.encode(msgspec.structs.replace(command, origin=""))).to_bytes(8)


class Part(Struct, array_like=True, frozen=True, gc=False):
    """A record on its way to the store."""

    path: str
    content: int  # the digest of the file
    key: int  # the digest of `record`
    record: bytes


def as_part(data: bytes, path: str | None = None) -> Part:
    """With `path`, for the same file lying there."""
    record = decode_record(data)
    if path is not None:
        record = msgspec.structs.replace(record, raw_path=encode(path))
        data = msgspec.msgpack.encode(record)
    return Part(record.path, record.content, digest(data), data)


class UnitEntry(Struct, array_like=True):
    command: Command
    problems: list[Problem] = []  # the first few
    problem_count: int = 0
    failure: str = ""  # why it could not be indexed at all
    absent: list[str] = []  # header names that it looked for in vain, or tested with __has_include
    layers: int = 0  # how many it was parsed on
    layer_refused: str = ""  # why not on more
    borrowed: bool = False  # the build does not list it; a user opened it
    limits: tuple[int, int] = (0, 0)  # the seconds and megabytes within which it failed


class FileEntry(Struct, array_like=True, gc=False):
    path: str
    content: int  # the digest that all its records were made from
    stamp: Stamp  # while this holds, so does the digest


class FolderEntry(Struct, array_like=True, gc=False):
    """A folder in which a new file could change what an #include finds."""

    path: str
    stamp: Stamp
    listing: bytes

    @classmethod
    def of(cls, path: str, stamp: Stamp, targets: dict[str, str]) -> "FolderEntry":
        lines = sorted(f"{name}/{target}" if target else name for name, target in targets.items())
        return cls(path, stamp, zlib.compress(os.fsencode("\0".join(lines)), 1))

    def targets(self) -> dict[str, str]:
        """For each name, where it leads if it is a link."""
        return _targets(self.listing)


@lru_cache(maxsize=512)
def _targets(listing: bytes) -> dict[str, str]:
    return dict(line.partition("/")[::2] for line in os.fsdecode(zlib.decompress(listing)).split("\0") if line)


class Arrival(Struct, array_like=True, gc=False):
    """A name that is new in a tracked folder. A parse that began earlier may have missed it."""

    noticed_ns: int
    name: bytes
    real_path: bytes


class BuildEntry(Struct):
    """What the last reading of the compile commands gave. While its inputs stand, it need not be repeated."""

    inputs: dict[str, Stamp] = {}
    units: list[UnitKey] = []
    notes: list[str] = []
