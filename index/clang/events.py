"""Runs libclang's indexer, and keeps what it reports with the least possible work for each report."""

import ctypes
from operator import add, itemgetter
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
# A use's location is always in a file. That of a declaration may be in a macro's expansion.
# location, the canonical declaration, this one, its semantic parent, whether it is a definition, itself as a parent
Declared: TypeAlias = tuple[int, Node, PlainCursor, Node, int, Node]
Local: TypeAlias = tuple[int, Node, int, Node]  # location, the variable or parameter, its cursor kind, its function

# Reading the C structs through one view of all memory is several times quicker than through cffi's fields.
_MEMORY = memoryview((ctypes.c_char * (1 << 62)).from_address(0)).cast("B")
_WORDS = _MEMORY.cast("Q")
_read_use = Struct("=8xi12xQ24xI4xQQ8xI").unpack_from  # CXIdxEntityRefInfo
_read_declared = Struct("=Qi4xQ32xI4xQ12xi8xQ").unpack_from  # CXIdxDeclInfo
_read_cursor = Struct("=iiQQQ").unpack_from
_DECLARED_CURSOR, _ENTITY_CURSOR = 8, 32  # offsets in CXIdxDeclInfo and CXIdxEntityInfo
_ENTITY_USR, _ENTITY_NODE, _CONTAINER_NODE = 3, 5, 1  # offsets in words
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_size_t)  # a call takes half as long as with cffi
_VARIABLES = frozenset({cursors.VARIABLE, cursors.PARAMETER})


class Events(NamedTuple):
    uses: list[Use]  # by location
    declared: list[Declared]  # in the order of the report, and without the locals
    locals: dict[Node, Local]
    cursors: dict[Node, PlainCursor]  # of all but those locals
    usrs: dict[Node, bytes]


def run_indexer(parsed: Parsed) -> Events:
    # A use in a local's initialiser is reported twice for each level of nesting, and one in a macro's argument
    # as often as the body names that.
    uses: dict[tuple[int, Node, int, Node, int], Node] = {}
    declared: dict[Node, Declared] = {}
    locals_: dict[Node, Local] = {}
    known: dict[Node, PlainCursor] = {0: (cursors.TRANSLATION_UNIT, 0, 0, 0, 0)}
    usrs: dict[Node, bytes] = {}
    memory, words, string = _MEMORY, _WORDS, ctypes.c_char_p

    def on_use(_: int, info: int) -> None:
        kind, expression, location, entity, parent, roles = _read_use(memory, info)
        target = words[(entity >> 3) + _ENTITY_NODE]
        if target not in usrs and target not in locals_:
            known[target] = _read_cursor(memory, entity + _ENTITY_CURSOR)
            usrs[target] = string(words[(entity >> 3) + _ENTITY_USR]).value or b""
        around = parent and words[(parent >> 3) + _ENTITY_NODE]
        if around not in known:
            if around in locals_:
                around = locals_[around][3]
            else:
                known[around] = _read_cursor(memory, parent + _ENTITY_CURSOR)
        uses[location, target, roles, around, kind] = expression

    def on_declaration(_: int, info: int) -> None:
        entity, kind, node, location, container, defines, as_container = _read_declared(memory, info)
        around = words[(container >> 3) + _CONTAINER_NODE]
        if around not in known:
            known[around] = _read_cursor(memory, container)
        if kind in _VARIABLES and known[around][0] in cursors.FUNCTIONS:
            locals_[node] = location, node, kind, around
            return
        target = words[(entity >> 3) + _ENTITY_NODE]
        known[target] = _read_cursor(memory, entity + _ENTITY_CURSOR)
        if usr := words[(entity >> 3) + _ENTITY_USR]:
            usrs[target] = string(usr).value or b""
        inner = as_container and words[(as_container >> 3) + _CONTAINER_NODE]
        declared[node] = location, target, _read_cursor(memory, info + _DECLARED_CURSOR), around, defines, inner

    handlers = {"declaration": _CALLBACK(on_declaration), "reference": _CALLBACK(on_use)}
    addresses = {name: ctypes.cast(handler, ctypes.c_void_p).value for name, handler in handlers.items()}
    callbacks = ffi.new("IndexerCallbacks *", addresses)
    options = _LOCAL_SYMBOLS | _TEMPLATE_INSTANTIATIONS
    lib.clang_indexTranslationUnit(indexing_action, 0, callbacks, ffi.sizeof(callbacks[0]), options, parsed.handle)
    rows = sorted(map(add, uses, zip(uses.values())), key=itemgetter(0))
    events = Events(rows, list(declared.values()), locals_, known, usrs)
    uses.clear()  # the callbacks are part of cycles, and would keep these
    declared.clear()
    return events
