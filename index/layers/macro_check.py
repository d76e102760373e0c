"""Whether each piece of text saw the same macros on the layers as it would in a plain parse."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from xrefd.index.layers.order import Moves
from xrefd.index.layers.replay import Conflict
from xrefd.index.layers.segments import Segment, Setting
from xrefd.index.layers.settings import meaning


class MacroIndex:
    """Which segments set the macros that each segment reads, for all segments that a worker has met."""

    def __init__(self) -> None:
        self._bodies: dict[bytes, set[bytes]] = defaultdict(set)
        self._setters: dict[bytes, int] = defaultdict(int)
        self._readers: dict[bytes, list[Segment]] = defaultdict(list)
        self._reads: dict[Segment, frozenset[bytes]] = {}
        self._words: dict[bytes, bytes] = {}  # so that all the sets share one copy of each word
        self.related: dict[Segment, int] = defaultdict(int)

    def add(self, segments: list[Segment]) -> None:
        for segment in segments:
            for name in segment.settings:
                self._setters[name] |= segment.bit
                for reader in self._readers.get(name, ()):
                    self.related[reader] |= segment.bit
            self.learn_bodies(segment)
        for segment in segments:
            reads = self._reads[segment] = frozenset([self._words.setdefault(w, w) for w in self.reads(segment)])
            related = self.related[segment]
            for name in reads:
                self._readers[name].append(segment)
                related |= self._setters.get(name, 0)
            self.related[segment] = related

    def learn_bodies(self, segment: Segment) -> None:
        for name, setting in segment.settings.items():
            if setting.macro:
                self._bodies[name] |= setting.source.body_words(setting.macro)

    def reads(self, segment: Segment) -> frozenset[bytes] | set[bytes]:
        return self._reads.get(segment) or self.expanded(segment.words_before())

    def expanded(self, names: set[bytes]) -> set[bytes]:
        """The names, and all that their definitions lead to."""
        bodies, new = self._bodies, names
        while new:
            new = set().union(*[bodies[name] for name in bodies.keys() & new]) - names
            names |= new
        return names


class _History:
    """One macro's settings along one order."""

    def __init__(self, setters: Iterable[Segment], places: dict[Segment, int]) -> None:
        self._places = places
        self._setters = sorted((setter for setter in setters if setter in places), key=places.__getitem__)

    def setter_before(self, segment: Segment) -> Segment | None:
        count = bisect_left(self._setters, self._places[segment], key=self._places.__getitem__)
        return self._setters[count - 1] if count else None


def check_macros(index: MacroIndex, moves: Moves, strings: frozenset[bytes]) -> None:
    suspects: dict[bytes, Iterable[Segment]] = {}
    readers: dict[bytes, set[Segment]] = defaultdict(set)
    for segment, hidden, early in moves.moved:
        for other in moves.segments_of((hidden | early) & index.related[segment]):
            if not (segment.system and other.system):
                for name in other.settings.keys() & index.reads(segment):
                    readers[name].add(segment)
    suspects.update(readers)
    suspects.update((name, moves.shared) for segment in moves.unshared for name in segment.settings)
    setters = defaultdict(list)
    for segment in (*moves.shared, *moves.unshared):
        for name in segment.settings.keys() & suspects.keys():
            setters[name].append(segment)
    for name, segments in suspects.items():
        _check_macro(index, moves, name, setters[name], segments, strings)


def _check_macro(
    index: MacroIndex,
    moves: Moves,
    name: bytes,
    setters: list[Segment],
    segments: Iterable[Segment],
    strings: frozenset[bytes],
) -> None:
    natural, layered = _History(setters, moves.natural), _History(setters, moves.layered)
    verdicts: dict[tuple[Segment | None, Segment | None], bool] = {}
    for segment in segments:
        pair = natural.setter_before(segment), layered.setter_before(segment)
        if pair[0] is pair[1]:
            continue
        right, seen = (setter.settings[name] if setter else None for setter in pair)
        if pair not in verdicts:
            verdicts[pair] = _mean_the_same(right, seen, strings, moves.outside_paths)
        if verdicts[pair]:
            if _text(right) == _text(seen) or not _names_a_file(index, segment, name):
                continue
        elif (segment.system and all(s is None or s.system for s in (right, seen))) or not _reads(index, segment, name):
            continue
        culprits = [segment, *(setter for setter in pair[1:] if setter and not moves.precedes(setter, segment))]
        where = segment.source.path
        raise Conflict(min(map(moves.depth, culprits)), f"{where} would see another {name.decode(errors='replace')}")


def _reads(index: MacroIndex, segment: Segment, name: bytes) -> bool:
    own = segment.settings.get(name)
    return name in (index.expanded(segment.words_before(own.first)) if own else index.reads(segment))


def _names_a_file(index: MacroIndex, segment: Segment, name: bytes) -> bool:
    return bool(segment.file_name_words) and name in index.expanded(set(segment.file_name_words))


def _text(setting: Setting | None) -> bytes | None:
    macro = setting and setting.macro
    return setting.source.data[macro.offset : macro.directive.end].strip() if setting and macro else None


def _mean_the_same(a: Setting | None, b: Setting | None, strings: frozenset[bytes], outside: set[str]) -> bool:
    if a is None or a.macro is None or b is None or b.macro is None:
        return _text(a) is None and _text(b) is None
    if a.system and b.system:
        return True
    # A macro's symbol depends on the header that defines it.
    same_symbol = a.source.path == b.source.path or {a.source.path, b.source.path} <= outside
    return same_symbol and meaning(a.source, a.macro, strings) == meaning(b.source, b.macro, strings)
