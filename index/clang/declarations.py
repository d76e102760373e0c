"""Turns the indexer's reports of declarations into occurrences, scopes and relations."""

import re

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, Type, lib
from xrefd.index.clang.classes import Classes
from xrefd.index.clang.draft import Draft, Found
from xrefd.index.clang.events import Declared, Local, Node
from xrefd.index.clang.identity import Entity
from xrefd.index.clang.unit import Unit
from xrefd.index.layers.layer import MAYBE
from xrefd.index.model import FUNCTIONS, LOCALS, SCOPES, VARIABLES, Kind, Relation, Role, Trait
from xrefd.index.source import words

_TAG_TRAITS = {c.STRUCT: Trait.STRUCT, c.UNION: Trait.UNION}
_OVERLOADABLE = frozenset({Kind.FUNCTION, Kind.CLASS})
_UNRELATED = frozenset({Kind.ENUMERATOR, Kind.NAMESPACE, Kind.ENUM})
_INTERNAL_LINKAGES = (2, 3)
# In a USR: an outermost class or enum; or a template, whose name runs into its number of arguments.
_TYPE_IN_USR = re.compile(rb"\$[^@$#]*(?:@N@\w+|@aN)*@[SEU]@(\w+)|@ST>[^@]*@([A-Za-z_]+)")


class Declarations:
    def __init__(self, unit: Unit, classes: Classes) -> None:
        self._unit, self._classes = unit, classes
        self._named_types: dict[Node, Entity | None] = {}
        self.locals: set[Node] = set()  # those whose declaration is recorded
        self.defaulted: set[Node] = set()

    def add(self, draft: Draft, rows: list[Declared], local_rows: list[Local]) -> None:
        unit, base, system = self._unit, draft.inclusion.base, draft.inclusion.system
        known, expansions = unit.events.cursors, draft.expansions
        for location, node, cursor, around, defines, _ in rows:
            if known[around][0] in c.FUNCTIONS and (system or unit.is_instantiated(around)):
                continue
            entity = unit.entities[node]
            if entity.name and entity.kind not in LOCALS:
                self.declare(draft, location - base, entity, cursor, known[around], bool(defines))
        for location, node, *_ in local_rows:
            if location - base not in expansions and unit.entities[node].name:
                self.define_local(draft, location - base, node)

    def define_local(self, draft: Draft, offset: int, node: Node) -> None:
        entity = self._unit.entities[node]
        self.locals.add(node)
        draft.add(offset, entity, Role.DEFINITION)
        self._add_type(draft, offset, entity, entity.cursor, defines=entity.cursor[0] != c.PARAMETER)

    def declare(self, draft: Draft, offset: int, entity: Entity, cursor: Cursor, parent: Cursor, defines: bool) -> None:
        unit, kind = self._unit, entity.kind
        prefix, in_function = unit.entities.prefix(parent)
        is_member = parent[0] in c.CLASSES
        traits = defines * Trait.DEFINITION | is_member * Trait.MEMBER | in_function * Trait.IN_FUNCTION
        traits |= _TAG_TRAITS.get(cursor[0], 0)
        if not entity.usr.startswith(b"c:@") or b"@aN@" in entity.usr:
            traits |= Trait.INTERNAL * (lib.clang_getCursorLinkage(cursor) in _INTERNAL_LINKAGES)
        owner = entity.symbol if kind in FUNCTIONS else 0
        length = draft.add(offset, entity, Role.DEFINITION if defines else Role.DECLARATION, owner)
        start, end = unit.inclusions.extent(cursor, draft.inclusion, offset)
        is_scope = defines and kind in SCOPES
        draft.declare(Found(entity.symbol, prefix + entity.name, traits, offset, length, start, end, is_scope))
        if unit.is_cpp and not is_member and kind in _OVERLOADABLE:
            _note_parameter_types(draft, entity, cursor, start, end)
        if kind not in _UNRELATED and not draft.inclusion.system:
            self._add_relations(draft, offset, entity, cursor, defines)

    def _add_relations(self, draft: Draft, offset: int, entity: Entity, cursor: Cursor, defines: bool) -> None:
        self._add_type(draft, offset, entity, cursor, defines and entity.kind == Kind.VARIABLE)
        if not self._unit.is_cpp:
            return
        if entity.kind in (Kind.METHOD, Kind.DESTRUCTOR):
            draft.links.update(self._classes.overrides(cursor, entity))
        if defines and entity.name.startswith(b"operator") and lib.clang_CXXMethod_isDefaulted(cursor):
            self.defaulted.add(entity.cursor[2])
        if defines and entity.kind in (Kind.CLASS, Kind.CONSTRUCTOR, Kind.DESTRUCTOR):
            self._classes.add_unwritten_calls(draft, offset, entity, cursor)
        if entity.kind == Kind.CLASS and (primary := self._classes.primary(entity)):
            draft.add(offset, primary, Role.USE)
            if cursor[0] != c.PARTIAL_SPECIALIZATION:
                draft.links.add((Relation.SPECIALISES, entity.symbol, primary.symbol))

    def _add_type(self, draft: Draft, offset: int, entity: Entity, cursor: Cursor, defines: bool) -> None:
        if entity.kind in VARIABLES:
            written = lib.clang_getCursorType(cursor)
        elif entity.kind in (Kind.FUNCTION, Kind.METHOD):
            written = lib.clang_getCursorResultType(cursor)
        elif entity.kind == Kind.TYPEDEF:
            written = lib.clang_getTypedefDeclUnderlyingType(cursor)
        else:
            return
        if written.node not in self._named_types:
            self._named_types[written.node] = self._named_type(written)
        if target := self._named_types[written.node]:
            draft.links.add((Relation.HAS_TYPE, entity.symbol, target.symbol))
            if defines and self._unit.is_cpp:
                self._classes.add_object(draft, offset, written)

    def _named_type(self, written: Type) -> Entity | None:
        """The type that is left once pointers, references and arrays are taken off."""
        while written.kind:
            declaration = lib.clang_getTypeDeclaration(written)
            if declaration.kind < c.NULL or declaration.kind == c.ALIAS_TEMPLATE:
                entity = self._unit.entities.of(declaration)
                # clang's own typedefs, such as __builtin_va_list, have no place to lead to.
                return entity if entity.name and c.raw_location(declaration) else None
            inner = lib.clang_getPointeeType(written)
            # An `auto` that is not deduced yet is given as its own pointee.
            written = inner if inner.kind and inner.node != written.node else lib.clang_getArrayElementType(written)
        return None


def _note_parameter_types(draft: Draft, entity: Entity, cursor: Cursor, start: int, end: int) -> None:
    """Layers need to know which calls an overload or specialisation could attract."""
    is_template = b"@FT@" in entity.usr or b"@SP>" in entity.usr or b">#" in entity.usr
    if (entity.kind == Kind.FUNCTION or is_template) and not (is_template and draft.inclusion.system):
        types = [
            plain or MAYBE + template for plain, template in _TYPE_IN_USR.findall(entity.usr.partition(entity.name)[2])
        ]
        if (befriender := lib.clang_getCursorLexicalParent(cursor)).kind in c.CLASSES:
            types.append(MAYBE + c.spelling(befriender))  # a friend is found only through its class
        if is_template and b"enable_if" in (head := draft.source.code[start:end].partition(b"{")[0]):
            types += sorted(MAYBE + word for word in words(head))  # the USR leaves out its condition
        draft.signatures[entity.symbol] = tuple(types)
