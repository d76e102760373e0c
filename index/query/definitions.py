"""Where a name leads: to its definition, its declarations, its type, or what implements it."""

from collections.abc import Iterable

from xrefd.index.model import KIND_MASK, TYPES, VARIABLES, Declaration, Kind, Relation, Role, Symbol
from xrefd.index.query.symbols import Target, declarations_of, linked, one_offer, transitively_linked
from xrefd.index.query.view import View


def find_definitions(view: View, target: Target) -> list[Declaration]:
    """From a definition itself, its declarations."""
    is_on_definition = target.roles & Role.DEFINITION and not target.roles & Role.USE
    if is_on_definition and (declarations := _unique(_all(view, target.symbols, target, definitions=False))):
        return declarations
    return _definitions(view, target.symbols, target)


def find_bodies(view: View, target: Target) -> list[Declaration]:
    """The definitions, wherever the question was asked."""
    return _definitions(view, target.symbols, target)


def find_neighbours(view: View, target: Target, relation: Relation, *, as_subject: bool) -> list[Declaration]:
    """The definitions of the symbols one step away."""
    others = [other for symbol in target.symbols for other in linked(view, symbol, relation, as_subject=as_subject)]
    return _definitions(view, others, Target("", ()))


def find_declarations(view: View, target: Target) -> list[Declaration]:
    found = _all(view, target.symbols, target, definitions=False)
    return _unique(_in_own_unit(view, found, target, same_file_first=False)) or _definitions(
        view, target.symbols, target
    )


def find_type_definitions(view: View, target: Target) -> list[Declaration]:
    types: list[Symbol] = []
    for symbol in target.symbols:
        own = linked(view, symbol, Relation.HAS_TYPE, as_subject=True, path=target.path)
        types += own or ([symbol] if symbol & KIND_MASK in TYPES else [])
    return _definitions(view, types, target)


def find_implementations(view: View, target: Target) -> list[Declaration]:
    """Derived classes, overrides, or the functions stored in a pointer."""
    relations = (Relation.DERIVES_FROM, Relation.OVERRIDES, Relation.STORED_IN)
    return [declaration for relation in relations for declaration in find_related(view, target, relation)]


def find_related(view: View, target: Target, relation: Relation) -> list[Declaration]:
    """The subjects that have the target as their object, however indirectly."""
    if relation == Relation.STORED_IN:
        holders = [symbol for symbol in target.symbols if symbol & KIND_MASK in VARIABLES]
        symbols = [s for holder in holders for s in linked(view, holder, relation, as_subject=False, path=target.path)]
    else:
        kinds = (Kind.CLASS,) if relation == Relation.DERIVES_FROM else (Kind.METHOD, Kind.DESTRUCTOR)
        bases = [symbol for symbol in target.symbols if symbol & KIND_MASK in kinds]
        symbols = transitively_linked(view, bases, relation, as_subject=False)
    return _definitions(view, symbols, Target("", ()))


def _all(view: View, symbols: Iterable[Symbol], target: Target, *, definitions: bool) -> list[Declaration]:
    found = (declaration for symbol in symbols for declaration in declarations_of(view, symbol, target.path))
    return [declaration for declaration in found if declaration.is_definition == definitions]


def _definitions(view: View, symbols: Iterable[Symbol], target: Target) -> list[Declaration]:
    """A symbol that has none, such as a library's function, leads to its declarations."""
    found: list[Declaration] = []
    for symbol in symbols:
        own = _all(view, [symbol], target, definitions=True) or _all(view, [symbol], target, definitions=False)
        found += one_offer(view, _in_own_unit(view, own, target, same_file_first=True))
    # One configuration may define what another only declares.
    defined = {declaration.qualified for declaration in found if declaration.is_definition}
    return _unique(d for d in found if d.is_definition or d.qualified not in defined or not target.span)


def _in_own_unit(view: View, found: list[Declaration], target: Target, *, same_file_first: bool) -> list[Declaration]:
    if len(found) < 2 or target.path is None or target.span is None:
        return found
    here = [declaration for declaration in found if declaration.path == target.path and same_file_first]
    if here and here[0].kind == Kind.MACRO:  # it may be defined anew further down
        return [declaration for declaration in here if declaration.name_span <= target.span][-1:] or here
    units = view.units_reading(target.path)
    # A header that several units read leads to the definitions of all of them, but only if each has its own.
    own = [declaration for declaration in found if not units.isdisjoint(view.units_reading(declaration.path))]
    covered = frozenset().union(*(view.units_reading(declaration.path) for declaration in own))
    return here or (own if own and units <= covered else found)


def _unique(declarations: Iterable[Declaration]) -> list[Declaration]:
    by_place = {(declaration.path, declaration.name_span): declaration for declaration in declarations}
    return [by_place[place] for place in sorted(by_place)]
