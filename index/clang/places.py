"""Work on all the places in a file at once. Generated files have millions."""

from itertools import chain

import numpy as np
from numpy.typing import NDArray

from xrefd.index.clang.stretches import Stretches
from xrefd.index.source import Source, decode
from xrefd.index.store.packing import Numbers

_OTHER, _DIGIT, _LETTER = range(3)
_CLASSES = bytes(
    _DIGIT if byte in b"0123456789" else _LETTER * bytes([byte]).replace(b"_", b"a").isalpha() for byte in range(256)
)


def positions(source: Source, offsets: Numbers) -> tuple[Numbers, Numbers]:
    """Lines, and columns in characters."""
    later_starts, starts = np.asarray(source.later_line_starts), np.asarray(source.line_starts)
    lines: Numbers = later_starts.searchsorted(offsets, "right")
    columns = offsets - starts[lines]
    for row in np.flatnonzero(np.isin(lines, list(source.lines_not_ascii))) if not source.is_ascii else ():
        columns[row] = len(decode(source.data[starts[lines[row]] : offsets[row]]))
    return lines, columns


def spans(source: Source, offsets: Numbers, lengths: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """Lines, columns and lengths, in characters."""
    lines, columns = positions(source, offsets)
    if source.wide_lines:
        lengths = np.maximum(positions(source, offsets + lengths)[1] - columns, 0)
    return lines, columns, lengths


def word_starts(source: Source, stretches: Stretches) -> Numbers:
    """Of the identifiers in those parts of the code."""
    found = [np.zeros(0, np.int64)]
    for start, end in stretches:
        classes = np.frombuffer(b"\0" + source.code[start:end].translate(_CLASSES), np.uint8)
        found.append(np.flatnonzero((classes[1:] == _LETTER) & (classes[:-1] == _OTHER)) + start)
    return np.concatenate(found)


def lie_in(offsets: Numbers, stretches: Stretches) -> NDArray[np.bool_]:
    return np.searchsorted(list(chain.from_iterable(stretches)), offsets, "right") % 2 > 0
