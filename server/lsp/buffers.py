"""The files that the editor has open, and the records that stand in for them while they are unsaved."""

from contextlib import suppress
from typing import NamedTuple

from xrefd.index.query.unsaved import follow_edits, has_same_positions
from xrefd.index.source import Source
from xrefd.index.store.entries import Part
from xrefd.index.store.record import Record, decode_record
from xrefd.index.store.snapshot import Snapshot
from xrefd.server.lsp.params import Change, Position
from xrefd.server.lsp.positions import Encoding


class _Preview(NamedTuple):
    parsed: Source
    own: list[Record]
    others: list[Record]  # of the files that only this text includes


class Buffer:
    def __init__(self, path: str, text: str) -> None:
        self.source = Source(path, text.encode(errors="replace"))
        self._indexed: Source | None = None  # the text that the stored records were made from
        self._preview: _Preview | None = None
        self._overlay: tuple[object, list[Record]] | None = None  # what it was made for, and the records

    def apply(self, change: Change, encoding: Encoding) -> None:
        source, inserted = self.source, change.text.encode(errors="replace")

        def offset(position: Position) -> int:
            return source.offset(position.line, encoding.to_column(source.line(position.line), position.character))

        if change.range:
            inserted = source.data[: offset(change.range.start)] + inserted + source.data[offset(change.range.end) :]
        self.source = Source(source.path, inserted)

    def is_saved(self) -> bool:
        with suppress(OSError):
            return has_same_positions(Source.read(self.source.path), self.source)
        return False

    def set_preview(self, parsed: Source, parts: list[Part], index: Snapshot) -> None:
        own = [decode_record(part.record) for part in parts if part.path == parsed.path]
        others = [
            decode_record(part.record) for part in parts if part.path != parsed.path and not index.file(part.path)
        ]
        if own:
            self._preview, self._overlay = _Preview(parsed, own, others), None

    def forget_preview(self) -> None:
        self._preview = self._overlay = None

    def overlay(self, index: Snapshot) -> list[Record]:
        """Empty if the stored records fit the text."""
        stored = index.file(self.source.path)
        state = self.source, stored.content if stored else None, index.numbers_of(self.source.path)
        if self._overlay is None or self._overlay[0] != state:
            self._overlay = state, self._make_overlay(index, state[1])
        return self._overlay[1]

    def _make_overlay(self, index: Snapshot, content: int | None) -> list[Record]:
        path = self.source.path
        if self._indexed is None or self._indexed.digest != content:
            self._indexed = None
            with suppress(OSError):
                on_disk = self.source if self.source.digest == content else Source.read(path)
                self._indexed = on_disk if on_disk.digest == content else None
        if self._indexed and has_same_positions(self._indexed, self.source):
            self._preview = None
            return []
        if self._preview:
            parsed, own, others = self._preview
            return (own if parsed is self.source else follow_edits(own, parsed, self.source)) + others
        return follow_edits(index.records_of(path).values(), self._indexed, self.source) if self._indexed else []
