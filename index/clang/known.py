"""The records that workers have made of headers, so that one which means the same again is not worked through."""

import msgspec
from msgspec import Struct

from xrefd.index.board import Board
from xrefd.index.model import Symbol


class Extracted(Struct, array_like=True, gc=False):
    key: int  # the digest of `record`
    record: bytes
    signatures: dict[Symbol, tuple[bytes, ...]]


_decode = msgspec.msgpack.Decoder(list[Extracted]).decode


class KnownRecords:
    def __init__(self, board: Board) -> None:
        self._board = board

    def get(self, fingerprint: int) -> list[Extracted] | None:
        data = self._board.get(fingerprint)
        return None if data is None else _decode(data)

    def put(self, fingerprint: int, family: list[Extracted]) -> None:
        self._board.put(fingerprint, msgspec.msgpack.encode(family))
