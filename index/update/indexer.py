"""Takes units from outstanding to stored."""

import os
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from xrefd.index.errors import UserError
from xrefd.index.source import digest
from xrefd.index.store.entries import UnitKey
from xrefd.index.store.store import Store
from xrefd.index.update.batch import Built
from xrefd.index.update.commit import Commit, Finished
from xrefd.index.update.folders import FolderTracker
from xrefd.index.update.pool import Pool
from xrefd.index.update.scan import mark_readers_stale, store_moved
from xrefd.index.update.scratch import Claims
from xrefd.index.update.units import Units
from xrefd.index.worker.jobs import Failed, FailureJob, Indexed, MoveJob, Parts, Refused, Result, UnitJob

_COMMIT_SECONDS = 0.5  # each commit copies much of the postings table, so units are stored in groups
_MOST_ATTEMPTS = 8  # for a unit whose files never hold still


class Indexer:
    def __init__(self, store: Store, units: Units, pool: Pool, claims: Claims) -> None:
        self._store, self._units, self._pool, self._claims = store, units, pool, claims
        self._folders = FolderTracker()
        self._finished: list[Finished] = []
        self._commit_at: float | None = None
        self._attempts: Counter[UnitKey] = Counter()
        self.outstanding: set[UnitKey] = set()
        self.running: set[UnitKey] = set()  # until they are stored
        self.moving: set[str] = set()
        self.given_up: dict[UnitKey, str] = {}  # not even a failure could be stored, until the next change
        self.has_lost_source = False

    def recount(self) -> None:
        with self._store.read() as index:
            self.outstanding = self._units.outstanding(index) - self.given_up.keys()

    def start(
        self,
        key: UnitKey,
        layers: list[Built],
        on_end: Callable[[Result | None], None],
        urgent: bool,
        may_refuse: bool = False,
    ) -> None:
        """`on_end` gets None at once if the unit needs no parse, or another process has it."""
        if key not in self.outstanding or key in self.running or not self._claims.take(key):
            on_end(None)
            return
        with self._store.read() as index:
            is_fresh = index.is_fresh(key)
        if is_fresh:
            self._claims.release(key)
            self.outstanding.discard(key)
            on_end(None)
            return
        self.running.add(key)
        job = UnitJob(self._units.commands[key], [layer.name for layer in layers], may_refuse=may_refuse)
        self._pool.submit(
            job, partial(self._on_result, key, job, layers, on_end, urgent), light=urgent and bool(layers)
        )

    def _on_result(
        self,
        key: UnitKey,
        job: UnitJob | FailureJob,
        layers: list[Built],
        on_end: Callable[[Result | None], None],
        urgent: bool,
        result: Result,
    ) -> None:
        if isinstance(result, Failed) and result.is_fatal:
            raise UserError(result.reason)
        if isinstance(result, Failed) and isinstance(job, UnitJob):
            # The layers may be to blame.
            again = UnitJob(job.command, []) if job.layers else FailureJob(job.command, result.reason)
            self._pool.submit(again, partial(self._on_result, key, again, [], on_end, urgent))
            return
        if isinstance(result, Indexed):
            parts = [part for layer in layers[: result.entry.layers] for part in layer.parts] + result.parts
            entry = replace(result.entry, borrowed=self._units.is_borrowed(job.command.file))
            self._finished.append(Finished(key, entry, parts, result.started_ns))
            now = time.monotonic()
            self._commit_at = now if urgent else self._commit_at or now + _COMMIT_SECONDS
        elif isinstance(result, Refused):
            self.running.discard(key)
            self._claims.release(key)
        elif isinstance(job, FailureJob):
            self._give_up(key, job.failure)
            self.has_lost_source |= not os.path.isfile(job.command.file)
        on_end(result)

    def _give_up(self, key: UnitKey, reason: str) -> None:
        self.given_up[key] = reason
        self.outstanding.discard(key)
        self.running.discard(key)
        self._claims.release(key)

    def seconds_to_commit(self) -> float | None:
        if self._commit_at is None:
            return None
        return max(self._commit_at - time.monotonic(), 0) if self._pool.busy else 0

    def commit(self) -> None:
        finished, self._finished, self._commit_at = self._finished, [], None
        with self._store.write() as writer:
            commit = Commit(writer, self._folders)
            for unit in finished:
                if unit.key in self._units.commands:
                    commit.add(unit)
            self._units.drop_replaced(writer)
            self._units.drop_included(writer)
        self.recount()
        for unit in finished:
            self.running.discard(unit.key)
            self._claims.release(unit.key)
            self._attempts[unit.key] = self._attempts[unit.key] + 1 if unit.key in self.outstanding else 0
            if self._attempts[unit.key] >= _MOST_ATTEMPTS:
                self._give_up(unit.key, "its files keep changing")

    def move(self, path: str) -> None:
        if path not in self.moving:
            self.moving.add(path)
            with self._store.read() as index:
                records = list(index.stored_of(path).values())
            self._pool.submit(
                MoveJob(path, records), partial(self._on_moved, path, list(map(digest, records))), light=True
            )

    def _on_moved(self, path: str, keys: list[int], result: Result) -> None:
        self.moving.discard(path)
        with self._store.write() as writer:
            if not (isinstance(result, Parts) and store_moved(writer, path, keys, result.parts)):
                mark_readers_stale(writer, [path])
        self.recount()

    def forget_attempts(self) -> None:
        self.given_up.clear()
        self._attempts.clear()

    def abort(self) -> None:
        """After the workers were ended."""
        for key in self.running:
            self._claims.release(key)
        self._finished, self._commit_at, self.running, self.moving = [], None, set(), set()
        self._folders = FolderTracker()
