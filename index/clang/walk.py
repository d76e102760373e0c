"""One walk of the written code, for the constructs that the indexer does not report."""

import re
from collections.abc import Callable

from xrefd.index.clang import attributes
from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.classes import IMPLICIT_CALL, Classes
from xrefd.index.clang.declarations import Declarations
from xrefd.index.clang.draft import Draft
from xrefd.index.clang.finding import Finder
from xrefd.index.clang.gaps import add_missed_names
from xrefd.index.clang.generic import settle_selections
from xrefd.index.clang.heirs import Heirs
from xrefd.index.clang.identity import as_plain, named, place_identity
from xrefd.index.clang.loops import RangeLoops
from xrefd.index.clang.pointers import add_stores
from xrefd.index.clang.sieve import Sieve
from xrefd.index.clang.unit import INSTANTIATED, Unit
from xrefd.index.clang.uses import add_by_name
from xrefd.index.model import Kind, Relation, Role
from xrefd.index.pasting import pasting_marks

_NAMES = frozenset({c.DECL_REF})
_REWRITES_COMPARISONS = re.compile(r"-std=(?:c|gnu)\+\+(?:2|latest)")


class Walker:
    def __init__(self, unit: Unit, classes: Classes, declarations: Declarations, options: tuple[str, ...]) -> None:
        self._unit, self._classes, self._declarations = unit, classes, declarations
        self._selections: list[Cursor] = []  # each _Generic in the current root
        self._heirs = Heirs(unit)
        loops = RangeLoops(unit)
        self._handlers: dict[int, Callable[[Cursor, Cursor], None]] = {
            c.LABEL: self._label,
            c.LABEL_REF: self._label,
            c.TYPE_PARAMETER: self._template_parameter,
            c.VALUE_PARAMETER: self._template_parameter,
            c.TEMPLATE_PARAMETER: self._template_parameter,
            c.MEMBER_REF: self._designator,
            c.OVERLOAD_SET: self._overload_set,
            c.NAMESPACE_ALIAS: lambda alias, _: self._declare(alias),
            c.GENERIC_SELECTION: lambda selection, _: self._selections.append(selection),
            c.DELETE: self._delete,
            c.BASE_SPECIFIER: classes.add_base,
            c.RANGE_FOR: lambda loop, _: loops.add(loop),
            **dict.fromkeys(
                attributes.KINDS, lambda attribute, owner: attributes.add_attribute(unit, attribute, owner)
            ),
        }
        if any(map(_REWRITES_COMPARISONS.match, options)):
            self._handlers.update(dict.fromkeys((c.UNARY, c.BINARY, c.CALL), self._comparison))

    def walk(self, draft: Draft, roots: list[Cursor], sieve: Sieve) -> None:
        for root in roots:
            if root.kind == c.NAMESPACE_ALIAS:
                self._declare(root)
            elif self._unit.is_cpp and root.kind in c.CLASSES and self._unit.owners.of(root) == INSTANTIATED:
                self._unit.add(root, self._unit.entities.of(root), Role.USE)  # template class Box<int>;
            elif root.kind == c.UNEXPOSED_DECL:
                self._bindings(root)
            elif root.kind in c.FUNCTIONS:
                self._specialisation(root)
            for cursor, parent in sieve.descendants(root, self._handlers):
                self._handlers[cursor.kind](cursor, parent)
            if self._selections:
                settle_selections(self._unit, root, self._selections)
                self._selections = []
        add_stores(self._unit, roots)
        finder = Finder(self._unit, draft.inclusion, roots)
        self._heirs.add_calls(draft, finder)
        add_missed_names(self._unit, draft, finder)
        draft.mentions.update(pasting_marks(draft.source))

    def _label(self, cursor: Cursor, _: Cursor) -> None:
        label = cursor if cursor.kind == c.LABEL else lib.clang_getCursorReferenced(cursor)
        draft, offset = self._unit.place(c.raw_location(cursor))
        home, declared_at = self._unit.place(c.raw_location(label))
        if draft and home and not (offset in draft.expansions and declared_at in home.expansions):
            entity = named(Kind.LABEL, c.spelling(label), place_identity(home.inclusion, declared_at))
            home.add(declared_at, entity, Role.DEFINITION)
            if cursor is not label:
                draft.add(offset, entity, Role.USE)

    def _template_parameter(self, parameter: Cursor, template: Cursor) -> None:
        """Nothing may hide a template parameter, so each such word in the template is a use of it."""
        draft, offset = self._unit.place(c.raw_location(parameter))
        name = c.spelling(parameter)
        if not draft or not name or not draft.source.data.startswith(name, offset):
            return
        entity = named(Kind.TEMPLATE_PARAMETER, name, place_identity(draft.inclusion, offset))
        draft.add(offset, entity, Role.DEFINITION)
        code, end = draft.source.code, self._unit.inclusions.extent(template, draft.inclusion, offset)[1]
        use = code.find(name, offset + len(name), end)
        while use >= 0:
            if _is_unqualified_word(code, use, use + len(name)):
                draft.put(use, len(name), entity.symbol, Role.USE)
            use = code.find(name, use + len(name), end)

    def _designator(self, name: Cursor, parent: Cursor) -> None:
        """Of `.a.b = 1`, the indexer reports only b."""
        if parent.kind == c.UNEXPOSED_EXPR and c.type_of(parent).kind == c.VOID_TYPE:
            self._unit.add(name, self._unit.entities.of(lib.clang_getCursorReferenced(name)), Role.USE | Role.WRITE)

    def _overload_set(self, overloads: Cursor, parent: Cursor) -> None:
        """The indexer is silent on a call in a template if it has seen no function of that name yet."""
        if parent.kind == c.DECL_REF and not lib.clang_getNumOverloadedDecls(overloads):
            draft, offset = self._unit.place(c.raw_location(overloads))
            if draft:
                add_by_name(draft, offset, c.spelling(overloads))

    def _declare(self, cursor: Cursor) -> None:
        draft, offset = self._unit.place(c.raw_location(cursor))
        entity, parent = self._unit.entities.exactly(cursor), as_plain(lib.clang_getCursorSemanticParent(cursor))
        if draft:
            self._declarations.declare(draft, offset, entity, as_plain(cursor), parent, True)

    def _bindings(self, declaration: Cursor) -> None:
        if c.spelling(declaration).startswith(b"["):
            for binding in c.children(declaration):
                if binding.kind == c.UNEXPOSED_DECL:
                    self._declare(binding)

    def _specialisation(self, function: Cursor) -> None:
        if c.template_of(function) is not None:
            own, template = self._unit.entities.exactly(function), self._unit.entities.of(function)
            if own.symbol != template.symbol:
                self._unit.add(function, template, Role.USE)
                self._unit.link(function, Relation.SPECIALISES, own, template)

    def _delete(self, deletion: Cursor, _: Cursor) -> None:
        if destructor := self._classes.destructor_run_by(deletion):
            self._unit.add(deletion, destructor, IMPLICIT_CALL)

    def _comparison(self, rewritten: Cursor, written: Cursor) -> None:
        """C++20 turns a != b into !(a == b), and the indexer sees only a and b."""
        if written.kind != c.UNEXPOSED_EXPR or lib.clang_getCursorBinaryOperatorKind(written) not in c.COMPARISONS:
            return
        for name, _ in c.descendants(rewritten, _NAMES):
            function = lib.clang_getCursorReferenced(name)
            if function.kind in c.FUNCTIONS and c.spelling(function) in (b"operator==", b"operator<=>"):
                self._unit.add(name, self._unit.entities.of(function), Role.USE | Role.CALL)


def _is_unqualified_word(code: bytes, start: int, end: int) -> bool:
    before, after = code[start - 1 : start], code[end : end + 1]
    if before.isalnum() or after.isalnum() or b"_" in (before, after):
        return False
    lead = code[start - 3 : start]
    return lead == b"..." or not lead.endswith((b".", b"->", b"::"))
