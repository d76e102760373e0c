"""Which segments changed places with which. Sets of segments are integers, with a bit for each."""

from collections.abc import Iterator

from xrefd.index.layers.segments import Segment


class Moves:
    def __init__(self, layered: dict[Segment, int], natural: list[Segment], outside_paths: set[str]) -> None:
        """`layered` gives, in order, the depth at which each segment was parsed."""
        self._depths = layered
        self.outside_paths = outside_paths  # the main files, and "" for the command line
        self.layered = {segment: place for place, segment in enumerate(layered)}
        self.natural = {segment: place for place, segment in enumerate(natural)}
        self.shared = [segment for segment in natural if segment in layered]
        # A flag or a prelude that only one side has.
        self.unshared = [s for s in (*layered, *natural) if s not in layered or s not in self.natural]
        self.moved: list[
            tuple[Segment, int, int]
        ] = []  # each with those that it should follow, and those it should not
        self.before: dict[Segment, tuple[int, int]] = {}  # natural, layered
        self._by_bit: dict[int, Segment] = {}

    def unsettled(self) -> list[Segment]:
        """The shared segments, without the tail that is the same in both orders."""
        layered = [segment for segment in self.layered if segment in self.natural]
        count = len(layered)
        while count and layered[count - 1] is self.shared[count - 1]:
            count -= 1
        return self.shared[:count]

    def compare(self, segments: list[Segment]) -> None:
        """`segments` are the unsettled ones, which have their bits by now."""
        self._by_bit = {segment.bit.bit_length(): segment for segment in segments}
        layered_before, seen = {}, 0
        for segment in sorted(segments, key=self.layered.__getitem__):
            layered_before[segment] = seen
            seen |= segment.bit
        seen = 0
        for segment in segments:
            other = layered_before[segment]
            if other != seen:
                both = seen & other
                self.moved.append((segment, seen ^ both, other ^ both))
                self.before[segment] = seen, other
            seen |= segment.bit

    def segments_of(self, bits: int) -> Iterator[Segment]:
        while bits:
            segment = self._by_bit[bits.bit_length()]
            bits ^= segment.bit
            yield segment

    def depth(self, segment: Segment) -> int:
        return self._depths[segment]

    def precedes(self, first: Segment, second: Segment) -> bool:
        """In a plain parse."""
        return self.natural.get(first, 1 << 62) < self.natural[second]
