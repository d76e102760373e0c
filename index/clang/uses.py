"""Turns the indexer's reports of uses into occurrences, mending its roles where they fall short."""

import re
from collections.abc import Iterable

import numpy as np

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.classes import IMPLICIT_CALL, Classes
from xrefd.index.clang.declarations import Declarations
from xrefd.index.clang.draft import Draft, PlainUses
from xrefd.index.clang.events import LOCATION, ROLES, TARGET, Node, Use, UseTable
from xrefd.index.clang.forwarding import Forwarding
from xrefd.index.clang.identity import Entity, is_operator, named, unresolved
from xrefd.index.clang.unit import Unit
from xrefd.index.model import FUNCTIONS, LOCALS, VARIABLES, Kind, Role
from xrefd.index.source import Source

_CLANG_ROLES = Role.USE | Role.READ | Role.WRITE | Role.CALL | Role.ADDRESS  # clang numbers these as we do
_CLANG_IMPLICIT = 256
_NO_ROW = 0, 0, 0
_PLAIN_CURSORS = frozenset({c.ENUMERATOR, c.NAMESPACE})
_FEWEST_IN_BULK = 5000
_CLASS, _FUNCTION = Kind.CLASS, Kind.FUNCTION  # looking up an enum's member is slow

_INDEX = rb"\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
# After a name: the rest of s.a[i].b = 1, which writes to s as well as to b.
_PART_IS_WRITTEN = re.compile(rb"\w+(?:\s*(?:\.\s*\w+|%s))++\s*(?:(=)(?!=)|(?:[-+*/%%|&^]|<<|>>)=|\+\+|--)" % _INDEX)
_PART = re.compile(rb"\w+(?:\s*(?:\.\s*\w+|%s))++(?!\s*(?:->|\())" % _INDEX)
_STEPS_IT = re.compile(rb"(?:\+\+|--)\s*(?:\w+(?:\.|->))*$")  # the start of ++s.a.b
_ASSEMBLY_OUTPUT = re.compile(rb'"([=+])[^"]*"\s*\($')
_IS_CALLED_INDIRECTLY = re.compile(rb"\w+(?:\s*%s)*+\s*(\)\s*)?\(" % _INDEX)  # table[i](), (*o->f)()
_MAY_GO_ON = re.compile(rb"\w++\s*+(?:[.\[(]|\)\s*\()")  # a quick test for both of those
_IS_LEFT_OF_AND = re.compile(rb"\w++[\s)]*+&(?![&=])")
_QUALIFIER = re.compile(rb"(\w+)\s*::\s*$")
_IS_CALLED = re.compile(rb"\w+\s*(?:<[^;{}]*>\s*)?\(")


def is_local_variable(unit: Unit, node: Node) -> bool:
    events = unit.events
    return node in events.locals or (
        events.cursors[node][0] in (c.VARIABLE, c.PARAMETER) and is_local(events.usrs[node])
    )


def is_local(usr: bytes) -> bool:
    return usr.partition(b"@")[2][:1].isdigit()


def add_by_name(draft: Draft, offset: int, name: bytes, roles: int | None = None) -> None:
    """Record a function's name in place of the overloads that this unit happens to have seen."""
    if is_operator(name):
        return  # any a == b in a template could mean any of them
    code, expanded = draft.source.code, offset in draft.expansions
    qualifier = None if expanded else _QUALIFIER.search(code, max(offset - 80, 0), offset)
    if roles is None:
        roles = Role.CALL if expanded or _IS_CALLED.match(code, offset) else Role.ADDRESS
    draft.add(offset, unresolved(name, qualifier[1] if qualifier else b""), Role.USE | Role.CANDIDATE | roles)


class Uses:
    def __init__(self, unit: Unit, classes: Classes, declarations: Declarations) -> None:
        self._unit, self._classes, self._declarations = unit, classes, declarations
        self._forwarding = Forwarding(unit)

    def add_table(self, draft: Draft, uses: UseTable) -> None:
        if len(uses) > _FEWEST_IN_BULK and not draft.has_generated_scopes:
            uses = self._without_plain_uses(draft, uses)
        self.add(draft, zip(*uses.T.tolist(), strict=True), draft.inclusion.base)

    def _without_plain_uses(self, draft: Draft, uses: UseTable) -> UseTable:
        """Gives the draft those, and returns the others."""
        unit, offsets = self._unit, uses[:, LOCATION] - draft.inclusion.base
        nodes, numbers = np.unique(uses[:, TARGET], return_inverse=True)
        kinds, other = unit.events.cursors, named(Kind.LOCAL, b"")
        entities = [unit.entities[n] if n in kinds and kinds[n][0] in _PLAIN_CURSORS else other for n in nodes.tolist()]
        names = [entity.name for entity in entities]
        lengths = np.fromiter(map(len, names), np.int64)[numbers]
        is_plain = (lengths > 0) & (uses[:, ROLES] & _CLANG_IMPLICIT == 0) & ~np.isin(offsets, list(draft.expansions))
        expected = map(names.__getitem__, numbers[is_plain].data)
        is_plain[is_plain] = np.fromiter(map(draft.source.data.startswith, expected, offsets[is_plain].data), np.bool_)
        rows = np.flatnonzero(is_plain)
        rows = rows[np.unique(offsets[rows] * len(nodes) + numbers[rows], return_index=True)[1]]
        symbols = np.array([entity.symbol for entity in entities], np.uint64)
        draft.plain_uses = PlainUses(offsets[rows], symbols[numbers[rows]], lengths[rows])
        return uses.compress(~is_plain, axis=0)

    def add(self, draft: Draft, rows: Iterable[Use], base: int) -> None:
        unit, expansions, needs_owners = self._unit, draft.expansions, draft.has_generated_scopes
        entities, defaulted = unit.entities, self._declarations.defaulted
        declared_locals, owner = self._declarations.locals, 0
        for location, node, roles, around, cursor_kind, expression in rows:
            offset = location - base
            if offset in expansions and node not in declared_locals and is_local_variable(unit, node):
                continue  # a macro's own temporary
            entity = entities[node]
            name, kind = entity.name, entity.kind
            if not name or roles & _CLANG_IMPLICIT:
                continue
            if around in defaulted and not draft.source.data.startswith(entity.name, offset):
                continue  # in the body that clang writes for `= default` once something uses it
            if needs_owners:
                owner = entities[enclosing].symbol if (enclosing := unit.owners[around]) > 0 else 0
            if kind in VARIABLES:
                if kind not in LOCALS or self._is_use_of_local(draft, offset, node):
                    draft.add(offset, entity, self._variable_roles(draft, offset, entity, roles, cursor_kind), owner)
            elif kind in FUNCTIONS:
                self._add_function(draft, offset, entity, roles & _CLANG_ROLES, cursor_kind, expression, owner)
                if entity.forwards and roles & Role.CALL and cursor_kind in c.EXPRESSIONS:
                    self._add_forwarded(
                        draft, offset, entity, (cursor_kind, 0, 0, expression, unit.handle), around, owner
                    )
            elif kind is not _CLASS:
                draft.add(offset, entity, Role.USE, owner)
            elif around != node or not _names_special_member(draft, offset):
                self._add_class(draft, offset, entity, owner)

    def _is_use_of_local(self, draft: Draft, offset: int, node: Node) -> bool:
        entity = self._unit.entities[node]
        if node not in self._declarations.locals:
            if entity.cursor[0] in c.FUNCTIONS:
                return False  # a lambda's own operator()
            # The indexer omits the declarations of bindings, captures and caught exceptions.
            home, declared_at = self._unit.place(c.raw_location(entity.cursor))
            if home:
                self._declarations.define_local(home, declared_at, node)
        # It also reports [x = 1] as a use of x, and a macro may use the name that it has just declared.
        return not draft.rows.get((offset, entity.symbol), _NO_ROW)[0] & Role.DEFINITION

    def _add_class(self, draft: Draft, offset: int, entity: Entity, owner: int) -> None:
        primary = self._classes.primary(entity)
        if primary:
            draft.add(offset, primary, Role.USE, owner)
        # Whether clang has picked a partial specialisation yet depends on the rest of the unit.
        if not primary or entity.cursor[0] != c.PARTIAL_SPECIALIZATION:
            draft.add(offset, entity, Role.USE, owner)

    def _add_function(
        self, draft: Draft, offset: int, entity: Entity, roles: int, cursor_kind: int, expression: Node, owner: int
    ) -> None:
        if cursor_kind not in c.EXPRESSIONS:
            self._add_unevaluated(draft, offset, entity, owner)
            return
        if not roles & Role.CALL:
            roles |= Role.ADDRESS
            draft.notable.append(offset)
        if self._unit.is_cpp:
            target = lib.clang_getCursorReferenced((cursor_kind, 0, 0, expression, self._unit.handle))
            if target.kind == c.OVERLOAD_SET:
                if entity.kind == Kind.FUNCTION:
                    add_by_name(draft, offset, entity.name)
                    return
                roles |= Role.CANDIDATE
            if entity.kind is not _FUNCTION and draft.source.data[offset - 2 : offset] == b"::" and roles & Role.CALL:
                roles |= Role.DIRECT
        draft.add(offset, entity, roles & ~(Role.READ | Role.WRITE), owner)

    def _add_forwarded(self, draft: Draft, offset: int, entity: Entity, name: Cursor, around: Node, owner: int) -> None:
        # A call in a template instantiates nothing, so the callee would have a body only by accident.
        if not c.is_in_template(self._unit.events.cursors[around]):
            for constructor in self._forwarding.constructors(lib.clang_getCursorReferenced(name)):
                if constructor.symbol != entity.symbol:
                    draft.add(offset, constructor, IMPLICIT_CALL, owner)

    def _add_unevaluated(self, draft: Draft, offset: int, entity: Entity, owner: int) -> None:
        """A using-declaration, or the allocator behind a new or delete."""
        if entity.name.startswith((b"operator new", b"operator delete")) and draft.source.data[offset] != ord("o"):
            if not self._unit.is_system(entity.cursor):
                draft.add(offset, entity, IMPLICIT_CALL, owner)
        elif entity.kind == Kind.FUNCTION:
            add_by_name(draft, offset, entity.name, 0)
        else:
            draft.add(offset, entity, Role.USE, owner)

    def _variable_roles(self, draft: Draft, offset: int, entity: Entity, roles: int, cursor_kind: int) -> int:
        roles &= _CLANG_ROLES
        if roles & Role.ADDRESS and _IS_LEFT_OF_AND.match(draft.source.code, offset):
            return Role.USE | Role.READ  # the indexer takes any overloaded & for the unary one
        if roles & (Role.WRITE | Role.CALL | Role.ADDRESS):
            return roles
        if cursor_kind in (c.UNEXPOSED_EXPR, c.MEMBER_REF) and entity.kind == Kind.FIELD:
            if cursor_kind == c.UNEXPOSED_EXPR and offset in draft.expansions:
                draft.notable.append(offset)
            return roles | Role.WRITE if cursor_kind == c.UNEXPOSED_EXPR else roles  # .x = 1, or offsetof(s, x)
        code = draft.source.code
        if not roles & Role.READ and (output := _assembly_output(draft.source, offset)):
            return roles | output
        if not _MAY_GO_ON.match(code, offset):
            return roles | Role.READ
        if (call := _IS_CALLED_INDIRECTLY.match(code, offset)) and self._holds_function(entity, call, code):
            return roles | Role.READ | Role.CALL
        if not roles & Role.READ and (write := _PART_IS_WRITTEN.match(code, offset)):
            return roles | Role.WRITE | (0 if write[1] else Role.READ)
        if not roles & Role.READ and _PART.match(code, offset) and _STEPS_IT.search(code, max(offset - 80, 0), offset):
            return roles | Role.READ | Role.WRITE
        return roles | Role.READ

    @staticmethod
    def _holds_function(entity: Entity, call: re.Match[bytes], code: bytes) -> bool:
        before = code[max(call.start() - 80, 0) : call.start()]
        if not call[0].startswith(entity.name) or (call[1] and not any(s in before for s in (b"(*", b".*", b"->*"))):
            return False
        held = c.element_type(c.type_of(entity.cursor))
        while held.kind in (c.POINTER_TYPE, c.MEMBER_POINTER_TYPE):
            held = lib.clang_getPointeeType(held)
        return held.kind in c.FUNCTION_TYPES


def _assembly_output(source: Source, offset: int) -> int:
    """The roles of n in asm("" : "=r"(n)), or 0."""
    found = source.data[offset - 1 : offset] == b"(" and _ASSEMBLY_OUTPUT.search(
        source.data, max(offset - 16, 0), offset
    )
    return Role.WRITE | Role.READ * (found[1] == b"+") if found else 0


def _names_special_member(draft: Draft, offset: int) -> bool:
    """The indexer reports the name in a constructor's or destructor's declaration as a use of the class."""
    return offset in draft.special_members or offset - 1 in draft.special_members
