"""A worker process: answers jobs on a socket until its standard input closes."""

import ctypes
import gc
import os
import resource
import shutil
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection

import msgspec

from xrefd.index.anchors import Anchors
from xrefd.index.errors import UserError
from xrefd.index.worker.jobs import Failed, Job, Result, WarmJob

_STACK_BYTES = 256 << 20  # clang recurses as deep as the code nests
_FEWEST_BLOCKS, _GROWTH = 2_000_000, 1.3
_IDLE_SECONDS = 60  # a save is quicker while the memory of the last one is still there


def _serve(connection: Connection, anchors: Anchors) -> None:
    decode = msgspec.msgpack.Decoder(Job).decode
    try:
        from xrefd.index.worker.tasks import Tasks  # this loads libclang, which may fail

        run = Tasks(anchors).run
    except UserError as error:
        failure = Failed(str(error), is_fatal=True)

        def run(job: Job) -> Result:
            return failure

    gc.disable()  # a job makes millions of small objects and few cycles, so collecting between jobs is enough
    blocks = _FEWEST_BLOCKS
    while True:
        job = decode(connection.recv_bytes())
        connection.send_bytes(_encoded_result(run, job))
        gc.collect(1)
        if sys.getallocatedblocks() > _GROWTH * blocks:  # what the caches have dropped is in the oldest generation
            gc.collect()
            blocks = max(sys.getallocatedblocks(), _FEWEST_BLOCKS)
        if isinstance(job, WarmJob) or not connection.poll(_IDLE_SECONDS):
            _give_memory_back()


def _give_memory_back() -> None:
    """The C library is told to keep what is freed, which suits only a worker that is busy."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc's
        trim(0)


def _encoded_result(run: Callable[[Job], Result], job: Job) -> bytes:
    try:
        return msgspec.msgpack.encode(run(job))
    except MemoryError:
        os.abort()
    except UserError as error:
        failure = Failed(str(error), is_fatal=True)
    except Exception as error:
        traceback.print_exc()
        failure = Failed(f"{type(error).__name__}: {error}".encode(errors="replace").decode())
    return msgspec.msgpack.encode(failure)


def _serve_or_exit(connection: Connection, anchors: Anchors) -> None:
    try:
        _serve(connection, anchors)
    except (EOFError, ConnectionError):
        pass  # the main thread sees the same, and cleans up
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def _abort(error: "sys.UnraisableHookArgs") -> None:
    """An exception in a callback from libclang goes nowhere, and would leave uses out of the record."""
    sys.__unraisablehook__(error)
    os.abort()


def main(socket: int, megabytes: int, anchors: Anchors) -> None:
    scratch = os.getcwd()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    limit = (megabytes << 20) + _STACK_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (limit if most == resource.RLIM_INFINITY else min(limit, most), most))
    sys.unraisablehook = _abort
    sys.setrecursionlimit(20_000)
    threading.stack_size(_STACK_BYTES)
    threading.Thread(target=_serve_or_exit, args=(Connection(socket), anchors), daemon=True).start()
    # An owner that is alive kills its workers, so the end of input means that it has died, even in mid-parse.
    sys.stdin.buffer.read()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), Anchors(sys.argv[3:]))
