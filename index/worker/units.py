"""Parses a unit on as many of its layers as suit it."""

import os
import time
from contextlib import AbstractContextManager

from msgspec.structs import replace

from xrefd.index.anchors import Anchors
from xrefd.index.board import Board
from xrefd.index.clang.extract import Extractor
from xrefd.index.clang.known import KnownRecords
from xrefd.index.clang.parse import Parsed, ParseError, parse
from xrefd.index.commands.command import Command
from xrefd.index.layers.check import Checker, flags_after
from xrefd.index.layers.layer import Trace
from xrefd.index.layers.replay import Conflict, check_included_once, imported_path
from xrefd.index.layers.verdicts import Doubt
from xrefd.index.limits import MOST_FILE_BYTES
from xrefd.index.store.entries import UnitEntry, as_part
from xrefd.index.worker import jobs
from xrefd.index.worker.built import Built, Shelf, parts_of, precompiled
from xrefd.index.worker.failure import failed_unit

_PROBLEMS_KEPT = 20
_BATCH_LEEWAY_SECONDS = 1


class UnitParser:
    def __init__(self, anchors: Anchors) -> None:
        board = Board(jobs.BOARD)
        self.extractor = Extractor(KnownRecords(board), anchors)
        self.checker = Checker(self.extractor.sources.on_disk, board)
        self.shelf = Shelf(self.extractor.sources.on_disk)

    def index(self, job: jobs.UnitJob) -> jobs.Result:
        command, names, started = job.command, job.layers, time.time_ns()
        if command.file not in job.unsaved and os.path.getsize(command.file) > MOST_FILE_BYTES:
            return failed_unit(command, f"it is larger than {MOST_FILE_BYTES >> 20} MB")
        # A batch need not look each time: a unit made from an outdated file is never stored.
        outdated = not all(self.shelf.is_current(name, _BATCH_LEEWAY_SECONDS * job.may_refuse) for name in names)
        layers = [] if outdated else [self.shelf.load(name) for name in names]
        if any(visit.path in job.unsaved for layer in layers for visit in layer.trace.visits):
            layers = []
        refused, doubts = "", []
        while True:
            try:
                trace, replacements = self.parse_unit(command, names[: len(layers)], layers, job.unsaved)
                break
            except Conflict as conflict:
                certain = conflict.certain if isinstance(conflict, Doubt) else conflict
                if job.may_refuse and certain and 2 * _file_count(_sound(layers, certain)) < _file_count(layers):
                    return jobs.Refused(str(certain), conflict.needed_first)
                doubts += [conflict] if isinstance(conflict, Doubt) else []
                layers, refused = _sound(layers, conflict), refused or str(conflict)
            except ParseError as error:
                if not layers:
                    return failed_unit(command, str(error))
                layers, refused = [], str(error)
        traces = [*(layer.trace for layer in layers), trace]
        for doubt in doubts:
            self.checker.verdicts.learn(doubt, traces, replacements, command.language)
        problems = [problem for each in traces for problem in each.problems]
        absent = sorted({name for each in traces for name in each.absent})
        entry = UnitEntry(command, problems[:_PROBLEMS_KEPT], len(problems), "", absent, len(layers), refused)
        parts = [part for part in parts_of(trace, with_main=True) if part.key not in replacements]
        parts += map(as_part, replacements.values())
        return jobs.Indexed(entry, parts, started, outdated, set(replacements))

    def parse_unit(
        self, command: Command, names: list[str], layers: list[Built], unsaved: dict[str, bytes]
    ) -> tuple[Trace, dict[int, bytes]]:
        """The trace, and the records that replace those with some keys."""
        if not layers:
            with parse(command, None, unsaved) as parsed:
                trace = self.extract(parsed, [])
            self.checker.genuine_problems.update(trace.problems)
            return trace, {}
        with parse_on(command, names[-1], layers, unsaved) as parsed:
            trace = self.extract(parsed, layers)
        traces, main = [*(built.trace for built in layers), trace], self.extractor.main_source
        if imported := imported_path(layers[0].layer, traces[0]):
            check_included_once(imported, traces)
        if layers[-1].verified_prefix and main.data.startswith(layers[-1].verified_prefix):
            return trace, {}
        return trace, self.checker.check(command, [built.layer for built in layers], traces, main)

    def extract(self, parsed: Parsed, layers: list[Built]) -> Trace:
        return self.extractor.extract(parsed, [built.trace for built in layers])


def parse_on(
    command: Command, top: str, layers: list[Built], unsaved: dict[str, bytes]
) -> AbstractContextManager[Parsed]:
    on_layers = replace(command, macros=tuple(flags_after(layers[0].layer.command, command)), forced=())
    return parse(on_layers, precompiled(top), unsaved)


def _sound(layers: list[Built], conflict: Conflict) -> list[Built]:
    return layers[:-1][: conflict.depth]


def _file_count(layers: list[Built]) -> int:
    return sum(len(built.trace.visits) for built in layers)
