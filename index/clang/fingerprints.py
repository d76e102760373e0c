"""Tells whether a header means what it did in another unit, for much less than it takes to make its record."""

from functools import cached_property

from xrefd.index.clang import cursors as c
from xrefd.index.clang.events import LOCATION, ROLES, TARGET, Node
from xrefd.index.clang.inclusions import MACRO_BIT, Inclusion
from xrefd.index.clang.memory import declared_at
from xrefd.index.clang.preprocessing import Preprocessing
from xrefd.index.clang.reports import Reports
from xrefd.index.clang.unit import Unit
from xrefd.index.clang.uses import is_local
from xrefd.index.model import Kind
from xrefd.index.source import digest

_TYPEDEFS = frozenset({c.TYPEDEF, c.TYPE_ALIAS})
_DIGITS = frozenset(b"0123456789")


class _Meanings(dict[Node, object]):
    """Something that tells symbols apart as their identity does, but is cheaper to get."""

    def __init__(self, unit: Unit) -> None:
        self._unit, self._usrs = unit, unit.events.usrs
        self.update(dict.fromkeys(unit.events.locals, b""))  # a local has only its place
        self.update({node: usr for node, usr in self._usrs.items() if usr[:3] == b"c:@" and usr[-1] not in _DIGITS})

    def __missing__(self, node: Node) -> object:
        meaning = self[node] = self._mended(node, usr) if (usr := self._usrs.get(node)) else b""
        return meaning

    def _mended(self, node: Node, usr: bytes) -> object:
        if is_local(usr):
            return usr
        unit, location = self._unit, declared_at(node)
        # A number at the end may come from __COUNTER__. A typedef's file is whichever declared it first.
        if (usr[-1] in _DIGITS and location & MACRO_BIT) or unit.events.cursors[node][0] in _TYPEDEFS:
            entity = unit.entities[node]
            return entity.name if entity.kind is Kind.LOCAL else entity.symbol
        return usr if usr.startswith(b"c:@") else (usr, unit.inclusions.locate(location)[0].source.path)


class Fingerprints:
    def __init__(self, unit: Unit, reports: Reports, preprocessing: Preprocessing) -> None:
        self._unit, self._reports, self._preprocessing = unit, reports, preprocessing

    @cached_property
    def _meanings(self) -> _Meanings:
        return _Meanings(self._unit)

    def of(self, inclusion: Inclusion) -> int:
        """Equal for two readings of a file only if the preprocessor and the indexer reported the same."""
        source = inclusion.source
        facts = source.path, source.digest, inclusion.system, *inclusion.skipped, *inclusion.includes
        locals_ = len(self._reports.locals.get(inclusion, ()))
        return hash((facts, self._declared(inclusion), self._used(inclusion), self._expanded(inclusion), locals_))

    def _declared(self, inclusion: Inclusion) -> object:
        rows, unit = self._reports.declared.get(inclusion, ()), self._unit
        if unit.is_cpp or inclusion.system:
            known, system = unit.events.cursors, inclusion.system
            rows = [r for r in rows if known[r[3]][0] not in c.FUNCTIONS or not (system or unit.is_instantiated(r[3]))]
        base, meanings = inclusion.base, self._meanings
        return frozenset([(row[0] - base, meanings[row[1]], row[4]) for row in rows])

    def _used(self, inclusion: Inclusion) -> object:
        if (uses := self._reports.written.get(inclusion)) is None:
            return ()
        places = (uses[:, LOCATION] - inclusion.base << 32 | uses[:, ROLES]).tobytes()
        return digest(places), *map(self._meanings.__getitem__, uses[:, TARGET].tolist())

    def _expanded(self, inclusion: Inclusion) -> object:
        found = self._preprocessing.expansions.get(inclusion)
        return tuple(digest(column.tobytes()) for column in found or ())
