"""Layers as files in the scratch folder, which is a worker's current folder."""

import os
import time
from collections import OrderedDict
from collections.abc import Callable

import msgspec
from msgspec import Struct

from xrefd.index.layers.layer import Layer, Trace
from xrefd.index.source import Source
from xrefd.index.stamps import UNKNOWN, Stamp, stamp_of, trusted
from xrefd.index.store.entries import Part, as_part
from xrefd.index.store.record import decode_record

_MOST_LOADED = 24


class Built(Struct):
    layer: Layer
    trace: Trace
    verified_prefix: bytes = b""  # the layer is known to suit its unit while that starts with this text
    rest: bytes = b""  # the text after that, if a layer for sketches holds it
    later_macros: set[bytes] = set()  # if a third holds the headers that follow some code: what those define

    def save(self, name: str) -> None:
        with open(name + ".trace", "wb") as file:
            file.write(msgspec.msgpack.encode(self))


def precompiled(name: str) -> str:
    return os.path.abspath(name + ".pch")


def parts_of(trace: Trace, *, with_main: bool) -> list[Part]:
    records = [visit.record for visit in trace.visits[not with_main :]] + trace.supplements
    return [as_part(record) for record in dict.fromkeys(records)]


class Shelf:
    """The layers that this worker has read lately."""

    def __init__(self, read: Callable[[str], Source]) -> None:
        self._read = read
        self._loaded: OrderedDict[str, tuple[Built, dict[str, tuple[int, Stamp]]]] = OrderedDict()
        self._checked_at: dict[str, float] = {}

    def load(self, name: str) -> Built:
        if name not in self._loaded:
            with open(name + ".trace", "rb") as file:
                built = msgspec.msgpack.decode(file.read(), type=Built)
            files = {visit.path: (decode_record(visit.record).content, UNKNOWN) for visit in built.trace.visits[1:]}
            self._loaded[name] = built, files
            if len(self._loaded) > _MOST_LOADED:
                self._checked_at.pop(self._loaded.popitem(last=False)[0], None)
        self._loaded.move_to_end(name)
        return self._loaded[name][0]

    def forget(self, name: str) -> None:
        self._loaded.pop(name, None)

    def is_current(self, name: str, leeway: float = 0) -> bool:
        """Whether every file in the layer is still as it was, or was found so in the last `leeway` seconds."""
        if time.monotonic() < self._checked_at.get(name, -leeway) + leeway:
            return True
        try:
            self.load(name)
            files = self._loaded[name][1]
            for path, (content, known) in files.items():
                if (stamp := stamp_of(path)) != known:
                    if self._read(path).digest != content:
                        return False
                    files[path] = content, trusted(stamp)
        except OSError:
            return False
        self._checked_at[name] = time.monotonic()
        return True
