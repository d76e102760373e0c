"""Scans units, and groups those whose headers would see the same macros."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from xrefd.index.commands.command import Command
from xrefd.index.layers.conditions import Conditions
from xrefd.index.layers.preamble import Preamble, read_preamble, set_by, start_of
from xrefd.index.layers.scan import Header, Scanner
from xrefd.index.layers.search import HeaderName, with_includers
from xrefd.index.layers.settings import final_flags, flag_as_source, meaning, string_flags

_MOST_LEADERS = 8
_MOST_STRAGGLERS = 2  # units with a macro of their own, who are too few for layers of their own
# System headers are not scanned. They look at reserved names, such as _GNU_SOURCE, and at NDEBUG.
_FEATURE = re.compile(rb"NDEBUG$|_(?!_)|__STDC")
_LEADER = b"_ the header that sets up the system's"  # stands among the settings, and counts as a feature


class Unit(NamedTuple):
    number: int
    command: Command
    preamble: Preamble
    headers: dict[Header, str]  # in order, each with its spelling


class Group(NamedTuple):
    units: list[Unit]
    macros: tuple[str, ...]  # the flags for its layers
    prelude: bytes


def configured_preamble(scanner: Scanner, conditions: Conditions, command: Command) -> tuple[Preamble, Conditions]:
    """Under the conditions that hold once the unit has read its config.h, if it starts with one."""
    preamble = read_preamble(start_of(command.file), conditions)
    first = scanner.reached(command, conditions, _forced(command) + preamble.includes, _MOST_LEADERS)
    if configuration := next((each for each in _leaders(first) if each.is_configuration), None):
        conditions = configuration.settle(conditions)
        preamble = read_preamble(preamble.source, conditions)
    return preamble, conditions


def scan_unit(scanner: Scanner, conditions: Conditions, command: Command, number: int = 0) -> Unit:
    preamble, conditions = configured_preamble(scanner, conditions, command)
    headers = scanner.reached(command, conditions, _forced(command) + preamble.includes)
    for count, macro in preamble.interruptions:
        # What follows a #define that headers look at is this unit's own.
        if macro and count < len(preamble.includes) and (_is_first_feature(count, macro) or _readers({macro}, headers)):
            headers = scanner.reached(command, conditions, _forced(command) + preamble.includes[:count])
            break
    return Unit(number, command, preamble, _with_first_once(headers) if _may_import(command) else headers)


def _forced(command: Command) -> list[HeaderName]:
    return [HeaderName(path, True) for flag, path in command.forced if flag == "-include"]


def _is_first_feature(count: int, macro: bytes) -> bool:
    return not count and macro.endswith(b"_SOURCE")


def _leaders(headers: dict[Header, str]) -> Iterator[Header]:
    """Those that are entered before any of the system's."""
    return takewhile(lambda header: header.source is not None, islice(headers, _MOST_LEADERS))


def _may_import(command: Command) -> bool:
    """To Microsoft's compiler, #import means something else."""
    return not command.forced and not any("msvc" in each or "ms-compatibility" in each for each in command.options)


def _with_first_once(headers: dict[Header, str]) -> dict[Header, str]:
    """autoconf's config.h has no guard, and no header that follows can be shared without it."""
    first = next(iter(headers), None)
    if not first or first.guarded or not first.is_configuration or any(first in each.included() for each in headers):
        return headers
    return {first.once if header is first else header: spelling for header, spelling in headers.items()}


def compatible_groups(units: list[Unit]) -> Iterator[Group]:
    settings = list(map(_settings, units))
    counts = Counter(setting for each in settings for setting in each.items())
    varying = {name for (name, _), count in counts.items() if count < len(units)}
    readers = _readers(varying, set().union(*(unit.headers for unit in units)))
    groups = defaultdict(list)
    for unit, own in zip(units, settings, strict=True):
        unread = {name for name in varying.intersection(own) if readers[name].isdisjoint(unit.headers)}
        ignored = {name for name in unread if not _FEATURE.match(name)}
        key = frozenset((name, own[name]) for name in varying.intersection(own) - ignored)
        groups[key].append((unit, own.keys() - ignored))
    usual = max(groups, key=lambda key: len(groups[key]))
    for key in [key for key, group in groups.items() if key > usual and len(group) <= _MOST_STRAGGLERS]:
        if not any(_FEATURE.match(name) for name, _ in key - usual):
            affected = set().union(*(readers[name] for name, _ in key - usual))
            groups[usual] += [(_without(unit, affected), names) for unit, names in groups.pop(key)]
    for group in groups.values():
        first, names = group[0]
        macros = tuple(flag for name, flag in final_flags(first.command.macros).items() if name in names)
        yield Group([unit for unit, _ in group], macros, first.preamble.prelude_text(names))


def _settings(unit: Unit) -> dict[bytes, bytes]:
    """What each macro is set to before the first #include. Undefined ones are left out."""
    strings = string_flags(unit.command.macros)
    found = dict(each for flag in final_flags(unit.command.macros).values() for each in _flag_setting(flag, strings))
    source = unit.preamble.source
    macros = {macro.directive: macro for macro in source.macros.values()} if unit.preamble.prelude else {}
    for directive in unit.preamble.prelude:
        found.pop(set_by(source, directive) or b"", None)
        if macro := macros.get(directive):
            found[macro.name] = meaning(source, macro, strings)
    if leader := next((each for each in _leaders(unit.headers) if each.sets_features or each.is_imported), None):
        found[_LEADER] = b"%d" % id(leader)
    return found


@lru_cache(1 << 10)
def _flag_setting(flag: str, strings: frozenset[bytes]) -> list[tuple[bytes, bytes]]:
    source = flag_as_source(flag)
    return [(macro.name, meaning(source, macro, strings)) for macro in source.macros.values()]


def _readers(names: set[bytes], headers: Iterable[Header]) -> dict[bytes, set[Header]]:
    readers = defaultdict(set)
    for header in (header for header in headers if names and header.guarded):  # no other is put in a layer
        for name in names & header.words_outside_macros:
            readers[name].add(header)
    return readers


def _without(unit: Unit, affected: set[Header]) -> Unit:
    """The unit can still share those of its headers that lead to none of these."""
    includes = ((header, included) for header in unit.headers for included in header.included())
    kept = unit.headers.keys() - with_includers(affected, includes)
    return unit._replace(headers={header: spelling for header, spelling in unit.headers.items() if header in kept})
