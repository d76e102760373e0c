"""Runs libclang's indexer, and keeps what it reports with the least possible work for each report."""

import ctypes
from struct import Struct
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from xrefd.index.clang import cursors
from xrefd.index.clang.api import ffi, lib
from xrefd.index.clang.inclusions import MACRO_BIT, Inclusions
from xrefd.index.clang.memory import MEMORY, WORDS
from xrefd.index.clang.parse import Parsed, indexing_action

_LOCAL_SYMBOLS, _TEMPLATE_INSTANTIATIONS = 0x2, 0x4

Node: TypeAlias = int  # the address of a declaration or an expression in clang's tree
PlainCursor: TypeAlias = tuple[int, int, Node, int, int]  # cffi takes it wherever a cursor is expected

# location, what is named, roles, the declaration around it, the expression's cursor kind, the expression
Use: TypeAlias = tuple[int, Node, int, Node, int, Node]
UseTable: TypeAlias = NDArray[np.int64]  # a row for each Use, by location
LOCATION, TARGET, ROLES, AROUND, CURSOR_KIND, EXPRESSION = range(6)  # its columns
# A use's location is always in a file. That of a declaration may be in a macro's expansion.
# location, the canonical declaration, this one, its semantic parent, whether it is a definition, itself as a parent
Declared: TypeAlias = tuple[int, Node, PlainCursor, Node, int, Node]
# location, the variable or parameter, its cursor kind, its function
Local: TypeAlias = tuple[int, Node, int, Node]

_read_use = Struct("=8xi12xQ24xI4xQQ8xI").unpack_from  # CXIdxEntityRefInfo
_read_declared = Struct("=Qi4xQ32xI4xQ12xi8xQ").unpack_from  # CXIdxDeclInfo
_read_cursor = Struct("=iiQQQ").unpack_from
_pack_use = Struct("=6q").pack
_DECLARED_CURSOR, _ENTITY_CURSOR = 8, 32  # offsets in CXIdxDeclInfo and CXIdxEntityInfo
_ENTITY_USR, _ENTITY_NODE, _CONTAINER_NODE = 3, 5, 1  # offsets in words
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_size_t)  # a call takes half as long as with cffi
_MIXERS = np.array([0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x3C79AC492BA7B653, 0x1C69B3F74AC4AE35])  # for a hash
_VARIABLES = frozenset({cursors.VARIABLE, cursors.PARAMETER})
_LONG_BYTES = 200

# After each report the indexer asks whether to stop. A yes after a local's declaration only keeps it from walking
# the initialiser, which it is about to do a second time anyway. getc() on /dev/zero says no without a call into
# Python, and ungetc() makes it say yes once.
_libc = ctypes.CDLL(None)
_libc.fopen.restype = ctypes.c_size_t
_zeros = _libc.fopen(b"/dev/zero", b"r")


def _address(pointer: Any) -> int:
    return int(ffi.cast("P", pointer))


# Called so that it keeps Python's lock, which each callback would otherwise take and give back.
_index_unit = ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 6)(_address(lib.clang_indexTranslationUnit))


class Events(NamedTuple):
    uses: UseTable
    declared: list[Declared]  # in the order of the report, and without the locals
    locals: dict[Node, Local]
    cursors: dict[Node, PlainCursor]  # of all but those locals
    usrs: dict[Node, bytes]


def run_indexer(parsed: Parsed, inclusions: Inclusions) -> Events:
    uses = bytearray()
    declared: dict[Node, Declared] = {}
    locals_: dict[Node, Local] = {}
    known: dict[Node, PlainCursor] = {0: (cursors.TRANSLATION_UNIT, 0, 0, 0, 0)}
    usrs: dict[Node, bytes] = {}
    memory, words, string, append = MEMORY, WORDS, ctypes.c_char_p, uses.extend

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
        append(_pack_use(location, target, roles, around, kind, expression))

    def on_declaration(_: int, info: int) -> None:
        entity, kind, node, location, container, defines, as_container = _read_declared(memory, info)
        around = words[(container >> 3) + _CONTAINER_NODE]
        if around not in known:
            known[around] = _read_cursor(memory, container)
        if kind in _VARIABLES and known[around][0] in cursors.FUNCTIONS:
            locals_[node] = location, node, kind, around
            if kind == cursors.VARIABLE and location < MACRO_BIT and _is_long_and_last(inclusions, info):
                _libc.ungetc(1, ctypes.c_void_p(_zeros))
            return
        target, cursor = words[(entity >> 3) + _ENTITY_NODE], _read_cursor(memory, info + _DECLARED_CURSOR)
        known[target] = cursor if target == node else _read_cursor(memory, entity + _ENTITY_CURSOR)
        if usr := words[(entity >> 3) + _ENTITY_USR]:
            usrs[target] = string(usr).value or b""
        inner = as_container and words[(as_container >> 3) + _CONTAINER_NODE]
        declared[node] = location, target, cursor, around, defines, inner

    handlers = {"stop": _libc.getc_unlocked, "declaration": _CALLBACK(on_declaration), "reference": _CALLBACK(on_use)}
    addresses = {name: ctypes.cast(handler, ctypes.c_void_p).value for name, handler in handlers.items()}
    callbacks = ffi.new("IndexerCallbacks *", addresses)
    options = _LOCAL_SYMBOLS | _TEMPLATE_INSTANTIATIONS
    _index_unit(indexing_action, _zeros, _address(callbacks), ffi.sizeof(callbacks[0]), options, parsed.handle)
    events = Events(
        _distinct(np.frombuffer(uses, np.int64).reshape(-1, 6)), list(declared.values()), locals_, known, usrs
    )
    uses.clear()  # the callbacks are part of cycles, and would keep these
    declared.clear()
    return events


def _is_long_and_last(inclusions: Inclusions, info: int) -> bool:
    """Of a local variable. Stopping at the a in `int a, b;` would lose b."""
    extent = lib.clang_getCursorExtent(_read_cursor(MEMORY, info + _DECLARED_CURSOR))
    if not extent.begin + _LONG_BYTES < extent.end < MACRO_BIT:
        return False
    inclusion, end = inclusions.locate(extent.end)
    return inclusion.source.data.startswith(b";", end)


def _distinct(uses: UseTable) -> UseTable:
    """By location, then in the order of the reports.

    A use in a local's initialiser is reported twice for each level of nesting, and one in a macro's argument as
    often as the body names that.
    """
    same = uses[:, LOCATION] << 31 | (uses[:, TARGET : CURSOR_KIND + 1] @ _MIXERS) >> 32 & (1 << 31) - 1
    order = same.argsort(kind="stable")
    same, targets = same[order], uses[order, TARGET]
    is_last = np.ones(len(uses), np.bool_)
    is_last[:-1] = (same[1:] != same[:-1]) | (targets[1:] != targets[:-1])
    kept = np.sort(order[is_last] | same[is_last] >> 31 << 32)
    distinct: UseTable = uses[kept & (1 << 32) - 1]
    return distinct
