"""Puts the segments of a layered parse in the order that it read them, and in the order of a plain parse."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from xrefd.index.layers.layer import Include, Layer, Trace, Visit
from xrefd.index.layers.segments import Segment


class Cause(NamedTuple):
    visit: Visit  # the reading that may have meant something else
    detail: str  # equal in all units where that is for the same reason
    is_about_macros: bool


class Conflict(Exception):
    """The layers may have changed an answer. Those below `depth` have no part in that."""

    def __init__(self, depth: int, reason: str, cause: Cause | None = None, late: Segment | None = None) -> None:
        super().__init__(reason)
        self.depth = depth
        self.cause = cause  # if a difference would show in the reading's own record
        self.late = late  # what should have come earlier
        self.needed_first: list[str] = []  # the unit's own system includes that bring in such text


def cause_in(segment: Segment, *detail: object, is_about_macros: bool = False) -> Cause | None:
    """None for a system header, whose record varies with the order in any case."""
    return Cause(segment.visit, repr(detail), is_about_macros) if segment.visit and not segment.system else None


def lowest(conflicts: list[Conflict]) -> Conflict:
    return min(conflicts, key=lambda conflict: (conflict.depth, str(conflict)))


class Reading:
    """A visit, cut into segments."""

    def __init__(self, visit: Visit, depth: int, segments: list[Segment | None]) -> None:
        self.visit, self.depth = visit, depth
        self.steps: list[tuple[Segment | None, Include, Reading | None]] = []  # each #include, and what it started
        self.segments = segments  # None for a blank one
        self.entered_by: Include | None = None
        self.is_nested = False


class Stack:
    """The parses of some layers, and perhaps of a unit on top. Each stack serves all those above it unchanged."""

    def __init__(
        self, beneath: "Stack | None", trace: Trace, cut: Callable[[Visit, int], list[Segment | None]]
    ) -> None:
        """`cut` is given a visit, and how many equal ones came before it."""
        self.depth: int = beneath.depth + 1 if beneath else 0
        self.layered: dict[Segment, int] = dict(beneath.layered) if beneath else {}  # in order, each with its depth
        self.by_path: dict[str | None, tuple[Reading, ...]] = dict(beneath.by_path) if beneath else {}
        readings = []
        for visit in trace.visits:
            earlier = self.by_path.get(visit.path, ())
            readings.append(Reading(visit, self.depth, cut(visit, sum(r.visit.key == visit.key for r in earlier))))
            self.by_path[visit.path] = (*earlier, readings[-1])
        self.main = readings[0]
        self.included: list[Reading] = [*(beneath.included if beneath else ()), *readings[1:]]
        forced = [(None, include, readings[include.child] if include.child >= 0 else None) for include in trace.forced]
        self.forced: list[tuple[None, Include, Reading | None]] = beneath.forced if beneath else forced
        for reading in (*(reading for _, _, reading in forced if reading), self.main):
            self._enter(reading, readings)

    def _enter(self, reading: Reading, readings: list[Reading]) -> None:
        for segment, include in zip(reading.segments, reading.visit.includes, strict=False):
            child = readings[include.child] if include.child >= 0 else None
            reading.steps.append((segment, include, child))
            if segment:
                self.layered[segment] = self.depth
            if child:
                child.entered_by, child.is_nested = include, reading.is_nested or include.nested
                self._enter(child, readings)
        if last := reading.segments[-1]:
            self.layered[last] = self.depth


def imported_path(base: Layer, trace: Trace) -> str | None:
    """Of the header without a guard that the lowest layer keeps its units from reading again."""
    includes = trace.visits[0].includes
    return includes[0].target if base.roots and base.roots[0].imported else None


def check_included_once(path: str, traces: list[Trace]) -> None:
    visits = chain(*(trace.visits[1:] for trace in traces), traces[-1].visits[:1])
    if sum(include.target == path for visit in visits for include in visit.includes) > 1:
        raise Conflict(0, f"{path} has no guard, and is included more than once")


class Order(NamedTuple):
    segments: list[Segment]
    starts: list[tuple[int, str | None]]  # for each #include of the main file: the place it starts at, and its file

    def include_at(self, place: int) -> str | None:
        return next((path for start, path in reversed(self.starts) if start <= place), None)


def natural_order(stack: Stack, imported: str | None) -> Order:
    """Follow the unit's own includes. Raises a Conflict unless that reaches all that the layers hold, in its scope."""
    order: list[Segment] = []
    entered = {stack.main}
    finished: set[str | None] = {None}  # paths of which no reading is left

    def follow(steps: Sequence[tuple[Segment | None, Include, Reading | None]], outer_nested: bool) -> None:
        for segment, include, child in steps:
            if segment:
                order.append(segment)
            if include.target in finished:
                continue
            nested, readings = outer_nested or include.nested, stack.by_path.get(include.target, ())
            chosen = readings if include.target == imported else _started(readings, child, entered, nested)
            if len(chosen) == len(readings):
                finished.add(include.target)
            for reading in (reading for reading in chosen if reading not in entered):
                if nested != reading.is_nested or (nested and reading.entered_by is not include):
                    raise Conflict(reading.depth, f"{reading.visit.path} is not included at file scope")
                enter(reading, nested)

    def enter(reading: Reading, nested: bool) -> None:
        entered.add(reading)
        follow(reading.steps, nested)
        if last := reading.segments[-1]:
            order.append(last)

    follow(stack.forced, False)
    starts = []
    for step in stack.main.steps:
        starts.append((len(order), step[1].target))
        follow([step], False)
    order += filter(None, stack.main.segments[-1:])
    if len(entered) <= len(stack.included):
        stray = next(reading for reading in stack.included if reading not in entered)
        raise Conflict(stray.depth, f"{stray.visit.path} is not included by this unit")
    return Order(order, starts)


def _started(
    readings: tuple[Reading, ...], child: Reading | None, entered: set[Reading], nested: bool
) -> Sequence[Reading]:
    """The readings that an #include starts in a plain parse. `child` is the one that it started on the layers."""
    first = readings[0].visit if readings else None
    # A system header without a proper guard, like stddef.h, still says most things only once.
    if first is None or first.system or (first.guarded and len(readings) == 1):
        return readings
    if child and first.starts_with_guard and not nested:
        # With a guard around only a part, the first reading is the full one, whichever #include gets it.
        # The macro check refutes this guess if it is wrong.
        return [reading for reading in readings if reading not in entered and not reading.is_nested][:1]
    return [child] if child else []
