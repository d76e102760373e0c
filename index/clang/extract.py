"""From a parsed unit to records."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from operator import itemgetter

from xrefd.index.clang import cursors as c
from xrefd.index.clang.classes import Classes
from xrefd.index.clang.declarations import Declarations
from xrefd.index.clang.draft import Draft
from xrefd.index.clang.events import Declared, Local, Node, Use, run_indexer
from xrefd.index.clang.expansion import MacrosByName, MacroTable, macros_by_name
from xrefd.index.clang.identity import Entities, named
from xrefd.index.clang.inclusions import Inclusion, Inclusions
from xrefd.index.clang.instances import Written, supplements
from xrefd.index.clang.known import Extracted, KnownRecords
from xrefd.index.clang.macros import Preprocessing, add_bare_arguments
from xrefd.index.clang.outline import Outline
from xrefd.index.clang.parse import Parsed
from xrefd.index.clang.sieve import Sieve
from xrefd.index.clang.sources import SourceCache
from xrefd.index.clang.unit import INSTANTIATED, Unit
from xrefd.index.clang.uses import Uses, is_local
from xrefd.index.clang.walk import Walker
from xrefd.index.layers.layer import Include, Trace, Visit
from xrefd.index.layers.search import probed_names
from xrefd.index.model import Declaration, Kind, Problem, Role, Symbol
from xrefd.index.source import Source, digest
from xrefd.index.store.record import decode_record, encode_record

_UNDECLARED = re.compile(
    r"(?:call to undeclared|implicit declaration of|implicitly declaring) (?:library )?function '(\w+)'"
)
_NOT_FOUND = re.compile(r"'(.+)' file not found")
_MOST_LAYERS = 24
_COUNTER = frozenset({b"__COUNTER__"})


class Extractor:
    def __init__(self, known: KnownRecords) -> None:
        self.sources = SourceCache()
        self.main_source = Source("", b"")  # of the latest unit, as it was parsed
        self._known = known
        self._layer_macros: dict[int, MacrosByName] = {}
        self._written: dict[str, tuple[tuple[int, ...], Written]] = {}

    def extract(self, parsed: Parsed, layers: list[Trace]) -> Trace:
        """`layers` are those that the unit was parsed on."""
        inclusions = Inclusions(parsed, self.sources)
        self.main_source = inclusions.main.source
        own = [inclusion.source for inclusion in inclusions.own]
        macros = MacroTable(lambda: [*map(self._macros_in, layers), macros_by_name(own)])
        extraction = _Extraction(parsed, inclusions, macros)
        done = extraction.run(self._known)
        visits, forced = extraction.visits(done)
        by_path = defaultdict(list)
        for visit in chain(*(layer.visits for layer in layers), visits):
            by_path[visit.path].append(visit)
        extra = extraction.supplements(lambda path: self._written_in(path, by_path[path]))
        problems = extraction.problems
        extraction.release()
        return Trace(visits, forced, extra, problems, _absent_names(inclusions, problems))

    def _macros_in(self, layer: Trace) -> MacrosByName:
        key = layer.visits[0].key
        if key not in self._layer_macros:
            if len(self._layer_macros) > _MOST_LAYERS:
                del self._layer_macros[next(iter(self._layer_macros))]
            self._layer_macros[key] = macros_by_name(self.sources.on_disk(visit.path) for visit in layer.visits)
        self._layer_macros[key] = self._layer_macros.pop(key)  # so that it is the last to go
        return self._layer_macros[key]

    def _written_in(self, path: str, visits: list[Visit]) -> Written:
        keys = tuple(visit.key for visit in visits)
        if path not in self._written or self._written[path][0] != keys:
            self._written[path] = keys, Written([decode_record(visit.record) for visit in visits])
        return self._written[path][1]


class _Meanings(dict[Node, bytes | Symbol]):
    """Something that tells symbols apart as their identity does, but is cheaper to get."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit

    def __missing__(self, node: Node) -> bytes | Symbol:
        usr = self._unit.events.usrs.get(node, b"c:@")  # a local has only its place
        meaning = self[node] = usr if usr.startswith(b"c:@") or is_local(usr) else self._unit.entities[node].symbol
        return meaning


class _Extraction:
    def __init__(self, parsed: Parsed, inclusions: Inclusions, macros: MacroTable) -> None:
        self._parsed, self._inclusions = parsed, inclusions
        self._preprocessing = Preprocessing(inclusions)
        events = run_indexer(parsed)
        entities = Entities(events, inclusions, lambda name: macros.reaches(name, _COUNTER))
        self._unit = unit = Unit(parsed.handle, parsed.command.language, inclusions, events, entities)
        self._classes = Classes(unit)
        self._declarations = Declarations(unit, self._classes)
        self._uses = Uses(unit, self._classes, self._declarations)
        self._outline = Outline(unit)
        self._walker = Walker(unit, self._classes, self._declarations, parsed.command.options)
        self._sieve = Sieve(unit, macros, parsed.command.options)
        self._meanings = _Meanings(unit)
        instances = {node for node in set(map(itemgetter(3), events.uses)) if unit.owners[node] == INSTANTIATED}
        written = [row for row in events.uses if row[3] not in instances] if instances else events.uses
        added = [row for row in events.uses if row[3] in instances and row[1] not in events.locals] if instances else []
        self._written: dict[Inclusion, list[Use]] = dict(inclusions.split(written))
        self._instantiated: dict[Inclusion, list[Use]] = dict(inclusions.split(added))
        declared = [(inclusions.in_file(row[0]), *row[1:]) for row in events.declared if inclusions.is_own(row[0])]
        self._declared: dict[Inclusion, list[Declared]] = dict(inclusions.split(sorted(declared, key=itemgetter(0))))
        self._locals = self._locals_by_function_file()
        self._errors: dict[Inclusion, list[str]] = defaultdict(list)
        self.problems = [self._problem(error.location.raw, error.message) for error in parsed.errors()]

    def _locals_by_function_file(self) -> dict[Inclusion, list[Local]]:
        """Most locals are macros' temporaries, which are slow to locate and seldom needed."""
        unit, by_function = self._unit, defaultdict(list)
        for row in unit.events.locals.values():
            by_function[row[3]].append(row)
        found: dict[Inclusion, list[Local]] = defaultdict(list)
        for function, rows in by_function.items():
            if self._inclusions.is_own(rows[0][0]) and unit.owners[function] != INSTANTIATED:
                found[self._inclusions.locate(rows[0][0])[0]] += rows
        return found

    def _locals_in(self, family: list[Inclusion]) -> dict[Inclusion, list[Local]]:
        in_file, rows = self._inclusions.in_file, (row for member in family for row in self._locals.get(member, ()))
        return dict(self._inclusions.split(sorted([(in_file(row[0]), *row[1:]) for row in rows], key=itemgetter(0))))

    def release(self) -> None:
        """Free the large tables now. They are part of cycles, and collecting those would first walk through them."""
        unit = self._unit
        for table in (*unit.events, unit.entities, unit.owners, self._meanings, vars(self)):
            table.clear()

    def _problem(self, raw: int, message: str) -> Problem:
        inclusion, offset = self._inclusions.locate(raw)
        self._errors[inclusion].append(message)
        source = inclusion.source
        return Problem(source.path, source.line_at(offset) if source.path else 0, message)

    def run(self, known: KnownRecords) -> dict[Inclusion, Extracted]:
        done: dict[Inclusion, Extracted] = {}
        for family in self._families():
            if family[0] is self._inclusions.main or any(member in self._errors for member in family):
                records = self._extract(family)
            else:
                fingerprint = hash((self._parsed.command.language, *map(self._fingerprint, family)))
                if not (records := known.get(fingerprint) or []):
                    known.put(fingerprint, records := self._extract(family))
            done.update(zip(family, records, strict=True))
        return done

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

    def _fingerprint(self, inclusion: Inclusion) -> int:
        """Equal for two readings of a file only if the preprocessor and the indexer reported the same."""
        base, meanings, owners, known = inclusion.base, self._meanings, self._unit.owners, self._unit.events.cursors
        declared = [
            (row[0] - base, meanings[row[1]], row[4])
            for row in self._declared.get(inclusion, ())
            if known[row[3]][0] not in c.FUNCTIONS or (not inclusion.system and owners[row[3]] != INSTANTIATED)
        ]
        used = [(row[0] - base, meanings[row[1]], row[2]) for row in self._written.get(inclusion, ())]
        macros = self._preprocessing.uses.get(inclusion, ())
        source = inclusion.source
        facts = source.path, source.digest, inclusion.system, *inclusion.skipped, *inclusion.includes, *macros
        return hash((facts, frozenset(declared), frozenset(used), len(self._locals.get(inclusion, ()))))

    def _extract(self, family: list[Inclusion]) -> list[Extracted]:
        drafts = self._unit.drafts = {inclusion: Draft(inclusion) for inclusion in family}
        variables = {} if family[0].system else self._locals_in(family)
        for draft in drafts.values():
            self._preprocessing.add_to(draft)
        for inclusion, draft in drafts.items():
            self._declarations.add(draft, self._declared.get(inclusion, []), variables.get(inclusion, []))
        own_code = {inclusion: draft for inclusion, draft in drafts.items() if not inclusion.system}
        for inclusion, draft in own_code.items():
            self._uses.add(draft, self._written.get(inclusion, []), inclusion.base)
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
        found = supplements(self._unit, self._classes, self._uses, self._instantiated, instances, written_in)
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
