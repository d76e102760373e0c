"""Keeps open files ready, so that a save is answered quickly."""

import os
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from xrefd.index.clang.parse import ParseError, predefined_macros
from xrefd.index.layers.layer import Layer, Trace, Visit
from xrefd.index.layers.plan import plan_preamble
from xrefd.index.layers.preamble import set_by
from xrefd.index.layers.replay import Conflict
from xrefd.index.model import encode
from xrefd.index.source import INCLUDES, Source, words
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
        main = self._parser.extractor.main_source
        if not replacements and main.data.startswith(prefix):
            built = replace(built, verified_prefix=prefix)
            if not rest or self._precompile_rest(job, rest, trace):
                built = replace(built, rest=rest)
                built = replace(built, later_macros=self._precompile_later(job, built, main, trace))
            built.save(job.name)
            self._parser.shelf.forget(job.name)
        return jobs.Parts(parts_of(built.trace, with_main=False))

    def _precompile_text(self, job: jobs.PreambleJob, text: bytes, suffix: str, beneath: list[str]) -> list[Visit]:
        search = (("-iquote", os.path.dirname(job.command.file)), *job.command.search)
        layer = Layer(1, 0, replace(job.command, search=search), text, [])
        return self._builder.precompile(layer, job.name + suffix, beneath, accept_errors=True).visits[1:]

    def _precompile_rest(self, job: jobs.PreambleJob, text: bytes, unit: Trace) -> bool:
        """Returns whether it read only files that the unit does."""
        visits = self._precompile_text(job, text, jobs.REST, [job.name])
        return {visit.path for visit in visits} <= {visit.path for visit in unit.visits}

    def _precompile_later(self, job: jobs.PreambleJob, preamble: Built, main: Source, unit: Trace) -> set[bytes]:
        """The guarded headers that follow some code. Returns their macros, or nothing if that layer is of no use.

        Only in C, where an earlier declaration cannot give a name another meaning without an error.
        """
        first_line = main.line_at(len(preamble.verified_prefix + preamble.rest))
        later = (each for each in unit.visits[0].includes if each.line >= first_line and each.child >= 0)
        lines = [main.line(each.line) for each in later if unit.visits[each.child].guarded and not each.nested]
        if not lines or job.command.language != "c":
            return set()
        visits = self._precompile_text(job, encode("\n".join([*lines, ""])), jobs.LATER, _names(job.name, preamble))
        if not {visit.key for visit in visits} <= {visit.key for visit in unit.visits}:
            return set()
        sources = map(self._parser.extractor.sources.on_disk, {visit.path for visit in visits})
        return {name for source in sources for each in source.directives if (name := set_by(source, each))}

    def warm_up(self, job: jobs.WarmJob) -> None:
        if job.layers and all(map(self._parser.shelf.is_current, job.layers)):
            unit = jobs.UnitJob(job.command, job.layers)
            self.remember(unit, self._parser.index(unit))
            self._rehearse(jobs.SketchJob(job.command, job.layers[0]))
        self._parser.extractor.sources.clear()  # a save needs few of the preamble's files again

    def _rehearse(self, job: jobs.SketchJob) -> None:
        """So that the first save finds all that later ones do."""
        with suppress(NoSketch, ParseError):
            if last := self._last_parses.get(job.preamble):
                self._sketch(job, Source(last.source.path, last.source.data + b"\n", last.source.portable_path))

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
            contents = self._sketch(job, self._parser.extractor.sources.on_disk(job.command.file))
            return jobs.Parts([as_part(encode_record(each)) for each in contents])
        except NoSketch as reason:
            return jobs.Failed(str(reason))

    def _sketch(self, job: jobs.SketchJob, new: Source) -> list[Contents]:
        """For the file's main record, then for its supplement if it has one."""
        sources, file, last = self._parser.extractor.sources, job.command.file, self._last_parses.get(job.preamble)
        if last is None or not self._parser.shelf.is_current(job.preamble):
            raise NoSketch("there is no parse to start from")
        if any(sources.on_disk(part.path).digest != part.content for part in last.parts if part.path != file):
            raise NoSketch("a header has changed")
        preamble = self._parser.shelf.load(job.preamble)
        prefix, names = preamble.verified_prefix, _names(job.preamble, preamble, new)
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


def _names(name: str, preamble: Built, text: Source | None = None) -> list[str]:
    """The layers for a sketch of that text."""
    names = [name, name + jobs.REST] if preamble.rest else [name]
    if text and preamble.later_macros:
        end = max((each.start for each in text.directives if each.keyword in INCLUDES), default=0)
        if preamble.later_macros.isdisjoint(words(text.code[len(preamble.verified_prefix + preamble.rest) : end])):
            names.append(name + jobs.LATER)
    return names
