"""The records that workers have made of headers, so that one which means the same again is not worked through."""

import os
from contextlib import suppress

import msgspec
from msgspec import Struct

from xrefd.index.model import Symbol


class Extracted(Struct, array_like=True, gc=False):
    key: int  # the digest of `record`
    record: bytes
    signatures: dict[Symbol, tuple[bytes, ...]]


_decode = msgspec.msgpack.Decoder(list[Extracted]).decode


class KnownRecords:
    """A file for each fingerprint. The folder may be emptied or be full at any time, which only costs time."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def get(self, fingerprint: int) -> list[Extracted] | None:
        with suppress(OSError), open(f"{self._folder}/{fingerprint:x}", "rb", 0) as file:
            return _decode(file.read())
        return None

    def put(self, fingerprint: int, family: list[Extracted]) -> None:
        partial = f"{self._folder}/partial-{os.getpid()}"
        with suppress(OSError):
            os.makedirs(self._folder, exist_ok=True)
            with open(partial, "wb") as file:
                file.write(msgspec.msgpack.encode(family))
            os.rename(partial, f"{self._folder}/{fingerprint:x}")
