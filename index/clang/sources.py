"""The text of the files that clang read, kept from one unit to the next."""

import os
from collections import OrderedDict
from weakref import WeakValueDictionary

from xrefd.index.anchors import Anchors
from xrefd.index.clang.api import ffi, lib, text
from xrefd.index.clang.parse import Parsed
from xrefd.index.source import Source
from xrefd.index.stamps import UNKNOWN, Stamp, is_settled, stamp_of

_KEPT_BYTES = 48 << 20


class SourceCache:
    def __init__(self, anchors: Anchors) -> None:
        self.anchors = anchors
        self._by_name: OrderedDict[str, tuple[Stamp, Source]] = OrderedDict()
        self._by_path: WeakValueDictionary[str, Source] = WeakValueDictionary()
        self._size = 0

    def as_parsed(self, parsed: Parsed, file: int) -> Source:
        """The very bytes that clang saw, even if the file has been written since."""
        name = os.fsdecode(text(lib.clang_getFileName(file)))
        stamp = stamp_of(name)
        if (
            stamp
            and is_settled(stamp, parsed.started_ns)
            and not (parsed.unsaved and os.path.realpath(name) in parsed.unsaved)
        ):
            return self.on_disk(name)
        # Asking libclang takes a search through all the unit's locations, so it is kept for recent files.
        size = ffi.new("size_t *")
        contents = lib.clang_getFileContents(parsed.handle, file, size)
        return self._keep(name, UNKNOWN, ffi.buffer(contents, size[0])[:]) if contents else self.on_disk(name)

    def on_disk(self, name: str) -> Source:
        stamp, known = stamp_of(name), self._by_name.get(name)
        if known and known[0] == stamp:
            self._by_name.move_to_end(name)
            return known[1]
        return self._keep(name, stamp if is_settled(stamp) else UNKNOWN, Source.read(name).data)

    def clear(self) -> None:
        self._by_name.clear()
        self._size = 0

    def expect(self, source: Source) -> None:
        """It stands for an unsaved text with its bytes, for as long as the caller holds it."""
        self._by_path[source.path] = source

    def _keep(self, name: str, stamp: Stamp, data: bytes) -> Source:
        path = os.path.realpath(name)
        source = self._by_path.get(path)
        if source is None or source.data != data:  # else it has its scans done already, perhaps under another name
            source = self._by_path[path] = Source(path, data, self.anchors.portable(path))
        if known := self._by_name.pop(name, None):
            self._size -= len(known[1].data)
        self._by_name[name] = stamp, source
        self._size += len(data)
        while self._size > _KEPT_BYTES and len(self._by_name) > 1:
            self._size -= len(self._by_name.popitem(last=False)[1][1].data)
        return source
