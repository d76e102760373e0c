"""The nouns of the index: symbols, their occurrences, and the relations between them."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import partial
from typing import Final, NamedTuple, TypeAlias
from zlib import crc32

from msgspec import Struct
from xxhash import xxh3_64_intdigest


class Role:
    """What an occurrence does, as bits. Plain integers, since enum.IntFlag is slow to combine."""

    DECLARATION: Final = 1  # void f();
    DEFINITION: Final = 2  # void f() {}
    USE: Final = 4  # every occurrence that is neither
    READ: Final = 8  # y = x;
    WRITE: Final = 16  # x = 1;
    CALL: Final = 32  # f();
    DIRECT: Final = 64  # Base::f(), which reaches no override
    ADDRESS: Final = 128  # &x, or a function named without a call
    IMPLICIT: Final = 256  # Lock guard; runs a constructor that no name spells
    EXPANDED: Final = 512  # LOG("x"); calls write(), which only the macro's body names
    CANDIDATE: Final = 1024  # o.f(t) in a template might call any overload of f
    UNCONFIRMED: Final = 2048  # matched by name in code that no configuration compiles

    DECLARES: Final = DECLARATION | DEFINITION
    UNSPELLED: Final = IMPLICIT | EXPANDED


ROLE_NAMES: Final = {
    Role.DECLARATION: "declaration",
    Role.DEFINITION: "definition",
    Role.READ: "read",
    Role.WRITE: "write",
    Role.CALL: "call",
    Role.ADDRESS: "address",
    Role.IMPLICIT: "implicit",
    Role.EXPANDED: "macro",
    Role.UNCONFIRMED: "unconfirmed",
}


def role_names(roles: int) -> list[str]:
    return [name for bit, name in ROLE_NAMES.items() if roles & bit]


class Kind(IntEnum):
    FUNCTION = 0
    METHOD = 1
    CONSTRUCTOR = 2
    DESTRUCTOR = 3
    CLASS = 4  # also a struct or union
    ENUM = 5
    TYPEDEF = 6
    CONCEPT = 7
    NAMESPACE = 8
    VARIABLE = 9
    FIELD = 10
    ENUMERATOR = 11
    MACRO = 12
    FILE = 13  # what an #include line names

    # These stand for a bare name. Queries decide which symbols it means, so that a record never depends on
    # what else a unit happened to have included.
    UNRESOLVED_NAME = 16  # emit(t) in a template; using std::swap; cleanup(close_fd)
    MACRO_NAME = 17  # #ifdef X, where no header defines X
    BODY_NAME = 18  # the f in #define CALL f()
    INACTIVE_NAME = 19  # a word under #if 0

    # These live inside one declaration.
    LOCAL = 24
    PARAMETER = 25
    LABEL = 26
    TEMPLATE_PARAMETER = 27


FUNCTIONS: Final = frozenset({Kind.FUNCTION, Kind.METHOD, Kind.CONSTRUCTOR, Kind.DESTRUCTOR})
SPECIAL_MEMBERS: Final = frozenset({Kind.CONSTRUCTOR, Kind.DESTRUCTOR})
VARIABLES: Final = frozenset({Kind.VARIABLE, Kind.FIELD, Kind.LOCAL, Kind.PARAMETER})
SCOPES: Final = FUNCTIONS | {Kind.CLASS, Kind.ENUM, Kind.VARIABLE, Kind.MACRO}  # uses are grouped under these
TYPES: Final = frozenset({Kind.CLASS, Kind.ENUM, Kind.TYPEDEF})
BARE_NAMES: Final = frozenset({Kind.UNRESOLVED_NAME, Kind.MACRO_NAME, Kind.BODY_NAME, Kind.INACTIVE_NAME})
LOCALS: Final = frozenset({Kind.LOCAL, Kind.PARAMETER, Kind.LABEL, Kind.TEMPLATE_PARAMETER})

# 20 bits of the name's hash, 39 of the identity's, and 5 for the kind. Symbols of one name therefore sort
# together, and the store needs no table of names.
Symbol: TypeAlias = int
NAME_SHIFT: Final = 44
KIND_MASK: Final = 31
_IDENTITY_MASK: Final = (1 << NAME_SHIFT) - 1 - KIND_MASK


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def name_hash(name: bytes) -> int:
    return crc32(name) >> 12


def make_symbol(kind: int, name: bytes, identity: bytes = b"") -> Symbol:
    return name_hash(name) << NAME_SHIFT | xxh3_64_intdigest(identity + name) & _IDENTITY_MASK | kind


def file_symbol(portable_path: str) -> Symbol:
    return make_symbol(Kind.FILE, encode(portable_path))


def macro_symbol(name: bytes, portable_path: str | None) -> Symbol:
    """System headers, given as None, count as one file: whichever is read first defines NULL."""
    return make_symbol(Kind.MACRO, name, encode(portable_path or ""))


def unresolved_symbol(name: bytes, qualifier: bytes) -> Symbol:
    """`qualifier` is the std in std::move(t), or nothing."""
    return make_symbol(Kind.UNRESOLVED_NAME, name, qualifier + b"::")


# Mentioned by a record that skips too much code to list its words.
LARGE_INACTIVE_CODE: Final = make_symbol(Kind.INACTIVE_NAME, b"*")


def kind_of(symbol: Symbol) -> Kind:
    return Kind(symbol & KIND_MASK)


class Trait:
    """Facts about one declaration, as bits."""

    DEFINITION: Final = 1
    INTERNAL: Final = 2  # static, or in an anonymous namespace
    MEMBER: Final = 4  # of a class
    KEPT: Final = 8  # __attribute__((used)) and the like
    STRUCT: Final = 16
    UNION: Final = 32
    BORROWED: Final = 64  # declared in another file, which includes this one inside the declaration
    IN_FUNCTION: Final = 128  # a local class, or a member of one
    OFFERED: Final = 256  # by one of several system headers, whichever is read first: see xrefd.index.clang.once


class Relation(IntEnum):
    """Each reads as "subject VERB object"."""

    DERIVES_FROM = 0
    OVERRIDES = 1
    STORED_IN = 2  # .open = my_open
    HAS_TYPE = 3
    SPECIALISES = 4  # template <> struct Hash<int>, but not a partial specialisation
    NAMED_BY = 5  # expanding the object, a macro, gave a use of the subject


class Span(NamedTuple):
    """Lines and columns count from 0, and columns count characters."""

    line: int
    column: int
    end_line: int
    end_column: int


as_span: Callable[[Iterable[int]], Span] = partial(tuple.__new__, Span)  # several times quicker than Span(...)


class Declaration(Struct, frozen=True, gc=False):
    symbol: Symbol
    qualified: str  # llvm::MachineInstr::getOperand
    traits: int
    path: str
    name_span: Span
    extent: Span

    @property
    def kind(self) -> Kind:
        return kind_of(self.symbol)

    @property
    def name(self) -> str:
        return split_qualified(self.qualified)[1]

    @property
    def is_definition(self) -> bool:
        return bool(self.traits & Trait.DEFINITION)

    @property
    def kind_name(self) -> str:
        if self.kind == Kind.CLASS:
            return "struct" if self.traits & Trait.STRUCT else "union" if self.traits & Trait.UNION else "class"
        return "function" if self.kind == Kind.METHOD else self.kind.name.lower().replace("_", " ")

    @property
    def owner(self) -> str:
        """The qualified name of the class or namespace around it."""
        return split_qualified(self.qualified)[0]


class Problem(Struct, array_like=True, frozen=True):
    """A compile error."""

    path: str
    line: int
    message: str


def split_qualified(qualified: str) -> tuple[str, str]:
    # The name of a conversion has qualifiers of its own: Path::operator std::string.
    operator = qualified.find("operator ")
    is_conversion = operator == 0 or (operator > 0 and qualified[operator - 1] == ":")
    cut = qualified.rfind("::", 0, operator if is_conversion else len(qualified))
    return ("", qualified) if cut < 0 else (qualified[:cut], qualified[cut + 2 :])
