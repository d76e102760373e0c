"""Chooses the layers: a tree in which each branch adds the headers that its units have in common."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from xrefd.index.commands.command import Command
from xrefd.index.layers.conditions import Conditions
from xrefd.index.layers.layer import Layer, Plan
from xrefd.index.layers.scan import Header, Preamble, Scanner, read_preamble
from xrefd.index.layers.search import HeaderName
from xrefd.index.layers.settings import final_flags, flag_as_source, meaning, string_flags
from xrefd.index.layers.tree import Branch, Costs, arrange
from xrefd.index.source import IDENTIFIER

# Measured on LLVM, git and Linux.
_BUILD_FACTOR, _BENEATH_FACTOR, _LAYER_BYTES, _LOOKUP_BYTES = 1.3, 0.03, 25_000, 2_000
_TABLE_PARTS = 8
_MOST_STRAGGLERS = 2  # units with a macro of their own, who are too few for layers of their own
_BITS = 12_000  # for all headers of a group together

Predefined: TypeAlias = Callable[[Command], set[bytes]]  # the macros that a unit has before its first line


class _Unit(NamedTuple):
    number: int
    command: Command
    preamble: Preamble
    headers: dict[Header, str]


def plan_layers(commands: list[Command], predefined: Predefined, *, always: bool = False) -> Plan:
    scanner, plan = Scanner(), Plan([], [None] * len(commands), {})
    by_options = defaultdict(list)
    for number, command in sorted(enumerate(commands), key=lambda each: (each[1].search, each[1].file)):
        by_options[command.language, command.options, command.forced].append(number)
    for numbers in by_options.values():
        conditions = _conditions([commands[number] for number in numbers], predefined)
        units = [_scan(scanner, conditions, commands[number], number) for number in numbers]
        for macros, prelude, members in _compatible_groups(units):
            _add_layers(plan, members, macros, prelude, always)
        includers = {header: unit.number for unit in units for header in unit.headers}
        plan.includers.update((header.name, number) for header, number in includers.items())
    return plan


def _conditions(commands: list[Command], predefined: Predefined) -> Conditions:
    if len(commands) < 2:
        return Conditions()
    counts = Counter(flag for command in commands for flag in set(command.macros))
    varying = final_flags(tuple(flag for flag, count in counts.items() if count < len(commands)))
    return Conditions(predefined(commands[0]), varying.keys())


def plan_preamble(command: Command) -> tuple[Layer, bytes, bytes] | None:
    """A layer of just this unit's first includes, to make its next save quick.

    With it come the text that it stands for, and the text from there to the last #include ahead of all code.
    """
    scanner, preamble = Scanner(), read_preamble(command.file)
    count = min((count for count, _ in preamble.interruptions), default=None)
    roots, end = [], 0
    for name, name_end in list(zip(preamble.includes, preamble.ends, strict=True))[:count]:
        header, spelling = next(iter(scanner.resolve(command, command.file, [name])), (None, ""))
        if header is None or not header.guarded:
            break
        roots.append(spelling)
        end = name_end
    if not roots:
        return None
    data, layer = preamble.source.data, Layer(0, None, command, _text(preamble, None), roots)
    return layer, data[: end + 1], data[end + 1 : preamble.ends[-1] + 1]


def _scan(scanner: Scanner, conditions: Conditions, command: Command, number: int) -> _Unit:
    preamble = read_preamble(command.file)
    forced = [HeaderName(path, True) for flag, path in command.forced if flag == "-include"]
    headers = scanner.reached(command, conditions, forced + preamble.includes)
    for count, macro in preamble.interruptions:
        # What follows a #define that headers look at is this unit's own.
        if macro and count < len(preamble.includes) and _readers({macro}, set(headers)):
            headers = scanner.reached(command, conditions, forced + preamble.includes[:count])
            break
    return _Unit(number, command, preamble, headers)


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


def _compatible_groups(units: list[_Unit]) -> Iterator[tuple[tuple[str, ...], bytes, list[_Unit]]]:
    """Units whose headers would see the same macros, with the flags and prelude for their layers."""
    settings = list(map(_settings, units))
    counts = Counter(setting for each in settings for setting in each.items())
    varying = {name for (name, _), count in counts.items() if count < len(units)}
    readers = _readers(varying, {header for unit in units for header in unit.headers})
    groups = defaultdict(list)
    for unit, own in zip(units, settings, strict=True):
        ignored = {name for name in varying.intersection(own) if not _matters(name, readers[name], unit)}
        key = frozenset((name, own[name]) for name in varying.intersection(own) - ignored)
        groups[key].append((unit, own.keys() - ignored))
    usual = max(groups, key=lambda key: len(groups[key]))
    for key in [key for key, group in groups.items() if key > usual and len(group) <= _MOST_STRAGGLERS]:
        names = {name for name, _ in key - usual}
        if not any(map(_is_feature, names)):
            affected = set().union(*(readers[name] for name in names))
            groups[usual] += [(_without(unit, affected), own) for unit, own in groups.pop(key)]
    for group in groups.values():
        first, names = group[0]
        macros = tuple(flag for name, flag in final_flags(first.command.macros).items() if name in names)
        yield macros, _text(first.preamble, names), [unit for unit, _ in group]


def _readers(names: set[bytes], headers: set[Header]) -> dict[bytes, set[Header]]:
    readers = defaultdict(set)
    for header in (header for header in headers if names and header.guarded):  # no other is put in a layer
        for name in names & header.words_outside_macros:
            readers[name].add(header)
    return readers


def _without(unit: _Unit, affected: set[Header]) -> _Unit:
    """The unit can still share those of its headers that lead to none of these."""
    includers = defaultdict(list)
    for header in unit.headers:
        for included in header.included():
            includers[included].append(header)
    dropped = list(affected)
    for header in dropped:  # grows as it is walked
        dropped += includers.pop(header, ())
    kept = unit.headers.keys() - dropped
    return unit._replace(headers={header: spelling for header, spelling in unit.headers.items() if header in kept})


def _matters(name: bytes, readers: set[Header], unit: _Unit) -> bool:
    return _is_feature(name) or not readers.isdisjoint(unit.headers)


def _is_feature(name: bytes) -> bool:
    """System headers are not scanned. They look at reserved names, such as _GNU_SOURCE, and at NDEBUG."""
    return name == b"NDEBUG" or (name[:1] == b"_" and name[1:2] != b"_") or name.startswith(b"__STDC")


def _text(preamble: Preamble, names: set[bytes] | None) -> bytes:
    source, lines = preamble.source, []
    for directive in preamble.prelude:
        name = IDENTIFIER.search(source.code, directive.body, directive.end)
        if names is None or directive.keyword == b"undef" or (name and name[0] in names):
            lines.append(source.data[directive.start : directive.end] + b"\n")
    return b"".join(lines)


def _shared_size(header: Header) -> int:
    """A file without a guard is shared only through a header that includes it, and that takes just a part of it."""
    tables = (each.size for each in header.included() if not each.guarded and each.source)
    return header.size + sum(tables) // _TABLE_PARTS if header.guarded else 0


def _add_layers(plan: Plan, units: list[_Unit], macros: tuple[str, ...], prelude: bytes, always: bool) -> None:
    counts = Counter(header for unit in units for header in unit.headers)
    sizes = {header: _shared_size(header) for header, count in counts.items() if count > 1}
    bytes_per_bit, bits, used = max(sum(sizes.values()) // _BITS, 64), {}, 0
    for header, size in sizes.items():
        width = size // bytes_per_bit + header.guarded
        bits[header] = (1 << width) - 1 << used
        used += width
    measured = Costs(_BUILD_FACTOR, _BENEATH_FACTOR, _LAYER_BYTES / bytes_per_bit, _LOOKUP_BYTES / bytes_per_bit)
    costs = Costs(1, 0, 0, 0) if always else measured

    def add(branch: Branch, parent: int | None, beneath: int) -> None:
        example, added, number = units[branch.example], branch.headers & ~beneath, len(plan.layers)
        # A header that an earlier one brings in is named again to no effect, since each has a guard.
        roots = [spelling for header, spelling in example.headers.items() if bits.get(header, 0) & added]
        command = replace(example.command, macros=macros)
        plan.layers.append(Layer(number, parent, command, prelude if parent is None else b"", roots))
        for member in branch.units:
            plan.assigned[units[member].number] = number
        for inner in branch.branches:
            add(inner, number, branch.headers)

    for branch in arrange([sum([bits.get(header, 0) for header in unit.headers]) for unit in units], costs).branches:
        add(branch, None, 0)
