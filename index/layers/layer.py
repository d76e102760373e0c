"""What is known about a layer, and about the files that a parse went through."""

import os
from typing import Final

from msgspec import Struct

from xrefd.index.commands.command import Command
from xrefd.index.model import Problem, Symbol

LAYER_SUFFIX: Final = ".xrefd-layer"
MAYBE: Final = b"?"  # marks a word in a signature that need not be the name of a type at namespace scope


class Root(Struct, array_like=True, frozen=True, gc=False):
    spelling: str  # as it is written after #include
    imported: bool  # it has no guard, so the layer takes it by #import

    @property
    def line(self) -> bytes:
        return b"#%s %s\n" % (b"import" if self.imported else b"include", os.fsencode(self.spelling))


class Layer(Struct):
    """A precompiled header that holds some headers on top of those in its parent."""

    number: int
    parent: int | None
    command: Command  # of a unit that uses it; its macros are the layer's own
    prelude: bytes  # #define lines that its units have ahead of their includes
    roots: list[Root]


class Plan(Struct):
    layers: list[Layer]  # parents first
    assigned: list[int | None]  # for each unit, its deepest layer
    includers: dict[str, int]  # for each header, a unit that includes it


class Include(Struct, array_like=True, frozen=True, gc=False):
    line: int
    target: str | None  # None if the file was not found
    child: int  # the Visit that it started, or -1 if a guard stopped it
    nested: bool  # inside a namespace, an extern "C" block or a declaration


class Visit(Struct, array_like=True, frozen=True, gc=False):
    """One reading of one file."""

    path: str
    key: int  # the digest of `record`
    record: bytes
    system: bool
    guarded: bool  # as a whole
    starts_with_guard: bool
    includes: list[Include]
    signatures: dict[Symbol, tuple[bytes, ...]]  # the classes and enums that each overload takes


class Trace(Struct):
    """All that one parse found. The first visit is of the main file."""

    visits: list[Visit]
    forced: list[Include]  # by -include
    supplements: list[bytes]
    problems: list[Problem]
    absent: list[str]  # header names that were not found, or were tested with __has_include
