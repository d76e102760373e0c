"""Worker processes: starting them, giving them jobs, and ending those that hang."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import NamedTuple, Protocol, TypeAlias

import msgspec

from xrefd.index import limits
from xrefd.index.anchors import Anchors
from xrefd.index.update.scratch import Scratch
from xrefd.index.worker.jobs import Failed, Job, Result

OnResult: TypeAlias = Callable[[Result], None]

_decode = msgspec.msgpack.Decoder(Result).decode
_ENVIRONMENT = {
    "LIBCLANG_NOTHREADS": "1",  # or each callback comes from a thread that Python has to adopt
    "OPENBLAS_NUM_THREADS": "1",  # or importing numpy starts a thread for each core
    "PYTHONHASHSEED": "0",  # workers share their records under fingerprints made with hash()
    # Parsing asks for memory and gives it back all the time. Keeping it, in huge pages, saves a fifth of the time.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=33554432"
    ":glibc.malloc.trim_threshold=268435456:glibc.malloc.top_pad=4194304",
}
# clang reads these, but the compile commands alone should decide what a unit means.
_IGNORED = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "CC_PRINT_HEADERS", "CL", "_CL_")
_SMALL_PARSE_SECONDS = 1  # a longer one leaves its worker too large to keep
_MOST_KILLS = 2  # of one job's workers by somebody else, before the job counts as the cause


class Task(NamedTuple):
    job: Job
    on_result: OnResult
    started_ns: int  # by the clock that files are stamped with
    started: float  # by the monotonic one
    is_light: bool
    kills: int

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started


class Worker:
    def __init__(self, scratch: str, anchors: Anchors) -> None:
        ours, theirs = socket.socketpair()
        environment = {name: value for name, value in os.environ.items() if name not in _IGNORED} | _ENVIRONMENT
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "xrefd.index.worker.main",
                    str(theirs.fileno()),
                    str(limits.worker_megabytes()),
                    *anchors.folders,
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=None if os.environ.get("XREFD_DEBUG") else subprocess.DEVNULL,
                cwd=scratch,
                env=environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl+C is for the owner, who then ends its workers
            )
        self.connection = Connection(ours.detach())
        self.task: Task | None = None
        self.is_warm = False  # it has done nothing but work for open files, so it is small

    def give(self, task: Task) -> None:
        self.task = task
        with suppress(OSError):  # if it has died, the wait for its result will say so
            self.connection.send_bytes(msgspec.msgpack.encode(task.job))

    def receive(self) -> Result | None:
        try:
            return _decode(self.connection.recv_bytes())
        except (EOFError, OSError):
            return None

    def stop(self) -> int:
        self._process.kill()
        status = self._process.wait()
        self.connection.close()
        if self._process.stdin:
            self._process.stdin.close()
        return status


class Workers(Protocol):
    """What a batch needs of the local pool, or of a cluster."""

    @property
    def size(self) -> int: ...

    @property
    def busy(self) -> int: ...

    def prepare(self, count: int) -> None: ...

    def submit(self, job: Job, on_result: OnResult, *, light: bool = False, urgent: bool = False) -> None: ...

    def interrupt(self, is_unwanted: Callable[[Task], bool], reason: str) -> None: ...

    def wait(self, wake: int, timeout: float) -> bool: ...

    def layer_bytes(self, name: str) -> int: ...

    def remove_layer(self, name: str) -> None: ...

    def close(self) -> None: ...


class Pool:
    def __init__(self, size: int, scratch: Scratch, anchors: Anchors) -> None:
        self.size = size
        self._scratch, self._anchors = scratch, anchors
        self._workers: list[Worker] = []

    @property
    def busy(self) -> int:
        return sum(worker.task is not None for worker in self._workers)

    def prepare(self, count: int) -> None:
        """Start workers ahead of their jobs, since each takes a moment to load."""
        while len(self._workers) < min(count, self.size):
            self._workers.append(Worker(self._scratch.folder(), self._anchors))

    def submit(
        self, job: Job, on_result: OnResult, *, light: bool = False, urgent: bool = False, kills: int = 0
    ) -> None:
        """A `light` job leaves its worker small. Those and `urgent` ones go to the worker that is kept warm."""
        warm = light or urgent
        idle = sorted((w for w in self._workers if w.task is None), key=lambda worker: worker.is_warm != warm)
        if not idle or (idle[0].is_warm and not warm and len(self._workers) <= self.size):
            idle = [Worker(self._scratch.folder(), self._anchors)]
            self._workers += idle
            idle[0].is_warm = not self.has_warm_worker
        idle[0].is_warm &= warm
        idle[0].give(Task(job, on_result, time.time_ns(), time.monotonic(), light, kills))

    @property
    def is_empty(self) -> bool:
        return not self._workers

    @property
    def has_warm_worker(self) -> bool:
        return any(worker.is_warm for worker in self._workers)

    def wait(self, wake: int | None, timeout: float) -> bool:
        """Until a result arrives or time is up; or, returning True, `wake` is readable. Hands on each result."""
        limit = limits.unit_seconds()
        seconds_left = [limit - worker.task.seconds for worker in self._workers if worker.task]
        watched: list[Connection | int] = [worker.connection for worker in self._workers]
        ready = wait(watched if wake is None else [wake, *watched], max(min([timeout, *seconds_left]), 0))
        for worker in [worker for worker in self._workers if worker.connection in ready]:
            self._hear(worker)
        self.interrupt(lambda task: task.seconds >= limit, f"it took more than {limit} seconds")
        return wake in ready

    def _hear(self, worker: Worker) -> None:
        task, result = worker.task, worker.receive()
        worker.task = None
        status = self._remove(worker) if result is None else 0
        if task and status in (-signal.SIGKILL, -signal.SIGTERM) and task.kills < _MOST_KILLS:
            self.submit(task.job, task.on_result, kills=task.kills + 1)
        elif task:
            worker.is_warm &= task.is_light or task.seconds < _SMALL_PARSE_SECONDS
            task.on_result(result or Failed(_cause_of_death(status)))

    def interrupt(self, is_unwanted: Callable[[Task], bool], reason: str) -> None:
        """End those tasks as failed."""
        for worker in list(self._workers):
            if worker.task and is_unwanted(worker.task) and not worker.connection.poll():
                self._remove(worker)
                worker.task.on_result(Failed(reason))

    def _remove(self, worker: Worker) -> int:
        self._workers.remove(worker)
        return worker.stop()

    def layer_bytes(self, name: str) -> int:
        return self._scratch.size_of(name)

    def remove_layer(self, name: str) -> None:
        self._scratch.remove(name)

    def shrink(self, *, keep_warm: bool) -> None:
        """End the idle workers, which hold the memory of their largest unit."""
        for worker in [w for w in self._workers if w.task is None and not (keep_warm and w.is_warm)]:
            self._remove(worker)

    def close(self) -> None:
        for worker in list(self._workers):
            self._remove(worker)


def _cause_of_death(status: int) -> str:
    if status in (-signal.SIGABRT, -signal.SIGKILL):
        return f"clang was stopped, or needed more than {limits.worker_megabytes()} MB"
    return f"clang crashed ({signal.Signals(-status).name if status < 0 else f'status {status}'})"
