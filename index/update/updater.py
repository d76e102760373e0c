"""The thread that keeps the index true: it takes other threads' calls, and outlives any fault in the work."""

import os
import queue
import select
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from xrefd.index.errors import UserError
from xrefd.index.project import Project, collect_abandoned_caches, prepare_cache
from xrefd.index.store.database import DamagedIndex
from xrefd.index.store.store import Store
from xrefd.index.update.demands import Wishes
from xrefd.index.update.pool import Workers
from xrefd.index.update.schedule import Schedule
from xrefd.index.update.status import Status
from xrefd.index.update.watch import Watcher

_MOST_REBUILDS = 3  # in a row
_REWATCH_SECONDS = 30


class Listener(Protocol):
    """Called on the updater's thread."""

    def on_status(self, status: Status) -> None: ...

    def on_note(self, note: str) -> None: ...


class Updater:
    def __init__(
        self,
        project: Project,
        store: Store,
        jobs: int,
        listener: Listener,
        connect: Callable[[], Workers | None] = lambda: None,
    ) -> None:
        """`connect` gives a cluster to use in place of local workers."""
        self._connect = connect
        self._project, self._store, self._jobs, self._listener = project, store, jobs, listener
        self.wishes = Wishes()
        self._schedule: Schedule | None = None
        self._watcher = Watcher(lambda paths: self.call(self.look, paths))
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        self._wake, self._waker = open(reading, "rb", 0), open(writing, "wb", 0)  # noqa: SIM115
        self._told: set[str] = set()
        self._rebuilds, self._watched_at = 0, time.monotonic()
        self._has_failed = self._is_stopping = False
        self.status = Status(scanning=True)
        self.given_up: dict[str, str] = {}  # after `run`: the files for which not even a failure could be stored

    def call(self, function: Callable[..., None], *arguments: object) -> None:
        """The way in for other threads: have a method of the updater or of its `wishes` run on its thread."""
        self._calls.put(partial(function, *arguments))
        self._waker.write(b".")  # a full pipe takes nothing, and wakes it all the same

    def is_outstanding(self, path: str) -> bool:
        """Whether a unit of this source file may be yet to be indexed. Any thread may ask."""
        schedule = self._schedule
        if schedule is None or not schedule.has_scanned:
            return not self._has_failed
        indexer, keys = schedule.indexer, schedule.units.of_file.get(path, ())
        return any(key in indexer.outstanding and key not in indexer.sketched for key in keys)

    def look(self, paths: set[str] | None) -> None:
        if self._schedule:
            self._schedule.look(paths)

    def demand(self, path: str, *done: Future[None]) -> None:
        """Index the file before all else. `done` gets its result once the index has the file as it is on disk."""
        self.wishes.waiting.setdefault(path, []).extend(done)
        self._has_failed = False  # the user may have mended the cause
        if self._schedule:
            self._schedule.look_first(path)

    def rebuild(self) -> None:
        self._drop_schedule(keep_finished=False)
        self._has_failed = False
        self._report(Status(scanning=True))
        prepare_cache(self._project)
        self._store.start_afresh()

    def stop(self) -> None:
        self._is_stopping = True

    def run(self, *, keep_watching: bool) -> None:
        """Until `stop`; or, without `keep_watching`, until the index is complete."""
        try:
            while not self._is_stopping:
                try:
                    self._step(keep_watching)
                except Exception as error:
                    self._recover(error)
        finally:
            self._close()

    def _step(self, keep_watching: bool) -> None:
        while not self._calls.empty():
            self._calls.get()()
        self._is_stopping |= self._has_failed and not keep_watching
        if self._is_stopping:
            return
        if self._has_failed:
            is_woken = bool(select.select([self._wake], [], [])[0])
        else:
            schedule = self._work(keep_watching)
            self._is_stopping = not (keep_watching or self.status.is_busy or self.wishes.waiting)
            is_woken = not self._is_stopping and schedule.wait(self._wake.fileno())
        if is_woken:
            self._wake.read(1 << 16)

    def _work(self, keep_watching: bool) -> Schedule:
        if self._store.is_replaced:
            self.rebuild()
        if self._schedule is None:
            self._schedule = Schedule(self._project, self._store, self._jobs, self.wishes, self._connect())
        schedule = self._schedule
        schedule.advance()
        for note in [note for note in schedule.units.notes if note not in self._told]:
            self._told.add(note)
            self._listener.on_note(note)
        self._report(schedule.status())  # before anybody is released, whose answer says whether it is partial
        schedule.serve()
        self._report(schedule.status())
        if not self.status.is_busy:
            self._rebuilds = 0
        if keep_watching:
            if schedule.is_idle:
                schedule.rest()
            # New folders come with each commit, and setting watches anew means looking at everything.
            if not self.status.is_busy or time.monotonic() > self._watched_at + _REWATCH_SECONDS:
                self._watched_at = time.monotonic()
                self._watcher.watch(schedule.folders_to_watch())
        return schedule

    def _recover(self, error: Exception) -> None:
        # A cache that is deleted under the workers shows as all sorts of errors.
        if (isinstance(error, DamagedIndex) or self._store.is_replaced) and self._rebuilds < _MOST_REBUILDS:
            self._rebuilds += 1
            self.call(self.rebuild)
        else:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        """Rest until the next demand, since trying again at once would fail alike."""
        is_expected = isinstance(error, UserError | OSError)
        if not is_expected:
            traceback.print_exception(error)
        self._drop_schedule(keep_finished=isinstance(error, UserError))
        self._has_failed = True
        cause = str(error) if is_expected else f"internal error while indexing: {error!r}"
        self._report(replace(self.status, scanning=False, error=cause))
        self.wishes.give_up()

    def _report(self, status: Status) -> None:
        if status != self.status:
            self.status = status
            self._listener.on_status(status)

    def _drop_schedule(self, *, keep_finished: bool) -> None:
        schedule, self._schedule = self._schedule, None
        if schedule:
            self.given_up = schedule.indexer.files_given_up()
            schedule.close(keep_finished=keep_finished)

    def _close(self) -> None:
        self.wishes.give_up()
        self._drop_schedule(keep_finished=True)
        self._watcher.close()
        with suppress(OSError):
            collect_abandoned_caches()
