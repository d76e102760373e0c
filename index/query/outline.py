"""The declarations of one file, nested as they are written."""

from typing import NamedTuple

from xrefd.index.model import SCOPES, Declaration, Kind, Trait
from xrefd.index.query.view import View

_CONTAINERS = (SCOPES | {Kind.NAMESPACE}) - {Kind.VARIABLE, Kind.MACRO}


class Entry(NamedTuple):
    declaration: Declaration
    children: list["Entry"]


def declarations_in(view: View, path: str) -> list[Declaration]:
    """In the order of the text, and outer ones first."""
    found = (declaration for record in view.readings(path) for declaration in record.declarations())
    unique = {(d.name_span, d.qualified): d for d in found if not d.traits & Trait.BORROWED}
    return sorted(unique.values(), key=lambda d: (d.extent[:2], -d.extent.end_line, -d.extent.end_column, d.name_span))


def outline(view: View, path: str) -> list[Entry]:
    top: list[Entry] = []
    open_entries: list[Entry] = []
    for declaration in declarations_in(view, path):
        while open_entries and not _contains(open_entries[-1].declaration, declaration):
            open_entries.pop()
        entry = Entry(declaration, [])
        (open_entries[-1].children if open_entries else top).append(entry)
        if declaration.kind in _CONTAINERS:
            open_entries.append(entry)
    return top


def _contains(outer: Declaration, inner: Declaration) -> bool:
    # All that one macro expansion declares has the same extent.
    is_inside = inner.extent[2:] <= outer.extent[2:] and inner.extent != outer.extent
    return is_inside or (inner.extent == outer.extent and inner.owner == outer.qualified)
