"""Whether each name found the same declaration on the layers as it would in a plain parse."""

from collections import defaultdict
from collections.abc import Iterator

from xrefd.index.layers.layer import MAYBE
from xrefd.index.layers.order import Moves
from xrefd.index.layers.replay import Conflict
from xrefd.index.layers.segments import Declared, Segment
from xrefd.index.model import KIND_MASK, NAME_SHIFT, TYPES, Kind, Symbol, name_hash, unresolved_symbol


class LookupIndex:
    """Which segments declare what at namespace scope, for all segments that a worker has met."""

    def __init__(self) -> None:
        self.declared: dict[Symbol, Declared] = {}
        self.declarers: dict[Symbol, int] = defaultdict(int)
        self.namesakes: dict[int, set[Symbol]] = defaultdict(set)  # by the name's hash
        self.declarers_of_name: dict[int, int] = defaultdict(int)
        self.definers_of_type: dict[bytes, int] = defaultdict(int)
        self.definers: dict[Symbol, int] = defaultdict(int)
        self.usings = 0

    def add(self, segments: list[Segment]) -> None:
        for segment in segments:
            self.usings |= segment.bit if segment.usings else 0
            for symbol, declared in segment.declares.items():
                self.declared[symbol] = declared
                self.declarers[symbol] |= segment.bit
                names = [symbol >> NAME_SHIFT]
                if declared.name.startswith(b"operator") and len(set(declared.signature or ())) == 1:
                    names += [
                        name_hash(word.removeprefix(MAYBE)) for word in declared.signature or ()
                    ]  # it may replace an enum's built-in operator
                for name in names:
                    self.namesakes[name].add(symbol)
                    self.declarers_of_name[name] |= segment.bit
                if symbol & KIND_MASK in (Kind.CLASS, Kind.ENUM):
                    self.definers_of_type[declared.name] |= segment.bit * declared.defines
                    self.definers[symbol] |= segment.bit * declared.defines


def check_lookups(index: LookupIndex, moves: Moves) -> Iterator[Conflict]:
    for segment, hidden, early in moves.moved:
        for symbol in segment.binds:
            declarers = index.declarers_of_name.get(symbol >> NAME_SHIFT, 0)
            if declarers & early:
                yield from _check_found_too_early(index, moves, segment, symbol, early)
            if declarers & hidden:
                yield from _check_rivals(index, moves, segment, symbol, hidden, moves.before[segment][1])
        for symbol in segment.statics:  # each is known by the file that declares it first
            for other in moves.segments_of(index.declarers[symbol] & early):
                if other.source.path != segment.source.path:
                    reason = f"{segment.source.path} would declare {_name(index, symbol)} first"
                    yield Conflict(moves.depth(other), reason)
        for other in moves.segments_of((hidden | early) & index.usings) if segment.binds else ():
            yield from _check_usings(index, moves, segment, other)


def _check_found_too_early(
    index: LookupIndex, moves: Moves, segment: Segment, symbol: Symbol, early: int
) -> Iterator[Conflict]:
    natural = moves.before[segment][0]
    if symbol & KIND_MASK == Kind.UNRESOLVED_NAME:
        yield from _check_rivals(index, moves, segment, symbol, early, natural)
        return
    declarers = index.declarers.get(symbol, 0)
    if declarers & early and not declarers & (natural | segment.bit) and not _is_only_class(index, symbol):
        depth = min(map(moves.depth, moves.segments_of(declarers & early)))
        yield Conflict(depth, f"{segment.source.path} would not yet see {_name(index, symbol)}")


def _is_only_class(index: LookupIndex, symbol: Symbol) -> bool:
    """`struct node *` needs no declaration, and means the same with one."""
    namesakes = (each for each in index.namesakes[symbol >> NAME_SHIFT] if _name(index, each) == _name(index, symbol))
    return [each for each in namesakes if each & KIND_MASK == Kind.CLASS] == [symbol]


def _check_rivals(
    index: LookupIndex, moves: Moves, segment: Segment, symbol: Symbol, moved: int, visible: int
) -> Iterator[Conflict]:
    """Look for a declaration that only one of the orders shows to the segment, and that lookup might prefer."""
    for rival in index.namesakes[symbol >> NAME_SHIFT]:
        declarers = index.declarers[rival]
        is_new = rival != symbol and declarers & moved and not declarers & (visible | segment.bit)
        if is_new and _could_win(index, segment, rival, symbol, visible | segment.bit):
            depth = min(map(moves.depth, (segment, *moves.segments_of(declarers & moved))))
            yield Conflict(
                depth,
                f"{segment.source.path} might choose another {_name(index, rival)}",
            )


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
    if not (new.signature or is_in_reach or not new.namespace or (old and old.namespace == new.namespace)):
        return False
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
                    yield Conflict(min(moves.depth(segment), moves.depth(other)), reason)


def _name(index: LookupIndex, symbol: Symbol) -> str:
    return index.declared[symbol].name.decode(errors="replace")
