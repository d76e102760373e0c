"""File locks between processes. The system frees them when their holder dies, however it dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager


def hold(path: str) -> int:
    """Waits for the lock on a file, which is made if need be, or a folder. Closing the descriptor frees it."""
    descriptor = os.open(path, os.O_RDONLY if os.path.isdir(path) else os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


@contextmanager
def holding(path: str) -> Iterator[int]:
    descriptor = hold(path)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def held_and_orphaned(folder: str, prefix: str) -> tuple[list[str], list[str]]:
    """The paths in `folder` whose names start with `prefix`: those that a process holds, and the others."""
    held, orphaned = list[str](), list[str]()
    for path in [os.path.join(folder, name) for name in os.listdir(folder) if name.startswith(prefix)]:
        try:
            descriptor = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            continue
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            orphaned.append(path)
        except BlockingIOError:
            held.append(path)
        finally:
            os.close(descriptor)
    return held, orphaned
