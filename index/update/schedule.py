"""Decides what to do next to keep the index true. After a fault, a new schedule starts from the store."""

import os
from contextlib import suppress

from xrefd.index import limits
from xrefd.index.commands.root import folders_above, is_within
from xrefd.index.errors import UserError
from xrefd.index.project import Project
from xrefd.index.store.database import DamagedIndex
from xrefd.index.store.store import Store
from xrefd.index.transfer.worktrees import adopt_from_worktrees
from xrefd.index.update.batch import Batch
from xrefd.index.update.demands import Demands, Wishes
from xrefd.index.update.indexer import Indexer
from xrefd.index.update.pool import Pool, Workers
from xrefd.index.update.preambles import Preambles
from xrefd.index.update.scan import Findings, scan, scan_files
from xrefd.index.update.scratch import Claims, Scratch
from xrefd.index.update.status import Status
from xrefd.index.update.units import BuildError, Units

_RETRY_SECONDS = 0.2  # while a worker or another process does the work
_TEND_SECONDS = 60


class Schedule:
    def __init__(self, project: Project, store: Store, jobs: int, wishes: Wishes, cluster: Workers | None) -> None:
        self._project, self._store, self._wishes, self._policy = project, store, wishes, limits.layer_policy()
        limits.in_force()  # a wrong value is reported now, not by every unit
        self._scratch, self._claims = Scratch(project.cache), Claims(project.cache)
        self._scratch.remove_orphans()
        self._pool = Pool(jobs, self._scratch, project.anchors)
        self._workers = cluster or self._pool  # for units; the rest is for an editor, which has no cluster
        self.units = Units(project)
        self.indexer = Indexer(store, self.units, self._workers, self._claims)
        self._preambles = Preambles(self._pool)
        self._demands = Demands(wishes, store, self.units, self.indexer, self._preambles, self._pool)
        self._batch: Batch | None = None
        self._to_look_at: set[str] | None = None  # None: everything
        self._demanded: set[str] = set()  # and not looked at yet
        self._build_error = ""
        self._build_seen: object = None
        self._has_board = False  # left by a batch
        self.has_scanned = False
        self._tally, self._tallied_version = (0, 0), -1  # failed units, and units with errors
        self._watched: tuple[object, set[str]] = None, set()  # what the folders were worked out from, and the folders

    def look(self, paths: set[str] | None) -> None:
        self._to_look_at = None if paths is None or self._to_look_at is None else self._to_look_at | paths

    def look_first(self, path: str) -> None:
        """Somebody waits for this file."""
        self._demanded.add(path)
        # The build may list it by now. For a known source that is left to the watcher, since it can take seconds.
        if path not in self.units.of_file:
            self.look({path})

    def advance(self) -> None:
        """Store what is finished, and find out what is stale."""
        if self.indexer.seconds_to_commit() == 0:
            self._commit()
        self._scan()
        if self.units.inputs is not self._build_seen:  # a new worktree may get its database only after its first start
            self._build_seen = self.units.inputs
            self._start_from_worktrees()
        self.indexer.follow_others()
        self.has_scanned = True
        self.indexer.interrupt_outdated()

    def _start_from_worktrees(self) -> None:
        with self._store.read() as index:
            is_new = 2 * len(self.units.commands.keys() - index.unit_keys()) > len(self.units.commands)
        if is_new and not self._store.generation:  # a rebuild starts from nothing
            adopt_from_worktrees(self._project, self._store, self.units.commands)

    def serve(self) -> None:
        """Release those whose files are stored, and set workers to the rest."""
        self._demands.settle(self._batch.includers if self._batch else None)
        self._demands.start(self._batch)
        self._advance_batch()
        self._demands.start_open(self._batch)

    def _commit(self) -> None:
        if not self._wishes.waiting:
            self._advance_batch()  # first, so that no worker waits for the commit
        aftermath = self.indexer.commit()
        self.look(aftermath.to_look_at)
        if aftermath.has_outdated_layers:
            self._drop_layers()

    def _scan(self) -> None:
        demanded, self._demanded = self._demanded, set()
        is_due = self._to_look_at != set() or self.indexer.must_reread_build
        # The watcher reports a save too, and must not keep this thread from the parse's result.
        if is_due and not (self._demands.is_hurrying and self.units.of_file.keys() >= demanded):
            self.look(demanded)
            self._act_on(self._scan_with_build())
        elif demanded:
            self._act_on(scan_files(self._store, demanded))

    def _scan_with_build(self) -> Findings:
        paths, self._to_look_at = self._to_look_at, set()
        reread, self.indexer.must_reread_build = self.indexer.must_reread_build, False
        try:
            findings, self._build_error = scan(self._store, self.units, paths, reread=reread), ""
        except BuildError as error:  # a half-written database must not hold up saves
            findings, self._build_error = scan_files(self._store, paths)._replace(anything=True), str(error)
        return findings._replace(anything=True) if paths is None else findings

    def _act_on(self, findings: Findings) -> None:
        if findings.anything:
            self.indexer.note_change()
        for path in findings.movable:
            self.indexer.move(path)
        if findings.search_changed:
            self._drop_layers()

    def _drop_layers(self) -> None:
        self._preambles.drop_all()
        if self._batch:
            self._batch.abandon()

    def _advance_batch(self) -> None:
        indexer = self.indexer
        if self._batch:
            self._fill_workers(self._batch)
            if not self._batch.is_done:
                return
            self._end_batch()
        if indexer.outstanding <= indexer.running:
            return
        if self._claims.take(Claims.BATCH):
            indexer.follow_others()
            waiting = indexer.outstanding - indexer.running
            commands = {key: command for key, command in self.units.commands.items() if key in waiting}
            self._workers.prepare(len(commands))
            self._batch = Batch(commands, self._workers, self._policy)
            self._fill_workers(self._batch)

    def _fill_workers(self, batch: Batch) -> None:
        batch.prefer(self._demands.open_units())
        batch.advance(self.indexer.start)

    def _end_batch(self) -> None:
        if self._batch:
            self._batch.close()
            self._batch, self._has_board = None, True
            self._claims.release(Claims.BATCH)

    def status(self) -> Status:
        indexer = self.indexer
        outstanding = len(indexer.outstanding | indexer.running) + len(indexer.moving)
        if not outstanding:
            with self._store.read() as index:
                if index.version != self._tallied_version:
                    self._tally, self._tallied_version = index.fault_counts(), index.version
        failed, with_errors = self._tally
        error = "" if outstanding else self._build_error
        return Status(len(self.units.commands), outstanding, failed + len(indexer.given_up), with_errors, False, error)

    @property
    def is_idle(self) -> bool:
        indexer, wishes = self.indexer, self._wishes
        return not (self._workers.busy or indexer.outstanding or indexer.running or wishes.waiting or wishes.previews)

    def rest(self) -> None:
        """Get ready for the next save, and free all else."""
        self._end_batch()
        if self._policy == "never":
            self._pool.shrink(keep_warm=False)
        else:
            with self._store.read() as index:
                wanted = {key: each for key, each in self._demands.open_units().items() if not index.has_failed(key)}
            self._preambles.tend(wanted)
        if self._has_board and not self._pool.busy:  # only now, since they speed up the preambles too
            self._has_board = False
            self._scratch.clear_board()
        if self._pool.is_empty:
            self._scratch.close()

    def folders_to_watch(self) -> set[str]:
        with self._store.read() as index:
            state = index.count("folders"), self.units.inputs  # no folder ever leaves the table
            if state != self._watched[0]:
                roots = self._project.roots
                inputs = self.units.inputs or (*roots, *self._project.databases)
                folders = {*(folder.path for folder in index.folders()), *filter(os.path.isdir, inputs)}
                folders.update(os.path.dirname(path) for path in inputs if not os.path.isdir(path))
                # Only its parent's watch hears that a folder is renamed.
                above = {parent for folder in folders for parent in folders_above(folder)}
                self._watched = state, folders | {each for each in above for root in roots if is_within(each, root)}
        return self._watched[1]

    def wait(self, wake: int) -> bool:
        """Until there is something to do; or, returning True, `wake` is readable."""
        timeout = self.indexer.seconds_to_commit()
        if timeout is None:
            timeout = _TEND_SECONDS if self.is_idle else _RETRY_SECONDS
        return self._workers.wait(wake, timeout)

    def close(self, *, keep_finished: bool) -> None:
        self._workers.close()
        with suppress(UserError, DamagedIndex):
            if keep_finished and self.indexer.seconds_to_commit() is not None:
                self.indexer.commit()
        self._scratch.close()
        self._claims.close()
