"""A guess at which directives are active, from the macros that a unit has before its first line."""

import re
from collections import Counter
from collections.abc import Iterator, Set

from xrefd.index.source import Directive, Source, words

_TERM = re.compile(rb"[\s\\(]*(!?)\s*(?:defined\s*\(?\s*(\w+)|([01]))[\s\\)]*")
_COMPILERS_OWN = re.compile(rb"__[A-Za-z0-9]+__|__cplusplus|_WIN32|_WIN64|_MSC_VER")
_FAMILY_SIZE = 32


class Conditions:
    """Each answer is True, False, or None for "cannot tell"."""

    def __init__(self, defined: Set[bytes] = frozenset(), varying: Set[bytes] = frozenset()) -> None:
        self._defined, self._varying = defined, varying
        # Where the build sets many CONFIG_ macros, no header sets another.
        families = Counter(name.partition(b"_")[0] for name in defined)
        self._families = {family for family, size in families.items() if family and size >= _FAMILY_SIZE}

    def _is_defined(self, name: bytes) -> bool | None:
        if name in self._varying or not self._defined:
            return None
        if name in self._defined:
            return True
        return False if name.partition(b"_")[0] in self._families or _COMPILERS_OWN.fullmatch(name) else None

    def _holds(self, keyword: bytes, text: bytes) -> bool | None:
        if keyword == b"else":
            return True
        if keyword.endswith(b"def"):
            text = (b"!defined " if keyword.endswith(b"ndef") else b"defined ") + text
        if (b"&&" in text and b"||" in text) or re.search(rb"!\s*\(", text):
            return None
        values = set(map(self._term, re.split(rb"&&|\|\|", text)))
        decisive = b"||" in text
        return decisive if decisive in values else None if None in values else not decisive

    def _term(self, text: bytes) -> bool | None:
        term = _TERM.fullmatch(text)
        value = None if term is None else term[3] == b"1" if term[3] else self._is_defined(term[2])
        return None if term is None or value is None else value != bool(term[1])

    def surely_active(self, source: Source, directives: list[Directive]) -> Iterator[Directive]:
        blocks: list[
            tuple[bool, bool]
        ] = []  # whether this branch is surely taken; whether all before it surely were not
        for directive, following in zip(directives, [*directives[1:], None], strict=False):
            keyword = directive.keyword
            if keyword == b"endif":
                del blocks[-1:]
            elif keyword.startswith((b"if", b"el")):
                is_open = keyword.startswith(b"if") or (bool(blocks) and blocks.pop()[1])
                text = source.code[directive.body : directive.end]
                holds = (_is_guard(source, text, following) or self._holds(keyword, text)) if is_open else None
                blocks.append((holds is True, holds is False))
            elif all(taken for taken, _ in blocks):
                yield directive


def _is_guard(source: Source, condition: bytes, following: Directive | None) -> bool:
    """#if !defined(X_H) || ... and then #define X_H, which holds at the first reading."""
    name = source.code[following.body : following.end].strip() if following and following.keyword == b"define" else b""
    return bool(name) and name in words(condition) and b"&&" not in condition
