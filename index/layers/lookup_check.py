"""Whether each name found the same declaration on the layers as it would in a plain parse."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from xrefd.index.layers.layer import MAYBE
from xrefd.index.layers.order import Moves, include
from xrefd.index.layers.replay import Conflict, cause_in
from xrefd.index.layers.segments import Declared, Segment
from xrefd.index.model import KIND_MASK, NAME_SHIFT, TYPES, Kind, Symbol, name_hash, unresolved_symbol

_TAGS = frozenset({Kind.CLASS, Kind.ENUM})


class _Concerns(NamedTuple):
    """The segments whose place matters to the names in one segment."""

    needed: int  # they declare what it names
    rivals: int  # they declare something else of such a name
    contested: list[tuple[Symbol, int]]  # those, for each symbol that has any


class LookupIndex:
    """Which segments declare what at namespace scope, for all segments that a worker has met."""

    def __init__(self) -> None:
        self.declared: dict[Symbol, Declared] = {}
        self.declarers: dict[Symbol, int] = {}
        self.namesakes: dict[int, tuple[Symbol, ...]] = {}  # by the name's hash
        self.definers_of_type: dict[bytes, int] = {}
        self.definers: dict[Symbol, int] = {}
        self.types_in: dict[bytes, int] = {}  # by namespace
        self.usings = 0
        self._concerns: dict[Segment, _Concerns] = {}
        self._binders: dict[int, list[Segment]] = defaultdict(list)  # by the name's hash

    def add(self, segments: list[Segment]) -> None:
        names: set[int] = set()
        for segment in segments:
            self.usings |= segment.bit if segment.usings else 0
            include(self.declarers, segment.declares, segment.bit)
            for symbol, declared in segment.declares.items():
                names.update(self._add_declaration(segment, symbol, declared))
        for binder in set().union(*map(self._binders.__getitem__, self._binders.keys() & names)):
            self._concerns.pop(binder, None)
        for segment in segments:
            for symbol in (*segment.binds, *segment.statics):
                self._binders[symbol >> NAME_SHIFT].append(segment)

    def _add_declaration(self, segment: Segment, symbol: Symbol, declared: Declared) -> list[int]:
        """Returns the names whose users it may concern."""
        names, is_known = [symbol >> NAME_SHIFT], symbol in self.declared
        self.declared[symbol] = declared
        if symbol & KIND_MASK in _TAGS:
            include(self.definers_of_type, [declared.name], segment.bit * declared.defines)
            include(self.types_in, [declared.namespace], segment.bit)
            include(self.definers, [symbol], segment.bit * declared.defines)
        if declared.name.startswith(b"operator") and declared.signature and len(set(declared.signature)) == 1:
            names.append(name_hash(declared.signature[0].removeprefix(MAYBE)))  # it may replace an enum's own operator
        for name in names:
            if symbol not in (namesakes := self.namesakes.get(name, ())):
                self.namesakes[name] = *namesakes, symbol
        is_plain_tag = is_known and symbol & KIND_MASK == Kind.CLASS and len(self.namesakes[names[0]]) == 1
        return [] if is_plain_tag else names

    def concerns(self, segment: Segment) -> _Concerns:
        if segment not in self._concerns:
            needed = {self.declarers[symbol] for symbol in segment.statics}
            contested = []
            for symbol in segment.binds:
                namesakes = self.namesakes.get(symbol >> NAME_SHIFT, ())
                if namesakes and namesakes != (symbol,):
                    contested.append((symbol, reduce(or_, [self.declarers[s] for s in namesakes if s != symbol])))
                if symbol in self.declarers and not _is_only_class(self, symbol):
                    needed.add(self.declarers[symbol])
            rivals = reduce(or_, [declarers for _, declarers in contested], 0)
            self._concerns[segment] = _Concerns(reduce(or_, needed, 0), rivals, contested)
        return self._concerns[segment]


def check_lookups(index: LookupIndex, moves: Moves) -> Iterator[Conflict]:
    for segment, hidden, early in moves.moved:
        if not (segment.binds or segment.statics):
            continue
        needed, rivals, contested = index.concerns(segment)
        if needed & early:
            yield from _check_found_too_early(index, moves, segment, early)
        for symbol, declarers in contested if rivals & hidden or rivals & early else ():
            if declarers & hidden:
                yield from _check_rivals(index, moves, segment, symbol, hidden, moves.before[segment][1])
            if symbol & KIND_MASK == Kind.UNRESOLVED_NAME and declarers & early:
                yield from _check_rivals(index, moves, segment, symbol, early, moves.before[segment][0])
        for other in moves.segments_of((hidden | early) & index.usings) if index.usings and segment.binds else ():
            yield from _check_usings(index, moves, segment, other)


def _check_found_too_early(index: LookupIndex, moves: Moves, segment: Segment, early: int) -> Iterator[Conflict]:
    natural = moves.before[segment][0] | segment.bit
    for symbol in segment.binds:
        declarers = index.declarers.get(symbol, 0)
        if declarers & early and not declarers & natural and not _is_only_class(index, symbol):
            depth = min(map(moves.depth, moves.segments_of(declarers & early)))
            instead = sorted(each for each in _of_same_name(index, symbol) if index.declarers[each] & natural)
            reason = f"{segment.source.path} would not yet see {_name(index, symbol)}"
            yield Conflict(depth, reason, cause_in(segment, symbol, instead))
    for symbol in segment.statics:  # each is known by the file that declares it first
        for other in moves.segments_of(index.declarers[symbol] & early):
            if other.source.path != segment.source.path:
                yield Conflict(moves.depth(other), f"{segment.source.path} would declare {_name(index, symbol)} first")


def _of_same_name(index: LookupIndex, symbol: Symbol) -> list[Symbol]:
    name = index.declared[symbol].name
    return [each for each in index.namesakes[symbol >> NAME_SHIFT] if index.declared[each].name == name]


def _is_only_class(index: LookupIndex, symbol: Symbol) -> bool:
    """`struct node *` needs no declaration, and means the same with one."""
    if symbol & KIND_MASK != Kind.CLASS:
        return False
    return [each for each in _of_same_name(index, symbol) if each & KIND_MASK == Kind.CLASS] == [symbol]


def _check_rivals(
    index: LookupIndex, moves: Moves, segment: Segment, symbol: Symbol, moved: int, visible: int
) -> Iterator[Conflict]:
    """Look for a declaration that only one of the orders shows to the segment, and that lookup might prefer."""
    visible |= segment.bit
    known = moves.before[segment][0] & moves.before[segment][1] | segment.bit  # its text uses nothing else
    for rival in index.namesakes[symbol >> NAME_SHIFT]:
        declarers = index.declarers[rival]
        is_new = rival != symbol and declarers & moved and not declarers & visible
        if is_new and _could_win(index, segment, rival, symbol, known):
            others = list(moves.segments_of(declarers & moved))
            # What a name in a template stands for shows only in instantiations.
            shows = symbol & KIND_MASK != Kind.UNRESOLVED_NAME
            cause = cause_in(segment, symbol, rival, sorted(each.source.digest for each in others)) if shows else None
            reason = f"{segment.source.path} might choose another {_name(index, rival)}"
            yield Conflict(min(map(moves.depth, (segment, *others))), reason, cause)


def _could_win(index: LookupIndex, segment: Segment, rival: Symbol, found: Symbol, visible: int) -> bool:
    new, old, kind = index.declared[rival], index.declared.get(found), found & KIND_MASK
    is_operator, is_in_reach = new.name.startswith(b"operator"), new.namespace in segment.opens
    if is_operator and rival >> NAME_SHIFT != found >> NAME_SHIFT:
        return kind == Kind.ENUM
    if (old.name != new.name) if old else (kind != Kind.UNRESOLVED_NAME and not is_operator):
        return False  # a member, which hides any rival; or only the hashes are equal
    if segment.binds[found] and old and old.namespace != new.namespace:
        return False
    if new.signature is None:
        # An inner namespace hides an outer one. Templates of system headers have no signature, and are trusted.
        return old is not None and is_in_reach and new.namespace != old.namespace and rival & KIND_MASK != Kind.FUNCTION
    if kind == Kind.UNRESOLVED_NAME:
        # One that takes a class is found at instantiation by argument-dependent lookup, in any order.
        is_named = found in (unresolved_symbol(new.name, b""), unresolved_symbol(new.name, new.namespace))
        return is_named and not new.signature and (is_in_reach or not new.namespace)
    if rival & KIND_MASK == Kind.CLASS and not index.definers.get(found, 0) & visible:
        return False  # a specialisation of a template that this text cannot instantiate
    is_near = is_in_reach or not new.namespace or (old and old.namespace == new.namespace)
    if not is_near and not (
        new.signature and (rival & KIND_MASK == Kind.CLASS or index.types_in.get(new.namespace, 0) & visible)
    ):
        return False  # only an argument of a type from its namespace could lead there
    # An overload for a type cannot attract the calls in text that does not know the type.
    names = {word.removeprefix(MAYBE): visible * word.startswith(MAYBE) for word in new.signature}
    unknown = {name for name, otherwise in names.items() if not index.definers_of_type.get(name, otherwise) & visible}
    if rival & KIND_MASK == Kind.CLASS:
        # A pointer or reference needs no definition.
        arguments = segment.template_arguments(new.name)
        return unknown <= arguments
    if unknown and (is_operator or (old and old.signature)):
        return False  # what went to an overload for another class was not of an incomplete one
    bound = {symbol >> NAME_SHIFT for symbol in segment.binds if symbol & KIND_MASK in TYPES}
    named = {name for name in names if name_hash(name) in bound}
    return unknown <= named and (not is_operator or old is not None or bool(named) or not new.signature)


def _check_usings(index: LookupIndex, moves: Moves, segment: Segment, other: Segment) -> Iterator[Conflict]:
    visible = moves.before[segment][0] | moves.before[segment][1] | segment.bit
    usings = {name for home, name in other.usings if not home or home in segment.opens} - segment.opens
    for symbol in [symbol for symbol, is_qualified in segment.binds.items() if usings and not is_qualified]:
        found = index.declared.get(symbol)
        for rival in index.namesakes.get(symbol >> NAME_SHIFT, ()):
            new = index.declared[rival]
            if found and new.name == found.name and new.namespace != found.namespace:
                brought = {new.namespace, found.namespace, new.name} & usings
                if brought and all(index.declarers[each] & visible for each in (symbol, rival)):
                    reason = f"`using` in {other.source.path} changes what {_name(index, symbol)} means"
                    cause = cause_in(segment, symbol, rival, other.source.digest, moves.precedes(other, segment))
                    yield Conflict(min(moves.depth(segment), moves.depth(other)), reason, cause)


def _name(index: LookupIndex, symbol: Symbol) -> str:
    return index.declared[symbol].name.decode(errors="replace")
