"""Work on all the places in a file at once. Generated files have millions."""

import numpy as np

from xrefd.index.clang.stretches import Stretches
from xrefd.index.source import Source, decode, once_per_source
from xrefd.index.store.packing import Numbers

_IS_WORD = np.array([bytes([byte]).isalnum() or byte == ord("_") for byte in range(256)])


@once_per_source
def _line_tables(source: Source) -> tuple[Numbers, Numbers]:
    return np.array(source.later_line_starts, np.int64), np.array(source.line_starts, np.int64)


def positions(source: Source, offsets: Numbers) -> tuple[Numbers, Numbers]:
    """Lines, and columns in characters."""
    later_starts, starts = _line_tables(source)
    lines = later_starts.searchsorted(offsets, "right")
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
    """Of the words and numbers in those parts of the code."""
    edges = [edge for stretch in stretches for edge in stretch] or [0, 0]
    is_word = _IS_WORD.take(np.frombuffer(source.code, np.uint8)[edges[0] : edges[-1]])
    is_word[1:] &= ~is_word[:-1]
    starts: Numbers = np.flatnonzero(is_word) + edges[0]
    return starts.compress(np.searchsorted(edges, starts, "right") % 2 == 1)
