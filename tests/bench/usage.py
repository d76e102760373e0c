"""What a process and its descendants use, from Linux's /proc."""

import os
import re
import threading
import time
from contextlib import contextmanager
from pathlib import Path


def read_proc(path):
    try:
        return Path("/proc", path).read_text()
    except OSError:
        return ""  # the process has just ended


def family(pid):
    yield pid
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return
    for thread in threads:
        for child in read_proc(f"{pid}/task/{thread}/children").split():
            yield from family(child)


def cpu_seconds(pid):
    # After the name, fields 11 to 14 are user and system time: the process's own, then that of its ended children.
    ticks = (read_proc(f"{member}/stat").rpartition(")")[2].split()[11:15] for member in family(pid))
    return sum(int(count) for counts in ticks for count in counts) / os.sysconf("SC_CLK_TCK")


def memory_megabytes(pid):
    """Anonymous resident memory. Mapped files are left out, since the kernel can drop them."""
    statuses = "".join(read_proc(f"{member}/status") for member in family(pid))
    return sum(map(int, re.findall(r"RssAnon:\s*(\d+)", statuses))) / 1024


def disk_megabytes(folder):
    """Counts blocks, because a database file may be sparse."""
    return sum(path.stat().st_blocks for path in folder.rglob("*") if path.is_file()) * 512 / 2**20


def wait_until_idle(pid):
    """Returns the CPU seconds used so far."""
    used = cpu_seconds(pid)
    while True:
        time.sleep(2)
        before, used = used, cpu_seconds(pid)
        if abs(used - before) <= 0.1:
            return used


@contextmanager
def sampling_memory(pid):
    samples, done = [0.0], threading.Event()

    def sample():
        while not done.wait(0.25):
            samples.append(memory_megabytes(pid))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()
