"""The grouped answer that users see: sections, files, functions, and lines with their text."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from xrefd.index.model import FUNCTIONS, Declaration, Relation, Role, Trait, split_qualified
from xrefd.index.query.definitions import find_related
from xrefd.index.query.inactive import find_unconfirmed
from xrefd.index.query.references import find_references
from xrefd.index.query.symbols import Target
from xrefd.index.query.uses import Collector, FileUses, keep_rows
from xrefd.index.query.view import View
from xrefd.index.store.record import Row

FILTER_ROLES = {
    "read": Role.READ,
    "write": Role.WRITE,
    "call": Role.CALL,
    "address": Role.ADDRESS,
    "implicit": Role.IMPLICIT,
}
_RELATED = (
    ("derived", "Derived classes", Relation.DERIVES_FROM),
    ("overrides", "Overrides", Relation.OVERRIDES),
    ("stored", "Functions stored in it", Relation.STORED_IN),
)


class Filter(NamedTuple):
    roles: int = 0  # if any, only uses that have one of them
    path: Callable[[str], bool] | None = None
    text: str = ""  # in the line or in the function's name, in any case


class Section(NamedTuple):
    kind: str
    title: str
    files: list[FileUses]


def role_mask(names: Iterable[str]) -> int:
    """Raises KeyError for a name that is no role."""
    return sum({FILTER_ROLES[name] for name in names})


def reference_report(view: View, target: Target, wanted: Filter) -> list[Section]:
    """Only the sections that have something in them."""
    sections = [Section("uses", "Uses", find_references(view, target, wanted.roles or Role.USE))]
    if not wanted.roles:
        sections.insert(
            0, Section("declarations", "Definitions and declarations", find_references(view, target, Role.DECLARES))
        )
        sections += [Section(kind, title, as_uses(view, find_related(view, target, r))) for kind, title, r in _RELATED]
        sections.append(
            Section("unconfirmed", "Unconfirmed: in code that is not compiled", find_unconfirmed(view, target))
        )
    narrowed = (section._replace(files=_narrow(view, section.files, wanted)) for section in sections)
    return [section for section in narrowed if section.files]


def as_uses(view: View, declarations: Iterable[Declaration]) -> list[FileUses]:
    collector = Collector(view)
    for declaration in declarations:
        line, column, _, end = declaration.name_span
        roles = Role.DEFINITION if declaration.is_definition else Role.DECLARATION
        collector.add_at(declaration.path, line, column, end - column, roles)
    return collector.files()


def _narrow(view: View, files: list[FileUses], wanted: Filter) -> list[FileUses]:
    files = [file for file in files if wanted.path is None or wanted.path(file.path)]
    text = wanted.text.casefold()
    if not text:
        return files
    return keep_rows(
        files, lambda path, group, row: text in group.name.casefold() or text in view.line(path, row[0]).casefold()
    )


class Excerpt(NamedTuple):
    text: str
    matches: list[tuple[int, int]]


def excerpt(line: str, rows: list[Row], width: int, lead: int) -> Excerpt:
    """The line without its indentation. If it is too long, at most `lead` characters stay before the first match."""
    first, end = rows[0][1], len(line.rstrip())
    start, cut = min(len(line) - len(line.lstrip()), first), ""
    if first - start > lead + 1 and first + rows[0][2] - start > min(width, 2 * lead):
        start, cut = first - lead, "…"
    stop = max(start + width, first + rows[0][2])
    text, shift = cut + line[start : min(stop, end)], len(cut) - start
    matches = [(row[1] + shift, min(row[1] + row[2] + shift, len(text))) for row in rows if row[1] + shift < len(text)]
    return Excerpt(text + "…" * (stop < end), matches)


def group_label(scope: Declaration | None) -> str:
    """A method with its class, but without the namespaces that every row would repeat."""
    if scope is None:
        return "(file scope)"
    name = (
        f"{split_qualified(scope.owner)[1]}::{scope.name}"
        if scope.traits & Trait.MEMBER and scope.owner
        else scope.name
    )
    return f"{name}()" if scope.kind in FUNCTIONS else f"{scope.kind_name} {name}"
