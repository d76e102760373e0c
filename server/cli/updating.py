"""Runs the updater to its end, with a progress bar on a terminal."""

import signal
import sys
from argparse import Namespace
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from xrefd.index.errors import UserError
from xrefd.index.project import Project
from xrefd.index.store.store import Store
from xrefd.index.update.pool import Workers
from xrefd.index.update.scan import scan
from xrefd.index.update.status import Status
from xrefd.index.update.units import Units
from xrefd.index.update.updater import Updater
from xrefd.server.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress


class _Terminal:
    def __init__(self, known_notes: list[str]) -> None:
        self._known_notes = known_notes
        self._bar: Progress | None = None
        self._most = 0

    def on_note(self, note: str) -> None:
        if note not in self._known_notes:
            print(f"xrefd: {printable(note)}", file=sys.stderr)

    def on_status(self, status: Status) -> None:
        self._most = max(self._most, status.outstanding)
        if self._bar is None and status.outstanding and sys.stderr.isatty():
            from rich.console import Console  # slow to import
            from rich.progress import MofNCompleteColumn, Progress

            self._bar = Progress(
                *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
            )
            self._bar.add_task("Indexing")
            self._bar.start()
        if self._bar:
            self._bar.update(self._bar.task_ids[0], total=self._most, completed=self._most - status.outstanding)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def update(project: Project, store: Store, options: Namespace, files: list[str]) -> dict[str, str]:
    """Returns the files that could not even be read, each with the reason."""
    with store.read() as index:
        terminal = _Terminal(index.build().notes)
    updater = Updater(project, store, options.jobs, terminal, partial(_cluster, project, options, terminal))
    for path in files:
        updater.demand(path, Future())
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that finished units are kept
    try:
        updater.run(keep_watching=False)
    finally:
        terminal.close()
    if updater.status.error:
        raise UserError(updater.status.error)
    return updater.given_up


def _cluster(project: Project, options: Namespace, terminal: _Terminal) -> Workers | None:
    if not getattr(options, "scheduler", None):
        return None
    from xrefd.index.cluster.pool import ClusterPool, Scheduler  # slow to import

    files = {"tls_ca_file": options.tls_ca_file, "tls_client_cert": options.tls_cert, "tls_client_key": options.tls_key}
    tls = {name: path for name, path in files.items() if path}
    return ClusterPool(Scheduler(options.scheduler, tls), project.anchors, terminal.on_note)


def look_only(project: Project, store: Store) -> None:
    """Find out what is stale, without parsing anything."""
    scan(store, Units(project), None, reread=False)
