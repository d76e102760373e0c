"""The exported file: a line with the format's number, then gzip data, which has its own checksum.

That data is a series of frames, each a length and then MessagePack: first the maker, then one item in each.
"""

import gzip
import os
import re
import tempfile
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

import msgspec

from xrefd.index.errors import UserError
from xrefd.index.store.store import FORMAT
from xrefd.index.toolchain import library_digest
from xrefd.index.transfer.checks import check_item
from xrefd.index.transfer.items import Item

_MAGIC = b"xrefd index "
_FIRST_LINE = re.compile(re.escape(_MAGIC) + rb"(\d{1,9})\n")
_MOST_FRAME_BYTES = 256 << 20
_MOST_RATIO, _SPARE_BYTES = 50, 64 << 20  # real indexes shrink to a third or a quarter

_decode_item = msgspec.msgpack.Decoder(Item).decode


class Unsuited(Exception):
    """The file is sound, but parsing here could give other results."""


def write_archive(path: str, items: Iterable[Item]) -> None:
    """The file appears whole or not at all."""
    path = os.path.realpath(path)
    if os.path.exists(path) and not _may_replace(path):
        raise UserError(f"{path} exists and is not an exported index, so it was left alone")
    try:
        with tempfile.TemporaryDirectory(prefix=".xrefd-", dir=os.path.dirname(path)) as folder:
            with open(partial := os.path.join(folder, "export"), "wb") as file:
                _write(file, items)
            os.replace(partial, path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error


def _may_replace(path: str) -> bool:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(len(_MAGIC)) in (_MAGIC, b"")
    return False


def _write(file: BinaryIO, items: Iterable[Item]) -> None:
    file.write(b"%s%d\n" % (_MAGIC, FORMAT))
    with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
        for frame in map(msgspec.msgpack.encode, chain([library_digest()], items)):
            packed.write(len(frame).to_bytes(4) + frame)


def read_archive(path: str) -> Iterator[Item]:
    """Damage may come to light only at the end."""
    if not os.path.isfile(path):
        raise UserError(f"{path}: no such file")
    with open(path, "rb") as file:
        _check_format(path, file.readline(64))
        try:
            frames = _frames(file, _SPARE_BYTES + _MOST_RATIO * os.path.getsize(path))
            if msgspec.msgpack.decode(next(frames, b""), type=int | None) != library_digest():
                deque(frames, 0)  # or damage could pass for this
                raise Unsuited(f"{path} was made with another libclang")
            yield from map(check_item, map(_decode_item, frames))
        except (ValueError, EOFError, gzip.BadGzipFile, zlib.error, msgspec.DecodeError) as error:
            raise UserError(f"{path} is damaged ({error})") from error


def _check_format(path: str, line: bytes) -> None:
    if (found := _FIRST_LINE.fullmatch(line)) is None:
        raise UserError(f"{path} is not an exported index")
    if int(found[1]) > FORMAT:
        raise UserError(f"{path} is from a newer release of xrefd: upgrade, or run `xrefd index`")
    if int(found[1]) < FORMAT:
        raise Unsuited(f"{path} is from an older release of xrefd")


def _frames(file: BinaryIO, bytes_left: int) -> Iterator[bytes]:
    with gzip.GzipFile(fileobj=file) as packed:
        while head := packed.read(4):
            size = int.from_bytes(head)
            bytes_left -= size + 4
            if size > _MOST_FRAME_BYTES or bytes_left < 0:
                raise ValueError("it unpacks to more than an index of its size can")
            yield packed.read(size)
