"""What C++ classes do unasked: inheritance, overriding, and the constructors and destructors that no name spells."""

import re
from collections.abc import Iterator

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, Type, lib
from xrefd.index.clang.draft import Draft
from xrefd.index.clang.events import Node
from xrefd.index.clang.identity import Entity
from xrefd.index.clang.unit import Unit
from xrefd.index.model import Kind, Relation, Role
from xrefd.index.store.record import Link

IMPLICIT_CALL = Role.USE | Role.CALL | Role.IMPLICIT
_DEFAULT_VALUE = re.compile(rb"\w+\s*(?:\[[^\]]*\]\s*)*[={]")  # int count = 0;


def parameter_types(function: Cursor) -> list[Node]:
    signature = c.type_of(function)
    return [lib.clang_getArgType(signature, number).node for number in range(lib.clang_getNumArgTypes(signature))]


def original_constructor(function: Cursor) -> Cursor:
    """The base's constructor if this one is inherited, and otherwise the function itself."""
    owner = lib.clang_getCursorSemanticParent(function)
    # clang names an inherited constructor after the base.
    if function.kind != c.CONSTRUCTOR or c.spelling(function).partition(b"<")[0] == c.spelling(owner):
        return function
    return next(iter(_constructors_like(function, owner)), function)


def _constructors_like(inherited: Cursor, heir: Cursor) -> list[Cursor]:
    found, wanted = [], parameter_types(inherited)
    for base in map(c.type_of, c.bases(c.type_of(heir))):
        declaration = lib.clang_getTypeDeclaration(base)
        if c.spelling(declaration) == c.spelling(inherited).partition(b"<")[0]:
            found += [own for own in c.methods(base, c.CONSTRUCTOR) if parameter_types(own) == wanted]
        else:
            found += _constructors_like(inherited, declaration)
    return found


def _written_overridden(method: Cursor) -> Iterator[Cursor]:
    """A class in between that declares no destructor has an implicit one, which is no symbol."""
    for base in c.overridden(method):
        yield from _written_overridden(base) if c.is_implicit(base) else [base]


class Classes:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._special: dict[tuple[Node, int], Entity | None] = {}
        self._instance_links: dict[Node, list[Link]] = {}

    def primary(self, entity: Entity) -> Entity | None:
        """The template, if the class is a specialisation of one."""
        if b"@SP>" not in entity.usr and b">#" not in entity.usr:
            return None
        template = c.template_of(entity.cursor)
        return None if template is None else self._unit.entities.of(template)

    def overrides(self, method: Cursor, entity: Entity) -> list[Link]:
        if not lib.clang_CXXMethod_isVirtual(method):
            return []
        bases = map(self._unit.entities.of, _written_overridden(method))
        return [(Relation.OVERRIDES, entity.symbol, base.symbol) for base in bases if base.symbol != entity.symbol]

    def add_base(self, specifier: Cursor, derived: Cursor) -> None:
        unit, subject = self._unit, self._unit.entities.exactly(derived)
        base = lib.clang_getTypeDeclaration(c.type_of(specifier))
        if base.kind not in c.CLASSES:
            base = lib.clang_getCursorReferenced(specifier)  # Base<T> has a template but no class yet
        draft, _ = unit.place(c.raw_location(specifier))
        if draft and subject.name and base.kind in c.CLASSES:
            for ancestor in (unit.entities.of(base), *self._bases_by_argument(base)):
                if ancestor.symbol != subject.symbol:
                    draft.links.add((Relation.DERIVES_FROM, subject.symbol, ancestor.symbol))
            draft.links.update(self._overrides_by_argument(c.type_of(specifier)))

    def _bases_by_argument(self, instance: Cursor) -> Iterator[Entity]:
        """Codec, for Logged<Codec>, given template <class Base> struct Logged : Base."""
        template = c.template_of(instance)
        if template is None or instance.kind == c.PARTIAL_SPECIALIZATION:
            return
        pattern = c.children(lib.clang_getCursorDefinition(template))
        written = [lib.clang_getCursorReferenced(child) for child in pattern if child.kind == c.BASE_SPECIFIER]
        named = {self._unit.entities.of(base).symbol for base in written if base.kind in c.CLASSES}
        for specifier in c.bases(c.type_of(instance)):
            base = lib.clang_getTypeDeclaration(c.type_of(specifier))
            if base.kind in c.CLASSES:
                if (entity := self._unit.entities.of(base)).symbol not in named:
                    yield entity
                yield from self._bases_by_argument(base)

    def _overrides_by_argument(self, record: Type) -> list[Link]:
        """A method of a template overrides nothing in a dependent base until the template is instantiated."""
        if record.node not in self._instance_links:
            links: list[Link] = []
            instance = lib.clang_getTypeDeclaration(record)
            if (
                record.kind == c.RECORD_TYPE
                and c.template_of(instance) is not None
                and not self._unit.is_system(instance)
            ):
                for method in c.methods(record):
                    if lib.clang_CXXMethod_isVirtual(method):
                        links += self.overrides(method, self._unit.entities.of(method))
                for specifier in c.bases(record):
                    links += self._overrides_by_argument(c.type_of(specifier))
            self._instance_links[record.node] = links
        return self._instance_links[record.node]

    def add_object(self, draft: Draft, offset: int, written: Type) -> None:
        """A variable's destructor runs at the end of its scope. Its name is the place to show that."""
        record = c.element_type(lib.clang_getCanonicalType(written))
        if record.kind == c.RECORD_TYPE:
            draft.links.update(self._overrides_by_argument(record))
            if destructor := self._special_member(record, c.DESTRUCTOR):
                draft.add(offset, destructor, IMPLICIT_CALL | Role.DIRECT)

    def destructor_of(self, written: Type) -> Entity | None:
        return self._special_member(c.element_type(lib.clang_getCanonicalType(written)), c.DESTRUCTOR)

    def destructor_run_by(self, deletion: Cursor) -> Entity | None:
        pointers = c.operands(deletion)
        pointee = lib.clang_getPointeeType(c.type_of(pointers[-1])) if pointers else None
        return self._virtual_or_own_destructor(c.element_type(pointee)) if pointee else None

    def _virtual_or_own_destructor(self, record: Type) -> Entity | None:
        own = self._special_member(record, c.DESTRUCTOR)
        inherited = (self._virtual_or_own_destructor(c.type_of(base)) for base in c.bases(record))
        return own or next(filter(None, inherited), None)

    def _special_member(self, record: Type, kind: int) -> Entity | None:
        """The project's own destructor or default constructor. Those of std::string and its like would be noise."""
        if record.kind != c.RECORD_TYPE:
            return None
        key = record.node, kind
        if key not in self._special:
            members = [] if self._unit.is_system(lib.clang_getTypeDeclaration(record)) else c.methods(record, kind)
            if kind == c.CONSTRUCTOR:
                members = [member for member in members if lib.clang_CXXConstructor_isDefaultConstructor(member)]
            self._special[key] = self._unit.entities.of(members[0]) if members else None
        return self._special[key]

    def add_unwritten_calls(self, draft: Draft, offset: int, entity: Entity, cursor: Cursor) -> None:
        """Calls for members and bases: at the constructor or destructor, or at each part if the class has none."""
        if entity.kind == Kind.CLASS:
            members = c.children(cursor)
            for kind in {c.CONSTRUCTOR, c.DESTRUCTOR} - {member.kind for member in members}:
                for part, called in self._parts(members, kind, set()):
                    self._unit.add(part, called, IMPLICIT_CALL | Role.DIRECT)
            return
        kind, owner = cursor[0], lib.clang_getCursorSemanticParent(cursor)
        written = c.children(cursor)
        if not any(child.kind == c.COMPOUND for child in written) and not lib.clang_CXXMethod_isDefaulted(cursor):
            return
        if kind == c.CONSTRUCTOR and lib.clang_CXXMethod_isDefaulted(cursor):
            if not lib.clang_CXXConstructor_isDefaultConstructor(cursor):
                return
            written = []  # once it is used, clang gives it a body
        initialised = self._initialised(written) if kind == c.CONSTRUCTOR else set()
        if owner.kind != c.UNION and self._unit.entities.of(owner).symbol not in initialised:  # else it delegates
            for _, called in self._parts(c.children(owner), kind, initialised):
                draft.add(offset, called, IMPLICIT_CALL | Role.DIRECT, entity.symbol)

    def _initialised(self, constructor_children: list[Cursor]) -> set[int]:
        """The symbols of the fields and classes in a constructor's initialiser list."""
        found, after_member = set(), False
        for child in constructor_children:
            if child.kind == c.MEMBER_REF:
                found.add(self._unit.entities.of(lib.clang_getCursorReferenced(child)).symbol)
            elif child.kind in c.EXPRESSIONS and not after_member:
                found.add(self._class_symbol(c.type_of(child)))
            after_member = child.kind == c.MEMBER_REF
        return found

    def _class_symbol(self, record: Type) -> int:
        declaration = lib.clang_getTypeDeclaration(record)
        return self._unit.entities.of(declaration).symbol if declaration.kind in c.CLASSES else 0

    def _parts(self, members: list[Cursor], kind: int, initialised: set[int]) -> Iterator[tuple[Cursor, Entity]]:
        for part in members:
            if part.kind not in (c.FIELD, c.BASE_SPECIFIER):
                continue
            record = c.element_type(c.type_of(part))
            if called := self._special_member(record, kind):
                symbol = self._unit.entities.of(part).symbol if part.kind == c.FIELD else self._class_symbol(record)
                if kind == c.DESTRUCTOR or not (symbol in initialised or self._has_default_value(part)):
                    yield part, called

    def _has_default_value(self, part: Cursor) -> bool:
        inclusion, offset = self._unit.inclusions.locate_cursor(part)
        return part.kind == c.FIELD and bool(_DEFAULT_VALUE.match(inclusion.source.code, offset))
