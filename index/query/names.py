"""Which symbols a bare name stands for: see BARE_NAMES in xrefd.index.model."""

from collections.abc import Iterable

from xrefd.index.model import (
    KIND_MASK,
    NAME_SHIFT,
    Declaration,
    Kind,
    Relation,
    Symbol,
    Trait,
    encode,
    make_symbol,
    name_hash,
    unresolved_symbol,
)
from xrefd.index.query.symbols import declarations_named, linked
from xrefd.index.query.view import View

_NEVER_EXTERNAL = (Kind.MACRO, Kind.TYPEDEF, Kind.ENUMERATOR)


def unresolved_names(declaration: Declaration) -> set[Symbol]:
    """The ways in which it may be named where libclang does not say what the name means."""
    name, namespace = encode(declaration.name), encode(declaration.owner.rpartition("::")[2])
    if declaration.traits & (Trait.MEMBER | Trait.IN_FUNCTION):
        return set()
    if declaration.kind in (Kind.FUNCTION, Kind.VARIABLE, Kind.ENUMERATOR):
        return {unresolved_symbol(name, b""), unresolved_symbol(name, namespace)}
    # A typedef that a using-declaration has brought out of its namespace, or into one.
    return {unresolved_symbol(name, b"typename")} if declaration.kind == Kind.TYPEDEF else set()


def is_visible(view: View, declaration: Declaration, path: str) -> bool:
    """Whether a bare name in `path` can mean this declaration."""
    is_private = declaration.traits & Trait.INTERNAL or declaration.kind in _NEVER_EXTERNAL
    return not is_private or view.are_read_together(declaration.path, path)


def meanings(view: View, symbol: Symbol, name: str, path: str, macro_around: Symbol = 0) -> list[Symbol]:
    """What the bare name `symbol`, written in `path`, may mean."""
    kind = symbol & KIND_MASK
    named = [d for d in declarations_named(view, name) if kind != Kind.BODY_NAME or d.symbol != macro_around]
    if kind == Kind.UNRESOLVED_NAME:
        fitting = [d for d in named if symbol in unresolved_names(d) and is_visible(view, d, path)]
        return _symbols([d for d in fitting if d.kind != Kind.ENUMERATOR] or fitting)
    macros = [declaration for declaration in named if declaration.kind == Kind.MACRO]
    found = _symbols(macro for macro in macros if is_visible(view, macro, path))
    if kind == Kind.BODY_NAME:
        expanders = macros_reaching(view, macro_around)
        found += [each for each in _symbols(named) if not expanders.isdisjoint(macros_naming(view, each))]
    if found or kind == Kind.MACRO_NAME:
        return found or _symbols(macros)
    # No expansion tells, so the name alone has to.
    visible = [declaration for declaration in named if is_visible(view, declaration, path)]
    return _symbols([d for d in visible if d.kind != Kind.CONSTRUCTOR] or named)


def _symbols(declarations: Iterable[Declaration]) -> list[Symbol]:
    return list(dict.fromkeys(declaration.symbol for declaration in declarations))


def macros_naming(view: View, symbol: Symbol) -> set[int]:
    """The name hashes of the macros whose expansion gave a use of the symbol."""
    subjects = [symbol, *(bare for each in view.declarations(symbol)[:1] for bare in unresolved_names(each))]
    return {
        macro >> NAME_SHIFT for each in subjects for macro in linked(view, each, Relation.NAMED_BY, as_subject=True)
    }


def macros_reaching(view: View, macro: Symbol) -> set[int]:
    """The name hashes of the macro and of all macros whose expansion may lead to it."""
    return view.remembered(("reaching", macro), lambda: _macros_reaching(view, macro))


def _macros_reaching(view: View, macro: Symbol) -> set[int]:
    names = [declaration.name for declaration in view.declarations(macro)[:1]]
    seen = set(names)
    for name in names:  # grows as it is walked
        word = make_symbol(Kind.BODY_NAME, encode(name))
        for record in view.index.records_with(word).values():
            new = {record.qualified_name(row[4]) for row in record.rows_of(word) if row[4]} - seen
            seen |= new
            names += new
    return {name_hash(encode(name)) for name in seen}
