"""Differences in macros that a plain parse has shown to stay inside the bodies of one header's functions.

Linux's segment.h passes X86_FEATURE_RDPID to a macro that makes a string of it, and a quarter of the units have not
defined it by then. They need another record of that header, but no other layer.
"""

from collections.abc import Hashable

from xrefd.index.layers.layer import Trace, Visit
from xrefd.index.layers.replay import Conflict, lowest
from xrefd.index.model import Kind
from xrefd.index.store.record import decode_record


class Question(Conflict):
    """A plain parse of this unit would tell whether others like it can keep their layers."""

    def __init__(self, reason: str, causes: dict[Hashable, Visit]) -> None:
        super().__init__(0, reason)
        self.causes = causes


class Variants:
    def __init__(self) -> None:
        self._records: dict[Hashable, bytes] = {}  # by cause; empty if the difference may reach further

    def settle(self, conflicts: list[Conflict]) -> dict[int, bytes]:
        """The records that replace those with these keys. Raises a Conflict unless that settles them all."""
        causes = {conflict.cause[1]: conflict.cause[0] for conflict in conflicts if conflict.cause}
        is_one_each = len({visit.path for visit in causes.values()}) == len(causes)
        if not is_one_each or not all(each.cause and self._records.get(each.cause[1], True) for each in conflicts):
            raise lowest(conflicts)
        if unknown := {cause: visit for cause, visit in causes.items() if cause not in self._records}:
            raise Question(str(lowest(conflicts)), unknown)
        return {visit.key: self._records[cause] for cause, visit in causes.items()}

    def learn(self, question: Question, plain: Trace) -> None:
        for cause, layered in question.causes.items():
            visits = [visit for visit in plain.visits if visit.path == layered.path]
            is_confined = len(visits) == 1 and _seen_from_outside(visits[0]) == _seen_from_outside(layered)
            self._records[cause] = visits[0].record if is_confined else b""


def _seen_from_outside(visit: Visit) -> object:
    record = decode_record(visit.record)
    functions = {scope for scope, each in enumerate(record.declarations(), 1) if each.kind == Kind.FUNCTION}
    outside = [(symbol, row) for symbol, row in record.occurrences() if row[4] not in functions]
    return record.declarations(), record.inactive, outside, [include.target for include in visit.includes]
