"""Occurrences, grouped by file and then by the function around them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from xrefd.index.model import FUNCTIONS, KIND_MASK, Declaration, Role, Symbol
from xrefd.index.query.view import View
from xrefd.index.store.record import Record, Row

_scope_of = itemgetter(4)


class Group(NamedTuple):
    record: Record
    scope: int  # in `record`; 0 at file scope
    rows: list[Row]  # by position

    @property
    def name(self) -> str:
        return self.record.qualified_name(self.scope) if self.scope else ""

    @property
    def symbol(self) -> Symbol:
        return self.record.scope_symbol(self.scope)

    @property
    def declaration(self) -> Declaration | None:
        return self.record.declaration(self.scope) if self.scope else None


class FileUses(NamedTuple):
    path: str
    groups: list[Group]  # by their first rows
    is_merged: bool = False  # from several readings, so one position may be in two groups

    @property
    def wide(self) -> dict[int, bytes]:
        return self.groups[0].record.wide


class Tally(NamedTuple):
    uses: int
    functions: int
    files: int


class Collector:
    def __init__(self, view: View) -> None:
        self._view = view
        self._found: dict[bytes, list[tuple[Record, list[Row]]]] = defaultdict(list)

    def add(self, record: Record, rows: list[Row]) -> None:
        """`rows` are in the order of their positions."""
        if rows:
            self._found[record.raw_path].append((record, rows))

    def add_at(self, path: str, line: int, column: int, length: int, roles: int) -> None:
        """For a place that comes from no row, and so has its scope looked up."""
        if readings := self._view.readings(path):
            record, scope = self._view.scope_at(path, line, column) or (readings[0], 0)
            self.add(record, [(line, column, length, roles, scope)])

    def files(self) -> list[FileUses]:
        files = []
        for _, found in sorted(self._found.items()):
            record, rows = found[0]
            if len(found) > 1 or record.supplement:
                files.append(FileUses(record.path, self._merge(found), True))
                continue
            by_scope: dict[int, list[Row]] = {}
            for scope, run in groupby(rows, _scope_of):
                by_scope.setdefault(scope, []).extend(run)
            files.append(FileUses(record.path, [Group(record, *group) for group in by_scope.items()]))
        return files

    def _merge(self, found: list[tuple[Record, list[Row]]]) -> list[Group]:
        homes: dict[tuple[Symbol, int], tuple[Record, int]] = {}
        rows: dict[tuple[Symbol, int], dict[tuple[int, int], Row]] = defaultdict(dict)
        placed: dict[tuple[int, int], tuple[Record, int] | None] = {}
        for record, record_rows in found:
            for row in record_rows:
                position, home = row[:2], (record, row[4])
                if record.supplement:
                    if position not in placed:
                        placed[position] = self._view.scope_at(record.path, *position)
                    home = placed[position] or home
                key = (home[0].scope_symbol(home[1]), home[0].declared[home[1] - 1][4]) if home[1] else (0, 0)
                homes.setdefault(key, home)
                known = rows[key].get(position)
                rows[key][position] = _united(known, row) if known else row
        groups = [Group(*homes[key], sorted(found.values())) for key, found in rows.items()]
        return sorted(groups, key=lambda group: (group.rows[0][:2], group.name))


def _united(a: Row, b: Row) -> Row:
    # A doubt stands only if both readings have it.
    doubts = Role.CANDIDATE | Role.UNSPELLED
    return a[0], a[1], max(a[2], b[2]), (a[3] | b[3]) & ~doubts | a[3] & b[3] & doubts, a[4]


def keep_rows(files: Iterable[FileUses], is_wanted: Callable[[str, Group, Row], bool]) -> list[FileUses]:
    kept = []
    for file in files:
        groups = (
            group._replace(rows=[row for row in group.rows if is_wanted(file.path, group, row)])
            for group in file.groups
        )
        if nonempty := [group for group in groups if group.rows]:
            kept.append(file._replace(groups=nonempty))
    return kept


def tally(files: list[FileUses]) -> Tally:
    groups = [group for file in files for group in file.groups]
    functions = sum(1 for group in groups if group.scope and group.symbol & KIND_MASK in FUNCTIONS)
    return Tally(sum(len(group.rows) for group in groups), functions, len(files))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe(counts: Tally) -> str:
    return (
        f"{counted(counts.uses, 'use')} in {counted(counts.functions, 'function')} in {counted(counts.files, 'file')}"
    )


def each_place_once(file: FileUses) -> list[Group]:
    """A fragment that two functions include has its uses in both. A flat list shows them with the first."""
    if not file.is_merged:
        return file.groups
    first = {row[:2]: number for number, group in reversed(list(enumerate(file.groups))) for row in group.rows}
    return [
        group._replace(rows=[row for row in group.rows if first[row[:2]] == number])
        for number, group in enumerate(file.groups)
    ]
