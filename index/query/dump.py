"""The whole index as text, in an order that does not depend on how it was built."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from xrefd.index.model import Relation, Role, Symbol, Trait, kind_of, role_names
from xrefd.index.query.inactive import never_compiled
from xrefd.index.store.record import Record
from xrefd.index.store.snapshot import Snapshot


def dump(index: Snapshot) -> Iterator[str]:
    """For each file, the union of its records. A symbol is shown by its number, with its name where it is declared."""
    for path in sorted(entry.path for entry in index.files()):
        yield f"file {path} {index.file_symbol(path):016x}"
        yield from _lines(list(index.records_of(path).values()))


def _lines(records: list[Record]) -> Iterator[str]:
    occurrences: dict[tuple[int, int, int, Symbol], int] = defaultdict(int)
    scopes = defaultdict(set)
    for record in records:
        names = ["", *(declaration.qualified for declaration in record.declarations())]
        for symbol, (line, column, length, roles, scope) in record.occurrences():
            occurrences[line, column, length, symbol] |= roles
            scopes[line, column].add(names[scope])
    for (line, column, length, symbol), roles in sorted(occurrences.items()):
        words = role_names(roles) + ["candidate"] * bool(roles & Role.CANDIDATE)
        where = "".join(f" in {name}" for name in sorted(scopes[line, column]) if name)
        yield f"  {line + 1}:{column + 1}+{length} {_show(symbol)} {','.join(words) or 'use'}{where}"
    yield from _sorted_set(
        f"  declares {_show(d.symbol)} {d.qualified} {d.extent.line + 1}-{d.extent.end_line + 1} traits={d.traits}"
        for record in records
        for d in record.declarations()
        if not d.traits & Trait.BORROWED
    )
    links = (link for record in records for link in record.unpack().links)
    yield from _sorted_set(f"  {_show(a)} {Relation(relation).name.lower()} {_show(b)}" for relation, a, b in links)
    yield from _sorted_set(f"  inactive {first + 1}-{end}" for first, end in never_compiled(records))


def _show(symbol: Symbol) -> str:
    return f"{kind_of(symbol).name.lower()}:{symbol:016x}"


def _sorted_set(lines: Iterable[str]) -> list[str]:
    return sorted(set(lines))
