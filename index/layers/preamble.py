"""The directives that come before a source file's first line of code."""

from typing import NamedTuple

from xrefd.index.layers.conditions import Conditions
from xrefd.index.layers.scan import NOT_BLANK, read_start, with_depth
from xrefd.index.layers.search import HeaderName, header_name
from xrefd.index.source import CONDITIONALS, IDENTIFIER, INCLUDES, Directive, Source

_MOST_BYTES = 1 << 15
_STRUCTURE = CONDITIONALS | {b"else", b"endif"}


class Preamble(NamedTuple):
    source: Source
    prelude: list[Directive]  # #define and #undef ahead of all includes
    includes: list[HeaderName]
    ends: list[int]  # for each, where its line ends; or the #endif straight after it
    nested: set[int]  # those of the ends that lie inside a conditional
    interruptions: list[tuple[int, bytes | None]]  # after so many includes: a macro is set, or (None) anything else

    def prelude_text(self, names: set[bytes] | None = None) -> bytes:
        """With `names`, it defines no others."""
        source, lines = self.source, []
        for directive in self.prelude:
            if names is None or directive.keyword == b"undef" or set_by(source, directive) in names:
                lines.append(source.data[directive.start : directive.end] + b"\n")
        return b"".join(lines)


def start_of(path: str) -> Source:
    return Source(path, read_start(path, _MOST_BYTES))


def set_by(source: Source, directive: Directive) -> bytes | None:
    is_setting = directive.keyword in (b"define", b"undef")
    name = IDENTIFIER.search(source.code, directive.body, directive.end) if is_setting else None
    return name[0] if name else None


def read_preamble(source: Source, conditions: Conditions) -> Preamble:
    preamble, end = Preamble(source, [], [], [], set(), []), 0
    truths = dict(conditions.walk(source, source.directives))
    for directive, depth in with_depth(source.directives):
        is_active, previous_end, end = truths[directive], end, directive.end
        if (is_active and NOT_BLANK.search(source.code, previous_end, directive.start)) or end == _MOST_BYTES:
            break
        macro = set_by(source, directive) if is_active else None
        if is_active and directive.keyword in INCLUDES and (name := header_name(source, directive)):
            preamble.includes.append(name)
            preamble.ends.append(end)
            preamble.nested.update([end] if depth else [])
        elif directive.keyword == b"endif" and not depth and preamble.ends[-1:] == [previous_end]:
            preamble.ends[-1] = end
        elif macro and not depth and not preamble.includes:
            preamble.prelude.append(directive)
        elif is_active is not False and directive.keyword not in _STRUCTURE:
            preamble.interruptions.append((len(preamble.includes), macro))
    return preamble
