"""What expanding a macro may lead to, going by the text of all the unit's definitions."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TypeAlias

from xrefd.index.source import Macro, Source

MacrosByName: TypeAlias = dict[bytes, list[tuple[Source, Macro]]]


SELECTS_CALLS = frozenset({b"_Generic()"})  # no real word: it stands for a _Generic with a call in an arm
_CALL_IN_ARM = re.compile(rb":[\s\\]*\w+\s*\(")


def _body_words(source: Source, macro: Macro) -> tuple[bytes, ...]:
    found = source.body_words(macro)
    selects = b"_Generic" in found and _CALL_IN_ARM.search(source.code, macro.body, macro.directive.end)
    return (*found, *SELECTS_CALLS) if selects else found


def macros_by_name(sources: Iterable[Source]) -> MacrosByName:
    found = defaultdict(list)
    for source in dict.fromkeys(sources):
        for macro in source.macros.values():
            found[macro.name].append((source, macro))
    return dict(found)


class MacroTable:
    def __init__(self, load: Callable[[], list[MacrosByName]]) -> None:
        self._load = load
        self._reaching: dict[frozenset[bytes], dict[bytes, bool]] = defaultdict(dict)

    @cached_property
    def _tables(self) -> list[MacrosByName]:
        return self._load()

    def definitions(self, name: bytes) -> list[tuple[Source, Macro]]:
        return [definition for table in self._tables if name in table for definition in table[name]]

    def reaches(self, name: bytes, wanted: frozenset[bytes]) -> bool:
        """Whether one of the words may turn up in the macro's expansion."""
        known = self._reaching[wanted]
        if name not in known:
            seen, pending = {name}, [name]
            while pending:
                bodies = (_body_words(source, macro) for source, macro in self.definitions(pending.pop()))
                new = set[bytes]().union(*bodies) - seen
                if not wanted.isdisjoint(new) or any(map(known.get, new)):
                    known[name] = True
                    return True
                seen |= new
                pending += new - known.keys()
            known.update(dict.fromkeys(seen, False))
        return known[name]
