"""A guess at which directives are active, from the macros that a unit has before its first line."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from typing import TypeAlias

from xrefd.index.source import Directive, Source, words

Truth: TypeAlias = bool | None  # None: cannot tell

_TERM = re.compile(rb"[\s\\(]*(!?)\s*(?:defined\s*\(?\s*(\w+)|([01])|(\w+))[\s\\)]*")
_COMPILERS_OWN = re.compile(rb"__[A-Za-z0-9]+__|__cplusplus|_WIN32|_WIN64|_MSC_VER")
_LEFT_UNDEFINED = re.compile(rb"/\* *# *undef (\w+) *\*/")  # as autoconf and CMake write it
_VALUES: dict[bytes, Truth] = {b"0": False, b"1": True}
_FAMILY_SIZE = 32


class Conditions:
    def __init__(
        self, defined: Mapping[bytes, Truth], varying: Set[bytes] = frozenset(), undefined: Set[bytes] = frozenset()
    ) -> None:
        """`defined` gives what each macro amounts to in an #if."""
        self._defined, self._varying, self._undefined = defined, varying, undefined
        # Where the build sets many CONFIG_ macros, no header sets another.
        families = Counter(name.partition(b"_")[0] for name in defined)
        self._families = {family for family, size in families.items() if family and size >= _FAMILY_SIZE}
        self._configured: dict[Source, Conditions] = {}

    def after(self, configuration: Source, directives: list[Directive]) -> "Conditions":
        """With what a generated config.h sets."""
        if configuration not in self._configured:
            active = {directive for directive, truth in self.walk(configuration, directives) if truth}
            macros = [macro for macro in configuration.macros.values() if macro.directive in active]
            defined = {macro.name: _VALUES.get(configuration.body_of(macro).strip()) for macro in macros}
            undefined = set(_LEFT_UNDEFINED.findall(configuration.data))
            self._configured[configuration] = Conditions({**self._defined, **defined}, self._varying, undefined)
        return self._configured[configuration]

    def _is_defined(self, name: bytes) -> Truth:
        if name in self._varying or not self._defined:
            return None
        if name in self._defined:
            return True
        is_known = name in self._undefined or name.partition(b"_")[0] in self._families
        return False if is_known or _COMPILERS_OWN.fullmatch(name) else None

    def _holds(self, keyword: bytes, text: bytes) -> Truth:
        if keyword == b"else":
            return True
        if keyword.endswith(b"def"):
            text = (b"!defined " if keyword.endswith(b"ndef") else b"defined ") + text
        if (b"&&" in text and b"||" in text) or re.search(rb"!\s*\(", text):
            return None
        return _combined(set(map(self._term, re.split(rb"&&|\|\|", text))), b"||" in text)

    def _term(self, text: bytes) -> Truth:
        if (term := _TERM.fullmatch(text)) is None:
            return None
        negated, tested, digit, name = term.groups()
        value = _VALUES[digit] if digit else self._is_defined(tested or name)
        value = self._defined[name] if name and value else value
        return None if value is None else value != bool(negated)

    def walk(self, source: Source, directives: list[Directive]) -> Iterator[tuple[Directive, Truth]]:
        """Each directive, and whether the text just ahead of it is active."""
        blocks: list[tuple[Truth, Truth]] = []  # whether this branch is active; whether it or one before was taken
        for directive, following in zip(directives, [*directives[1:], None], strict=False):
            yield directive, blocks[-1][0] if blocks else True
            keyword = directive.keyword
            if keyword == b"endif":
                del blocks[-1:]
            elif keyword.startswith((b"if", b"el")):
                taken = blocks.pop()[1] if keyword.startswith(b"el") and blocks else False
                text = source.code[directive.body : directive.end]
                holds = _is_guard(source, text, following) or self._holds(keyword, text)
                needed = {blocks[-1][0] if blocks else True, None if taken is None else not taken, holds}
                blocks.append((_combined(needed, False), _combined({taken, holds}, True)))


def _combined(values: set[Truth], decisive: bool) -> Truth:
    """Their `or` if True is decisive, else their `and`."""
    return decisive if decisive in values else None if None in values else not decisive


def _is_guard(source: Source, condition: bytes, following: Directive | None) -> bool:
    """#if !defined(X_H) || ... and then #define X_H, which holds at the first reading."""
    name = source.code[following.body : following.end].strip() if following and following.keyword == b"define" else b""
    return bool(name) and name in words(condition) and b"&&" not in condition
