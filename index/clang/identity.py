"""Decides which declarations are one symbol, across units and whatever the order of their includes."""

import re
from collections.abc import Callable

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, ffi, lib, text
from xrefd.index.clang.events import Events, Local, Node
from xrefd.index.clang.inclusions import Inclusion, Inclusions
from xrefd.index.model import SPECIAL_MEMBERS, Kind, Symbol, encode, make_symbol, unresolved_symbol
from xrefd.index.source import IDENTIFIER

_KINDS = {
    **dict.fromkeys(c.CLASSES, Kind.CLASS),
    **dict.fromkeys((c.TYPEDEF, c.TYPE_ALIAS, c.ALIAS_TEMPLATE), Kind.TYPEDEF),
    **dict.fromkeys((c.NAMESPACE, c.NAMESPACE_ALIAS), Kind.NAMESPACE),
    **dict.fromkeys((c.METHOD, c.CONVERSION), Kind.METHOD),
    **dict.fromkeys((c.VARIABLE, c.UNEXPOSED_DECL), Kind.VARIABLE),  # unexposed: bindings, variable templates
    c.FUNCTION: Kind.FUNCTION,
    c.CONSTRUCTOR: Kind.CONSTRUCTOR,
    c.DESTRUCTOR: Kind.DESTRUCTOR,
    c.ENUM: Kind.ENUM,
    c.ENUMERATOR: Kind.ENUMERATOR,
    c.FIELD: Kind.FIELD,
    c.PARAMETER: Kind.PARAMETER,
    c.CONCEPT: Kind.CONCEPT,
}
_MAY_BE_UNNAMED = frozenset({Kind.CLASS, Kind.ENUM, Kind.FIELD})
_OFFSET = re.compile(rb"@\d")  # in the USR of anything local, or inside an unnamed struct
_UNNAMED_TAG = re.compile(rb"@[SUE]A@\w+$")  # typedef struct {...} name; libclang lends the struct that name
_FORWARDING_PARAMETER = re.compile(rb"#(?:P&*1?|&&)t\d")  # Args... args, or T &&t
_MOST_REMEMBERED = 100_000
_LOCAL, _PARAMETER = Kind.LOCAL, Kind.PARAMETER  # looking up an enum's member is slow


class Entity:
    """A symbol, as one unit knows it."""

    __slots__ = ("cursor", "forwards", "kind", "name", "symbol", "usr")

    def __init__(self, symbol: Symbol, kind: Kind, name: bytes, forwards: bool, usr: bytes, cursor: Cursor) -> None:
        self.symbol = symbol
        self.kind = kind
        self.name = name  # empty for what no user can look for, such as an unnamed struct
        self.forwards = forwards  # a function template that may pass its arguments on to a constructor
        self.usr = usr
        self.cursor = cursor


def named(kind: Kind, name: bytes, identity: bytes = b"") -> Entity:
    """An entity that has no declaration in clang's tree."""
    return Entity(make_symbol(kind, name, identity), kind, name, False, b"", None)


def unresolved(name: bytes, qualifier: bytes = b"") -> Entity:
    return Entity(unresolved_symbol(name, qualifier), Kind.UNRESOLVED_NAME, name, False, b"", None)


def is_operator(name: bytes) -> bool:
    return name.startswith(b"operator") and not name[8:9].isalnum() and name[8:9] != b"_"


def place_identity(inclusion: Inclusion, offset: int) -> bytes:
    return inclusion.source.place_identity(offset)


_NOTHING = Entity(0, Kind.LOCAL, b"", False, b"", None)
_by_usr: dict[bytes, tuple[Symbol, Kind, bytes, bool]] = {}  # those whose USR means the same in every unit


class Entities(dict[Node, Entity]):
    """The entities of one unit, by their canonical declarations."""

    def __init__(self, events: Events, inclusions: Inclusions, is_counter_macro: Callable[[bytes], bool]) -> None:
        self._events, self._inclusions, self._is_counter_macro = events, inclusions, is_counter_macro
        self._folded: dict[Node, Entity] = {}
        self._prefixes: dict[Node, tuple[bytes, bool]] = {}
        if len(_by_usr) > _MOST_REMEMBERED:
            _by_usr.clear()

    def __missing__(self, node: Node) -> Entity:
        if local := self._events.locals.get(node):
            entity = self[node] = self._local(local)
        else:
            entity = self[node] = self._identify(self._events.cursors[node], self._events.usrs.get(node))
        return entity

    def _local(self, local: Local) -> Entity:
        location, node, cursor_kind, function = local
        cursor = cursor_kind, 0, node, 1, self._events.cursors[function][4]
        kind, name = _PARAMETER if cursor_kind == c.PARAMETER else _LOCAL, c.spelling(cursor)
        if name[-1:].isdigit() and self._is_numbered_by_counter(cursor, name):
            name = name.rstrip(b"0123456789")
        return Entity(
            make_symbol(kind, name, place_identity(*self._inclusions.locate(location))), kind, name, False, b"", cursor
        )

    def of(self, cursor: Cursor) -> Entity:
        """The entity of a declaration found in the tree. An instantiation stands for its pattern."""
        if cursor.node not in self._folded:
            self._folded[cursor.node] = self.exactly(self._pattern(cursor))
        return self._folded[cursor.node]

    def exactly(self, cursor: Cursor) -> Entity:
        canonical = lib.clang_getCanonicalCursor(cursor)
        if canonical.node not in self and canonical.node not in self._events.locals:
            self[canonical.node] = self._identify(as_plain(canonical), None)
        return self[canonical.node]

    def qualifier(self, cursor: Cursor) -> tuple[bytes, bool]:
        """What goes before the declaration's name, such as `llvm::Value::`, and whether a function is in there."""
        return self.prefix(lib.clang_getCursorSemanticParent(cursor))

    def prefix(self, scope: Cursor) -> tuple[bytes, bool]:
        kind, _, node, *_ = as_plain(scope)
        if kind in (c.TRANSLATION_UNIT, c.NULL):
            return b"", False
        if node not in self._prefixes:
            outer, in_function = self.qualifier(scope)
            name = self._name(scope, _KINDS.get(kind))
            # Nobody writes the std::__cxx11 in std::__cxx11::basic_string.
            if IDENTIFIER.fullmatch(name.lstrip(b"~")) and not lib.clang_Cursor_isInlineNamespace(scope):
                outer += name + b"::"
            self._prefixes[node] = outer, in_function or kind in c.FUNCTIONS
        return self._prefixes[node]

    def _pattern(self, cursor: Cursor) -> Cursor:
        if (template := c.template_of(cursor)) is not None:
            return self._pattern(template)
        if cursor.kind in (c.FIELD, c.TYPEDEF, c.TYPE_ALIAS, c.ENUM):
            # libclang knows no pattern for these, but it lies at the same place as its instantiation.
            owner = lib.clang_getCursorSemanticParent(cursor)
            if owner.kind in c.CLASSES and (template := c.template_of(owner)) is not None:
                members, place = c.children(lib.clang_getCursorDefinition(template)), c.raw_location(cursor)
                return next((self._pattern(m) for m in members if c.raw_location(m) == place), cursor)
        return cursor

    def _identify(self, cursor: Cursor, usr: bytes | None) -> Entity:
        if usr and (known := _by_usr.get(usr)):
            return Entity(*known, usr, cursor)
        kind = _KINDS.get(lib.clang_getTemplateCursorKind(cursor) if cursor[0] == c.FUNCTION_TEMPLATE else cursor[0])
        if kind is None:
            return _NOTHING
        name = self._name(cursor, kind)
        if kind is _PARAMETER:
            return self._by_place(cursor, kind, name, b"")
        usr = usr or text(lib.clang_getCursorUSR(cursor))
        if kind in _MAY_BE_UNNAMED and (not IDENTIFIER.fullmatch(name) or _UNNAMED_TAG.search(usr)):
            name = b""
        if name[-1:].isdigit() and self._is_numbered_by_counter(cursor, name):
            in_function = lib.clang_getCursorLexicalParent(cursor).kind in c.FUNCTIONS
            return self._by_place(cursor, Kind.LOCAL if in_function else kind, name.rstrip(b"0123456789"), usr)
        # A ^ starts a dependent type as the unit first saw it spelled, which varies.
        if not usr or _OFFSET.search(usr) or (b"^" in usr and not name.startswith(b"operator^")):
            return self._by_place(cursor, self._local_kind(cursor, kind), name, usr)
        return self._by_usr(cursor, kind, name, usr)

    def _by_usr(self, cursor: Cursor, kind: Kind, name: bytes, usr: bytes) -> Entity:
        file, _, identity = usr.partition(b"@")
        forwards = b"@FT@" in usr and bool(_FORWARDING_PARAMETER.search(usr))
        # The file in a typedef's USR is whichever declared it first.
        if b"@aN@" in usr or (file != b"c:" and kind != Kind.TYPEDEF):
            # A file-local USR holds only the base name, so a/util.c and b/util.c would collide.
            path = encode(self._inclusions.locate_cursor(cursor)[0].source.portable_path)
            return Entity(make_symbol(kind, name, path + identity), kind, name, forwards, usr, cursor)
        known = _by_usr[usr] = make_symbol(kind, name, identity), kind, name, forwards
        return Entity(*known, usr, cursor)

    def _by_place(self, cursor: Cursor, kind: Kind, name: bytes, usr: bytes) -> Entity:
        identity = place_identity(*self._inclusions.locate_cursor(cursor))
        forwards = b"@FT@" in usr and bool(_FORWARDING_PARAMETER.search(usr))
        return Entity(make_symbol(kind, name, identity), kind, name, forwards, usr, cursor)

    def _local_kind(self, cursor: Cursor, kind: Kind) -> Kind:
        if kind in (Kind.VARIABLE, Kind.METHOD):
            parent = lib.clang_getCursorSemanticParent(cursor)
            # A lambda's methods are an artefact: its code belongs to the function around it.
            if parent.kind in c.FUNCTIONS or (kind == Kind.METHOD and c.spelling(parent).startswith(b"(lambda")):
                return Kind.LOCAL
        return kind

    def _is_numbered_by_counter(self, cursor: Cursor, name: bytes) -> bool:
        """The value of __COUNTER__ depends on everything that the unit read earlier."""
        inclusion, offset = self._inclusions.locate_cursor(cursor)
        written = IDENTIFIER.match(inclusion.source.data, offset)
        if written is None or written[0] == name or not self._is_counter_macro(written[0]):
            return False
        spelling, start = self._inclusions.spelled(c.raw_location(cursor))
        return not spelling.startswith(name, start)  # a number can only have been pasted on

    @staticmethod
    def _name(cursor: Cursor, kind: Kind | None) -> bytes:
        name = c.spelling(cursor)
        return name.partition(b"<")[0] if kind in SPECIAL_MEMBERS else name


def as_plain(cursor: Cursor) -> tuple[int, int, Node, int, int]:
    if isinstance(cursor, ffi.CData):
        return cursor.kind, cursor.xdata, cursor.node, cursor.detail, cursor.unit  # type: ignore[attr-defined]
    return cursor  # type: ignore[no-any-return]
