"""Whether each piece of text saw the same macros on the layers as it would in a plain parse."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

from xrefd.index.layers.order import Moves, include
from xrefd.index.layers.replay import Cause, Conflict, cause_in
from xrefd.index.layers.segments import Segment, Setting
from xrefd.index.layers.settings import meaning


class MacroIndex:
    """Which segments set the macros that each segment reads, for all segments that a worker has met."""

    def __init__(self) -> None:
        self._bodies: dict[bytes, tuple[bytes, ...]] = {}
        self._reads: dict[Segment, tuple[bytes, ...]] = {}
        self._words: dict[bytes, bytes] = {}  # so that all the tuples share one copy of each word
        self.setters: dict[bytes, int] = {}
        self.readers: dict[bytes, list[Segment]] = defaultdict(list)
        self.object_like: set[bytes] = set()
        self.function_like: set[bytes] = set()
        self.related: dict[Segment, int] = {}

    def add(self, segments: list[Segment]) -> None:
        for segment in segments:
            include(self.setters, segment.settings, segment.bit)
            readers = map(self.readers.__getitem__, self.readers.keys() & segment.settings.keys())
            include(self.related, set().union(*readers), segment.bit)
            self.learn_bodies(segment)
        for segment in segments:
            words = list(self.reads(segment))
            reads = self._reads[segment] = tuple(map(self._words.setdefault, words, words))
            for name in reads:
                self.readers[name].append(segment)
            self.related[segment] = reduce(or_, set(filter(None, map(self.setters.get, reads))), 0)

    def learn_bodies(self, segment: Segment) -> None:
        for name, setting in segment.settings.items():
            if macro := setting.macro:
                (self.object_like if macro.parameters is None else self.function_like).add(name)
                if words := setting.source.body_words(macro):
                    self._bodies[name] = tuple({*self._bodies[name], *words}) if name in self._bodies else words

    def reads(self, segment: Segment) -> Collection[bytes]:
        known = self._reads.get(segment)
        return self.expanded(segment.words_before()) | segment.tested if known is None else known

    def expanded(self, names: set[bytes]) -> set[bytes]:
        """The names, and all that their definitions lead to."""
        bodies, new = self._bodies, names
        while new:
            new = set().union(*[bodies[name] for name in bodies.keys() & new]) - names
            names |= new
        return names


def _disagreements(
    moves: Moves, setters: list[Segment], segments: Collection[Segment]
) -> Iterator[tuple[Segment, tuple[Segment | None, Segment | None]]]:
    """The segments for which one macro was last set by another segment on the layers than in a plain parse."""
    found = []
    for places in (moves.natural, moves.layered):
        in_order = sorted(filter(places.__contains__, setters), key=places.__getitem__)
        count_before = partial(bisect_left, [places[setter] for setter in in_order])
        found.append(map([None, *in_order].__getitem__, map(count_before, map(places.__getitem__, segments))))
    return (
        (segment, pair)
        for segment, pair in zip(segments, zip(*found, strict=True), strict=True)
        if pair[0] is not pair[1]
    )


def check_macros(index: MacroIndex, moves: Moves, strings: frozenset[bytes]) -> Iterator[Conflict]:
    suspects = _suspects(index, moves)
    others = defaultdict(list)
    for segment in (*moves.tail, *moves.unshared) if suspects else ():
        for name in segment.settings.keys() & suspects.keys():
            others[name].append(segment)
    for name, segments in suspects.items():
        setters = [*moves.segments_of(index.setters.get(name, 0) & moves.present), *others[name]]
        differences: dict[tuple[Segment | None, Segment | None], _Difference] = {}
        for segment, pair in _disagreements(moves, setters, segments):
            if pair not in differences:
                right, seen = (setter.settings[name] if setter else None for setter in pair)
                differences[pair] = _compare(right, seen, strings, moves.outside_paths)
            if differences[pair].in_text | differences[pair].in_symbol and _notices(
                index, segment, name, differences[pair]
            ):
                early = [setter for setter in pair[1:] if setter and not moves.precedes(setter, segment)]
                reason = f"{segment.source.path} would see another {name.decode(errors='replace')}"
                depth, late = min(map(moves.depth, (segment, *early))), segment if early else pair[0]
                yield Conflict(depth, reason, _cause(segment, name, pair[0]), late)


def _cause(reader: Segment, name: bytes, right_setter: Segment | None) -> Cause | None:
    right = right_setter and (right_setter.source.path, right_setter.source.digest, right_setter.settings[name].macro)
    return cause_in(reader, name, right, is_about_macros=True)


def _suspects(index: MacroIndex, moves: Moves) -> Mapping[bytes, Collection[Segment]]:
    """The macros that some segment may have seen differently, each with those segments."""
    readers: dict[bytes, set[Segment]] = defaultdict(set)
    for segment, hidden, early in moves.moved:
        if setters := (hidden | early) & index.related[segment]:
            others = [other.settings for other in moves.segments_of(setters) if not (segment.system and other.system)]
            for name in set().union(*others).intersection(index.reads(segment)) if others else ():
                readers[name].add(segment)
    for name in {name for segment in moves.unshared for name in segment.settings}:
        readers[name].update((moves.natural.keys() & index.readers.get(name, ())) - moves.unshared, moves.tail)
    return readers


class _Difference(NamedTuple):
    """Between two states of one macro."""

    in_meaning: bool
    in_text: bool
    in_symbol: bool  # which header defines a macro decides its symbol
    is_system: bool


def _compare(a: Setting | None, b: Setting | None, strings: frozenset[bytes], outside: set[str]) -> _Difference:
    defined = [(setting, setting.macro) for setting in (a, b) if setting and setting.macro]
    is_system = all(setting.system for setting in (a, b) if setting)
    if len(defined) < 2 or is_system:
        differs = len(defined) == 1
        return _Difference(differs, differs, differs, is_system)
    meanings = {meaning(setting.source, macro, strings) for setting, macro in defined}
    texts = {setting.source.data[macro.offset : macro.directive.end].strip() for setting, macro in defined}
    paths = {setting.source.path for setting, _ in defined}
    in_symbol = len(paths) > 1 and not paths <= outside
    return _Difference(len(meanings) > 1, len(texts) > 1, in_symbol, is_system)


def _notices(index: MacroIndex, segment: Segment, name: bytes, difference: _Difference) -> bool:
    if segment.system and difference.is_system:
        return False  # they are written to work in any order
    if difference.in_text and segment.file_name_words and name in index.expanded(set(segment.file_name_words)):
        return True
    if not (difference.in_meaning or difference.in_symbol) or name not in index.reads(segment):
        return False
    if difference.in_symbol and name in segment.tested:
        return True
    own = segment.settings.get(name)
    written = segment.words_before(own.first) if own else segment.words_before()
    variables = [word for word in written & index.function_like if word not in index.object_like]
    written -= set(variables) - segment.invoked  # such as a parameter named min
    return name in (index.expanded(written) if difference.in_meaning else written)
