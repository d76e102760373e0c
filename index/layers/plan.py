"""Chooses the layers: a tree in which each branch adds the headers that its units have in common."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import TypeAlias

from msgspec.structs import replace

from xrefd.index.commands.command import Command
from xrefd.index.layers.conditions import Conditions
from xrefd.index.layers.groups import Group, compatible_groups, configured_preamble, scan_unit
from xrefd.index.layers.layer import Layer, Plan, Root
from xrefd.index.layers.scan import Header, Scanner
from xrefd.index.layers.settings import final_flags
from xrefd.index.layers.tree import Branch, Costs, arrange

# Measured on LLVM, git and Linux.
_BUILD_FACTOR, _BENEATH_FACTOR, _LAYER_BYTES = 1.3, 0.03, 25_000
_C_LOOKUP_BYTES, _CPP_LOOKUP_BYTES = 2_000, 6_000
_BITS = 12_000  # for all headers of a group together

Predefined: TypeAlias = Callable[[Command], set[bytes]]  # the macros that a unit has before its first line


def plan_layers(commands: list[Command], predefined: Predefined, *, always: bool = False) -> Plan:
    scanner, plan = Scanner(), Plan([], [None] * len(commands), {})
    by_options = defaultdict(list)
    for number, command in sorted(enumerate(commands), key=lambda each: (each[1].search, each[1].file)):
        by_options[command.language, command.options, command.forced].append(number)
    for numbers in by_options.values():
        alike = [commands[number] for number in numbers]
        conditions = _conditions(alike, predefined) if len(alike) > 1 else Conditions({})
        units = [scan_unit(scanner, conditions, commands[number], number) for number in numbers]
        for group in compatible_groups(units):
            _add_layers(plan, group, always)
        includers = {header: unit.number for unit in units for header in unit.headers}
        plan.includers.update((header.name, number) for header, number in includers.items())
    return plan


def _conditions(commands: list[Command], predefined: Predefined) -> Conditions:
    counts = Counter(flag for command in commands for flag in set(command.macros))
    varying = final_flags(tuple(flag for flag, count in counts.items() if count < len(commands)))
    return Conditions(dict.fromkeys(predefined(commands[0])), varying.keys())


def plan_preamble(command: Command, predefined: Predefined) -> tuple[Layer, bytes, bytes] | None:
    """A layer of just this unit's first includes, to make its next save quick.

    With it come the text that it stands for, and the text from there to the last #include ahead of all code.
    """
    scanner, taken = Scanner(), list[tuple[Header, str]]()
    preamble, conditions = configured_preamble(scanner, _conditions([command], predefined), command)
    count = min((count for count, _ in preamble.interruptions), default=None)
    for name in preamble.includes[:count]:
        header, spelling = next(iter(scanner.resolve(command, command.file, [name])), (None, ""))
        if header and not (header.guarded or taken) and header.once in scan_unit(scanner, conditions, command).headers:
            header = header.once
        if header is None or not header.guarded:
            break
        taken.append((header, spelling))
    if not taken:
        return None
    end = preamble.ends[len(taken) - 1]
    last = end if end in preamble.nested else max(set(preamble.ends) - preamble.nested)
    data, layer = preamble.source.data, Layer(0, None, command, preamble.prelude_text(), _roots(taken))
    return layer, data[: end + 1], data[end + 1 : last + 1]


def _roots(headers: Iterable[tuple[Header, str]]) -> list[Root]:
    return [Root(spelling, header.is_imported) for header, spelling in headers]


def _add_layers(plan: Plan, group: Group, always: bool) -> None:
    units, macros, prelude = group
    counts = Counter(header for unit in units for header in unit.headers)
    # Each reader of a header without a guard takes its own part of it.
    sizes = {header: header.size if header.guarded else 0 for header, count in counts.items() if count > 1}
    bytes_per_bit, bits, used = max(sum(sizes.values()) // _BITS, 64), {}, 0
    for header, size in sizes.items():
        width = size // bytes_per_bit + header.guarded
        bits[header] = (1 << width) - 1 << used
        used += width
    lookup = _C_LOOKUP_BYTES if units[0].command.language == "c" else _CPP_LOOKUP_BYTES
    measured = Costs(_BUILD_FACTOR, _BENEATH_FACTOR, _LAYER_BYTES / bytes_per_bit, lookup / bytes_per_bit)
    costs = Costs(1, 0, 0, 0) if always else measured

    def add(branch: Branch, parent: int | None, beneath: int) -> None:
        example, added, number = units[branch.example], branch.headers & ~beneath, len(plan.layers)
        # A header that an earlier one brings in is named again to no effect, since each has a guard.
        roots = _roots(each for each in example.headers.items() if bits.get(each[0], 0) & added)
        command = replace(example.command, macros=macros)
        plan.layers.append(Layer(number, parent, command, prelude if parent is None else b"", roots))
        for member in branch.units:
            plan.assigned[units[member].number] = number
        for inner in branch.branches:
            add(inner, number, branch.headers)

    for branch in arrange([sum([bits.get(header, 0) for header in unit.headers]) for unit in units], costs).branches:
        add(branch, None, 0)
