"""The calls behind a range-for. The indexer reports only its operator*."""

import re

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, Type, lib, text
from xrefd.index.clang.classes import IMPLICIT_CALL
from xrefd.index.clang.events import Node
from xrefd.index.clang.finding import cursor_at
from xrefd.index.clang.identity import Entity
from xrefd.index.clang.unit import Unit
from xrefd.index.source import words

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
        if draft:
            for function in calls:
                draft.add(offset, function, IMPLICIT_CALL)

    def _look_up(self, begin: Cursor, iterator: Type) -> list[Entity]:
        unit, found = self._unit, [begin]
        if begin.kind == c.METHOD:
            ends = _methods_named(c.type_of(lib.clang_getCursorSemanticParent(begin)), b"end")
            is_const = lib.clang_CXXMethod_isConst
            found += [end for end in ends if is_const(end) == is_const(begin)] or ends
        else:
            ranges = _written_types(begin)
            found += [end for end in self._beside(begin, b"end") if _written_types(end) == ranges]
        steps = _methods_named(iterator, b"operator++")
        found += [step for step in steps if not lib.clang_Cursor_getNumArguments(step)]
        found += self._comparisons(iterator, b"operator!=") or self._comparisons(iterator, b"operator==")
        return [unit.entities.of(function) for function in found if not unit.is_system(function)]

    def _comparisons(self, iterator: Type, name: bytes) -> list[Cursor]:
        """A member, or else a friend, or else a function beside the class that takes it."""
        if iterator.kind != c.RECORD_TYPE:
            return []
        declaration = lib.clang_getTypeDeclaration(iterator)
        class_name = c.spelling(declaration)
        if found := _methods_named(iterator, name) or _friends_named(declaration, name):
            return found
        return [
            each for each in self._beside(declaration, name) if class_name in words(b" ".join(_written_types(each)))
        ]

    def _beside(self, declaration: Cursor, name: bytes) -> list[Cursor]:
        """The free functions of that name in the same file. By text, since a visit leaves out what a layer holds."""
        unit = self._unit
        inclusion, _ = unit.inclusions.locate_cursor(declaration)
        if not inclusion.base or inclusion.system:
            return []
        written = re.compile(re.escape(name).replace(b"operator", rb"operator\s*") + rb"\s*\(")
        found = (cursor_at(unit, inclusion, word.start()) for word in written.finditer(inclusion.source.code))
        return [function for function in found if function.kind in _OVERLOADS and c.spelling(function) == name]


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


def _friends_named(declaration: Cursor, name: bytes) -> list[Cursor]:
    template = c.template_of(declaration)
    members = c.children(lib.clang_getCursorDefinition(declaration if template is None else template))
    friends = (friend for member in members if member.kind == c.FRIEND for friend in c.children(member))
    return [friend for friend in friends if friend.kind in _OVERLOADS and c.spelling(friend) == name]


def _written_types(function: Cursor) -> list[bytes]:
    pattern = c.template_of(function)
    parameters = (each for each in c.children(function if pattern is None else pattern) if each.kind == c.PARAMETER)
    return [text(lib.clang_getTypeSpelling(lib.clang_getCursorType(parameter))) for parameter in parameters]
