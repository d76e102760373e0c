"""One project as the editor has it: its store, its updater, and its open buffers."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial

from xrefd.index.commands.languages import is_source
from xrefd.index.errors import UserError
from xrefd.index.project import open_project
from xrefd.index.query.search import Names
from xrefd.index.query.view import Memory, View
from xrefd.index.source import Source
from xrefd.index.stamps import content_now, stamp_of
from xrefd.index.store.database import DamagedIndex
from xrefd.index.store.entries import Part
from xrefd.index.store.record import Record
from xrefd.index.store.snapshot import Loaded
from xrefd.index.store.store import Store
from xrefd.index.update.updater import Listener, Updater
from xrefd.server.lsp.buffers import Buffer

_TYPING_PAUSE_SECONDS = 0.3
_MOST_WAIT_SECONDS = 60  # for a parse; after that a request is answered from what the index has
_MOST_REMEMBERED, _MOST_RECORD_BYTES = 10_000, 12 << 20


def _call_on(loop: asyncio.AbstractEventLoop, receiver: Callable[[list[Part]], None], parts: list[Part]) -> None:
    loop.call_soon_threadsafe(receiver, parts)


async def _wait(futures: set[Future[None]]) -> None:
    await asyncio.wait(map(asyncio.wrap_future, futures), timeout=_MOST_WAIT_SECONDS)


class Workspace:
    def __init__(
        self, roots: list[str], databases: list[str], jobs: int, listener: Listener, buffers: Mapping[str, Buffer]
    ) -> None:
        self.project = open_project(roots, databases)
        self._store = Store(self.project.cache, self.project.anchors)
        self.updater = Updater(self.project, self._store, jobs, listener)
        self._thread = threading.Thread(target=partial(self.updater.run, keep_watching=True), daemon=True)
        self._thread.start()
        self.buffers = buffers
        self._saves: set[Future[None]] = set()
        self._pauses: dict[str, asyncio.TimerHandle] = {}
        self._edits = 0
        self._state: object = None  # what the two below were made for
        self._memory, self._overlay = Memory(), list[Record]()
        self._names = -1, Names()

    def close(self) -> None:
        for pause in self._pauses.values():
            pause.cancel()
        self.updater.call(self.updater.stop)
        self._thread.join()
        self._store.close()

    def opened(self, path: str) -> None:
        self.updater.call(self.updater.wishes.opened, path)
        self.updater.call(self.updater.demand, path)
        self.edited(path)

    def edited(self, path: str) -> None:
        self._edits += 1
        if pause := self._pauses.get(path):
            pause.cancel()
        self._pauses[path] = asyncio.get_running_loop().call_later(_TYPING_PAUSE_SECONDS, self._preview, path)

    def saved(self, path: str) -> None:
        self.updater.call(self.updater.wishes.opened, path)
        self._saves = {save for save in self._saves if not save.done()} | {self._demand(path)}
        if buffer := self.buffers.get(path):
            buffer.forget_preview()
            self.edited(path)

    def closed(self, path: str) -> None:
        self._edits += 1
        if pause := self._pauses.pop(path, None):
            pause.cancel()
        self.updater.call(self.updater.wishes.closed, path)

    def _demand(self, path: str) -> Future[None]:
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()  # a cancelled request must not cancel it for others
        self.updater.call(self.updater.demand, path, done)
        return done

    def _preview(self, path: str) -> None:
        unsaved = {other: buffer.source for other, buffer in self.buffers.items() if not buffer.is_saved()}
        texts = {other: source.data for other, source in unsaved.items()}
        # A header may change what the other buffers mean. The last one asked for is parsed first.
        for each in sorted(unsaved.keys() & {path} if is_source(path) else unsaved, key=lambda each: each == path):
            on_parts = partial(_call_on, asyncio.get_running_loop(), partial(self._on_preview, unsaved[each]))
            self.updater.call(self.updater.wishes.preview, each, texts, on_parts)

    def _on_preview(self, parsed: Source, parts: list[Part]) -> None:
        if buffer := self.buffers.get(parsed.path):
            with suppress(DamagedIndex, UserError), self._store.read() as index:  # the next request meets these too
                buffer.set_preview(parsed, parts, index)
            self._edits += 1

    async def wait_for(self, path: str | None) -> None:
        """Until every save so far is in the index, and so is the file `path` as it is on disk."""
        if saves := {save for save in self._saves if not save.done()}:
            await _wait(saves)
            self._saves -= saves
        if path and (self.updater.is_outstanding(path) or not self._is_stored(path)):
            await _wait({self._demand(path)})

    def _is_stored(self, path: str) -> bool:
        with self._store.read() as index:
            stored = index.file(path)
        if stored is None:
            return not os.path.isfile(path)
        return stored.stamp == stamp_of(path) or stored.content == content_now(path)[0]

    async def rebuild(self) -> None:
        """Throw the index away. Returns once the new, empty one is in place."""
        replaced: Future[None] = Future()
        replaced.set_running_or_notify_cancel()
        self.updater.call(self.updater.rebuild)
        self.updater.call(replaced.set_result, None)
        await asyncio.wrap_future(replaced)

    @contextmanager
    def view(self, checkpoint: Callable[[], None]) -> Iterator[View]:
        with self._store.read() as index:
            state = self._store.generation, index.version, self._edits
            if state != self._state or self._memory.size > _MOST_REMEMBERED:
                self._overlay = [record for buffer in self.buffers.values() for record in buffer.overlay(index)]
                self._memory, self._state = Memory(), state
            index.lay_over(self._overlay)
            view = View(index, {path: buffer.source for path, buffer in self.buffers.items()}, self._memory)
            view.checkpoint = checkpoint
            index.loaded = self._memory.records
            try:
                yield view
            finally:
                if index.loaded.size > _MOST_RECORD_BYTES:
                    self._memory.records = Loaded()

    @property
    def names(self) -> Names:
        if self._names[0] != self._store.generation:
            self._names = self._store.generation, Names()
        return self._names[1]
