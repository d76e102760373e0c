"""Cursor and type kinds, and small conveniences over libclang's tree."""

from collections.abc import Callable, Container
from functools import partial
from typing import Any, Final, cast

import numpy as np
from _cffi_backend import FFI as CompiledFFI
from numpy.typing import NDArray

from xrefd.index.clang.api import Cursor, Type, ffi, lib, text
from xrefd.index.clang.memory import declared_at

UNEXPOSED_DECL: Final = 1
STRUCT, UNION, CLASS, ENUM, FIELD, ENUMERATOR, FUNCTION, VARIABLE, PARAMETER = range(2, 11)
TYPEDEF, METHOD, NAMESPACE, LINKAGE_SPEC, CONSTRUCTOR, DESTRUCTOR, CONVERSION = range(20, 27)
TYPE_PARAMETER, VALUE_PARAMETER, TEMPLATE_PARAMETER = range(27, 30)
FUNCTION_TEMPLATE, CLASS_TEMPLATE, PARTIAL_SPECIALIZATION, NAMESPACE_ALIAS = range(30, 34)
USING_DIRECTIVE, USING_DECLARATION, TYPE_ALIAS = range(34, 37)
TYPE_REF, BASE_SPECIFIER, TEMPLATE_REF, NAMESPACE_REF, MEMBER_REF, LABEL_REF, OVERLOAD_SET = range(43, 50)
NULL: Final = 70
UNEXPOSED_EXPR, DECL_REF, MEMBER_ACCESS, CALL = range(100, 104)
PARENTHESES, UNARY, SUBSCRIPT, BINARY = range(111, 115)
CONDITIONAL, C_CAST, COMPOUND_LITERAL, INIT_LIST = range(116, 120)
GENERIC_SELECTION: Final = 122
STATIC_CAST, DYNAMIC_CAST, REINTERPRET_CAST, CONST_CAST, FUNCTIONAL_CAST = range(124, 129)
DELETE: Final = 135
LABEL, COMPOUND = 201, 202
RANGE_FOR: Final = 225
TRANSLATION_UNIT: Final = 350
ATTRIBUTE, VISIBILITY_ATTRIBUTE, EXPORT_ATTRIBUTE, ALIGNED_ATTRIBUTE = 400, 417, 418, 441
MACRO_DEFINITION, MACRO_EXPANSION, INCLUDE = range(501, 504)
ALIAS_TEMPLATE, STATIC_ASSERT, FRIEND, CONCEPT = range(601, 605)

FUNCTIONS: Final = frozenset({FUNCTION, METHOD, CONSTRUCTOR, DESTRUCTOR, CONVERSION, FUNCTION_TEMPLATE})
CLASSES: Final = frozenset({STRUCT, UNION, CLASS, CLASS_TEMPLATE, PARTIAL_SPECIALIZATION})
NAMESPACES: Final = frozenset({NAMESPACE, LINKAGE_SPEC, TRANSLATION_UNIT})
EXPRESSIONS: Final = range(100, 200)

VOID_TYPE, POINTER_TYPE, RECORD_TYPE, MEMBER_POINTER_TYPE = 2, 101, 105, 117
FUNCTION_TYPES: Final = frozenset({110, 111})
ARRAY_TYPES: Final = frozenset({112, 114, 115, 116})

COMPARISONS, ASSIGNMENT = range(10, 17), 22  # binary operators

NEXT, DESCEND = 1, 2  # what a visitor answers

# Making a C callback is slow, so one of each serves every visit. Each leaves out the arguments that it ignores.
_found: list[Any] = []
_wanted: Container[int] = ()
_listed, _count = ffi.new("Cursor[]", 0), 0
_copy = partial(CompiledFFI().new, ffi.typeof("Cursor *"))


def keep(cursor: Cursor) -> Cursor:
    """A copy. The cursor that a visitor is given lies on libclang's stack."""
    return _copy(cursor)[0]


@ffi.callback("int(Cursor)")
def _collect(cursor: Cursor) -> int:
    _found.append(_copy(cursor)[0])
    return NEXT


@ffi.callback("int(Cursor, Cursor)")
def _collect_wanted(cursor: Cursor, parent: Cursor) -> int:
    if cursor.kind in _wanted:
        _found.append((keep(cursor), keep(parent)))
    return DESCEND


@ffi.callback("int(Cursor)")
def _list(cursor: Cursor) -> int:
    global _listed, _count
    if _count == len(_listed):
        full, _listed = _listed, ffi.new("Cursor[]", 4 * _count + 1024)
        ffi.memmove(_listed, full, ffi.sizeof(full))
    _listed[_count] = cursor
    _count += 1
    return NEXT


@ffi.callback("InclusionVisitor")
def _collect_inclusion(file: int, stack: Any, depth: int, _: int) -> None:
    _found.append((file, stack[0].raw if depth else 0))


def _gather(visit: Callable[..., int], subject: Cursor | Type | int, collector: Any) -> list[Any]:
    visit(subject, collector, 0)
    found = _found.copy()
    _found.clear()
    return found


class Listing:
    """A cursor's children as columns, for where they are too many to look at each."""

    def __init__(self, parent: Cursor) -> None:
        global _listed, _count
        lib.clang_visitChildren(parent, _list, 0)
        self._cursors = _listed
        words = np.frombuffer(cast(bytes, ffi.buffer(_listed)), np.int64).reshape(-1, 4)[:_count]
        self.kinds, self.nodes = words[:, 0] & 0xFFFF, words[:, 1]
        _listed, _count = ffi.new("Cursor[]", 0), 0

    def cursors(self, rows: NDArray[np.int64]) -> list[Cursor]:
        """They are valid for as long as the listing is."""
        return list(map(self._cursors.__getitem__, rows.tolist()))


def inclusions(unit: int) -> list[tuple[int, int]]:
    """Each file that the parse entered, in order, and the location of its #include."""
    return _gather(lib.clang_getInclusions, unit, _collect_inclusion)


def children(cursor: Cursor) -> list[Cursor]:
    return _gather(lib.clang_visitChildren, cursor, _collect)


def descendants(cursor: Cursor, kinds: Container[int]) -> list[tuple[Cursor, Cursor]]:
    """Each cursor of those kinds below this one, with its parent."""
    global _wanted
    _wanted = kinds
    return _gather(lib.clang_visitChildren, cursor, _collect_wanted)


def operands(cursor: Cursor) -> list[Cursor]:
    return [child for child in children(cursor) if child.kind in EXPRESSIONS]


def fields(record: Type) -> list[Cursor]:
    return _gather(lib.clang_Type_visitFields, record, _collect)


def bases(record: Type) -> list[Cursor]:
    return _gather(lib.clang_visitCXXBaseClasses, record, _collect)


def methods(record: Type, kind: int | None = None) -> list[Cursor]:
    """The methods that the class declares itself. Those that clang adds come and go with their use."""
    found = _gather(lib.clang_visitCXXMethods, record, _collect)
    return [method for method in found if kind in (None, method.kind) and not is_implicit(method)]


def is_implicit(method: Cursor) -> bool:
    # libclang has no question for this, but an implicit method lies at the name of its class.
    is_defaulted = lib.clang_CXXMethod_isDefaulted(method)
    if method.kind == METHOD and not is_defaulted:
        return False
    owner = lib.clang_getCursorSemanticParent(method)
    if raw_location(method) == raw_location(owner):
        return True
    # While a class is being instantiated, its name is still that in some forward declaration.
    extent = lib.clang_getCursorExtent(method)
    return bool(is_defaulted) and extent.end - extent.begin == len(spelling(owner))


def spelling(cursor: Cursor) -> bytes:
    return text(lib.clang_getCursorSpelling(cursor))


def raw_location(cursor: Cursor) -> int:
    kind, node = (cursor[0], cursor[2]) if isinstance(cursor, tuple) else (cursor.kind, cursor.node)
    return declared_at(node) if kind <= TYPE_ALIAS else lib.clang_getCursorLocation(cursor).raw


def type_of(cursor: Cursor) -> Type:
    return lib.clang_getCanonicalType(lib.clang_getCursorType(cursor))


def element_type(canonical: Type) -> Type:
    """The type itself, or what an array of any rank holds."""
    while canonical.kind in ARRAY_TYPES:
        canonical = lib.clang_getArrayElementType(canonical)
    return canonical


def template_of(cursor: Cursor) -> Cursor | None:
    template = lib.clang_getSpecializedCursorTemplate(cursor)
    return None if template.kind == NULL else template


def is_in_template(declaration: Cursor) -> bool:
    """As it is written, not as it is instantiated."""
    kind = declaration[0] if isinstance(declaration, tuple) else declaration.kind
    if kind in NAMESPACES or kind == NULL:
        return False
    is_template = kind in (FUNCTION_TEMPLATE, CLASS_TEMPLATE, PARTIAL_SPECIALIZATION)
    return is_template or is_in_template(lib.clang_getCursorSemanticParent(declaration))


def overridden(method: Cursor) -> list[Cursor]:
    array, count = ffi.new("Cursor **"), ffi.new("unsigned *")
    lib.clang_getOverriddenCursors(method, array, count)
    if not count[0]:
        return []
    copies = [keep(array[0][number]) for number in range(count[0])]
    lib.clang_disposeOverriddenCursors(array[0])
    return copies
