"""Chains and trees of calls."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate, islice
from typing import NamedTuple

from xrefd.index.model import FUNCTIONS, Declaration, Symbol, Trait
from xrefd.index.query.calls import Call, find_callees, find_callers, possible_callees, target_of
from xrefd.index.query.symbols import Target, best_declaration, declarations_of
from xrefd.index.query.view import View

MOST_STEPS = 32
_RECORDS_PER_BODY = 10  # reading the calls in one function takes as long as searching so many records for a callee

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
    """Spreads from both ends, always from the one that costs less.

    What a step is, only `find_callers` says. Those found from the start are guesses, which it confirms if a chain
    needs them.
    """

    def __init__(self, view: View, start: Target, end: Target) -> None:
        self._view = view
        self._ahead = self._starts = {_node(function): function for function in _bodies(view, start)}
        ends = (best_declaration(view, symbol, end.path) for symbol in end.symbols)
        self._behind = self._ends = {_node(function): function for function in ends if function}
        self._seen_ahead, self._seen_behind = set(self._ahead), set(self._behind)
        self._callers: dict[Node, set[Node]] = defaultdict(set)
        self._steps: dict[Node, dict[Node, list[Step]]] = defaultdict(dict)  # by caller and callee
        self._guesses: dict[Node, dict[Node, tuple[Declaration, set[str]]]] = defaultdict(dict)  # with the files
        self._distances: dict[Node, int] = {}  # to the end, by the steps known so far

    def chains(self) -> Iterator[list[Step]]:
        # Much longer chains than the shortest are endless in number, and explain nothing.
        longest = MOST_STEPS
        for length in range(1, MOST_STEPS + 1):
            if length > longest:
                return
            # After so many rounds, every step of every chain of this length is known.
            if self._ahead and self._behind:
                self._spread()
                self._measure()
            for start in self._starts:
                for chain in self._chains(start, length, {start}):
                    longest = min(longest, length + 2)
                    yield chain

    def _spread(self) -> None:
        index, budget = self._view.index, _RECORDS_PER_BODY * len(self._ahead)
        costs = accumulate(_RECORDS_PER_BODY + len(index.numbers_for(symbol)) for symbol, _ in self._behind)
        # An end may be a macro or a pointer, to which no guess leads.
        if any(cost > budget for cost in costs) and all(each.kind in FUNCTIONS for each in self._behind.values()):
            found = {_node(callee): callee for each in self._ahead.values() for callee in self._guess_callees(each)}
            self._ahead = {node: found[node] for node in found.keys() - self._seen_ahead}
            self._seen_ahead.update(found)
        else:
            found = {_node(caller): caller for each in self._behind.values() for caller in self._add_callers(each)}
            self._behind = {node: found[node] for node in found.keys() - self._seen_behind}
            self._seen_behind.update(found)

    def _guess_callees(self, caller: Declaration) -> Iterator[Declaration]:
        self._view.checkpoint()
        node = _node(caller)
        for callee, path in possible_callees(self._view, caller):
            self._guesses[node].setdefault(_node(callee), (callee, set()))[1].add(path)
            self._callers[_node(callee)].add(node)
            yield callee

    def _add_callers(self, callee: Declaration) -> Iterator[Declaration]:
        steps = defaultdict(list)
        for call in find_callers(self._view, target_of(self._view, callee)):
            if call.other.kind in FUNCTIONS:
                caller = _home(self._view, call.other)
                steps[_node(caller)].append(Step(call.other, callee, call))
                yield caller
        for node, found in steps.items():
            self._steps[node][_node(callee)] = found
        self._callers[_node(callee)].update(steps)

    def _measure(self) -> None:
        distances = self._distances = dict.fromkeys(self._ends, 0)
        reached = list(distances)
        for node in reached:  # grows as it is walked
            new = self._callers[node] - distances.keys()
            distances.update(dict.fromkeys(new, distances[node] + 1))
            reached += new

    def _steps_from(self, node: Node, farthest: int) -> list[Step]:
        """To the functions that are no farther than that from the end."""
        steps, guesses, distances = self._steps[node], self._guesses[node], self._distances
        near = [each for each in steps.keys() | guesses.keys() if distances.get(each, MOST_STEPS) <= farthest]
        for following in [each for each in near if each not in steps]:
            callee, paths = guesses[following]
            calls = (call for path in paths for call in find_callers(self._view, target_of(self._view, callee), path))
            steps[following] = [Step(call.other, callee, call) for call in calls if call.other.symbol == node[0]]
            if not steps[following]:  # or the search would try every way to this step
                self._callers[following].discard(node)
                self._measure()
        # A direct call is surer than one through a pointer.
        found = (step for following in sorted(near) for step in steps[following])
        return sorted(found, key=lambda step: (bool(step.call.via), step.call.rows[0][:2]))

    def _chains(self, node: Node, length: int, visited: set[Node]) -> Iterator[list[Step]]:
        self._view.checkpoint()
        for step in self._steps_from(node, length - 1):
            following = _node(step.callee)
            if following in self._ends:
                yield from [[step]] if length == 1 else []
            elif following not in visited:
                yield from ([step, *rest] for rest in self._chains(following, length - 1, visited | {following}))


def _bodies(view: View, function: Target) -> list[Declaration]:
    """Of several programs' main functions, the one that was asked about."""
    found = [d for symbol in function.symbols for d in declarations_of(view, symbol, function.path) if d.is_definition]
    return [each for each in found if function.span and each.path == function.path] or found


def _home(view: View, caller: Declaration) -> Declaration:
    """For calls in an included fragment, the function in the file that includes it."""
    return (best_declaration(view, caller.symbol) if caller.traits & Trait.BORROWED else None) or caller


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
