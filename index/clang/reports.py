"""The indexer's reports by inclusion, with what is written kept apart from what is instantiated."""

from collections import defaultdict
from operator import itemgetter

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import lib
from xrefd.index.clang.events import Declared, Local, Node, Use
from xrefd.index.clang.inclusions import MACRO_BIT, Inclusion
from xrefd.index.clang.unit import INSTANTIATED, Unit

_ALL = range(1 << 32)


class Reports:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        events, inclusions, patterns = unit.events, unit.inclusions, _patterns(unit)
        instances = {node for node in set(map(itemgetter(3), events.uses)) if unit.owners[node] == INSTANTIATED}
        suspects = instances.union(patterns)
        written, added = events.uses, list[Use]()
        if suspects:
            written = [row for row in written if row[3] not in suspects or row[0] not in patterns.get(row[3], _ALL)]
            added = [
                row
                for row in events.uses
                if row[3] in suspects and row[1] not in events.locals and row[0] in patterns.get(row[3], _ALL)
            ]
        declared = [(inclusions.in_file(row[0]), *row[1:]) for row in events.declared if inclusions.is_own(row[0])]
        if patterns:
            declared = [row for row in declared if row[0] not in patterns.get(row[1], ())]
        self.written: dict[Inclusion, list[Use]] = dict(inclusions.split(written))
        self.instantiated: dict[Inclusion, list[Use]] = dict(inclusions.split(added))
        self.declared: dict[Inclusion, list[Declared]] = dict(inclusions.split(sorted(declared, key=itemgetter(0))))
        self.locals = self._locals_by_function_file()

    def _locals_by_function_file(self) -> dict[Inclusion, list[Local]]:
        """Most locals are macros' temporaries, which are slow to locate and seldom needed."""
        unit, by_function = self._unit, defaultdict(list)
        for row in unit.events.locals.values():
            by_function[row[3]].append(row)
        found: dict[Inclusion, list[Local]] = defaultdict(list)
        for function, rows in by_function.items():
            if unit.inclusions.is_own(rows[0][0]) and unit.owners[function] != INSTANTIATED:
                found[unit.inclusions.locate(rows[0][0])[0]] += rows
        return found

    def locals_in(self, family: list[Inclusion]) -> dict[Inclusion, list[Local]]:
        inclusions, rows = self._unit.inclusions, (row for member in family for row in self.locals.get(member, ()))
        return dict(
            inclusions.split(sorted([(inclusions.in_file(row[0]), *row[1:]) for row in rows], key=itemgetter(0)))
        )


def _patterns(unit: Unit) -> dict[Node, range]:
    """For each function of a template's instance that the indexer declares, the locations of the template's text.

    It declares the member templates of an explicit instantiation there, and also reports there the signature of a
    member that is then specialised.
    """
    found, usrs, in_file = {}, unit.events.usrs, unit.inclusions.in_file
    for _, node, cursor, *_ in unit.events.declared if unit.is_cpp else ():
        if cursor[0] in c.FUNCTIONS and b">#" in usrs.get(node, b"") and (pattern := c.template_of(cursor)) is not None:
            extent = lib.clang_getCursorExtent(pattern)
            if extent.begin < MACRO_BIT:  # one macro may write both the template and its specialisation
                found[node] = range(extent.begin, in_file(extent.end))
    return found
