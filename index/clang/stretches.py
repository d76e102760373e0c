"""Parts of a file, as ranges of offsets."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator


class Stretches:
    """In order, and with overlapping ones joined."""

    def __init__(self, ranges: Iterable[tuple[int, int]] = ()) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        starts, ends = self._starts, self._ends
        for start, end in sorted(ranges):
            if not ends or start >= ends[-1]:
                starts.append(start)
                ends.append(end)
            elif end > ends[-1]:
                ends[-1] = end

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self._starts, self._ends, strict=True)

    def __contains__(self, offset: int) -> bool:
        return self.next_from(offset)[0] <= offset

    def next_from(self, offset: int) -> tuple[int, int]:
        """The stretch that holds the offset, or else the first after it, or else one beyond any file."""
        place = bisect_right(self._ends, offset)
        return (self._starts[place], self._ends[place]) if place < len(self._ends) else (1 << 62, 1 << 62)

    def around(self, offset: int) -> tuple[int, int]:
        """The stretch that holds the offset, or else just that byte."""
        start, end = self.next_from(offset)
        return (start, end) if start <= offset else (offset, offset + 1)

    def complement(self, size: int) -> "Stretches":
        gaps = zip([0, *self._ends], [*self._starts, size], strict=True)
        return Stretches((start, end) for start, end in gaps if start < end)
