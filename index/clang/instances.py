"""Uses that exist only in instantiations: in `q.pop()`, what pop is once the type of q is known.

Each unit instantiates a template differently, so these go into records of their own, called supplements.
The header's main record then stays the same for all units.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.classes import Classes
from xrefd.index.clang.cursors import FIELD
from xrefd.index.clang.dependent import dependent_calls
from xrefd.index.clang.draft import Draft
from xrefd.index.clang.events import Use, UseTable
from xrefd.index.clang.inclusions import Inclusion
from xrefd.index.clang.unit import Unit
from xrefd.index.clang.uses import Uses, is_local_variable
from xrefd.index.model import KIND_MASK, LOCALS, Kind, Relation, Role, Symbol
from xrefd.index.source import IDENTIFIER, Source
from xrefd.index.store.record import Contents, Link, Record

_MACROS = frozenset({Kind.MACRO, Kind.MACRO_NAME})


class Written:
    """What a file's main records say already."""

    def __init__(self, records: list[Record]) -> None:
        self._records = records
        self._resolved: dict[Symbol, set[tuple[int, int]]] = {}

    def has(self, symbol: Symbol, position: tuple[int, int]) -> bool:
        if symbol not in self._resolved:
            rows = (row for record in self._records for row in record.rows_of(symbol))
            self._resolved[symbol] = {row[:2] for row in rows if not row[3] & Role.CANDIDATE}
        return position in self._resolved[symbol]

    def has_link(self, link: Link) -> bool:
        return any(link[2] in record.linked(link[1], link[0], as_subject=True) for record in self._records)

    @cached_property
    def macros(self) -> dict[tuple[int, int], tuple[int, Symbol]]:
        """By line and column: the length of each expanded macro's name, and the macro."""
        return {
            row[:2]: (row[2], symbol)
            for record in self._records
            for symbol in record.symbols
            if symbol & KIND_MASK in _MACROS
            for row in record.rows_of(symbol)
            if not row[3] & Role.CANDIDATE
        }


def supplements(
    unit: Unit,
    classes: Classes,
    uses: Uses,
    rows: dict[Inclusion, UseTable],
    functions: list[Cursor],
    written_in: Callable[[str], Written],
) -> Iterator[Contents]:
    drafts: dict[Source, Draft] = {}
    links: dict[Inclusion, list[Link]] = defaultdict(list)
    for method in filter(lib.clang_CXXMethod_isVirtual, functions):
        links[unit.inclusions.locate_cursor(method)[0]] += classes.overrides(method, unit.entities.of(method))
    unspelled = defaultdict(list)
    for location, function, roles in dependent_calls(unit, classes, functions) if functions else ():
        inclusion, offset = unit.inclusions.locate(location)
        unspelled[inclusion].append((offset, function, roles))
    for inclusion in {*rows, *links, *unspelled}:
        if inclusion.system or not inclusion.source.path:
            continue
        written = written_in(inclusion.source.path)
        draft = drafts.setdefault(inclusion.source, Draft(inclusion))
        draft.links.update(links.get(inclusion, ()))
        for call in unspelled.get(inclusion, ()):
            draft.add(*call)
        own_rows = rows[inclusion].tolist() if inclusion in rows else []
        _add_new_uses(unit, uses, draft, inclusion.base, own_rows, written)
    for source, draft in drafts.items():
        written = written_in(source.path)
        draft.links = {link for link in draft.links if not written.has_link(link)}
        draft.rows = {
            (offset, symbol): row
            for (offset, symbol), row in draft.rows.items()
            if not row[0] & Role.CANDIDATE and not written.has(symbol, source.position(offset))
        }
        if draft.rows or draft.links:
            yield draft.contents(supplement=True)[0]


def _add_new_uses(unit: Unit, uses: Uses, draft: Draft, base: int, rows: list[Use], written: Written) -> None:
    source = draft.source
    new, seen = [], set()
    for row in rows:
        location, node = row[:2]
        if (location, node) in seen or is_local_variable(unit, node):
            continue
        entity, position = unit.entities[node], source.position(location - base)
        # Each instantiation of a forwarder may reach another constructor.
        if not entity.forwards:
            seen.add((location, node))
            if entity.kind in LOCALS or written.has(entity.symbol, position):
                continue
        if not _is_worth_keeping(unit, source, location - base, row):
            continue
        if macro := written.macros.get(position):
            draft.expansions[location - base] = macro
        new.append(row)
    uses.add(draft, new, base)
    draft.links = {link for link in draft.links if link[0] in (Relation.OVERRIDES, Relation.NAMED_BY)}


def _is_worth_keeping(unit: Unit, source: Source, offset: int, row: Use) -> bool:
    entity = unit.entities[row[1]]
    # Where T stands, clang reports the argument's type. That use is written at the instantiation, not here.
    is_type = entity.kind in (Kind.CLASS, Kind.ENUM, Kind.TYPEDEF, Kind.NAMESPACE)
    # The unspelled calls in a field's default value come and go with the order in which clang instantiates.
    if is_type or unit.events.cursors[row[3]][0] == FIELD:
        word = IDENTIFIER.match(source.data, offset)
        return word is not None and word[0] == entity.name
    return True
