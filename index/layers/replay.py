"""Puts the pieces of a layered parse in the order that it read them, and in the order of a plain parse."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TypeAlias

from xrefd.index.layers.layer import Include, Trace, Visit

VisitId: TypeAlias = tuple[int, int]  # the depth of its trace, and its number there
Piece: TypeAlias = tuple[VisitId, int]  # a visit, and the number of one of its segments


class Conflict(Exception):
    """The layers may have changed an answer. Those below `depth` have no part in that."""

    def __init__(self, depth: int, reason: str) -> None:
        super().__init__(reason)
        self.depth = depth


class Orders(NamedTuple):
    layered: list[Piece]
    natural: list[Piece]


class Replay:
    """`traces` holds the layers from the lowest up, and then the unit."""

    def __init__(self, traces: list[Trace]) -> None:
        self._traces = traces
        self._by_path: dict[str, list[VisitId]] = defaultdict(list)
        for depth, trace in enumerate(traces):
            for number, visit in enumerate(trace.visits):
                self._by_path[visit.path].append((depth, number))
        self._entered: set[VisitId] = set()
        self._entered_by: dict[VisitId, tuple[Include, bool]] = {}  # in the layered parse; whether that was nested

    def visit(self, which: VisitId) -> Visit:
        return self._traces[which[0]].visits[which[1]]

    def orders(self) -> Orders:
        layered: list[Piece] = []
        for depth, trace in enumerate(self._traces):
            for include in trace.forced:
                if include.child >= 0:
                    self._as_parsed((depth, include.child), False, layered)
            self._as_parsed((depth, 0), False, layered)
        natural: list[Piece] = []
        for include in self._traces[0].forced:
            self._follow(0, include, False, natural)
        self._as_written((len(self._traces) - 1, 0), False, natural)
        for which in self._unreached():
            raise Conflict(which[0], f"{self.visit(which).path} is not included by this unit")
        return Orders(layered, natural)

    def _as_parsed(self, which: VisitId, nested: bool, pieces: list[Piece]) -> None:
        includes = self.visit(which).includes
        for number, include in enumerate(includes):
            pieces.append((which, number))
            if include.child >= 0:
                self._entered_by[which[0], include.child] = include, nested or include.nested
                self._as_parsed((which[0], include.child), nested or include.nested, pieces)
        pieces.append((which, len(includes)))

    def _as_written(self, which: VisitId, nested: bool, pieces: list[Piece]) -> None:
        self._entered.add(which)
        includes = self.visit(which).includes
        for number, include in enumerate(includes):
            pieces.append((which, number))
            self._follow(which[0], include, nested or include.nested, pieces)
        pieces.append((which, len(includes)))

    def _follow(self, depth: int, include: Include, nested: bool, pieces: list[Piece]) -> None:
        readings = self._by_path.get(include.target or "")
        if not readings:
            return
        first = self.visit(readings[0])
        # A system header without a proper guard, like stddef.h, still says most things only once.
        if not first.system and not (first.guarded and len(readings) == 1):
            if include.child < 0:
                return
            # With a guard around only a part, the first reading is the full one, whichever #include gets it.
            # The macro check refutes this guess if it is wrong.
            in_turn = (which for which in readings if which not in self._entered and not self._is_nested(which))
            readings = list(islice(in_turn, 1)) if first.starts_with_guard and not nested else [(depth, include.child)]
        for which in readings:
            if which not in self._entered:
                parsed_by, was_nested = self._entered_by.get(which, (include, False))
                if nested != was_nested or (nested and parsed_by is not include):
                    raise Conflict(which[0], f"{first.path} is not included at file scope")
                self._as_written(which, nested, pieces)

    def _is_nested(self, which: VisitId) -> bool:
        return which in self._entered_by and self._entered_by[which][1]

    def _unreached(self) -> Iterator[VisitId]:
        for readings in self._by_path.values():
            yield from (which for which in readings if which[1] and which not in self._entered)
