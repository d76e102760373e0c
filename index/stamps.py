"""Tells whether a file has changed: from its metadata where that is enough, else from its content."""

import os
import time
from typing import TypeAlias

from xxhash import xxh3_64

Stamp: TypeAlias = tuple[int, ...]

MISSING: Stamp = ()
UNKNOWN: Stamp = (0,)  # equals no real stamp, so the file is read again

# The coarsest clock among common file systems ticks this often. A second write within one tick may leave
# the stamp as it was.
_TICK_NS = 2_000_000_000


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return MISSING
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def is_settled(stamp: Stamp, since_ns: int | None = None) -> bool:
    """Whether any write after `since_ns` (default: now) is sure to change the stamp."""
    return not stamp or stamp[0] < (since_ns or time.time_ns()) - _TICK_NS


def has_changed_since(path: str, since_ns: int) -> bool:
    stamp = stamp_of(path)
    return bool(stamp) and since_ns < stamp[0] <= time.time_ns()  # a time in the future tells nothing


def trusted(stamp: Stamp, since_ns: int | None = None) -> Stamp:
    return stamp if is_settled(stamp, since_ns) else UNKNOWN


def content_now(path: str) -> tuple[int | None, Stamp]:
    """The file's digest, or None if it cannot be read; and the stamp to store with it."""
    stamp = trusted(stamp_of(path))
    if not os.path.isfile(path):  # reading a pipe might never end
        return None, MISSING
    content = xxh3_64()
    try:
        with open(path, "rb") as file:
            while block := file.read(1 << 20):
                content.update(block)
    except OSError:
        return None, MISSING
    return content.intdigest(), stamp
