"""Conflicts that a sound parse has shown to be harmless, so that the next unit to have them keeps its layers.

Most overloads that might win a call do not. And in C, some macros change only the bodies of one header's functions:
Linux's segment.h makes a string of X86_FEATURE_RDPID, which a quarter of the units have not defined by then. Those
need another record of that header, but no other layer.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from xrefd.index.board import Board
from xrefd.index.layers.layer import LAYER_SUFFIX, Trace, Visit
from xrefd.index.layers.replay import Conflict, lowest
from xrefd.index.model import KIND_MASK, Kind, encode
from xrefd.index.source import digest
from xrefd.index.store.record import decode_record

_HARMLESS, _HARMFUL = b"=", b"!"  # any other verdict is the record that takes the reading's place


class _Case(NamedTuple):
    """Conflicts that stand or fall together."""

    key: int
    visit: Visit
    is_about_macros: bool
    conflicts: list[Conflict]


class Doubt(Conflict):
    """Some of the conflicts are new. Pass this to `learn` once the unit has had a sound parse."""

    def __init__(self, cases: list[_Case], certain: list[Conflict], traces: list[Trace]) -> None:
        first = lowest([*certain, *(conflict for case in cases for conflict in case.conflicts)])
        super().__init__(first.depth, str(first))
        self.cases, self.traces = cases, traces
        self.certain = lowest(certain) if certain else None


class Verdicts:
    def __init__(self, board: Board) -> None:
        self._board = board

    def settle(self, conflicts: list[Conflict], traces: list[Trace], language: str) -> dict[int, bytes]:
        """The records that replace those with these keys. Raises a Conflict unless that settles them all."""
        # In C++, a macro can change a type or a constant, and through that what other files call.
        tried = [each for each in conflicts if each.cause and (language == "c" or not each.cause.is_about_macros)]
        certain, new, replacements = list(set(conflicts).difference(tried)), [], {}
        for case in _cases(tried, traces[0].visits[0].key):
            verdict = self._board.get(case.key)
            if verdict is None:
                new.append(case)
            elif verdict == _HARMFUL:
                certain += case.conflicts
            elif verdict != _HARMLESS:
                replacements[case.visit.key] = verdict
        if new:
            raise Doubt(new, certain, traces)
        if certain:
            raise lowest(certain)
        return replacements

    def learn(self, doubt: Doubt, sound: list[Trace], replacements: dict[int, bytes], language: str) -> None:
        before, after = _records(doubt.traces, {}), _records(sound, replacements)
        changed = {path for path in before.keys() | after.keys() if before[path] != after[path]}
        confined = {path for path in changed if language == "c" and _is_confined(before[path], after[path])}
        has_spread = changed != confined
        has_culprit = doubt.certain or any(case.visit.path in changed - confined for case in doubt.cases)
        for case in doubt.cases:
            path = case.visit.path
            if path in confined and case.is_about_macros and not has_spread:
                self._board.put(case.key, after[path][0])
            elif path in changed or (has_spread and not has_culprit):
                self._board.put(case.key, _HARMFUL)
            elif not has_spread:
                self._board.put(case.key, _HARMLESS)


def _cases(conflicts: list[Conflict], base: int) -> Iterator[_Case]:
    """Each rival has to beat what was found, so it is judged alone. Macros act together.

    A verdict holds for one lowest layer, and so for one set of flags and no longer than the headers stay as they are.
    """
    groups, details = defaultdict(list), defaultdict(set)
    for conflict in conflicts:
        if cause := conflict.cause:
            group = cause.visit.key, "" if cause.is_about_macros else cause.detail
            groups[group].append(conflict)
            details[group].add(cause.detail)
    for group, members in groups.items():
        if cause := members[0].cause:
            key = digest(encode(repr((base, cause.visit.key, sorted(details[group])))))
            yield _Case(key, cause.visit, cause.is_about_macros, members)


def _records(traces: list[Trace], replacements: dict[int, bytes]) -> dict[str, list[bytes]]:
    """By path. Those of system headers depend on their order, which does no harm."""
    found = defaultdict(list)
    for visit in (visit for trace in traces for visit in trace.visits):
        if not visit.system and not visit.path.endswith(LAYER_SUFFIX):
            found[visit.path].append(replacements.get(visit.key, visit.record))
    return defaultdict(list, {path: sorted(records) for path, records in found.items()})


def _is_confined(before: list[bytes], after: list[bytes]) -> bool:
    return len(before) == len(after) == 1 and _seen_from_outside(before[0]) == _seen_from_outside(after[0])


def _seen_from_outside(data: bytes) -> object:
    record = decode_record(data)
    functions = {scope for scope, each in enumerate(record.declarations(), 1) if each.kind == Kind.FUNCTION}
    outside = [(s, row) for s, row in record.occurrences() if row[4] not in functions or s & KIND_MASK == Kind.FILE]
    return record.declarations(), record.inactive, outside
