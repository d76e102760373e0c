"""Decides, after a unit was parsed on layers, whether a plain parse would have given the same answers.

The layered parse is replayed in the order of the unit's own includes. If no piece of text that changed places
could see a difference, then by induction over that order the plain parse does just what was recorded.
"""

from collections.abc import Callable, Iterator
from itertools import filterfalse, islice
from operator import attrgetter

from xrefd.index.board import Board
from xrefd.index.commands.command import Command
from xrefd.index.layers.layer import Layer, Trace, Visit
from xrefd.index.layers.lookup_check import LookupIndex, check_lookups
from xrefd.index.layers.macro_check import MacroIndex, check_macros
from xrefd.index.layers.order import Moves
from xrefd.index.layers.replay import Conflict, Order, Stack, imported_path, natural_order
from xrefd.index.layers.search import HeaderName, Resolver, Search, header_name, probed_names
from xrefd.index.layers.segments import Segment, cut
from xrefd.index.layers.settings import final_flags, flag_as_source, string_flags
from xrefd.index.layers.verdicts import Verdicts
from xrefd.index.model import Problem
from xrefd.index.source import INCLUDES, Source
from xrefd.index.store.record import decode_record

_MOST_STACKS = 24
_MOST_SEGMENTS = 12_000  # then the indexes start afresh, since their sets grow with each segment


class Checker:
    def __init__(self, read: Callable[[str], Source], board: Board) -> None:
        self._read = read
        self.genuine_problems: set[Problem] = set()  # those that plain parses have had too
        self.verdicts = Verdicts(board)
        self._same_headers: set[tuple[int, Search]] = set()
        self._reset()

    def _reset(self) -> None:
        self._macros, self._lookups = MacroIndex(), LookupIndex()
        self._numbered: list[Segment] = []  # by their bits
        self._segments: dict[tuple[int, int, tuple[int, ...]], list[Segment | None]] = {}
        self._stacks: dict[int, Stack] = {}  # by the top layer
        self._flags: dict[str, Segment] = {}
        self._resolvers: dict[int, Resolver] = {}  # a layer goes when a file turns up that could change its includes

    def check(self, command: Command, layers: list[Layer], traces: list[Trace], main: Source) -> dict[int, bytes]:
        """Raise a Conflict unless the parse is sound, once the records with the returned keys are replaced.

        `traces` has one for each layer, then the unit's.
        """
        if len(self._numbered) > _MOST_SEGMENTS:
            self._reset()
        for depth, layer in enumerate(layers):
            self._check_search(depth, layer, traces[depth], command.search)
        moves, order = self._moves(command, layers[0], traces, main)
        self._register(list(filterfalse(attrgetter("bit"), moves.unsettled)))
        moves.compare(self._numbered)
        conflicts = [
            *check_macros(self._macros, moves, string_flags(command.macros)),
            *check_lookups(self._lookups, moves),
            *self._check_problems(moves, traces),
        ]
        try:
            return self.verdicts.settle(conflicts, traces, command.language)
        except Conflict as conflict:
            late = {each.late for each in conflicts if each.late and each.late.system}
            paths = {order.include_at(place) for place, segment in enumerate(order.segments) if segment in late}
            conflict.needed_first = sorted({v.path for t in traces for v in t.visits if v.system and v.path in paths})
            raise

    def _check_problems(self, moves: Moves, traces: list[Trace]) -> Iterator[Conflict]:
        def is_code(bits: int) -> bool:
            return any(other.has_code for other in moves.segments_of(bits))

        for depth, trace in enumerate(traces):
            doubtful = next((problem for problem in trace.problems if problem not in self.genuine_problems), None)
            if doubtful and any(segment.has_code and is_code(hidden) for segment, hidden, _ in moves.moved):
                yield Conflict(depth % (len(traces) - 1), f"{doubtful.path}: {doubtful.message}")

    def _register(self, segments: list[Segment]) -> None:
        for segment in segments:
            segment.bit = 1 << len(self._numbered)
            segment.load_symbols()
            self._numbered.append(segment)
        self._macros.add(segments)
        self._lookups.add(segments)

    def _stack(self, traces: list[Trace]) -> Stack:
        key = traces[-1].visits[0].key
        if key not in self._stacks:
            if len(self._stacks) > _MOST_STACKS:
                self._stacks.clear()
            self._stacks[key] = Stack(self._stack(traces[:-1]) if traces[1:] else None, traces[-1], self._cut)
        return self._stacks[key]

    def _moves(self, command: Command, base: Layer, traces: list[Trace], main: Source) -> tuple[Moves, Order]:
        layers, unit = self._stack(traces[:-1]), traces[-1]
        stack = Stack(
            layers, unit, lambda visit, repeat: self._cut(visit, repeat, main if visit is unit.visits[0] else None)
        )
        layered = dict.fromkeys(map(self._flag, final_flags(base.command.macros).values()), 0) | layers.layered
        # The unit's flags come again after the layers, so they need segments of their own there.
        layered.update((self._flag(flag + " "), stack.depth) for flag in flags_after(base.command, command))
        layered.update(islice(stack.layered.items(), len(layers.layered), None))
        order = natural_order(stack, imported_path(base, traces[0]))
        natural = [*map(self._flag, final_flags(command.macros).values()), *order.segments]
        return Moves(layered, natural, {"", *(trace.visits[0].path for trace in traces)}), order

    def _flag(self, flag: str) -> Segment:
        if flag not in self._flags:
            source = flag_as_source(flag.removesuffix(" "))
            self._flags[flag] = Segment(source, [(0, len(source.data))], False)
            self._macros.learn_bodies(self._flags[flag])
        return self._flags[flag]

    def _cut(self, visit: Visit, repeat: int, main: Source | None = None) -> list[Segment | None]:
        key = visit.key, repeat, tuple([include.line for include in visit.includes])
        if key in self._segments:
            return self._segments[key]
        record, source = decode_record(visit.record), main or self._read(visit.path)
        if source.digest != record.content:
            raise Conflict(0, f"{visit.path} has changed")
        segments = [None if segment.is_blank else segment for segment in cut(visit, record, source)]
        if main is None:
            self._segments[key] = segments
        return segments

    def _check_search(self, depth: int, layer: Layer, trace: Trace, search: Search) -> None:
        """Each #include in the layer must lead to the same file under the unit's search path."""
        key = trace.visits[0].key, search
        if search == layer.command.search or key in self._same_headers:
            return
        resolver = self._resolvers.setdefault(trace.visits[0].key, Resolver())
        for visit in trace.visits[1:]:
            for name, reaches_on in self._searched_names(visit, layer.command.search):
                if not resolver.beside(visit.path, name):
                    theirs, ours = (
                        list(dict.fromkeys(resolver.matches(s, name))) for s in (layer.command.search, search)
                    )
                    if theirs != ours if reaches_on else theirs[:1] != ours[:1]:
                        raise Conflict(depth, f"{name} in {visit.path} is another file for this unit")
        self._same_headers.add(key)

    def _searched_names(self, visit: Visit, search: Search) -> Iterator[tuple[HeaderName, bool]]:
        """Each header name, and whether the search goes on after its first match."""
        source = self._read(visit.path)
        targets = {include.line: include.target for include in visit.includes}
        for directive in source.directives:
            if directive.keyword in INCLUDES and (line := source.line_at(directive.start)) in targets:
                if name := header_name(source, directive):
                    yield name, directive.keyword == b"include_next"
                elif target := targets[line]:
                    folders = (folder + "/" for _, folder in search if target.startswith(folder + "/"))
                    yield from ((HeaderName(target.removeprefix(folder), False), False) for folder in folders)
        yield from ((name, True) for name in probed_names(source))


def flags_after(layer: Command, unit: Command) -> list[str]:
    """The -D and -U flags that turn the layer's macros into the unit's."""
    theirs, ours = final_flags(layer.macros), final_flags(unit.macros)
    dropped = ["-U" + name.decode(errors="surrogateescape") for name in theirs if name not in ours]
    return dropped + [flag for name, flag in ours.items() if theirs.get(name) != flag]
