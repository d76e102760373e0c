"""What an editor needs first: the files that it has open, has saved, or is asking about."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from xrefd.index.commands.command import Command
from xrefd.index.commands.languages import is_source
from xrefd.index.stamps import content_now
from xrefd.index.store.entries import Part, UnitKey
from xrefd.index.store.snapshot import Snapshot
from xrefd.index.store.store import Store
from xrefd.index.update.batch import Batch, OnEnd
from xrefd.index.update.indexer import Indexer
from xrefd.index.update.pool import Pool
from xrefd.index.update.preambles import Preambles
from xrefd.index.update.units import Units
from xrefd.index.worker.jobs import Indexed, Result, UnitJob

OnPreview = Callable[[list[Part]], None]

_HURRY_SECONDS = 0.5
_MOST_PREVIEW_SECONDS = 10  # once newer text is waiting


class Wishes:
    """What the editor has asked for. It outlasts the workers that are to do it."""

    def __init__(self) -> None:
        self.open: dict[str, None] = {}  # the most recently used comes last
        self.waiting: dict[str, list[Future[None]]] = {}  # a file that was only opened has no future
        self.previews: dict[str, tuple[dict[str, bytes], OnPreview]] = {}
        self.is_active = False

    def opened(self, path: str) -> None:
        self.open.pop(path, None)
        self.open[path] = None
        self.is_active = True

    def closed(self, path: str) -> None:
        self.open.pop(path, None)
        self.previews.pop(path, None)

    def preview(self, path: str, unsaved: dict[str, bytes], on_preview: OnPreview) -> None:
        """Parse unsaved text. The records go to `on_preview`, and never to the store."""
        self.opened(path)
        self.previews.pop(path, None)
        self.previews[path] = unsaved, on_preview

    def fulfil(self, path: str) -> None:
        for done in self.waiting.pop(path):
            done.set_result(None)

    def give_up(self) -> None:
        for path in list(self.waiting):
            self.fulfil(path)


class Demands:
    def __init__(
        self, wishes: Wishes, store: Store, units: Units, indexer: Indexer, preambles: Preambles, pool: Pool
    ) -> None:
        self._wishes, self._store, self._units = wishes, store, units
        self._indexer, self._preambles, self._pool = indexer, preambles, pool
        self._through: dict[str, UnitKey] = {}  # for a header that is waited for, the unit that is to bring it in
        self._running = 0
        self._last_start = 0.0
        self._preview: UnitJob | None = None  # the one that is running

    @property
    def is_hurrying(self) -> bool:
        """Whether a parse that somebody waits for may end at any moment."""
        return self._running > 0 and time.monotonic() - self._last_start < _HURRY_SECONDS

    def open_units(self) -> dict[UnitKey, Command]:
        keys = [key for path in reversed(self._wishes.open) for key in self._units.of_file.get(path, ())]
        return {key: self._units.commands[key] for key in keys}

    def start(self, batch: Batch | None) -> None:
        """What somebody waits for, and what takes only a moment."""
        wishes = self._wishes
        if wishes.is_active:
            wishes.is_active = False
            self._preambles.touch()
        asked_about = (path for path, requests in wishes.waiting.items() if requests)
        waited_for = [key for path in asked_about for key in self._units.of_file.get(path, ())]
        for key in (*waited_for, *self._through.values()):
            # One more than the pool's size, so that a unit that hangs cannot hold up a request for another.
            self._start_unit(key, batch, self._pool.size + 1)
        for key in filter(self._preambles.chain, self.open_units()):
            self._start_unit(key, batch, self._pool.size)
        if wishes.previews and self._preview:
            self._pool.interrupt(lambda task: task.job is self._preview and task.seconds > _MOST_PREVIEW_SECONDS, "")
        if wishes.previews and not self._preview and not self.is_hurrying:
            self._start_preview(*wishes.previews.popitem())

    def start_open(self, batch: Batch | None) -> None:
        for key in self.open_units():
            if not (batch and batch.will_start_soon(key)):
                self._start_unit(key, batch, self._pool.size)

    def _start_unit(self, key: UnitKey, batch: Batch | None, most_running: int) -> None:
        indexer = self._indexer
        if key in indexer.outstanding and key not in indexer.running and self._running < most_running:
            self._running, self._last_start = self._running + 1, time.monotonic()
            layers, on_end = self._preambles.chain(key), None
            if not layers and batch and (handed := batch.hand_over(key)):
                layers, on_end = handed
            indexer.start(key, layers, partial(self._on_end, key, on_end), True)

    def _on_end(self, key: UnitKey, tell_batch: OnEnd | None, result: Result | None) -> None:
        self._running -= 1
        if tell_batch:
            tell_batch(result)
        self._check_preamble(key, result)

    def _check_preamble(self, key: UnitKey, result: Result | None) -> None:
        if isinstance(result, Indexed) and not result.entry.layers and self._preambles.chain(key):
            self._preambles.drop(key)  # it no longer suits, and another will be built

    def _start_preview(self, path: str, request: tuple[dict[str, bytes], OnPreview]) -> None:
        with self._store.read() as index:
            keys = self._units.of_file.get(path) or self._readers(index, path)
        command = self._units.commands[keys[0]] if keys else self._units.neighbours_command(path)
        layers = [layer.name for layer in self._preambles.chain(keys[0])] if path in self._units.of_file else []
        self._preview = UnitJob(command, layers, request[0])
        self._pool.submit(self._preview, partial(self._on_preview, request[1]), light=bool(layers), urgent=True)

    def _on_preview(self, on_preview: OnPreview, result: Result) -> None:
        self._preview = None
        if isinstance(result, Indexed) and not result.entry.failure:
            on_preview(result.parts)

    def _readers(self, index: Snapshot, path: str) -> list[UnitKey]:
        """The units that include the file: open ones first, then its namesake, then small ones."""
        stem = os.path.splitext(os.path.basename(path))[0]

        def preference(key: UnitKey) -> tuple[bool, bool, bool, int]:
            file = self._units.commands[key].file
            is_namesake = os.path.splitext(os.path.basename(file))[0] == stem
            return index.has_failed(key), file not in self._wishes.open, not is_namesake, index.part_count(key)

        return sorted((key for key in index.units_reading(path) if key in self._units.commands), key=preference)

    def settle(self, includers: dict[str, UnitKey] | None) -> None:
        """Tell those who wait whether their file is there. `includers` is the batch's guess, if it has one yet."""
        for path in [path for path in self._wishes.waiting if self._is_over(path, includers)]:
            self._through.pop(path, None)
            self._wishes.fulfil(path)

    def _is_over(self, path: str, includers: dict[str, UnitKey] | None) -> bool:
        indexer = self._indexer
        pending = indexer.outstanding | indexer.running
        if path in self._units.of_file:
            return pending.intersection(self._units.of_file[path]) <= indexer.sketched
        if path in indexer.moving or self._through.get(path) in pending:
            return False
        with self._store.read() as index:
            stored, content = index.file(path), content_now(path)[0]
            if content is None or (stored and stored.content == content):
                return True
            candidates = self._readers(index, path) if stored else [includers.get(path, b"")] if includers else []
        if key := next((key for key in candidates if key in pending), None):
            self._through[path] = key
        elif stored or not self._units.is_loaded or self._units.is_input(path):
            return True
        elif pending and includers is None and not is_source(path):
            return False  # the plan will name a unit that includes it
        else:
            self._units.adopt(path)
            indexer.recount()
        return False
