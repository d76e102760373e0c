"""The project's symbols that nothing uses."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from xrefd.index.model import KIND_MASK, Declaration, Kind, Relation, Role, Symbol, Trait
from xrefd.index.query.calls import target_of
from xrefd.index.query.hover import signature_of
from xrefd.index.query.inactive import unconfirmed_places, unlisted_words
from xrefd.index.query.outline import declarations_in
from xrefd.index.query.references import find_references
from xrefd.index.query.symbols import declarations_of, linked, transitively_linked
from xrefd.index.query.view import View
from xrefd.index.store.record import Record

_ENTRY_POINTS = re.compile(r"w?main|w?WinMain|DllMain|_start|JNI_On\w+|Java_\w+|PyInit_\w+|LLVMFuzzer\w+")


class Unused(NamedTuple):
    declaration: Declaration
    in_inactive_code: bool  # its name appears in code that no configuration compiles


def find_unused(view: View, is_wanted: Callable[[str], bool]) -> list[Unused]:
    used: set[Symbol] = set()
    homes: list[Record] = []
    for _, record in view.index.all_records():
        if not record.system:
            used.update(_used_in(record, used))
            homes += [record] if len(record.declared) and is_wanted(record.path) else []
    candidates: dict[Symbol, Declaration] = {}
    for record in homes:
        for scope, row in enumerate(record.declared, 1):
            if record.symbols[row[0]] not in used and row[1] & (Trait.DEFINITION | Trait.BORROWED) == Trait.DEFINITION:
                candidates.setdefault(record.symbols[row[0]], record.declaration(scope))
    found = {(d.path, d.name_span, d.qualified): d for d in candidates.values() if is_unreferenced(view, d)}
    unlisted = unlisted_words(view)
    unused = (found[place] for place in sorted(found))
    return [Unused(each, any(unconfirmed_places(view, target_of(view, each), unlisted))) for each in unused]


def _used_in(record: Record, known: set[Symbol]) -> list[Symbol]:
    """A first, quick answer. It leaves out recursion, and uses that go by name or through a base class."""
    scopes = [0, *map(record.symbols.__getitem__, map(itemgetter(0), record.declared))]
    return [
        symbol
        for symbol, rows in record.rows_by_symbol(
            lambda symbol: symbol & KIND_MASK <= Kind.MACRO and symbol not in known
        )
        if any(row[3] & Role.USE and scopes[row[4]] != symbol for row in rows)
    ]


def is_unreferenced(view: View, declaration: Declaration) -> bool:
    if is_used_without_name(view, declaration):
        return False
    target = target_of(view, declaration)
    groups = (group for file in find_references(view, target, Role.USE) for group in file.groups)
    return all(group.symbol in target.symbols for group in groups)


def is_used_without_name(view: View, declaration: Declaration) -> bool:
    if declaration.kind in (Kind.CLASS, Kind.ENUM) and _is_type_in_use(view, declaration):
        return True
    return _is_used_from_outside(view, declaration)


def _is_type_in_use(view: View, tag: Declaration) -> bool:
    """As in `struct config {...} settings;`, or through its enumerators."""
    holders = linked(view, tag.symbol, Relation.HAS_TYPE, as_subject=False, path=tag.path)
    if any(d.owner != tag.qualified for holder in holders for d in declarations_of(view, holder, tag.path)):
        return True
    if tag.kind != Kind.ENUM:
        return False
    inside = view.remembered(("enumerators", tag.path), partial(_enumerators, view, tag.path)).get(tag.qualified, ())
    return not all(is_unreferenced(view, enumerator) for enumerator in inside)


def _enumerators(view: View, path: str) -> dict[str, list[Declaration]]:
    by_enum = defaultdict(list)
    for declaration in declarations_in(view, path):
        if declaration.kind == Kind.ENUMERATOR:
            by_enum[declaration.owner].append(declaration)
    return by_enum


def _is_used_from_outside(view: View, declaration: Declaration) -> bool:
    """By the runtime, the linker or a library, none of which the index sees."""
    kind, name = declaration.kind, declaration.name
    if kind in (Kind.NAMESPACE, Kind.DESTRUCTOR) or any(
        d.traits & Trait.KEPT for d in view.declarations(declaration.symbol)
    ):
        return True
    if kind == Kind.FUNCTION and _ENTRY_POINTS.fullmatch(declaration.qualified):
        return True
    # A container copies, compares and default-constructs its elements inside a system header.
    if re.match(r"operator\W", name):
        return True
    if kind == Kind.CONSTRUCTOR:
        return bool(re.search(rf"\(\s*(\)|(const\s+)?{re.escape(name)}\b[^,]*&)", signature_of(view, declaration)))
    overridden = (
        transitively_linked(view, [declaration.symbol], Relation.OVERRIDES, as_subject=True)
        if kind == Kind.METHOD
        else []
    )
    return any(record.system for base in overridden for record in view.index.records_declaring(base).values())
