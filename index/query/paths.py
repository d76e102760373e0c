"""Chains and trees of calls."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count, filterfalse, islice
from typing import NamedTuple

from xrefd.index.model import FUNCTIONS, Declaration, Kind, Symbol
from xrefd.index.query.calls import Call, find_callees, find_callers, target_of
from xrefd.index.query.symbols import Target, best_declaration
from xrefd.index.query.view import View

MOST_STEPS = 32

Node = tuple[Symbol, str]  # with its file, since each program has its own main


class Step(NamedTuple):
    caller: Declaration
    callee: Declaration
    call: Call


def _node(function: Declaration) -> Node:
    return function.symbol, function.path


def find_paths(view: View, start: Target, end: Target, most: int) -> list[list[Step]]:
    """Up to `most` chains, shortest first. None passes through a function twice."""
    search = _Search(view, start, end)
    return list(islice(search.chains(), most))


class _Search:
    """Spreads out from the end through its callers, which covers overrides and function pointers too."""

    def __init__(self, view: View, start: Target, end: Target) -> None:
        self._view, self._start = view, start
        ends = (best_declaration(view, symbol, end.path) for symbol in end.symbols)
        self._frontier = {_node(function): function for function in ends if function}
        self._distance = dict.fromkeys(self._frontier, 0)
        self._steps: dict[Node, list[Step]] = defaultdict(list)  # by caller
        self._cut_short = False
        self._first_names = {call.other.name for call in find_callees(view, start)}

    def chains(self) -> Iterator[list[Step]]:
        shortest = None
        for length in count(1):
            # The last level is the largest by far, and only its part that the start may call is needed at once.
            level, self._frontier = list(self._frontier.values()), {}
            self._spread(filter(self._may_follow_start, level), length)
            self._cut_short = False
            for node in [node for node in self._steps if self._is_start(node)]:
                for chain in self._chains(node, length, {node}):
                    shortest = shortest or length
                    yield chain
            # Much longer chains are endless in number, and explain nothing.
            if length >= (shortest + 2 if shortest else MOST_STEPS):
                return
            self._spread(filterfalse(self._may_follow_start, level), length)
            if not (self._frontier or self._cut_short):
                return

    def _may_follow_start(self, function: Declaration) -> bool:
        """An override has the name of what it overrides, unless it is a destructor."""
        return function.name in self._first_names or function.kind not in (Kind.FUNCTION, Kind.METHOD)

    def _is_start(self, node: Node) -> bool:
        start = self._start
        return node[0] in start.symbols and (not start.span or node[1] == start.path or self._has_one_body(node[0]))

    def _has_one_body(self, symbol: Symbol) -> bool:
        return not any(d.is_definition and d.path == self._start.path for d in self._view.declarations(symbol))

    def _spread(self, callees: Iterable[Declaration], distance: int) -> None:
        for callee in callees:
            for call in find_callers(self._view, target_of(self._view, callee)):
                node = _node(call.other)
                if call.other.kind in FUNCTIONS:
                    self._steps[node].append(Step(call.other, callee, call))
                    if node not in self._distance:
                        self._distance[node], self._frontier[node] = distance, call.other

    def _chains(self, node: Node, length: int, visited: set[Node]) -> Iterator[list[Step]]:
        # A direct call is surer than one through a pointer.
        for step in sorted(self._steps[node], key=lambda step: (bool(step.call.via), step.call.rows[0][:2])):
            following = _node(step.callee)
            distance = self._distance[following]
            if not distance:
                yield from [[step]] if length == 1 else []
            elif following not in visited and distance < length:
                yield from ([step, *rest] for rest in self._chains(following, length - 1, visited | {following}))
            else:
                self._cut_short |= following not in visited


class Branch(NamedTuple):
    call: Call
    branches: list["Branch"]
    note: str = ""  # why it is not followed: "recursion", or "see above"


def call_tree(
    view: View, target: Target, depth: int, *, callers: bool, is_wanted: Callable[[str], bool]
) -> list[Branch]:
    """Each function is expanded once, so the tree's size is bounded by the number of calls."""
    find = find_callers if callers else find_callees
    expanded: dict[Node, int] = {}

    def grow(subject: Target, left: int, above: frozenset[Symbol]) -> list[Branch]:
        branches = []
        for call in (call for call in find(view, subject) if is_wanted(call.path)):
            node = _node(call.other)
            if call.other.symbol in above:
                branches.append(Branch(call, [], "recursion"))
            elif left > 1 and expanded.get(node, 0) >= left:
                branches.append(Branch(call, [], "see above"))
            elif left > 1:
                expanded[node] = left
                below = grow(target_of(view, call.other), left - 1, above | {call.other.symbol})
                expanded[node] = left if below else 0
                branches.append(Branch(call, below))
            else:
                branches.append(Branch(call, []))
        return branches

    return grow(target, depth, frozenset(target.symbols))
