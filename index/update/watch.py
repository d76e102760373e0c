"""Hears of changes on disk from the operating system."""

import os
import threading
from collections.abc import Callable

# Without watches the disk is polled often. With them it still is now and then, since network drives send no events.
_POLL_SECONDS = {False: 1.0, True: 30.0}


class Watcher:
    def __init__(self, on_change: Callable[[set[str] | None], None]) -> None:
        """`on_change` is called on another thread, with the changed paths, or with None for "look at everything"."""
        self._on_change = on_change
        self._folders: set[str] | None = None
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def watch(self, folders: set[str]) -> None:
        if folders != self._folders:
            self.close()
            self._folders, self._stop = folders, threading.Event()
            self._thread = threading.Thread(target=self._run, args=(folders, self._stop), daemon=True)
            self._thread.start()

    def _run(self, folders: set[str], stop: threading.Event) -> None:
        try:
            self._listen([folder for folder in folders if os.access(folder, os.R_OK)], stop)
        except (OSError, RuntimeError, ValueError):  # the system has no more watches, or a folder has just gone
            self._folders = None  # so that the next call of `watch` tries again
            while not stop.wait(_POLL_SECONDS[False]):
                self._on_change(None)

    def _listen(self, folders: list[str], stop: threading.Event) -> None:
        import watchfiles  # slow to import, and the command line does not need it

        events = watchfiles.watch(
            *folders,
            watch_filter=None,
            recursive=False,
            debounce=200,
            step=25,
            stop_event=stop,
            rust_timeout=500,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        quiet_seconds = _POLL_SECONDS[True]  # the first round covers the time before the watches stood
        for changes in events:
            quiet_seconds += 0.5
            if quiet_seconds >= _POLL_SECONDS[True]:
                quiet_seconds = 0
                self._on_change(None)
            elif changes:
                self._on_change({path for _, path in changes})

    def close(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()
