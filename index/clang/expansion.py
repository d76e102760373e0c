"""What expanding a macro may lead to, going by the text of all the unit's definitions."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import TypeAlias

from xrefd.index.source import IDENTIFIER, Source, macro_words, once_per_source

# For each name, the parameters and the body of each definition. No Source is held, as those can be large.
MacrosByName: TypeAlias = dict[bytes, list[tuple[tuple[bytes, ...] | None, bytes]]]

SELECTS_CALLS = frozenset({b"_Generic()"})  # no real word: it stands for a _Generic with a call in an arm
_CALL_IN_ARM = re.compile(rb":[\s\\]*\w+\s*\(")


@lru_cache(1 << 13)
def _body_words(parameters: tuple[bytes, ...] | None, body: bytes) -> tuple[bytes, ...]:
    found = macro_words(parameters, body)
    return (*found, *SELECTS_CALLS) if b"_Generic" in found and _CALL_IN_ARM.search(body) else found


@once_per_source
def _definitions(source: Source) -> list[tuple[bytes, tuple[tuple[bytes, ...] | None, bytes]]]:
    bodies = ((macro.name, (macro.parameters, source.body_of(macro))) for macro in source.macros.values())
    return [each for each in bodies if IDENTIFIER.search(each[1][1])]


def macros_by_name(sources: Iterable[Source]) -> MacrosByName:
    """Without those that expand to no word."""
    found = defaultdict(list)
    for source in dict.fromkeys(sources):
        for name, definition in _definitions(source):
            found[name].append(definition)
    return dict(found)


class MacroTable:
    def __init__(self, load: Callable[[], list[MacrosByName]]) -> None:
        self._load = load
        self._reaching: dict[frozenset[bytes], dict[bytes, bool]] = defaultdict(dict)

    @cached_property
    def _tables(self) -> list[MacrosByName]:
        return self._load()

    def _words_after(self, name: bytes) -> set[bytes]:
        return set().union(*[_body_words(*each) for table in self._tables if name in table for each in table[name]])

    def reaches(self, name: bytes, wanted: frozenset[bytes]) -> bool:
        """Whether one of the words may turn up in the macro's expansion."""
        known = self._reaching[wanted]
        if name not in known:
            seen, pending = {name}, [name]
            while pending:
                new = self._words_after(pending.pop()) - seen
                if not wanted.isdisjoint(new) or any(map(known.get, new)):
                    known[name] = True
                    return True
                seen |= new
                pending += new - known.keys()
            known.update(dict.fromkeys(seen, False))
        return known[name]
