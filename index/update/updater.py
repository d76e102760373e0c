"""Decides what to do next to keep the index true. All of it runs on one thread."""

import os
import queue
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Protocol

from xrefd.index import limits
from xrefd.index.errors import UserError
from xrefd.index.project import Project, collect_abandoned_caches
from xrefd.index.store.database import DamagedIndex
from xrefd.index.store.store import Store
from xrefd.index.update.batch import Batch
from xrefd.index.update.demands import Demands
from xrefd.index.update.indexer import Indexer
from xrefd.index.update.pool import Pool
from xrefd.index.update.preambles import Preambles
from xrefd.index.update.scan import scan
from xrefd.index.update.scratch import Claims, Scratch
from xrefd.index.update.status import Status
from xrefd.index.update.units import BuildError, Units
from xrefd.index.update.watch import Watcher

_RETRY_SECONDS = 0.2  # while another process does the work
_TEND_SECONDS = 60


class Listener(Protocol):
    """Called on the updater's thread."""

    def on_status(self, status: Status) -> None: ...

    def on_note(self, note: str) -> None: ...


class Updater:
    def __init__(self, project: Project, store: Store, jobs: int, listener: Listener) -> None:
        self._store, self._listener, self._policy = store, listener, limits.layer_policy()
        limits.unit_seconds(), limits.worker_megabytes()  # a wrong value is reported now, not by every unit
        self._scratch, self._claims = Scratch(project.cache), Claims(project.cache)
        self._pool = Pool(jobs, self._scratch.folder)
        self._units = Units(project)
        self._indexer = Indexer(store, self._units, self._pool, self._claims)
        self._preambles = Preambles(self._pool, self._scratch)
        self.demands = Demands(store, self._units, self._indexer, self._preambles, self._pool)
        self._batch: Batch | None = None
        self._watcher = Watcher(lambda paths: self.call(self.look, paths))
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._wake, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        self._to_look_at: set[str] | None = None  # None: everything
        self._told: set[str] = set()
        self._build_error = self._fatal_error = ""
        self._tally: tuple[int, int] | None = None  # failed units, and units with errors
        self._is_stopping = False
        self._roots, self._watched_version = (*project.roots, *project.databases), -1
        self.status = Status(scanning=True)

    def call(self, function: Callable[..., None], *arguments: object) -> None:
        """The way in for other threads: have a method of the updater or of its `demands` run on its thread."""
        self._calls.put(partial(function, *arguments))
        with suppress(OSError):  # a full pipe will wake it too, and a closed one has nobody to wake
            os.write(self._waker, b".")

    def is_outstanding(self, path: str) -> bool:
        """Whether a unit of this source file is yet to be indexed. Any thread may ask."""
        return any(key in self._indexer.outstanding for key in self._units.of_file.get(path, ()))

    @property
    def given_up(self) -> dict[str, str]:
        """The source files for which not even a failure could be stored, each with the reason."""
        commands = self._units.commands
        return {commands[key].file: reason for key, reason in self._indexer.given_up.items() if key in commands}

    def look(self, paths: set[str] | None) -> None:
        self._to_look_at = None if paths is None or self._to_look_at is None else self._to_look_at | paths

    def demand(self, path: str, done: Future[None]) -> None:
        """Index the file before all else. `done` gets its result once the index has the file as it is on disk."""
        self.look({path})
        self._fatal_error = ""  # the user may have mended it
        self.demands.add(path, done)

    def rebuild(self) -> None:
        self._abort()
        self._store.start_afresh()
        self._to_look_at, self._fatal_error = None, ""
        self._report(Status(scanning=True))

    def stop(self) -> None:
        self._is_stopping = True

    def run(self, *, keep_watching: bool) -> None:
        """Until `stop`; or, without `keep_watching`, until the index is complete."""
        try:
            while not self._is_stopping:
                try:
                    self._step(keep_watching)
                except DamagedIndex:
                    self.rebuild()
                except UserError as error:
                    self._abort()
                    self._fatal_error = str(error)
        finally:
            self._close()

    def _step(self, keep_watching: bool) -> None:
        while not self._calls.empty():
            self._calls.get()()
        if not self._fatal_error:
            self._work()
        status = self._current_status()
        self._report(status)
        self.demands.settle(self._batch.includers if self._batch else None, give_up=bool(self._fatal_error))
        if self._is_stopping or (not keep_watching and not status.is_busy and not self.demands.are_waiting):
            self._is_stopping = True
            return
        is_idle = not status.is_busy and not self._pool.busy
        if is_idle and keep_watching:
            self._rest()
        timeout = self._indexer.seconds_to_commit()
        if timeout is None:
            timeout = _TEND_SECONDS if is_idle and not self.demands.are_waiting else _RETRY_SECONDS
        if self._pool.wait(self._wake, 0 if self.demands.has_work else timeout):
            os.read(self._wake, 1 << 16)

    def _work(self) -> None:
        if self._indexer.seconds_to_commit() == 0:
            self._advance_batch()  # first, so that no worker waits for the commit
            self._indexer.commit()
            self._tally = None
        if self._to_look_at is None or self._to_look_at or self._indexer.has_lost_source:
            self._scan()
        self.demands.start()
        self._advance_batch()

    def _scan(self) -> None:
        paths, self._to_look_at = self._to_look_at, set()
        reread, self._indexer.has_lost_source = self._indexer.has_lost_source, False
        try:
            findings = scan(self._store, self._units, paths, reread=reread)
            self._build_error = ""
        except BuildError as error:
            findings, self._build_error = None, str(error)
        if findings is None or findings.anything or paths is None:
            self._indexer.forget_attempts()
            self._indexer.recount()
            self._tally = None
        for path in findings.movable if findings else ():
            self._indexer.move(path)
        if findings and findings.search_changed:
            self._preambles.drop_all()
        if findings and findings.search_changed and self._batch:
            self._batch.abandon()
        for note in [note for note in self._units.notes if note not in self._told]:
            self._told.add(note)
            self._listener.on_note(note)

    def _advance_batch(self) -> None:
        if self._batch:
            self._batch.advance(self._indexer.start)
            if not self._batch.is_done:
                return
            self._end_batch()
        waiting = self._indexer.outstanding - self._indexer.running
        if waiting:
            is_ours = self._claims.take(Claims.BATCH)
            self._indexer.recount()
            self._tally = None
            waiting = self._indexer.outstanding - self._indexer.running
            if is_ours:
                commands = {key: command for key, command in self._units.commands.items() if key in waiting}
                self._pool.prepare(len(commands))
                self._batch = Batch(commands, self._pool, self._scratch, self._policy)
                self._batch.advance(self._indexer.start)

    def _end_batch(self) -> None:
        if self._batch:
            self._batch.close()
            self._batch = None
            self._claims.release(Claims.BATCH)

    def _rest(self) -> None:
        """Nothing is outstanding: watch for changes, and get ready for the next save."""
        self._end_batch()
        if self._policy == "never" or self._fatal_error:
            self._pool.shrink(keep_warm=False)
        else:
            self._preambles.tend(self.demands.open_units())
        with self._store.read() as index:
            if index.version != self._watched_version:
                self._watched_version = index.version
                inputs = index.build().inputs or self._roots
                folders = (folder.path for folder in index.folders())
                self._watcher.watch({*folders, *filter(os.path.isdir, inputs), *map(os.path.dirname, inputs)})

    def _current_status(self) -> Status:
        indexer = self._indexer
        outstanding = len(indexer.outstanding | indexer.running) + len(indexer.moving)
        if self._tally is None and not outstanding:
            with self._store.read() as index:
                self._tally = index.fault_counts()
        failed, with_errors = self._tally or (self.status.failed - len(indexer.given_up), self.status.with_errors)
        error = self._fatal_error or ("" if outstanding else self._build_error)
        return Status(
            len(self._units.commands), outstanding, max(failed, 0) + len(indexer.given_up), with_errors, False, error
        )

    def _report(self, status: Status) -> None:
        if status != self.status:
            self.status = status
            self._listener.on_status(status)

    def _abort(self) -> None:
        self._pool.close()
        self._end_batch()
        self._indexer.abort()
        self._preambles.drop_all()
        self.demands.abort()

    def _close(self) -> None:
        self._pool.close()
        with suppress(UserError, DamagedIndex):
            if self._indexer.seconds_to_commit() is not None:
                self._indexer.commit()
        self._watcher.close()
        self._scratch.close()
        self._claims.close()
        self.demands.settle(None, give_up=True)
        with suppress(OSError):
            collect_abandoned_caches()
