"""Who calls a function, and what it calls."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from xrefd.index.model import (
    FUNCTIONS,
    KIND_MASK,
    VARIABLES,
    Declaration,
    Kind,
    Relation,
    Role,
    Span,
    Symbol,
    Trait,
)
from xrefd.index.query.names import meanings
from xrefd.index.query.references import find_references
from xrefd.index.query.symbols import Target, best_declaration, declarations_of, linked, transitively_linked, with_twins
from xrefd.index.query.uses import FileUses, Group
from xrefd.index.query.view import View
from xrefd.index.store.record import Record, Row


class Call(NamedTuple):
    """All calls between one pair of functions in one file."""

    other: Declaration  # the caller or the callee
    path: str  # of the call sites
    rows: list[Row]
    via: str = ""  # the function pointer that they go through


def target_of(view: View, function: Declaration) -> Target:
    return Target(function.name, with_twins(view, [function.symbol]), function.path, function.name_span)


def find_caller_groups(view: View, target: Target, only_in: str | None = None) -> Iterator[tuple[FileUses, str]]:
    """The call sites, each file with the pointer that its calls go through, if any."""
    is_macro = all(symbol & KIND_MASK == Kind.MACRO for symbol in target.symbols)
    yield from ((file, "") for file in find_references(view, target, Role.USE if is_macro else Role.CALL, only_in))
    functions = [symbol for symbol in target.symbols if symbol & KIND_MASK in FUNCTIONS]
    holders = {holder: path for function in functions for holder, path in _holders(view, function)}
    for holder, path in sorted(holders.items()):
        if pointer := best_declaration(view, holder, path):
            calls = find_references(view, Target(pointer.name, (holder,), path), Role.CALL, only_in)
            yield from ((file, pointer.qualified) for file in calls)


def _holders(view: View, function: Symbol) -> Iterator[tuple[Symbol, str]]:
    for record in view.index.records_linking(function).values():
        yield from ((holder, record.path) for holder in record.linked(function, Relation.STORED_IN, as_subject=True))


def find_callers(view: View, target: Target, only_in: str | None = None) -> list[Call]:
    return [
        Call(_caller(view, file, group), file.path, group.rows, via)
        for file, via in find_caller_groups(view, target, only_in)
        for group in file.groups
    ]


def _caller(view: View, file: FileUses, group: Group) -> Declaration:
    """Always in the file of the calls. For a fragment, or at file scope, it stands at the first of them."""
    declaration = group.declaration
    if declaration and not declaration.traits & Trait.BORROWED:
        return declaration
    line, column, length, _, _ = group.rows[0]
    span = Span(line, column, line, column + length)
    if declaration:
        return Declaration(declaration.symbol, declaration.qualified, declaration.traits, file.path, span, span)
    return Declaration(view.index.file_symbol(file.path), file.path.rpartition("/")[2], 0, file.path, span, span)


def find_callees(view: View, target: Target) -> list[Call]:
    """In the order of their first calls."""
    sites: dict[tuple[Symbol, str, str], dict[tuple[int, int], Row]] = defaultdict(dict)
    for path, symbol, row in _call_sites(view, target):
        for callee, via in _reached(view, symbol, path, row):
            sites[callee, path, via].setdefault(row[:2], row)
    calls: dict[object, Call] = {}
    for (callee, path, via), rows in sites.items():
        if other := best_declaration(view, callee, path):
            # The same function may be two symbols, as read from C and from C++.
            calls[other.path, other.name_span, other.qualified, path, via] = Call(
                other, path, sorted(rows.values()), via
            )
    return sorted(calls.values(), key=lambda call: (call.path, call.rows[0][:2], call.other.qualified))


def possible_callees(view: View, function: Declaration) -> Iterator[tuple[Declaration, str]]:
    """All that may count the function among their callers, and a few more. Each comes with the file of the call."""
    sites = _call_sites(view, target_of(view, function))
    called = {(callee, path) for path, named, row in sites for callee, _ in _reached(view, named, path, row)}
    for symbol, path in called:
        reached = view.remembered(("reached", symbol), partial(_bodies_reached, view, symbol))
        yield from ((callee, path) for callee in reached)


def _bodies_reached(view: View, symbol: Symbol) -> list[Declaration]:
    symbols = [*with_twins(view, [symbol]), *linked(view, symbol, Relation.SPECIALISES, as_subject=True)]
    symbols += transitively_linked(view, symbols, Relation.OVERRIDES, as_subject=False)
    found = (declarations_of(view, each) for each in symbols)
    return [d for each in found for d in [d for d in each if d.is_definition] or each if d.kind in FUNCTIONS]


def _call_sites(view: View, target: Target) -> Iterator[tuple[str, Symbol, Row]]:
    for symbol in target.symbols:
        bodies = list(_bodies(view, symbol))
        # Of several programs' main functions, the one that was asked about.
        if target.span and any(d.path == target.path for _, _, d in bodies):
            bodies = [body for body in bodies if body[2].path == target.path or body[2].traits & Trait.BORROWED]
        for record, scope, declaration in bodies:
            added = _instantiated_calls(view, declaration)
            resolved = {row[:2] for _, row in added}
            yield from ((record.path, callee, row) for callee, row in added)
            for callee, row in record.in_scope(scope):
                if row[3] & Role.CALL and not (row[3] & Role.CANDIDATE and row[:2] in resolved):
                    yield record.path, callee, row


def _bodies(view: View, symbol: Symbol) -> Iterator[tuple[Record, int, Declaration]]:
    for record in view.index.records_declaring(symbol).values():
        for scope in record.scopes_of(symbol):
            if (declaration := record.declaration(scope)).is_definition:
                yield record, scope, declaration


def _instantiated_calls(view: View, function: Declaration) -> list[tuple[Symbol, Row]]:
    def all_in_file() -> list[tuple[Symbol, Row]]:
        supplements = (record for record in view.index.records_of(function.path).values() if record.supplement)
        return list({found for record in supplements for found in record.occurrences() if found[1][3] & Role.CALL})

    start, end = function.extent[:2], function.extent[2:]
    return [found for found in view.remembered(("calls", function.path), all_in_file) if start <= found[1][:2] < end]


def _reached(view: View, symbol: Symbol, path: str, row: Row) -> Iterator[tuple[Symbol, str]]:
    kind = symbol & KIND_MASK
    if kind in VARIABLES:
        pointer = next(iter(declarations_of(view, symbol, path)), None)
        stored = linked(view, symbol, Relation.STORED_IN, as_subject=False, path=path) if pointer else []
        yield from ((function, pointer.qualified if pointer else "") for function in stored)
    elif kind == Kind.UNRESOLVED_NAME:
        name = view.line(path, row[0])[row[1] : row[1] + row[2]]
        yield from ((function, "") for function in meanings(view, symbol, name, path))
    else:
        yield symbol, ""


def is_callable(view: View, declaration: Declaration) -> bool:
    """Whether it has a place in a call hierarchy."""
    if declaration.kind in VARIABLES:
        target = Target(declaration.name, (declaration.symbol,), declaration.path)
        return bool(find_references(view, target, Role.CALL))
    return declaration.kind in FUNCTIONS or declaration.kind == Kind.MACRO


def function_around(view: View, path: str, line: int) -> Target | None:
    around = view.scope_at(path, line, len(view.line(path, line).rstrip()) - 1)
    function = around and around[0].declaration(around[1])
    return target_of(view, function) if function and function.kind in FUNCTIONS else None


def seen_from(view: View, path: str, calls: list[Call]) -> list[Call]:
    """One for each callee, with its sites in `path`. A call in an included fragment stands at the #include."""
    merged: dict[tuple[Declaration, str], list[Row]] = defaultdict(list)
    for call in calls:
        fragment = view.index.file_symbol(call.path)
        includes = (row for record in view.readings(path) for row in record.rows_of(fragment) if row[4])
        merged[call.other, call.via] += call.rows if call.path == path else islice(includes, 1)
    return [Call(other, path, sorted(set(rows)), via) for (other, via), rows in merged.items()]
