"""Keeps a layer of each open file's first includes, and a worker that is ready for the next save."""

import time
from functools import partial

from xrefd.index.commands.command import Command
from xrefd.index.store.entries import UnitKey
from xrefd.index.update.batch import Built
from xrefd.index.update.pool import Pool
from xrefd.index.update.scratch import new_name
from xrefd.index.worker.jobs import Parts, PreambleJob, Result, WarmJob

_MOST = 4  # each takes up to 100 MB of disk
_IDLE_SECONDS = 15 * 60


class Preambles:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._built: dict[UnitKey, Built | None] = {}  # None: in the making, or not possible
        self._warmed: Built | None = None
        self._last_use = time.monotonic()

    def touch(self) -> None:
        self._last_use = time.monotonic()

    def chain(self, key: UnitKey) -> list[Built]:
        built = self._built.get(key)
        return [built] if built else []

    def drop(self, key: UnitKey) -> None:
        if built := self._built.pop(key, None):
            self._pool.remove_layer(built.name)

    def drop_all(self) -> None:
        for key in list(self._built):
            self.drop(key)

    def tend(self, open_units: dict[UnitKey, Command]) -> None:
        """Take the next step. Call it when no worker is busy, with the most recently used unit first."""
        is_idle = time.monotonic() - self._last_use > _IDLE_SECONDS
        wanted = {} if is_idle else dict(list(open_units.items())[:_MOST])
        for key in self._built.keys() - wanted.keys():
            self.drop(key)
        if missing := [key for key in wanted if key not in self._built]:
            name, self._built[missing[0]] = new_name(), None
            self._pool.submit(PreambleJob(wanted[missing[0]], name), partial(self._on_built, missing[0], name))
            return
        self._pool.shrink(keep_warm=bool(wanted))
        for key in list(wanted)[:1]:
            if not self._pool.has_warm_worker or self._warmed is not self._built[key]:
                self._warmed = self._built[key]
                job = WarmJob(wanted[key], [built.name for built in self.chain(key)])
                self._pool.submit(job, partial(self._on_warmed, key), light=True)

    def _on_built(self, key: UnitKey, name: str, result: Result) -> None:
        if isinstance(result, Parts) and key in self._built:
            self._built[key] = Built(name, result.parts, is_preamble=True)
        else:
            self._pool.remove_layer(name)

    def _on_warmed(self, key: UnitKey, result: Result) -> None:
        if not isinstance(result, Parts):
            self.drop(key)
            self._built[key], self._last_use = None, -_IDLE_SECONDS  # or a worker that dies would be started forever
