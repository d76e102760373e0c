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
from typing import TypeAlias

import msgspec

from xrefd.index import limits
from xrefd.index.worker.jobs import Failed, Job, Result

OnResult: TypeAlias = Callable[[Result], None]

_decode = msgspec.msgpack.Decoder(Result).decode
_ENVIRONMENT = {
    "LIBCLANG_NOTHREADS": "1",  # or each callback comes from a thread that Python has to adopt
    # Parsing asks for memory and gives it back all the time. Keeping it, in huge pages, saves a fifth of the time.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=33554432"
    ":glibc.malloc.trim_threshold=268435456:glibc.malloc.top_pad=4194304",
}
# clang reads these, but the compile commands alone should decide what a unit means.
_IGNORED = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "CC_PRINT_HEADERS", "CL", "_CL_")


class Worker:
    def __init__(self, scratch: str) -> None:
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
        self.on_result: OnResult | None = None  # set while it is busy
        self.deadline = 0.0
        self.is_warm = False  # it has done nothing but work for open files, so it is small

    def give(self, job: Job, on_result: OnResult) -> None:
        self.on_result, self.deadline = on_result, time.monotonic() + limits.unit_seconds()
        with suppress(OSError):  # if it has died, the wait for its result will say so
            self.connection.send_bytes(msgspec.msgpack.encode(job))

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


class Pool:
    def __init__(self, size: int, scratch: Callable[[], str]) -> None:
        self.size = size
        self._scratch = scratch
        self._workers: list[Worker] = []

    @property
    def busy(self) -> int:
        return sum(worker.on_result is not None for worker in self._workers)

    def prepare(self, count: int) -> None:
        """Start workers ahead of their jobs, since each takes a moment to load."""
        while len(self._workers) < min(count, self.size):
            self._workers.append(Worker(self._scratch()))

    def submit(self, job: Job, on_result: OnResult, *, light: bool = False) -> None:
        """A `light` job is for an open file on its preamble, and goes to the worker that is kept for those."""
        idle = sorted((w for w in self._workers if w.on_result is None), key=lambda worker: worker.is_warm != light)
        if not idle or (idle[0].is_warm and not light and len(self._workers) <= self.size):
            idle = [Worker(self._scratch())]
            self._workers += idle
            idle[0].is_warm = not self.has_warm_worker
        idle[0].is_warm &= light
        idle[0].give(job, on_result)

    @property
    def has_warm_worker(self) -> bool:
        return any(worker.is_warm for worker in self._workers)

    def wait(self, wake: int, timeout: float) -> bool:
        """Until a result arrives or time is up; or, returning True, `wake` is readable. Hands on each result."""
        deadlines = [worker.deadline - time.monotonic() for worker in self._workers if worker.on_result]
        seconds = max(min([timeout, *deadlines]), 0)
        ready = wait([wake, *(worker.connection for worker in self._workers)], seconds)
        for worker in list(self._workers):
            on_result, result = worker.on_result, None
            if worker.connection in ready:
                result = worker.receive() or Failed(_cause_of_death(self._remove(worker)))
            elif on_result and worker.deadline < time.monotonic():
                self._remove(worker)
                result = Failed(f"it took more than {limits.unit_seconds()} seconds")
            if result and on_result:
                worker.on_result = None
                on_result(result)
        return wake in ready

    def _remove(self, worker: Worker) -> int:
        self._workers.remove(worker)
        return worker.stop()

    def shrink(self, *, keep_warm: bool) -> None:
        """End the idle workers, which hold the memory of their largest unit."""
        for worker in [w for w in self._workers if w.on_result is None and not (keep_warm and w.is_warm)]:
            self._remove(worker)

    def close(self) -> None:
        for worker in list(self._workers):
            self._remove(worker)


def _cause_of_death(status: int) -> str:
    if status in (-signal.SIGABRT, -signal.SIGKILL):
        return f"clang was stopped, or needed more than {limits.worker_megabytes()} MB"
    return f"clang crashed ({signal.Signals(-status).name if status < 0 else f'status {status}'})"
