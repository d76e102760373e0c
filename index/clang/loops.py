"""The calls behind a range-for. The indexer reports only its operator*."""

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, Type, lib, text
from xrefd.index.clang.classes import IMPLICIT_CALL
from xrefd.index.clang.events import Node
from xrefd.index.clang.identity import Entity, unresolved
from xrefd.index.clang.unit import Unit

_NAMES = frozenset({c.DECL_REF})
_CALLS = frozenset({c.CALL})
_OVERLOADS = frozenset({c.FUNCTION, c.FUNCTION_TEMPLATE})


class RangeLoops:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._calls: dict[Node, list[Entity]] = {}

    def calls(self, loop: Cursor) -> tuple[int, list[Entity]]:
        """The location of the colon, and the functions that the loop calls."""
        variable = next(iter(c.children(loop)), loop)
        value = lib.clang_Cursor_getVarDeclInitializer(variable)
        for name, _ in c.descendants(value, _NAMES):
            iterator = lib.clang_getCursorReferenced(name)
            if iterator.kind == c.VARIABLE and (begin := _begin_function(iterator)) is not None:
                if begin.node not in self._calls:
                    self._calls[begin.node] = self._look_up(begin, c.type_of(iterator))
                return c.raw_location(name), self._calls[begin.node]
        return 0, []

    def add(self, loop: Cursor) -> None:
        colon, calls = self.calls(loop)
        draft, offset = self._unit.place(colon)
        for function in calls if draft else []:
            draft.add(offset, function, IMPLICIT_CALL)  # type: ignore[union-attr]

    def _look_up(self, begin: Cursor, iterator: Type) -> list[Entity]:
        unit, found = self._unit, [begin]
        if begin.kind == c.METHOD:
            ends = _methods_named(c.type_of(lib.clang_getCursorSemanticParent(begin)), b"end")
            is_const = lib.clang_CXXMethod_isConst
            found += [end for end in ends if is_const(end) == is_const(begin)] or ends
        steps = _methods_named(iterator, b"operator++")
        found += [step for step in steps if not lib.clang_Cursor_getNumArguments(step)]
        found += _operators(iterator, b"operator!=") or _operators(iterator, b"operator==")
        entities = [unit.entities.of(function) for function in found if not unit.is_system(function)]
        if begin.kind != c.METHOD and not unit.is_system(begin):
            entities.append(unresolved(b"end"))
        return entities


def _begin_function(iterator: Cursor) -> Cursor | None:
    value = lib.clang_Cursor_getVarDeclInitializer(iterator)
    for call in (value, *(call for call, _ in c.descendants(value, _CALLS))):
        function = lib.clang_getCursorReferenced(call)
        if function.kind in c.FUNCTIONS and c.spelling(function) == b"begin":
            return function
    return None


def _methods_named(record: Type, name: bytes) -> list[Cursor]:
    if record.kind != c.RECORD_TYPE:
        return []
    own = [method for method in c.methods(record, c.METHOD) if c.spelling(method) == name]
    return own or [method for base in c.bases(record) for method in _methods_named(c.type_of(base), name)]


def _operators(record: Type, name: bytes) -> list[Cursor]:
    """A member, or else a friend, or else a function beside the class that takes it."""
    if record.kind != c.RECORD_TYPE:
        return []
    if members := _methods_named(record, name):
        return members
    declaration = lib.clang_getTypeDeclaration(record)
    if lib.clang_Location_isInSystemHeader(lib.clang_getCursorLocation(declaration)):
        return []
    pattern = lib.clang_getCursorDefinition(c.template_of(declaration) or declaration)
    friends = [f for friend in c.children(pattern) if friend.kind == c.FRIEND for f in c.children(friend)]
    if found := [f for f in friends if f.kind in _OVERLOADS and c.spelling(f) == name]:
        return found
    scope, class_name = lib.clang_getCursorLexicalParent(pattern), c.spelling(pattern)
    while scope.kind in c.CLASSES:
        scope = lib.clang_getCursorLexicalParent(scope)
    beside = [f for f in c.children(scope) if f.kind in _OVERLOADS and c.spelling(f) == name]
    return [f for f in beside if class_name in text(lib.clang_getTypeSpelling(c.type_of(f)))]
