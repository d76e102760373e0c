"""Which segments changed places with which. Sets of segments are integers, with a bit for each."""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import accumulate, compress, count
from operator import attrgetter, is_not, or_
from typing import TypeVar

from xrefd.index.layers.segments import Segment

Key = TypeVar("Key")

_bit = attrgetter("bit")


def include(sets: dict[Key, int], keys: Iterable[Key], bit: int) -> None:
    """Add a segment to the set of each key. Most have one member, and then share its integer, which can be long."""
    for key in keys:
        sets[key] = sets[key] | bit if key in sets else bit


class Moves:
    def __init__(self, layered: dict[Segment, int], natural: list[Segment], outside_paths: set[str]) -> None:
        """`layered` gives, in order, the depth at which each segment was parsed."""
        self._depths = layered
        self.outside_paths = outside_paths  # the main files, and "" for the command line
        self.layered, self.natural = dict(zip(layered, count())), dict(zip(natural, count()))
        self.unshared = self.layered.keys() ^ self.natural.keys()  # a flag or a prelude that only one side has
        shared, reordered = (
            list(filter(layered.__contains__, natural)),
            list(filter(self.natural.__contains__, layered)),
        )
        displaced = list(compress(count(), map(is_not, shared, reordered))) or [-1]
        start, end = max(displaced[0], 0), displaced[-1] + 1
        self.unsettled, self.tail = shared[:end], shared[end:]  # the tail is the same in both orders
        self._head, self._middles = shared[:start], (shared[start:end], reordered[start:end])
        self.present = 0  # the unsettled ones
        # Each with those that came too late for it, and those that came too early.
        self.moved: list[tuple[Segment, int, int]] = []
        self.before: dict[Segment, tuple[int, int]] = {}  # natural, layered
        self._numbered: list[Segment] = []

    def compare(self, numbered: list[Segment]) -> None:
        """Call this once the unsettled segments have their bits. `numbered` has the segment of each bit."""
        self._numbered = numbered
        natural, layered = self._middles
        seen = reduce(or_, map(_bit, self._head), 0)
        layered_before = dict(zip(layered, accumulate(map(_bit, layered), or_, initial=seen), strict=False))
        for segment in natural:
            other = layered_before[segment]
            if other != seen:
                both = seen & other
                self.moved.append((segment, seen ^ both, other ^ both))
                self.before[segment] = seen, other
            seen |= segment.bit
        self.present = seen

    def segments_of(self, bits: int) -> Iterator[Segment]:
        while bits:
            segment = self._numbered[bits.bit_length() - 1]
            bits ^= segment.bit
            yield segment

    def depth(self, segment: Segment) -> int:
        return self._depths[segment]

    def precedes(self, first: Segment, second: Segment) -> bool:
        """In a plain parse."""
        return self.natural.get(first, 1 << 62) < self.natural[second]
