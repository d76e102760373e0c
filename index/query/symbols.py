"""What a question is about, and where its symbols are declared."""

from collections.abc import Iterable
from typing import NamedTuple

from xrefd.index.model import (
    BARE_NAMES,
    KIND_MASK,
    LOCALS,
    NAME_SHIFT,
    Declaration,
    Kind,
    Relation,
    Role,
    Span,
    Symbol,
    Trait,
    encode,
    kind_of,
    name_hash,
)
from xrefd.index.query.view import View
from xrefd.index.store.record import Record


class Target(NamedTuple):
    """What a question is about."""

    name: str
    symbols: tuple[Symbol, ...]  # several for overloads, or where configurations disagree
    path: str | None = None  # where it was asked, if at a position
    span: Span | None = None
    roles: int = 0


def records_for(view: View, symbol: Symbol, path: str | None) -> dict[int, Record]:
    records = view.index.records_with(symbol)
    if path and symbol & KIND_MASK in LOCALS:
        records |= view.index.records_of(path)
    return records


def declarations_of(view: View, symbol: Symbol, path: str | None = None) -> list[Declaration]:
    """In the order of their places. `path` is needed for a local."""
    if symbol & KIND_MASK == Kind.FILE:
        file, top = view.index.path_named(symbol), Span(0, 0, 0, 0)
        return [Declaration(symbol, file.rpartition("/")[2], Trait.DEFINITION, file, top, top)] if file else []
    if symbol & KIND_MASK in LOCALS:
        found = [local for record in records_for(view, symbol, path).values() for local in _local(view, record, symbol)]
    else:
        found = view.declarations(symbol)
    unique = {(declaration.path, declaration.name_span): declaration for declaration in found}
    return [unique[place] for place in sorted(unique)]


def _local(view: View, record: Record, symbol: Symbol) -> Iterable[Declaration]:
    """Locals are too many to store with names, and their text has those."""
    for line, column, length, roles, _ in record.rows_of(symbol):
        if roles & Role.DEFINITION:
            span, name = Span(line, column, line, column + length), view.line(record.path, line)[column:][:length]
            yield Declaration(symbol, name, Trait.DEFINITION, record.path, span, span)


def best_declaration(view: View, symbol: Symbol, path: str | None = None) -> Declaration | None:
    """A definition if there is one, and of several the one in `path`."""
    found = declarations_of(view, symbol, path)
    found = one_offer(view, [each for each in found if each.is_definition]) or found
    return min(found, key=lambda each: each.path != path, default=None)


def one_offer(view: View, found: list[Declaration]) -> list[Declaration]:
    """System headers repeat a definition, or have a fallback for it. The first stands for those that read alike."""
    if firm := [each for each in found if not each.traits & Trait.OFFERED]:
        return firm
    offers = sorted(found, key=lambda each: (each.path, each.name_span))
    texts = [view.line(each.path, each.name_span.line).replace("#", "").split() for each in offers]
    taken = [text for each, text in zip(offers, texts, strict=True) if _is_compiled(view, each)]
    return [each for each, text in zip(offers, texts, strict=True) if text in taken or not taken][:1]


def _is_compiled(view: View, declaration: Declaration) -> bool:
    line = declaration.name_span.line
    return not all(any(a <= line < b for a, b in record.inactive) for record in view.readings(declaration.path))


def with_twins(view: View, symbols: Iterable[Symbol]) -> tuple[Symbol, ...]:
    """Add what the same declaration is in other readings of its file: as C and as C++, or with other flags."""
    found = dict.fromkeys(symbols)
    for symbol in [s for s in found if kind_of(s) not in {*BARE_NAMES, *LOCALS, Kind.NAMESPACE, Kind.FILE}]:
        for declaration in view.declarations(symbol):
            readings = view.readings(declaration.path)
            for record in readings if len(readings) > 1 else ():
                found.update(dict.fromkeys(_twins(record, declaration)))
    return tuple(found)


def _twins(record: Record, declaration: Declaration) -> Iterable[Symbol]:
    symbol, (line, column, *_) = declaration.symbol, declaration.name_span
    if record.place_of(symbol) >= 0:
        return
    for other in record.symbols_named(symbol >> NAME_SHIFT):
        if other & KIND_MASK == symbol & KIND_MASK:
            for twin in map(record.declaration, record.scopes_of(other)):
                # An X-macro list declares A::x in one reading and B::x in the next. C has no nested names.
                names = sorted((twin.qualified, declaration.qualified), key=len)
                if twin.name_span[:2] == (line, column) and f"::{names[1]}".endswith(f"::{names[0]}"):
                    yield other


def declarations_named(view: View, name: str) -> list[Declaration]:
    """Of every symbol with this unqualified name."""
    hashed = name_hash(encode(name))
    records = view.index.records_named(hashed, declaring=True).values()
    scopes = (
        (record, scope) for record in records for s in record.symbols_named(hashed) for scope in record.scopes_of(s)
    )
    found = (record.declaration(scope) for record, scope in scopes)
    return [each for each in found if each.name == name and not each.traits & Trait.BORROWED]


def linked(
    view: View, symbol: Symbol, relation: Relation, *, as_subject: bool, path: str | None = None
) -> list[Symbol]:
    """The symbols at the other end of the relation."""
    records = records_for(view, symbol, path) if symbol & KIND_MASK in LOCALS else view.index.records_linking(symbol)
    return list(
        {other: None for record in records.values() for other in record.linked(symbol, relation, as_subject=as_subject)}
    )


def transitively_linked(view: View, symbols: Iterable[Symbol], relation: Relation, *, as_subject: bool) -> list[Symbol]:
    """Nearest first, and without the symbols themselves."""
    found = list(symbols)
    seen, given = set(found), len(found)
    for symbol in found:  # grows as it is walked
        new = [other for other in linked(view, symbol, relation, as_subject=as_subject) if other not in seen]
        seen.update(new)
        found += new
    return found[given:]
