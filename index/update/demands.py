"""What an editor needs first: the files that it has open, has saved, or is asking about."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from xrefd.index.commands.command import Command
from xrefd.index.commands.languages import is_source
from xrefd.index.store.entries import Part, UnitKey
from xrefd.index.store.snapshot import Snapshot
from xrefd.index.store.store import Store
from xrefd.index.update.changes import content_now
from xrefd.index.update.indexer import Indexer
from xrefd.index.update.pool import Pool
from xrefd.index.update.preambles import Preambles
from xrefd.index.update.units import Units
from xrefd.index.worker.jobs import Indexed, Result, UnitJob

OnPreview = Callable[[list[Part]], None]


class Demands:
    def __init__(self, store: Store, units: Units, indexer: Indexer, preambles: Preambles, pool: Pool) -> None:
        self._store, self._units, self._indexer, self._preambles, self._pool = store, units, indexer, preambles, pool
        self._open: dict[str, None] = {}  # the most recently used comes last
        self._waiting: dict[str, list[Future[None]]] = {}
        self._through: dict[str, UnitKey] = {}  # for a header that is waited for, the unit that is to bring it in
        self._running = 0
        self._previews: dict[str, tuple[dict[str, bytes], OnPreview]] = {}
        self._is_previewing = False
        self.has_work = False

    @property
    def are_waiting(self) -> bool:
        return bool(self._waiting)

    def opened(self, path: str) -> None:
        self._open.pop(path, None)
        self._open[path] = None
        self._preambles.touch()

    def closed(self, path: str) -> None:
        self._open.pop(path, None)
        self._previews.pop(path, None)

    def add(self, path: str, done: Future[None]) -> None:
        self._waiting.setdefault(path, []).append(done)

    def preview(self, path: str, unsaved: dict[str, bytes], on_preview: OnPreview) -> None:
        """Parse unsaved text. The records go to `on_preview`, and never to the store."""
        self.opened(path)
        self._previews[path] = unsaved, on_preview

    def open_units(self) -> dict[UnitKey, Command]:
        keys = [key for path in reversed(self._open) for key in self._units.of_file.get(path, ())]
        return {key: self._units.commands[key] for key in keys}

    def start(self) -> None:
        self.has_work = False
        waited_for = [key for path in self._waiting for key in self._units.of_file.get(path, ())]
        for key in dict.fromkeys([*waited_for, *self._through.values(), *self.open_units()]):
            if (
                key in self._indexer.outstanding
                and key not in self._indexer.running
                and self._running < self._pool.size
            ):
                self._running += 1
                self._indexer.start(key, self._preambles.chain(key), partial(self._on_end, key), True)
        if self._previews and not self._is_previewing and not self._running:
            self._start_preview(*self._previews.popitem())

    def _on_end(self, key: UnitKey, result: Result | None) -> None:
        self._running -= 1
        self._check_preamble(key, result)

    def _check_preamble(self, key: UnitKey, result: Result | None) -> None:
        if isinstance(result, Indexed) and not result.entry.layers and self._preambles.chain(key):
            self._preambles.drop(key)  # it no longer suits, and another will be built

    def _start_preview(self, path: str, request: tuple[dict[str, bytes], OnPreview]) -> None:
        with self._store.read() as index:
            keys = self._units.of_file.get(path) or self._readers(index, path)
        if keys:
            self._is_previewing = True
            layers = [layer.name for layer in self._preambles.chain(keys[0]) if path in self._units.of_file]
            job = UnitJob(self._units.commands[keys[0]], layers, request[0])
            self._pool.submit(job, partial(self._on_preview, request[1]), light=bool(layers))

    def _on_preview(self, on_preview: OnPreview, result: Result) -> None:
        self._is_previewing = False
        if isinstance(result, Indexed) and not result.entry.failure:
            on_preview(result.parts)

    def _readers(self, index: Snapshot, path: str) -> list[UnitKey]:
        """The units that include the file: open ones first, then its namesake, then small ones."""
        stem = os.path.splitext(os.path.basename(path))[0]

        def preference(key: UnitKey) -> tuple[bool, bool, int]:
            file = self._units.commands[key].file
            return file not in self._open, os.path.splitext(os.path.basename(file))[0] != stem, len(index.parts_of(key))

        return sorted((key for key in index.units_reading(path) if key in self._units.commands), key=preference)

    def settle(self, includers: dict[str, UnitKey] | None, *, give_up: bool) -> None:
        """Tell those who wait whether their file is there. `includers` is the batch's guess, if it has one yet."""
        for path in list(self._waiting):
            if give_up or self._is_over(path, includers):
                self._through.pop(path, None)
                for done in self._waiting.pop(path):
                    done.set_result(None)

    def _is_over(self, path: str, includers: dict[str, UnitKey] | None) -> bool:
        indexer = self._indexer
        pending = indexer.outstanding | indexer.running
        if path in self._units.of_file:
            return pending.isdisjoint(self._units.of_file[path])
        if path in indexer.moving or self._through.get(path) in pending:
            return False
        with self._store.read() as index:
            stored, content = index.file(path), content_now(path)[0]
            if content is None or (stored and stored.content == content):
                return True
            candidates = self._readers(index, path) if stored else [includers.get(path, b"")] if includers else []
        if key := next((key for key in candidates if key in pending), None):
            self._through[path] = key
        elif stored or not self._units.is_loaded:
            return True
        elif pending and includers is None and not is_source(path):
            return False  # the plan will name a unit that includes it
        else:
            self._units.adopt(path)
            indexer.recount()
        self.has_work = True
        return False

    def abort(self) -> None:
        self._running, self._is_previewing = 0, False
