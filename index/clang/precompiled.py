"""Takes the table of skipped #if branches out of a saved layer.

xrefd reads a layer's table once, before saving. Left in, it is copied into every layer above, so that it doubles
with each level, and libclang opens every header in it whenever a unit asks for its own branches. That was a fifth of
the time on git. libclang has no option for it, but its reader passes over a record whose code it does not know.
"""

import mmap

_SKIPPED_RANGES, _UNKNOWN_CODE = 63, 127  # PPD_SKIPPED_RANGES in clang's ASTBitCodes.h
_BYTES_PER_RANGE = 16
_CODE_SHIFT, _DEFINITION_BITS, _ABBREVIATION_BITS = 11, 23, 5
# In LLVM's bitstream: DEFINE_ABBREV, two operands, the literal record code, a blob. It starts on a word boundary.
_DEFINITION = 2 | 2 << 5 | 1 << 10 | _SKIPPED_RANGES << _CODE_SHIFT | 5 << 20


def forget_skipped_ranges(path: str, count: int) -> bool:
    """False if there is no table of exactly `count` ranges. The layer is then as correct, only slower."""
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        place = len(data)
        while (place := data.rfind(_DEFINITION.to_bytes(3, "little")[:2], 0, place + 1)) >= 0:
            bits = int.from_bytes(data[place : place + 12], "little")
            is_definition = place % 4 == 0 and bits % (1 << _DEFINITION_BITS) == _DEFINITION
            if (
                is_definition
                and _read_length(bits >> _DEFINITION_BITS + _ABBREVIATION_BITS) == count * _BYTES_PER_RANGE
            ):
                bits ^= (_SKIPPED_RANGES ^ _UNKNOWN_CODE) << _CODE_SHIFT
                data[place : place + 3] = bits.to_bytes(12, "little")[:3]
                return True
    return False


def _read_length(bits: int) -> int:
    """Groups of five bits, each followed by one that says whether more come."""
    return bits & 31 | (_read_length(bits >> 6) << 5 if bits & 32 else 0)
