"""The indexer's reports by inclusion, with what is written kept apart from what is instantiated."""

from bisect import bisect_left
from collections import defaultdict
from itertools import groupby
from operator import itemgetter
from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import lib
from xrefd.index.clang.events import AROUND, CURSOR_KIND, EXPRESSION, LOCATION, TARGET, Declared, Local, Node, UseTable
from xrefd.index.clang.identity import is_operator
from xrefd.index.clang.inclusions import FIRST_LOADED, MACRO_BIT, Inclusion
from xrefd.index.clang.unit import Unit
from xrefd.index.model import Kind

Located = TypeVar("Located", Declared, Local)

_MAY_BE_FREE = frozenset({c.FUNCTION, c.FUNCTION_TEMPLATE})
_location, _function = itemgetter(0), itemgetter(3)


class Reports:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        patterns = _patterns(unit)
        uses = unit.events.uses
        self.instantiated: dict[Inclusion, UseTable] = {}
        if unit.is_cpp:
            uses = _without_possible_operators(unit)
            is_added = _are_instantiated(unit, uses, patterns)
            uses, self.instantiated = uses[~is_added], self._split(uses[is_added])
        self.written = self._split(uses)
        declared = unit.events.declared
        if patterns:
            declared = [
                row for row in declared if row[1] not in patterns or self._in_file(row)[0] not in patterns[row[1]]
            ]
        self.declared = self._by_inclusion(declared)
        self.locals = self._locals_by_function_file()

    def _split(self, uses: UseTable) -> dict[Inclusion, UseTable]:
        return {inclusion: uses[part] for inclusion, part in self._unit.inclusions.split(uses[:, LOCATION].data)}

    def _by_inclusion(self, rows: list[Located]) -> dict[Inclusion, list[Located]]:
        """Each row starts with a location, which is turned into one in a file. Those in layers are left out."""
        inclusions, rows = self._unit.inclusions, sorted(rows, key=_location)
        edges = [bisect_left(rows, edge, key=_location) for edge in (FIRST_LOADED, MACRO_BIT, MACRO_BIT + FIRST_LOADED)]
        rows[edges[0] :] = map(self._in_file, rows[edges[1] : edges[2]])
        rows.sort(key=_location)
        return {inclusion: rows[part] for inclusion, part in inclusions.split(list(map(_location, rows)))}

    def _in_file(self, row: Located) -> Located:
        return row if row[0] < MACRO_BIT else cast(Located, (self._unit.inclusions.in_file(row[0]), *row[1:]))

    def _locals_by_function_file(self) -> dict[Inclusion, list[Local]]:
        """Most locals are macros' temporaries, which are slow to locate and seldom needed."""
        unit = self._unit
        found: dict[Inclusion, list[Local]] = defaultdict(list)
        for function, group in groupby(unit.events.locals.values(), _function):
            rows = list(group)
            if unit.inclusions.is_own(rows[0][0]) and not unit.is_instantiated(function):
                found[unit.inclusions.locate(rows[0][0])[0]] += rows
        return found

    def locals_in(self, family: list[Inclusion]) -> dict[Inclusion, list[Local]]:
        return self._by_inclusion([row for member in family for row in self.locals.get(member, ())])


def _are_instantiated(unit: Unit, uses: UseTable, patterns: dict[Node, range]) -> NDArray[np.bool_]:
    arounds, locations = uses[:, AROUND], uses[:, LOCATION]
    nodes = set(arounds[np.diff(arounds, prepend=-1) != 0].tolist())
    is_added = np.isin(arounds, [node for node in nodes if unit.is_instantiated(node)])
    for node in nodes.intersection(patterns):
        first, end = locations.searchsorted((patterns[node].start, patterns[node].stop))
        is_added[first:end] |= arounds[first:end] == node
    return is_added


def _without_possible_operators(unit: Unit) -> UseTable:
    """For `a == b` in a template, the indexer lists each free operator== that the unit happens to have seen."""
    uses, cursors = unit.events.uses, unit.events.cursors
    named = (node for node, usr in unit.events.usrs.items() if b"operator" in usr and cursors[node][0] in _MAY_BE_FREE)
    operators = [node for node in named if (e := unit.entities[node]).kind == Kind.FUNCTION and is_operator(e.name)]
    suspects = np.flatnonzero(np.isin(uses[:, TARGET], operators) & (uses[:, CURSOR_KIND] == c.DECL_REF))
    expressions = uses[suspects, EXPRESSION]
    unresolved = [
        expression
        for expression in set(expressions.tolist())
        if lib.clang_getCursorReferenced((c.DECL_REF, 0, 0, expression, unit.handle)).kind == c.OVERLOAD_SET
    ]
    return np.delete(uses, suspects[np.isin(expressions, unresolved)], axis=0) if unresolved else uses


def _patterns(unit: Unit) -> dict[Node, range]:
    """For each function of a template's instance that the indexer declares, the locations of the template's text.

    It declares the member templates of an explicit instantiation there, and also reports there the signature of a
    member that is then specialised.
    """
    found, usrs, in_file = {}, unit.events.usrs, unit.inclusions.in_file
    for _, node, cursor, *_ in unit.events.declared if unit.is_cpp else ():
        if cursor[0] in c.FUNCTIONS and b">#" in usrs.get(node, b""):
            pattern = c.template_of(cursor) or c.template_of(unit.events.cursors[node])
            # One macro may write both the template and its specialisation.
            if pattern is not None and (extent := lib.clang_getCursorExtent(pattern)).begin < MACRO_BIT:
                found[node] = range(extent.begin, in_file(extent.end))
    return found
