"""Finds the constructor behind make_unique, emplace and other functions that pass their arguments on."""

import re

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.classes import original_constructor
from xrefd.index.clang.events import Node
from xrefd.index.clang.identity import Entity
from xrefd.index.clang.unit import Unit

_PASSES_ARGUMENTS_ON = re.compile(rb"\.\.\.|\bforward\s*<|&&\s*>\s*\(|FWD|FORWARD")
_CALLS = frozenset({c.CALL})


class Forwarding:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._reached: dict[Node, list[Entity]] = {}

    def constructors(self, instance: Cursor) -> list[Entity]:
        """The project's constructors that get the arguments of this instantiation."""
        if instance.node not in self._reached:
            self._reached[instance.node] = []  # ends a recursion
            definition = lib.clang_getCursorDefinition(instance)
            if definition.kind in c.FUNCTIONS and c.template_of(instance) is not None:
                self._reached[instance.node] = self._search(definition)
        return self._reached[instance.node]

    def _search(self, definition: Cursor) -> list[Entity]:
        found: dict[int, Entity] = {}
        for call, _ in c.descendants(definition, _CALLS):
            callee = lib.clang_getCursorReferenced(call)
            if callee.kind not in c.FUNCTIONS or not self._passes_arguments_on(call):
                continue
            callee = original_constructor(callee)
            entity = self._unit.entities.of(callee)
            if callee.kind == c.CONSTRUCTOR and not self._unit.is_system(callee) and not c.is_implicit(callee):
                found[entity.symbol] = entity
            # A map passes the arguments of try_emplace to std::pair in tuples.
            if entity.forwards or (callee.kind == c.CONSTRUCTOR and b"tuple" in entity.usr and entity.name != b"tuple"):
                found.update((constructor.symbol, constructor) for constructor in self.constructors(callee))
        return list(found.values())

    def _passes_arguments_on(self, call: Cursor) -> bool:
        # The text, since an empty pack leaves no trace in the tree.
        inclusion, offset = self._unit.inclusions.locate_cursor(call)
        start, end = self._unit.inclusions.extent(call, inclusion, offset)
        return bool(_PASSES_ARGUMENTS_ON.search(inclusion.source.data, start, end))
