"""Takes units from outstanding to stored."""

import os
import time
from collections import Counter
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from xrefd.index import limits
from xrefd.index.errors import UserError
from xrefd.index.source import digest
from xrefd.index.stamps import Stamp, has_changed_since, stamp_of
from xrefd.index.store.entries import UnitKey
from xrefd.index.store.record import decode_record
from xrefd.index.store.store import Store
from xrefd.index.update.batch import Built, OnEnd
from xrefd.index.update.commit import Commit, Finished, Reading
from xrefd.index.update.pool import Task, Workers
from xrefd.index.update.scan import store_moved
from xrefd.index.update.scratch import Claims, named_at
from xrefd.index.update.units import Units
from xrefd.index.worker.jobs import Failed, FailureJob, Indexed, MoveJob, Parts, Refused, Result, SketchJob, UnitJob

# Each commit copies much of the postings table, so units are stored in groups, which grow with the table.
_COMMIT_SECONDS, _MOST_COMMIT_SECONDS, _PAUSE_FACTOR = 0.5, 5, 50
_MOST_ATTEMPTS = 8  # for a unit whose files never hold still
_WORTH_INTERRUPTING_SECONDS = 1  # a shorter parse costs less than a new worker


class _Attempt(NamedTuple):
    key: UnitKey
    layers: list[Built]
    on_end: OnEnd
    urgent: bool
    started_ns: int
    source_stamp: Stamp


class Aftermath(NamedTuple):
    to_look_at: set[str]
    has_outdated_layers: bool


class Indexer:
    def __init__(self, store: Store, units: Units, pool: Workers, claims: Claims) -> None:
        self._store, self._units, self._pool, self._claims = store, units, pool, claims
        self._finished: list[Finished] = []
        self._commit_at: float | None = None
        self._pause = _COMMIT_SECONDS
        self._attempts: Counter[UnitKey] = Counter()
        self.outstanding: set[UnitKey] = set()
        self.running: set[UnitKey] = set()  # until they are stored
        self.sketched: set[UnitKey] = set()  # of those, the ones that can be asked about already
        self.moving: set[str] = set()
        self.given_up: dict[UnitKey, str] = {}  # not even a failure could be stored, until the next change
        self.must_reread_build = False
        self._counted_version = -1

    def recount(self) -> None:
        with self._store.read() as index:
            self.outstanding = self._units.outstanding(index) - self.given_up.keys()
            self._counted_version = index.version

    def follow_others(self) -> None:
        """Another process may have been the one to notice a change, and need not act on it."""
        with self._store.read() as index:
            has_changed = index.version != self._counted_version
        if has_changed:
            self.recount()

    def start(
        self,
        key: UnitKey,
        layers: list[Built],
        on_end: OnEnd,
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
        attempt = _Attempt(key, layers, on_end, urgent, time.time_ns(), stamp_of(job.command.file))
        if layers and layers[0].is_preamble:
            self._pool.submit(
                SketchJob(job.command, layers[0].name), partial(self._on_sketch, attempt, job), light=True
            )
        else:
            self._pool.submit(job, partial(self._on_result, attempt, job), urgent=urgent)

    def _on_sketch(self, attempt: _Attempt, job: UnitJob, result: Result) -> None:
        """The unit stays stale in the store until its full parse, but nobody need wait for that."""
        if isinstance(result, Parts):
            with self._store.write() as writer:
                records = sorted(writer.stored_of(job.command.file).values(), key=lambda r: decode_record(r).supplement)
                if store_moved(writer, job.command.file, list(map(digest, records)), result.parts):
                    self.sketched.add(attempt.key)
        self._pool.submit(job, partial(self._on_result, attempt, job), light=True)

    def _on_result(self, attempt: _Attempt, job: UnitJob | FailureJob, result: Result) -> None:
        if isinstance(result, Failed) and result.is_fatal:
            raise UserError(result.reason)
        if isinstance(result, Failed) and isinstance(job, UnitJob):
            # The layers may be to blame.
            again = UnitJob(job.command, []) if job.layers else FailureJob(job.command, result.reason)
            self._pool.submit(again, partial(self._on_result, attempt._replace(layers=[]), again))
            return
        if isinstance(result, Indexed) and not _is_overtaken(attempt, result):
            self._keep(attempt, result)
        elif isinstance(result, Indexed):
            self._end_attempt(attempt.key)
        elif isinstance(result, Refused):
            self._let_go(attempt.key)
        elif isinstance(job, FailureJob):
            self._give_up(attempt.key, job.failure)
            self.must_reread_build |= not os.path.isfile(job.command.file)
        attempt.on_end(result)

    def _keep(self, attempt: _Attempt, result: Indexed) -> None:
        entry, layers = result.entry, attempt.layers[: result.entry.layers]
        entry = replace(entry, borrowed=self._units.is_borrowed(entry.command.file), limits=limits.in_force())
        readings = [
            Reading(named_at(layer.name), [part for part in layer.parts if part.key not in result.replaced])
            for layer in layers
        ]
        self._finished.append(Finished(attempt.key, entry, [*readings, Reading(result.started_ns, result.parts)]))
        now = time.monotonic()
        self._commit_at = now if attempt.urgent else self._commit_at or now + self._pause

    def _let_go(self, key: UnitKey) -> None:
        self.running.discard(key)
        self.sketched.discard(key)
        self._claims.release(key)

    def _end_attempt(self, key: UnitKey) -> None:
        self._let_go(key)
        self._attempts[key] = self._attempts[key] + 1 if key in self.outstanding else 0
        if self._attempts[key] >= _MOST_ATTEMPTS:
            self._give_up(key, "its files keep changing")

    def _give_up(self, key: UnitKey, reason: str) -> None:
        self.given_up[key] = reason
        self.outstanding.discard(key)
        self._let_go(key)

    def files_given_up(self) -> dict[str, str]:
        commands = self._units.commands
        return {commands[key].file: reason for key, reason in self.given_up.items() if key in commands}

    def interrupt_outdated(self) -> None:
        """A save that mends a hang must not wait for the time limit."""
        self._pool.interrupt(_is_outdated, "it has changed")

    def seconds_to_commit(self) -> float | None:
        if self._commit_at is None:
            return None
        return max(self._commit_at - time.monotonic(), 0) if self._pool.busy else 0

    def commit(self) -> Aftermath:
        finished, self._finished, self._commit_at = self._finished, [], None
        began = time.thread_time()
        with self._store.write() as writer:
            commit = Commit(writer)
            if self._units.is_as_stored(writer):
                for unit in finished:
                    if unit.key in self._units.commands:
                        commit.add(unit)
                self._units.drop_replaced(writer)
                self._units.drop_included(writer)
            else:
                self.must_reread_build = True
            to_look_at = commit.folders.store(writer)
        self.recount()
        for unit in finished:
            self._end_attempt(unit.key)
        self._pause = min(max(_PAUSE_FACTOR * (time.thread_time() - began), _COMMIT_SECONDS), _MOST_COMMIT_SECONDS)
        return Aftermath(to_look_at, commit.has_outdated_layers)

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
            store_moved(writer, path, keys, result.parts if isinstance(result, Parts) else [])
        self.recount()

    def note_change(self) -> None:
        self.sketched.clear()
        self.given_up.clear()
        self._attempts.clear()
        self.recount()


def _is_overtaken(attempt: _Attempt, result: Indexed) -> bool:
    # The source is read within a tick of the clock that stamps files, so its time alone would not tell.
    if stamp_of(result.entry.command.file) != attempt.source_stamp:
        return True
    # A failure's inputs are read after the event, so they may be the ones that mend it.
    return bool(result.entry.failure) and any(has_changed_since(part.path, attempt.started_ns) for part in result.parts)


def _is_outdated(task: Task) -> bool:
    job = task.job
    return (
        task.seconds > _WORTH_INTERRUPTING_SECONDS
        and (isinstance(job, SketchJob) or (isinstance(job, UnitJob) and not job.unsaved))
        and has_changed_since(job.command.file, task.started_ns)
    )
