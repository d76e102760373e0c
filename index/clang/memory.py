"""Reads clang's objects straight from memory, which is many times quicker than a call into libclang.

The offsets are those of clang's own classes, not of its C interface. They hold for version 22, and
`preprocessing.py` compares a sample with that interface on each parse.
"""

import ctypes
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MEMORY = memoryview((ctypes.c_char * (1 << 62)).from_address(0)).cast("B")
WORDS = MEMORY.cast("Q")

_HALF_WORDS = MEMORY.cast("I")
# numpy takes no array at address 0, so these start at its second item.
_LATER_WORDS, _LATER_HALF_WORDS = np.frombuffer(WORDS[1:], np.int64), np.frombuffer(_HALF_WORDS[1:], np.uint32)
_DECLARATION_LOCATION = 6  # Decl::Loc, in half words
_ENTITY_BEGIN, _ENTITY_END = 1, 2  # PreprocessedEntity::Range, in half words
_EXPANDED_MACRO = 2  # MacroExpansion::NameOrDef, in words


class Ranges(NamedTuple):
    first_tokens: NDArray[np.int64]
    last_tokens: NDArray[np.int64]


def declared_at(declaration: int) -> int:
    """The location of its name."""
    return _HALF_WORDS[(declaration >> 2) + _DECLARATION_LOCATION]


def ranges_of(entities: NDArray[np.int64]) -> Ranges:
    """For entries of the preprocessing record."""
    places = (entities >> 2) - 1
    return Ranges(*(_LATER_HALF_WORDS[places + end].astype(np.int64) for end in (_ENTITY_BEGIN, _ENTITY_END)))


def macros_of(expansions: NDArray[np.int64]) -> NDArray[np.int64]:
    """Numbers that are equal where the same definition is expanded."""
    macros: NDArray[np.int64] = _LATER_WORDS[(expansions >> 3) - 1 + _EXPANDED_MACRO]
    return macros
