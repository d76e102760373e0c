"""Carries out each kind of job."""

import os
import time
from collections import defaultdict
from contextlib import AbstractContextManager
from typing import NamedTuple

from msgspec.structs import replace

from xrefd.index.anchors import Anchors
from xrefd.index.clang.extract import Extractor
from xrefd.index.clang.known import KnownRecords
from xrefd.index.clang.parse import Parsed, ParseError, parse, predefined_macros
from xrefd.index.commands.command import Command
from xrefd.index.layers.check import Checker, flags_after
from xrefd.index.layers.layer import LAYER_SUFFIX, Layer, Trace
from xrefd.index.layers.plan import plan_layers, plan_preamble
from xrefd.index.layers.replay import Conflict
from xrefd.index.layers.variants import Question
from xrefd.index.limits import MOST_FILE_BYTES
from xrefd.index.source import Source
from xrefd.index.store.entries import Part, UnitEntry, as_part
from xrefd.index.store.moving import move_past_spacing
from xrefd.index.store.packing import encode_record
from xrefd.index.store.record import Contents, decode_record
from xrefd.index.worker import jobs
from xrefd.index.worker.built import Built, Shelf, parts_of, precompiled
from xrefd.index.worker.failure import failed_unit
from xrefd.index.worker.sketch import NoSketch, Sketch

_BUILD_ATTEMPTS = 3
_PROBLEMS_KEPT = 20
_BATCH_LEEWAY_SECONDS = 1
_MOST_LAST_PARSES = 4


class _LastParse(NamedTuple):
    source: Source
    parts: list[Part]  # not counting those of its preamble
    problem_count: int


class Tasks:
    def __init__(self, anchors: Anchors) -> None:
        self._extractor = Extractor(KnownRecords(jobs.KNOWN_RECORDS), anchors)
        self._checker = Checker(self._extractor.sources.on_disk)
        self._shelf = Shelf(self._extractor.sources.on_disk)
        self._last_parses: dict[str, _LastParse] = {}  # of open files, by their preambles

    def run(self, job: jobs.Job) -> jobs.Result:
        match job:
            case jobs.PlanJob():
                return jobs.Planned(plan_layers(job.commands, predefined_macros, always=job.always))
            case jobs.LayerJob():
                return self._build_layer(job)
            case jobs.PreambleJob():
                return self._build_preamble(job)
            case jobs.WarmJob():
                if job.layers and all(map(self._shelf.is_current, job.layers)):
                    self._index(jobs.UnitJob(job.command, job.layers))
                self._extractor.sources.clear()  # a save needs few of the preamble's files again
                return jobs.Parts([])
            case jobs.UnitJob():
                return self._index(job)
            case jobs.SketchJob():
                try:
                    return jobs.Parts([as_part(encode_record(each)) for each in self._sketch(job)])
                except NoSketch as reason:
                    return jobs.Failed(str(reason))
            case jobs.FailureJob():
                return failed_unit(job.command, job.failure)
            case jobs.MoveJob():
                moved = move_past_spacing(job.records, Source.read(job.path))
                return (
                    jobs.Parts([as_part(encode_record(each)) for each in moved])
                    if moved
                    else jobs.Failed("its code has changed")
                )

    def _index(self, job: jobs.UnitJob) -> jobs.Result:
        command, names, started = job.command, job.layers, time.time_ns()
        if command.file not in job.unsaved and os.path.getsize(command.file) > MOST_FILE_BYTES:
            return failed_unit(command, f"it is larger than {MOST_FILE_BYTES >> 20} MB")
        # A batch need not look each time: a unit made from an outdated file is never stored.
        outdated = not all(self._shelf.is_current(name, _BATCH_LEEWAY_SECONDS * job.may_refuse) for name in names)
        layers = [] if outdated else [self._shelf.load(name) for name in names]
        if any(visit.path in job.unsaved for layer in layers for visit in layer.trace.visits):
            layers = []
        refused, question = "", None
        while True:
            try:
                trace, replacements = self._parse_unit(command, names[: len(layers)], layers, job.unsaved)
                break
            except Question as asked:
                layers, refused, question = [], refused or str(asked), asked
            except Conflict as conflict:
                sound = layers[:-1][: conflict.depth]
                if job.may_refuse and 2 * _file_count(sound) < _file_count(layers):
                    return jobs.Refused(str(conflict))
                layers, refused = sound, refused or str(conflict)
            except ParseError as error:
                if not layers:
                    return failed_unit(command, str(error))
                layers, refused = [], str(error)
        if question:
            self._checker.variants.learn(question, trace)
        traces = [*(layer.trace for layer in layers), trace]
        problems = [problem for each in traces for problem in each.problems]
        absent = sorted({name for each in traces for name in each.absent})
        entry = UnitEntry(command, problems[:_PROBLEMS_KEPT], len(problems), "", absent, len(layers), refused)
        parts = [part for part in parts_of(trace, with_main=True) if part.key not in replacements]
        parts += map(as_part, replacements.values())
        if layers and layers[0].verified_prefix and not job.unsaved:
            self._last_parses.pop(names[0], None)
            self._last_parses[names[0]] = _LastParse(self._extractor.main_source, parts, len(trace.problems))
            self._last_parses = dict(list(self._last_parses.items())[-_MOST_LAST_PARSES:])
        return jobs.Indexed(entry, parts, started, outdated, set(replacements))

    def _sketch(self, job: jobs.SketchJob) -> list[Contents]:
        """For the file's main record, then for its supplement if it has one."""
        sources, file, last = self._extractor.sources, job.command.file, self._last_parses.get(job.preamble)
        if last is None or not self._shelf.is_current(job.preamble):
            raise NoSketch("there is no parse to start from")
        if any(sources.on_disk(part.path).digest != part.content for part in last.parts if part.path != file):
            raise NoSketch("a header has changed")
        preamble, new = self._shelf.load(job.preamble), sources.on_disk(file)
        prefix, names = preamble.verified_prefix, [job.preamble, *[job.preamble + jobs.REST] * bool(preamble.rest)]
        if not new.data.startswith(prefix + preamble.rest):
            raise NoSketch("its first includes have changed")
        main, *supplements = (decode_record(part.record).unpack() for part in last.parts if part.path == file)
        sketch = Sketch(last.source, main, new, range(len(prefix), len(prefix) + len(preamble.rest)))
        sources.expect(sketch.text)
        layers = list(map(self._shelf.load, names))
        with _parse_on(job.command, names[-1], layers, {file: sketch.text.data}) as parsed:
            record, problems = self._extractor.extract_main(parsed, [built.trace for built in layers])
        if len(problems) > last.problem_count:
            raise NoSketch("it has a new error")
        return [sketch.complete(decode_record(record).unpack()), *map(sketch.carry_over, supplements)]

    def _parse_unit(
        self, command: Command, names: list[str], layers: list[Built], unsaved: dict[str, bytes]
    ) -> tuple[Trace, dict[int, bytes]]:
        """The trace, and the records that replace those with some keys."""
        if not layers:
            with parse(command, None, unsaved) as parsed:
                trace = self._extract(parsed, [])
            self._checker.genuine_problems.update(trace.problems)
            return trace, {}
        with _parse_on(command, names[-1], layers, unsaved) as parsed:
            trace = self._extract(parsed, layers)
        prefix, text = layers[-1].verified_prefix, self._extractor.main_source.data
        if prefix and text.startswith(prefix):
            return trace, {}
        traces, main = [*(built.trace for built in layers), trace], self._extractor.main_source
        return trace, self._checker.check(command, [built.layer for built in layers], traces, main)

    def _extract(self, parsed: Parsed, layers: list[Built]) -> Trace:
        return self._extractor.extract(parsed, [built.trace for built in layers])

    def _build_layer(self, job: jobs.LayerJob) -> jobs.Result:
        if not all(map(self._shelf.is_current, job.beneath)):
            return jobs.Failed("a header has changed")
        layer = job.layer
        for _ in range(_BUILD_ATTEMPTS):
            trace = self._precompile(layer, job.name, job.beneath, accept_errors=False)
            if not (faulty := self._faulty_roots(trace)):
                return jobs.Parts(parts_of(trace, with_main=False))
            # A header that needs an earlier one is left to each unit.
            first_root = len(trace.visits[0].includes) - len(layer.roots)
            layer = replace(layer, roots=[root for n, root in enumerate(layer.roots, first_root) if n not in faulty])
            if not layer.roots:
                break
        return jobs.Failed(f"{trace.problems[0].path}: {trace.problems[0].message}")

    def _faulty_roots(self, trace: Trace) -> set[int]:
        """The numbers of the layer's #include lines that lead to an error."""
        doubtful = [problem for problem in trace.problems if problem not in self._checker.genuine_problems]
        includers = defaultdict(set)
        for visit in trace.visits[1:]:
            for include in visit.includes:
                includers[include.target].add(visit.path)
        faulty = [problem.path for problem in doubtful]
        for path in faulty:  # grows as it is walked
            faulty += includers.pop(path, ())
        roots = trace.visits[0].includes
        found = {number for number, root in enumerate(roots) if root.target is None or root.target in set(faulty)}
        return found or (set(range(len(roots))) if doubtful else set())

    def _precompile(self, layer: Layer, name: str, beneath: list[str], *, accept_errors: bool) -> Trace:
        # In a folder of its own, where no quoted name can find anything by accident.
        path = os.path.abspath(name + LAYER_SUFFIX)
        with open(path, "wb") as file:
            file.write(layer.prelude + b"".join(b"#include %s\n" % os.fsencode(root) for root in layer.roots))
        command = replace(layer.command, file=path)
        if beneath:
            command = replace(command, macros=(), forced=())
        with parse(command, precompiled(beneath[-1]) if beneath else None, header=True) as parsed:
            trace = self._extract(parsed, [self._shelf.load(each) for each in beneath])
            if accept_errors or not self._faulty_roots(trace):
                parsed.save(precompiled(name))
                Built(layer, trace).save(name)
        return trace

    def _build_preamble(self, job: jobs.PreambleJob) -> jobs.Result:
        if (planned := plan_preamble(job.command)) is None:
            return jobs.Failed("it starts with no guarded header")
        layer, prefix, rest = planned
        built = Built(layer, self._precompile(layer, job.name, [], accept_errors=True))
        try:
            trace, replacements = self._parse_unit(job.command, [job.name], [built], {})
        except Conflict as conflict:
            return jobs.Failed(str(conflict))
        if not replacements and self._extractor.main_source.data.startswith(prefix):
            has_rest = bool(rest) and self._precompile_rest(job, rest, trace)
            replace(built, verified_prefix=prefix, rest=rest if has_rest else b"").save(job.name)
            self._shelf.forget(job.name)
        return jobs.Parts(parts_of(built.trace, with_main=False))

    def _precompile_rest(self, job: jobs.PreambleJob, text: bytes, unit: Trace) -> bool:
        """Returns whether it read only files that the unit does."""
        search = (("-iquote", os.path.dirname(job.command.file)), *job.command.search)
        layer = Layer(1, 0, replace(job.command, search=search), text, [])
        trace = self._precompile(layer, job.name + jobs.REST, [job.name], accept_errors=True)
        return {visit.path for visit in trace.visits[1:]} <= {visit.path for visit in unit.visits}


def _parse_on(
    command: Command, top: str, layers: list[Built], unsaved: dict[str, bytes]
) -> AbstractContextManager[Parsed]:
    on_layers = replace(command, macros=tuple(flags_after(layers[0].layer.command, command)), forced=())
    return parse(on_layers, precompiled(top), unsaved)


def _file_count(layers: list[Built]) -> int:
    return sum(len(built.trace.visits) for built in layers)
