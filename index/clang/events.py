"""Runs libclang's indexer, and keeps what it reports with the least possible work for each report."""

import ctypes
from struct import Struct
from typing import NamedTuple, TypeAlias

from xrefd.index.clang import cursors
from xrefd.index.clang.api import ffi, lib
from xrefd.index.clang.parse import Parsed, indexing_action

_LOCAL_SYMBOLS, _TEMPLATE_INSTANTIATIONS = 0x2, 0x4

Node: TypeAlias = int  # the address of a declaration or an expression in clang's tree
PlainCursor: TypeAlias = tuple[int, int, Node, int, int]  # cffi takes it wherever a cursor is expected

# location, what is named, roles, the declaration around it, the expression's cursor kind, the expression
Use: TypeAlias = tuple[int, Node, int, Node, int, Node]
# location, the canonical declaration, this one, its semantic parent, whether it is a definition, itself as a parent
Declared: TypeAlias = tuple[int, Node, PlainCursor, Node, int, Node]

# Reading the C structs through one view of all memory is several times quicker than through cffi's fields.
_MEMORY = memoryview((ctypes.c_char * (1 << 62)).from_address(0)).cast("B")
_WORDS = _MEMORY.cast("Q")
_read_use = Struct("=8xi12xQ24xI4xQQ8xI").unpack_from  # CXIdxEntityRefInfo
_read_declared = Struct("=Q48xI4xQ12xi8xQ").unpack_from  # CXIdxDeclInfo
_read_cursor = Struct("=iiQQQ").unpack_from
_DECLARED_CURSOR, _ENTITY_CURSOR = 8, 32  # offsets in CXIdxDeclInfo and CXIdxEntityInfo
_ENTITY_USR, _ENTITY_NODE, _CONTAINER_NODE = 3, 5, 1  # offsets in words


class Events(NamedTuple):
    uses: list[Use]  # sorted
    declared: list[Declared]  # in the order of the report
    cursors: dict[Node, PlainCursor]
    usrs: dict[Node, bytes]


def run_indexer(parsed: Parsed) -> Events:
    uses: set[Use] = set()  # a use in a local's initialiser is reported twice for each level of nesting
    declared: dict[Node, Declared] = {}
    known: dict[Node, PlainCursor] = {0: (cursors.TRANSLATION_UNIT, 0, 0, 0, 0)}
    usrs: dict[Node, bytes] = {}
    memory, words, add_use, string, cast, char = _MEMORY, _WORDS, uses.add, ffi.string, ffi.cast, ffi.typeof("char *")

    def on_use(_: int, info: int) -> None:
        kind, expression, location, entity, parent, roles = _read_use(memory, info)
        target = words[(entity >> 3) + _ENTITY_NODE]
        if target not in usrs:
            known[target] = _read_cursor(memory, entity + _ENTITY_CURSOR)
            usrs[target] = string(cast(char, words[(entity >> 3) + _ENTITY_USR]))  # type: ignore[assignment]
        around = parent and words[(parent >> 3) + _ENTITY_NODE]
        if around not in known:
            known[around] = _read_cursor(memory, parent + _ENTITY_CURSOR)
        add_use((location, target, roles, around, kind, expression))

    def on_declaration(_: int, info: int) -> None:
        entity, location, container, defines, as_container = _read_declared(memory, info)
        target, around = words[(entity >> 3) + _ENTITY_NODE], words[(container >> 3) + _CONTAINER_NODE]
        cursor = _read_cursor(memory, info + _DECLARED_CURSOR)
        if around not in known:
            known[around] = _read_cursor(memory, container)
        known[target] = _read_cursor(memory, entity + _ENTITY_CURSOR)
        if cursor[0] != cursors.PARAMETER and (usr := words[(entity >> 3) + _ENTITY_USR]):
            usrs[target] = string(cast(char, usr))  # type: ignore[assignment]
        inner = as_container and words[(as_container >> 3) + _CONTAINER_NODE]
        declared[cursor[2]] = location, target, cursor, around, defines, inner

    handlers = [ffi.callback("void(P, P)", handler) for handler in (on_declaration, on_use)]
    callbacks = ffi.new("IndexerCallbacks *", {"declaration": handlers[0], "reference": handlers[1]})
    options = _LOCAL_SYMBOLS | _TEMPLATE_INSTANTIATIONS
    lib.clang_indexTranslationUnit(indexing_action, 0, callbacks, ffi.sizeof(callbacks[0]), options, parsed.handle)
    return Events(sorted(uses), list(declared.values()), known, usrs)
