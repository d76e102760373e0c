"""Every occurrence of a symbol, including those that reach it through a base class, a template or a macro."""

from collections.abc import Iterable, Iterator

from xrefd.index.commands.languages import is_source
from xrefd.index.model import (
    KIND_MASK,
    LOCALS,
    NAME_SHIFT,
    Declaration,
    Kind,
    Relation,
    Role,
    Symbol,
    encode,
    make_symbol,
)
from xrefd.index.query.names import is_visible, macros_naming, macros_reaching, unresolved_names
from xrefd.index.query.pasting import find_pasted
from xrefd.index.query.symbols import Target, declarations_named, linked, records_for, transitively_linked
from xrefd.index.query.uses import Collector, FileUses
from xrefd.index.query.view import View
from xrefd.index.store.record import Record, Row

ANY = Role.USE | Role.DECLARES

Found = Iterator[tuple[Record, list[Row]]]


def find_references(view: View, target: Target, roles: int = ANY, only_in: str | None = None) -> list[FileUses]:
    """The occurrences that have at least one of the roles; with `only_in`, those in that file."""
    collector, resolved = Collector(view), _Resolved(view)
    methods = [symbol for symbol in target.symbols if symbol & KIND_MASK in (Kind.METHOD, Kind.DESTRUCTOR)]
    overridden = transitively_linked(view, methods, Relation.OVERRIDES, as_subject=True)
    for symbol in (*target.symbols, *overridden, *_specialisations(view, target)):
        is_own = symbol in target.symbols
        for record, rows in _occurrences(view, symbol, target, only_in):
            if not is_own:
                rows = [row for row in rows if row[3] & (Role.USE | Role.DIRECT) == Role.USE]
            if roles != ANY:
                rows = [row for row in rows if row[3] & roles]
            if symbol & KIND_MASK != Kind.FUNCTION:
                rows = resolved.without_ruled_out(record, symbol, rows)
            collector.add(record, rows)
    for record, symbol, rows in _by_name(view, target, only_in) if roles & ~Role.DECLARES else ():
        if only_in in (None, record.path):
            collector.add(record, resolved.without_ruled_out(record, symbol, [row for row in rows if row[3] & roles]))
    return collector.files()


def _specialisations(view: View, target: Target) -> list[Symbol]:
    """A call of one is a call of its template too. For a class, the index records both."""
    templates = (s for s in target.symbols if s & KIND_MASK in (Kind.FUNCTION, Kind.METHOD))
    found = (each for template in templates for each in linked(view, template, Relation.SPECIALISES, as_subject=False))
    return [symbol for symbol in found if symbol not in target.symbols]


def _occurrences(view: View, symbol: Symbol, target: Target, only_in: str | None) -> Found:
    records = view.index.records_of(only_in) if only_in else records_for(view, symbol, target.path)
    for number in _in_other_programs(view, symbol, target, records):
        del records[number]
    for record in records.values():
        view.checkpoint()
        yield record, record.rows_of(symbol)


def _in_other_programs(view: View, symbol: Symbol, target: Target, records: dict[int, Record]) -> set[int]:
    """Two programs may each have a `struct options` or a `main`. Leave out what only the other one contains."""
    if not target.span or not target.path or symbol & KIND_MASK in (Kind.NAMESPACE, Kind.MACRO, *LOCALS):
        return set()
    declarations = view.declarations(symbol)
    defining = {declaration.path for declaration in declarations if declaration.is_definition}
    # A declaration that they share makes them versions of one thing.
    if len(defining) < 2 or any(declaration.path not in defining for declaration in declarations):
        return set()
    own = {path for path in defining if view.are_read_together(path, target.path)}
    own_units = frozenset().union(*map(view.units_reading, own))
    rivals = [units for units in map(view.units_reading, defining - own) if own and units.isdisjoint(own_units)]
    other_units = frozenset().union(*rivals)
    suspects = {number for unit in other_units for number in records.keys() & view.index.parts_of(unit)}
    for unit in set(view.index.units_having(suspects)) - other_units:
        suspects.difference_update(view.index.parts_of(unit))
    return suspects


class _Resolved:
    """Where instantiations have settled what an overloaded name means."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._places: dict[int, set[tuple[bytes, int, int]]] = {}

    def without_ruled_out(self, record: Record, symbol: Symbol, rows: list[Row]) -> list[Row]:
        """Drop the candidates for calls that were resolved. If it was to this symbol, a supplement says so."""
        if symbol & KIND_MASK == Kind.MACRO_NAME or not any([row[3] & Role.CANDIDATE for row in rows]):  # noqa: C419
            return rows
        places = self._of(symbol >> NAME_SHIFT)
        return [row for row in rows if not row[3] & Role.CANDIDATE or (record.raw_path, *row[:2]) not in places]

    def _of(self, name: int) -> set[tuple[bytes, int, int]]:
        if name not in self._places:
            records = self._view.index.records_named(name, declaring=False).values()
            self._places[name] = {
                (record.raw_path, row[0], row[1])
                for record in records
                for symbol in (record.symbols_named(name) if record.supplement else ())
                for row in record.rows_of(symbol)
            }
        return self._places[name]


def _by_name(view: View, target: Target, only_in: str | None) -> Iterator[tuple[Record, Symbol, list[Row]]]:
    for symbol in target.symbols:
        declarations = view.declarations(symbol) if symbol & KIND_MASK <= Kind.MACRO else []
        if not declarations:
            continue
        name, is_macro = encode(declarations[0].name), symbol & KIND_MASK == Kind.MACRO
        body_name = make_symbol(Kind.BODY_NAME, name)
        for bare in {make_symbol(Kind.MACRO_NAME, name), body_name} if is_macro else unresolved_names(declarations[0]):
            for record, rows in _rows(view, bare, only_in):
                if _may_mean(view, declarations, record.path):
                    yield record, bare, _that_can_mean(symbol, record, rows)
        for record, rows in find_pasted(view, name) if is_macro else ():
            if _may_mean(view, declarations, record.path):
                yield record, symbol, rows
        for record, rows in () if is_macro else _in_macro_bodies(view, symbol, body_name, only_in):
            yield record, body_name, rows


def _that_can_mean(symbol: Symbol, record: Record, rows: list[Row]) -> list[Row]:
    if symbol & KIND_MASK == Kind.MACRO:  # it does not expand inside itself
        return [row for row in rows if record.scope_symbol(row[4]) != symbol]
    return [row for row in rows if not row[3] & Role.CALL] if symbol & KIND_MASK == Kind.ENUMERATOR else rows


def _rows(view: View, symbol: Symbol, only_in: str | None) -> Found:
    records = (view.index.records_of(only_in) if only_in else view.index.records_with(symbol)).values()
    return ((record, rows) for record in records if (rows := record.rows_of(symbol)))


def _may_mean(view: View, declarations: Iterable[Declaration], path: str) -> bool:
    for declaration in declarations:
        # `#ifdef HAVE_X` is about a header's HAVE_X even in a unit that lacks it, unless there is another.
        is_sole_macro = declaration.kind == Kind.MACRO and _is_sole_shared_macro(view, declaration)
        if is_sole_macro or is_visible(view, declaration, path):
            return True
    return False


def _is_sole_shared_macro(view: View, macro: Declaration) -> bool:
    def compute() -> bool:
        namesakes = {d.symbol for d in declarations_named(view, macro.name) if d.kind == Kind.MACRO}
        return len(namesakes) == 1 and not is_source(macro.path)

    return view.remembered(("sole", macro.symbol), compute)


def _in_macro_bodies(view: View, symbol: Symbol, body_name: Symbol, only_in: str | None) -> Found:
    """The name in `#define LOG(x) write(x)` counts if an expansion of LOG did give this symbol."""
    expanders = None
    for record, rows in _rows(view, body_name, only_in):
        expanders = macros_naming(view, symbol) if expanders is None else expanders
        if not expanders:
            return
        yield record, [row for row in rows if _is_reached(view, record.scope_symbol(row[4]), expanders)]


def _is_reached(view: View, macro: Symbol, expanders: set[int]) -> bool:
    return macro >> NAME_SHIFT in expanders or not expanders.isdisjoint(macros_reaching(view, macro))
