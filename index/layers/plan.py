"""Chooses the layers: a tree in which each branch adds the headers that its units have in common."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from xrefd.index.commands.command import Command
from xrefd.index.layers.layer import Layer, Plan
from xrefd.index.layers.scan import Header, Preamble, Scanner, read_preamble
from xrefd.index.layers.search import HeaderName
from xrefd.index.layers.settings import final_flags, flag_as_source, meaning, string_flags
from xrefd.index.source import IDENTIFIER

# Costs, in bytes of header that could be parsed in the same time.
_BUILD_FACTOR = 1.5  # parsing and saving a header, against parsing it
_LAYER_COST = 60_000
_BENEATH_FACTOR = 0.06  # saving a layer also takes time for each byte beneath it
_CANDIDATES = 24


class _Unit(NamedTuple):
    command: Command
    preamble: Preamble
    headers: dict[Header, str]


def plan_layers(commands: list[Command], *, always: bool = False) -> Plan:
    scanner = Scanner()
    units = [_scan(scanner, command) for command in commands]
    plan = Plan([], [None] * len(units), {})
    for macros, prelude, members in _compatible_groups(units):
        _Tree(plan, [units[number] for number in members], members, macros, prelude, always).grow()
    includers = {header: number for number, unit in enumerate(units) for header in unit.headers}
    plan.includers.update((header.name, number) for header, number in includers.items())
    return plan


def plan_preamble(command: Command) -> tuple[Layer, bytes] | None:
    """A layer of just this unit's first includes, to make its next save quick; and the text that it stands for."""
    scanner, preamble = Scanner(), read_preamble(command.file)
    count = min((count for count, _ in preamble.interruptions), default=None)
    roots, end = [], 0
    for name, name_end in list(zip(preamble.includes, preamble.ends, strict=True))[:count]:
        header, spelling = next(iter(scanner.resolve(command, command.file, [name])), (None, ""))
        if header is None or not header.guarded:
            break
        roots.append(spelling)
        end = name_end
    return (Layer(0, None, command, _text(preamble, None), roots), preamble.source.data[: end + 1]) if roots else None


def likely_inputs(command: Command) -> list[str]:
    return [command.file, *(header.name for header in _scan(Scanner(), command).headers if header.source)]


def _scan(scanner: Scanner, command: Command) -> _Unit:
    preamble = read_preamble(command.file)
    forced = [HeaderName(path, True) for flag, path in command.forced if flag == "-include"]
    headers = scanner.reached(command, command.file, forced + preamble.includes)
    for count, macro in preamble.interruptions:
        # What follows a #define that headers look at is this unit's own.
        if macro and count < len(preamble.includes) and any(macro in h.words_outside_macros for h in headers):
            headers = scanner.reached(command, command.file, forced + preamble.includes[:count])
            break
    return _Unit(command, preamble, headers)


def _settings(unit: _Unit) -> dict[bytes, bytes]:
    """What each macro is set to before the first #include. Undefined ones are left out."""
    strings, found = string_flags(unit.command.macros), dict[bytes, bytes]()
    for name, flag in final_flags(unit.command.macros).items():
        source = flag_as_source(flag)
        found.update((name, meaning(source, macro, strings)) for macro in source.macros.values())
    source = unit.preamble.source
    for directive in unit.preamble.prelude:
        for word in list(IDENTIFIER.finditer(source.code, directive.body, directive.end))[:1]:
            found.pop(word[0], None)
            if macro := source.macros.get(word.start()):
                found[word[0]] = meaning(source, macro, strings)
    return found


def _compatible_groups(units: list[_Unit]) -> Iterator[tuple[tuple[str, ...], bytes, list[int]]]:
    """Units whose headers would see the same macros, with the flags and prelude for their layers."""
    by_options = defaultdict(list)
    for number, unit in enumerate(units):
        by_options[unit.command.language, unit.command.options, unit.command.forced].append(number)
    for members in by_options.values():
        settings = {number: _settings(units[number]) for number in members}
        counts = Counter(setting for each in settings.values() for setting in each.items())
        varying = {name for (name, _), count in counts.items() if count < len(members)}
        readers = _readers(varying, {header for number in members for header in units[number].headers})
        groups = defaultdict(list)
        for number in members:
            own = varying.intersection(settings[number])
            ignored = {name for name in own if not _matters(name, readers[name], units[number])}
            key = frozenset((name, settings[number][name]) for name in own - ignored)
            groups[key].append((number, settings[number].keys() - ignored))
        for group in groups.values():
            first, names = units[group[0][0]], group[0][1]
            macros = tuple(flag for name, flag in final_flags(first.command.macros).items() if name in names)
            yield macros, _text(first.preamble, names), [number for number, _ in group]


def _readers(names: set[bytes], headers: set[Header]) -> dict[bytes, set[Header]]:
    readers = defaultdict(set)
    for header in headers if names else ():
        for name in names & header.words_outside_macros:
            readers[name].add(header)
    return readers


def _matters(name: bytes, readers: set[Header], unit: _Unit) -> bool:
    # System headers are not scanned. They look at reserved names, such as _GNU_SOURCE, and at NDEBUG.
    is_feature = name == b"NDEBUG" or (name[:1] == b"_" and name[1:2] != b"_") or name.startswith(b"__STDC")
    return is_feature or not readers.isdisjoint(unit.headers)


def _text(preamble: Preamble, names: set[bytes] | None) -> bytes:
    source, lines = preamble.source, []
    for directive in preamble.prelude:
        name = IDENTIFIER.search(source.code, directive.body, directive.end)
        if names is None or directive.keyword == b"undef" or (name and name[0] in names):
            lines.append(source.data[directive.start : directive.end] + b"\n")
    return b"".join(lines)


class _Tree:
    """Sets of units are integers, with a bit for each."""

    def __init__(
        self, plan: Plan, units: list[_Unit], numbers: list[int], macros: tuple[str, ...], prelude: bytes, always: bool
    ) -> None:
        self._plan, self._units, self._numbers = plan, units, numbers
        self._macros, self._prelude, self._always = macros, prelude, always

    def grow(self) -> None:
        includers: dict[Header, int] = defaultdict(int)
        for place, unit in enumerate(self._units):
            bit = 1 << place
            for header in unit.headers:
                includers[header] |= bit
        self._branch(None, includers, 0)

    def _branch(self, parent: int | None, includers: dict[Header, int], beneath: int) -> None:
        while chosen := self._best_set(includers, beneath):
            added = {header for header, units in includers.items() if units & chosen == chosen}
            layer = self._add_layer(parent, chosen, added)
            inner = {h: units & chosen for h, units in includers.items() if h not in added and units & chosen}
            self._branch(layer, inner, beneath + sum(header.size for header in added))
            includers = {header: units & ~chosen for header, units in includers.items() if units & ~chosen}

    def _best_set(self, includers: dict[Header, int], beneath: int) -> int:
        """The units that gain most from one more layer, or 0."""
        sizes: dict[int, int] = defaultdict(int)
        for header, units in includers.items():
            if units & (units - 1) and header.guarded:
                sizes[units] += header.size + 1
        factor, cost = (1, 0.0) if self._always else (_BUILD_FACTOR, _LAYER_COST + _BENEATH_FACTOR * beneath)

        def gain(units: int) -> float:
            common = sum([size for others, size in sizes.items() if others & units == units])
            return (units.bit_count() - factor) * common - cost

        candidates = heapq.nlargest(_CANDIDATES, sizes, key=lambda units: (units.bit_count() - factor) * sizes[units])
        best = max(candidates + heapq.nlargest(_CANDIDATES // 4, sizes, key=int.bit_count), key=gain, default=0)
        return best if best and gain(best) > 0 else 0

    def _add_layer(self, parent: int | None, chosen: int, added: set[Header]) -> int:
        members = [place for place, bit in enumerate(reversed(bin(chosen))) if bit == "1"]
        example = self._units[members[0]]
        # A header that an earlier one brings in is named again to no effect, since each has a guard.
        roots = [spelling for header, spelling in example.headers.items() if header in added and header.guarded]
        number = len(self._plan.layers)
        command = replace(example.command, macros=self._macros)
        self._plan.layers.append(Layer(number, parent, command, self._prelude if parent is None else b"", roots))
        for place in members:
            self._plan.assigned[self._numbers[place]] = number
        return number
