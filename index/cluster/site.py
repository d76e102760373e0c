"""Runs inside a dask worker. The jobs go to ordinary worker processes, so that a crash of libclang spares dask."""

import queue
import tempfile
import threading
import time
from contextlib import suppress

import msgspec

from xrefd.index.anchors import Anchors
from xrefd.index.cluster.messages import Errand, Report, maker
from xrefd.index.stamps import content_now
from xrefd.index.store.entries import FolderEntry
from xrefd.index.store.folders import FolderTracker
from xrefd.index.update.pool import Pool
from xrefd.index.update.scratch import Scratch
from xrefd.index.worker.jobs import FailureJob, Indexed, Job, Parts, Result, UnitJob

_IDLE_SECONDS = 15 * 60  # then the machine that began the run is taken to have died

_sites: dict[str, "_Site"] = {}
_lock = threading.Lock()


def work(run: str, request: bytes) -> bytes:
    errand = msgspec.msgpack.decode(request, type=Errand)
    with _lock:
        if run not in _sites:
            _sites[run] = _Site(Anchors(errand.anchors))
            _end_when_idle(run)
        site = _sites[run]
    return msgspec.msgpack.encode(site.do(errand))


def end(run: str) -> None:
    with _lock:
        site = _sites.pop(run, None)
    if site:
        site.close()


def _end_when_idle(run: str) -> None:
    def look() -> None:
        if site := _sites.get(run):
            (end if time.monotonic() > site.last_used + _IDLE_SECONDS else _end_when_idle)(run)

    timer = threading.Timer(_IDLE_SECONDS / 4, look)
    timer.daemon = True
    timer.start()


class _Site:
    """One run's layers and worker processes on this machine. Each of dask's threads drives one process."""

    def __init__(self, anchors: Anchors) -> None:
        self._anchors, self._home = anchors, tempfile.TemporaryDirectory(prefix="xrefd-")
        self._scratch = Scratch(self._home.name)
        self._scratch.folder()
        self._idle: queue.SimpleQueue[Pool] = queue.SimpleQueue()
        self._listed: dict[str, FolderEntry] = {}
        self._listing = threading.Lock()
        self._is_closed = False
        self.last_used = time.monotonic()

    def do(self, errand: Errand) -> Report:
        for name in errand.unneeded:
            self._scratch.remove(name)
        began, began_ns = time.monotonic(), time.time_ns()
        results = self._run(errand.jobs)
        files = (job.command.file for job in errand.jobs if isinstance(job, UnitJob | FailureJob))
        sources = {file: content_now(file)[0] for file in files}
        return Report(maker(), results, time.monotonic() - began, sources, self._new_folders(results, began_ns))

    def _run(self, jobs: list[Job]) -> list[Result]:
        try:
            pool = self._idle.get_nowait()
        except queue.Empty:
            pool = Pool(1, self._scratch, self._anchors)
        results: list[Result] = []
        for job in jobs:
            if not self._is_closed:
                pool.submit(job, results.append)
            while pool.busy and not self._is_closed:
                pool.wait(None, 1)
                self.last_used = time.monotonic()
        self._idle.put(pool)
        if self._is_closed:
            self.close()
        return results

    def _new_folders(self, results: list[Result], began_ns: int) -> list[FolderEntry]:
        tracker = FolderTracker()
        for result in results:
            if isinstance(result, Indexed | Parts):
                tracker.add_files((part.path for part in result.parts), began_ns)
            if isinstance(result, Indexed):
                tracker.add(result.entry, (), began_ns)
        with self._listing:
            known = len(self._listed)
            tracker.store(self)
            return list(self._listed.values())[known:]

    def folder(self, path: str) -> FolderEntry | None:
        return self._listed.get(path)

    def put_folder(self, entry: FolderEntry) -> None:
        self._listed[entry.path] = entry

    def close(self) -> None:
        self._is_closed = True
        with suppress(queue.Empty):
            while True:
                self._idle.get_nowait().close()
        self._scratch.close()
        self._home.cleanup()
