"""Hears of changes on disk from the operating system."""

import os
import threading
import time
from collections.abc import Callable

from xrefd.index.commands.root import folders_above

_POLL_SECONDS = 2.0  # without watches
_BACKSTOP_SECONDS = 30.0  # with them, since network drives send no events
_STEP_MS = 100  # how often the library wakes to look for events, even when there are none


class Watcher:
    def __init__(self, on_change: Callable[[set[str] | None], None]) -> None:
        """`on_change` is called on another thread, with the changed paths, or with None for "look at everything"."""
        self._on_change = on_change
        self._folders: set[str] | None = None
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []

    def watch(self, folders: set[str]) -> None:
        """They need not exist."""
        if folders != self._folders:
            self._stop.set()
            self._folders, self._stop = folders, threading.Event()
            thread = threading.Thread(target=self._run, args=(folders, self._stop), daemon=True)
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
            thread.start()

    def _run(self, folders: set[str], stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._listen(folders, stop)
            except FileNotFoundError:  # a folder has just gone
                stop.wait(_STEP_MS / 1000)
            except (OSError, RuntimeError, ValueError):  # the system has no more watches
                self._poll(stop)

    def _poll(self, stop: threading.Event) -> None:
        """For a while; then watches may be free again."""
        for _ in range(int(_BACKSTOP_SECONDS / _POLL_SECONDS)):
            self._on_change(None)
            if stop.wait(_POLL_SECONDS):
                return

    def _listen(self, folders: set[str], stop: threading.Event) -> None:
        """Until one of the folders is made, moved or deleted, which its watch does not follow."""
        import watchfiles  # slow to import, and the command line does not need it

        lineage = {above for folder in folders for above in folders_above(folder)}
        nearest = {next(filter(os.path.isdir, folders_above(folder))) for folder in folders}
        events = watchfiles.watch(
            *(folder for folder in nearest if os.access(folder, os.R_OK)),
            watch_filter=None,
            recursive=False,
            debounce=3 * _STEP_MS,
            step=_STEP_MS,
            stop_event=stop,
            rust_timeout=_STEP_MS,
            yield_on_timeout=True,
        )
        backstop = 0.0  # the first round covers the time before the watches stood
        for changes in events:
            if any(path in lineage and change != watchfiles.Change.modified for change, path in changes):
                return
            if time.monotonic() >= backstop:
                backstop = time.monotonic() + _BACKSTOP_SECONDS
                self._on_change(None)
            elif changes:
                self._on_change({path for _, path in changes})

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
