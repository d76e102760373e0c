"""From a parsed unit to records."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import chain

from xrefd.index.anchors import Anchors
from xrefd.index.clang.classes import Classes
from xrefd.index.clang.declarations import Declarations
from xrefd.index.clang.draft import Draft
from xrefd.index.clang.events import run_indexer
from xrefd.index.clang.fingerprints import Fingerprints
from xrefd.index.clang.identity import named
from xrefd.index.clang.inclusions import Inclusion, Inclusions
from xrefd.index.clang.instances import Written, supplements
from xrefd.index.clang.known import Extracted, KnownRecords
from xrefd.index.clang.macros import add_bare_arguments, add_preprocessed
from xrefd.index.clang.names import LayerNames, Names
from xrefd.index.clang.once import add_offers
from xrefd.index.clang.outline import Outline
from xrefd.index.clang.parse import Parsed
from xrefd.index.clang.preprocessing import Preprocessing
from xrefd.index.clang.reports import Reports
from xrefd.index.clang.sieve import Sieve
from xrefd.index.clang.sources import SourceCache
from xrefd.index.clang.unit import Unit
from xrefd.index.clang.uses import Uses
from xrefd.index.clang.walk import Walker
from xrefd.index.layers.layer import Include, Trace, Visit
from xrefd.index.layers.search import probed_names
from xrefd.index.model import Declaration, Kind, Problem, Role
from xrefd.index.source import Source, digest
from xrefd.index.store.packing import encode_record
from xrefd.index.store.record import decode_record

_UNDECLARED = re.compile(
    r"(?:call to undeclared|implicit declaration of|implicitly declaring) (?:library )?function '(\w+)'"
)
_NOT_FOUND = re.compile(r"'(.+)' file not found")
_MOST_LAYERS = 24


class Extractor:
    def __init__(self, known: KnownRecords, anchors: Anchors) -> None:
        self.sources = SourceCache(anchors)
        self.main_source = Source("", b"")  # of the latest unit, as it was parsed
        self._known = known
        self._layer_names: dict[int, LayerNames] = {}
        self._written: dict[str, tuple[tuple[int, ...], Written]] = {}

    def extract(self, parsed: Parsed, layers: list[Trace]) -> Trace:
        """`layers` are those that the unit was parsed on."""
        inclusions = Inclusions(parsed, self.sources)
        self.main_source = inclusions.main.source
        extraction = self._begin(parsed, inclusions, layers)
        done = extraction.run(self._known)
        visits, forced = extraction.visits(done)
        by_path = defaultdict(list)
        for visit in chain(*(layer.visits for layer in layers), visits):
            by_path[visit.path].append(visit)
        extra = extraction.supplements(lambda path: self._written_in(path, by_path[path]))
        problems = extraction.problems
        extraction.release()
        return Trace(visits, forced, extra, problems, _absent_names(inclusions, problems))

    def extract_main(self, parsed: Parsed, layers: list[Trace]) -> tuple[bytes, list[Problem]]:
        """Only the main file's own record."""
        inclusions = Inclusions(parsed, self.sources)
        extraction = self._begin(parsed, inclusions, layers)
        found = extraction.main_record(), extraction.problems
        extraction.release()
        return found

    def _begin(self, parsed: Parsed, inclusions: Inclusions, layers: list[Trace]) -> "_Extraction":
        return _Extraction(parsed, inclusions, list(map(self._names_in, layers)), self.sources.anchors)

    def _names_in(self, layer: Trace) -> LayerNames:
        key, known = layer.visits[0].key, self._layer_names
        known[key] = known.pop(key) if key in known else LayerNames(layer, self.sources)  # now the last to go
        if len(known) > _MOST_LAYERS:
            del known[next(iter(known))]
        return known[key]

    def _written_in(self, path: str, visits: list[Visit]) -> Written:
        keys = tuple(visit.key for visit in visits)
        if path not in self._written or self._written[path][0] != keys:
            self._written[path] = keys, Written([decode_record(visit.record) for visit in visits])
        return self._written[path][1]


class _Extraction:
    def __init__(self, parsed: Parsed, inclusions: Inclusions, layers: list[LayerNames], anchors: Anchors) -> None:
        self._parsed, self._inclusions, self._anchors = parsed, inclusions, anchors
        self._preprocessing = Preprocessing(inclusions)
        events = run_indexer(parsed, inclusions)
        names = Names(layers, [inclusion.source for inclusion in inclusions.own], events)
        self._unit = unit = Unit(parsed.handle, parsed.command.language, inclusions, events, names)
        self._classes = Classes(unit)
        self._declarations = Declarations(unit, self._classes)
        self._uses = Uses(unit, self._classes, self._declarations)
        self._outline = Outline(unit, self._preprocessing.declarations)
        self._walker = Walker(unit, self._classes, self._declarations, parsed.command.options)
        self._sieve = Sieve(unit, names.macros, parsed.command.options)
        self._reports = Reports(unit)
        self._errors: dict[Inclusion, list[str]] = defaultdict(list)
        self.problems = [self._problem(error.location.raw, error.message) for error in parsed.errors()]

    def release(self) -> None:
        """Free the large tables now. They are part of cycles, and collecting those would first walk through them."""
        unit = self._unit
        for table in (*unit.events[1:], unit.entities, vars(unit), vars(self._reports), vars(self)):
            table.clear()

    def _problem(self, raw: int, message: str) -> Problem:
        inclusion, offset = self._inclusions.locate(raw)
        self._errors[inclusion].append(message)
        source = inclusion.source
        return Problem(source.path, source.line_at(offset) if source.path else 0, message)

    def run(self, known: KnownRecords) -> dict[Inclusion, Extracted]:
        done: dict[Inclusion, Extracted] = {}
        fingerprints = Fingerprints(self._unit, self._reports, self._preprocessing)
        for family in self._families():
            if family[0] is self._inclusions.main or any(member in self._errors for member in family):
                records = self._extract(family)
            else:
                fingerprint = hash((self._parsed.command.language, *map(fingerprints.of, family)))
                if not (records := known.get(fingerprint) or []):
                    known.put(fingerprint, records := self._extract(family))
            done.update(zip(family, records, strict=True))
        return done

    def main_record(self) -> bytes:
        return self._extract(self._families()[0])[0].record

    def _families(self) -> list[list[Inclusion]]:
        """Each inclusion with the fragments that continue its declarations, which are extracted together."""
        families: dict[Inclusion, list[Inclusion]] = {}
        heads: dict[Inclusion, Inclusion] = {}
        for inclusion in self._inclusions.own:
            parent = inclusion.parent
            heads[inclusion] = inclusion
            if parent is not None and parent in heads:
                inside = self._outline.is_inside_declaration(parent, inclusion.offset_in_parent)
                if inside or heads[parent] is not parent:
                    heads[inclusion] = heads[parent]
            families.setdefault(heads[inclusion], []).append(inclusion)
        return list(families.values())

    def _extract(self, family: list[Inclusion]) -> list[Extracted]:
        drafts = self._unit.drafts = {inclusion: Draft(inclusion) for inclusion in family}
        variables = {} if family[0].system else self._reports.locals_in(family)
        for draft in drafts.values():
            add_preprocessed(draft, self._preprocessing, self._anchors)
        for inclusion, draft in drafts.items():
            self._declarations.add(draft, self._reports.declared.get(inclusion, []), variables.get(inclusion, []))
            if inclusion.system:
                add_offers(draft)
        own_code = {inclusion: draft for inclusion, draft in drafts.items() if not inclusion.system}
        for inclusion, draft in own_code.items():
            if inclusion in self._reports.written:
                self._uses.add_table(draft, self._reports.written[inclusion])
            _add_undeclared_calls(draft, self._errors.get(inclusion, []))
        for inclusion, draft in own_code.items():
            self._sieve.prepare(draft, variables.get(inclusion, []))
            self._walker.walk(draft, self._outline.roots.get(inclusion, []), self._sieve)
        enclosing: dict[Inclusion | None, dict[int, Declaration]] = {}
        records = []
        for inclusion, draft in drafts.items():
            draft.outer_scope = enclosing.get(inclusion.parent, {}).get(_directive_of(inclusion))
            add_bare_arguments(draft)
            contents, enclosing[inclusion] = draft.contents()
            record = encode_record(contents)
            records.append(Extracted(digest(record), record, draft.signatures))
        self._unit.drafts = {}
        return records

    def visits(self, done: dict[Inclusion, Extracted]) -> tuple[list[Visit], list[Include]]:
        numbers = {inclusion: number for number, inclusion in enumerate(self._inclusions.own)}

        def includes_of(inclusion: Inclusion) -> list[Include]:
            children = {_directive_of(child): numbers[child] for child in inclusion.children}
            return [
                Include(
                    inclusion.source.line_at(offset) if inclusion in done else 0,
                    target,
                    children.get(offset, -1),
                    self._outline.is_nested(inclusion, offset),
                )
                for offset, target in inclusion.includes
            ]

        visits = []
        for inclusion in self._inclusions.own:
            made, path, includes = done[inclusion], inclusion.source.path, includes_of(inclusion)
            guards = inclusion.guarded, [d.keyword for d in inclusion.source.directives[:2]] == [b"ifndef", b"define"]
            visits.append(Visit(path, made.key, made.record, inclusion.system, *guards, includes, made.signatures))
        return visits, includes_of(self._inclusions.builtin)

    def supplements(self, written_in: Callable[[str], Written]) -> list[bytes]:
        instances = self._outline.instances
        found = supplements(self._unit, self._classes, self._uses, self._reports.instantiated, instances, written_in)
        return [encode_record(contents) for contents in found]


def _directive_of(inclusion: Inclusion) -> int:
    """The offset of the #include that brought it in."""
    offsets = [offset for offset, _ in inclusion.parent.includes] if inclusion.parent else []
    return max((offset for offset in offsets if offset <= inclusion.offset_in_parent), default=-1)


def _absent_names(inclusions: Inclusions, problems: list[Problem]) -> list[str]:
    probed = (name.name for each in inclusions.own if not each.system for name in probed_names(each.source))
    missing = (_NOT_FOUND.match(problem.message) for problem in problems)
    return sorted({*probed, *(found[1] for found in missing if found)})


def _add_undeclared_calls(draft: Draft, errors: list[str]) -> None:
    """C lets code call a function that it never declared, and the indexer drops such calls."""
    for name in {found[1].encode() for found in map(_UNDECLARED.match, errors) if found}:
        function = named(Kind.FUNCTION, name, b"F@" + name)
        taken = {offset for offset, _ in draft.rows}
        for call in re.finditer(rb"\b%s\s*\(" % name, draft.source.code):
            line = draft.source.line_at(call.start())
            if call.start() not in taken and not any(first <= line < end for first, end in draft.inactive):
                draft.add(call.start(), function, Role.USE | Role.CALL)
