"""Keeps open files ready, so that a save is answered quickly."""

import os
from typing import NamedTuple

from msgspec.structs import replace

from xrefd.index.clang.parse import predefined_macros
from xrefd.index.layers.layer import Layer, Trace
from xrefd.index.layers.plan import plan_preamble
from xrefd.index.layers.replay import Conflict
from xrefd.index.source import Source
from xrefd.index.store.entries import Part, as_part
from xrefd.index.store.packing import encode_record
from xrefd.index.store.record import Contents, decode_record
from xrefd.index.worker import jobs
from xrefd.index.worker.building import LayerBuilder
from xrefd.index.worker.built import Built, parts_of
from xrefd.index.worker.sketch import NoSketch, Sketch
from xrefd.index.worker.units import UnitParser, parse_on

_MOST_LAST_PARSES = 4


class _LastParse(NamedTuple):
    source: Source
    parts: list[Part]  # not counting those of its preamble
    problem_count: int


class OpenFiles:
    def __init__(self, parser: UnitParser, builder: LayerBuilder) -> None:
        self._parser, self._builder = parser, builder
        self._last_parses: dict[str, _LastParse] = {}  # by their preambles

    def build_preamble(self, job: jobs.PreambleJob) -> jobs.Result:
        if (planned := plan_preamble(job.command, predefined_macros)) is None:
            return jobs.Failed("it starts with no guarded header")
        layer, prefix, rest = planned
        built = Built(layer, self._builder.precompile(layer, job.name, [], accept_errors=True))
        try:
            trace, replacements = self._parser.parse_unit(job.command, [job.name], [built], {})
        except Conflict as conflict:
            return jobs.Failed(str(conflict))
        if not replacements and self._parser.extractor.main_source.data.startswith(prefix):
            has_rest = bool(rest) and self._precompile_rest(job, rest, trace)
            replace(built, verified_prefix=prefix, rest=rest if has_rest else b"").save(job.name)
            self._parser.shelf.forget(job.name)
        return jobs.Parts(parts_of(built.trace, with_main=False))

    def _precompile_rest(self, job: jobs.PreambleJob, text: bytes, unit: Trace) -> bool:
        """Returns whether it read only files that the unit does."""
        search = (("-iquote", os.path.dirname(job.command.file)), *job.command.search)
        layer = Layer(1, 0, replace(job.command, search=search), text, [])
        trace = self._builder.precompile(layer, job.name + jobs.REST, [job.name], accept_errors=True)
        return {visit.path for visit in trace.visits[1:]} <= {visit.path for visit in unit.visits}

    def warm_up(self, job: jobs.WarmJob) -> None:
        if job.layers and all(map(self._parser.shelf.is_current, job.layers)):
            unit = jobs.UnitJob(job.command, job.layers)
            self.remember(unit, self._parser.index(unit))
        self._parser.extractor.sources.clear()  # a save needs few of the preamble's files again

    def remember(self, job: jobs.UnitJob, result: jobs.Result) -> None:
        """Call this straight after the parse."""
        if isinstance(result, jobs.Indexed) and result.entry.layers and not job.unsaved:
            name = job.layers[0]
            if (preamble := self._parser.shelf.load(name)).verified_prefix:
                errors = result.entry.problem_count - len(preamble.trace.problems)
                self._last_parses.pop(name, None)
                self._last_parses[name] = _LastParse(self._parser.extractor.main_source, result.parts, errors)
                self._last_parses = dict(list(self._last_parses.items())[-_MOST_LAST_PARSES:])

    def sketch(self, job: jobs.SketchJob) -> jobs.Result:
        try:
            return jobs.Parts([as_part(encode_record(each)) for each in self._sketch(job)])
        except NoSketch as reason:
            return jobs.Failed(str(reason))

    def _sketch(self, job: jobs.SketchJob) -> list[Contents]:
        """For the file's main record, then for its supplement if it has one."""
        sources, file, last = self._parser.extractor.sources, job.command.file, self._last_parses.get(job.preamble)
        if last is None or not self._parser.shelf.is_current(job.preamble):
            raise NoSketch("there is no parse to start from")
        if any(sources.on_disk(part.path).digest != part.content for part in last.parts if part.path != file):
            raise NoSketch("a header has changed")
        preamble, new = self._parser.shelf.load(job.preamble), sources.on_disk(file)
        prefix, names = preamble.verified_prefix, [job.preamble, *[job.preamble + jobs.REST] * bool(preamble.rest)]
        if not new.data.startswith(prefix + preamble.rest):
            raise NoSketch("its first includes have changed")
        main, *supplements = (decode_record(part.record).unpack() for part in last.parts if part.path == file)
        sketch = Sketch(last.source, main, new, range(len(prefix), len(prefix) + len(preamble.rest)))
        sources.expect(sketch.text)
        layers = list(map(self._parser.shelf.load, names))
        with parse_on(job.command, names[-1], layers, {file: sketch.text.data}) as parsed:
            record, problems = self._parser.extractor.extract_main(parsed, [built.trace for built in layers])
        if len(problems) > last.problem_count:
            raise NoSketch("it has a new error")
        return [sketch.complete(decode_record(record).unpack()), *map(sketch.carry_over, supplements)]
