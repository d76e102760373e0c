"""What several system headers offer to define, and the first one to be read does:

    #ifndef __pid_t_defined
    typedef __pid_t pid_t;
    # define __pid_t_defined
    #endif

Each offer is recorded, taken or not, so that a record does not depend on the order of a unit's includes.
"""

import re
from collections.abc import Iterator

from xrefd.index.clang.draft import Draft, Found
from xrefd.index.clang.macros import macro_definition
from xrefd.index.model import Kind, Role, Trait, make_symbol
from xrefd.index.source import Directive, Source, once_per_source

_ABSENT = re.compile(rb"(?:^ifndef|!\s*defined)[\s(]*(\w+)")
_TYPEDEF = re.compile(rb"typedef\s[\w\s*]*?\b(\w+)(?=\s*;)")
_GUARD = re.compile(rb"_[A-Z_]+_H")  # unistd.h defines SEEK_SET unless stdio.h was there first
_MOST_BYTES = 300  # of code. A longer block is a header's guard, or stands in for a whole other header


def add_offers(draft: Draft) -> None:
    for opening, found in _offers(draft.source):
        line = draft.source.line_at(opening.start)
        if not any(first <= line < end for first, end in draft.inactive):
            draft.put(found.offset, found.length, found.symbol, Role.DEFINITION)
            draft.declare(found._replace(traits=found.traits | Trait.OFFERED))


@once_per_source
def _offers(source: Source) -> list[tuple[Directive, Found]]:
    offers, by_directive = [], {macro.directive: macro for macro in source.macros.values()}
    for opening, closing, defines in _short_blocks(source):
        if absent := _ABSENT.findall(source.code[opening.start + 1 : opening.end].lstrip()):
            macros = [by_directive[each] for each in defines if each in by_directive]
            if any(macro.name in absent for macro in macros) or any(map(_GUARD.fullmatch, absent)):
                found = [macro_definition(source, macro, system=True) for macro in macros]
                offers += [(opening, each) for each in (*found, *_typedefs(source, opening.end, closing.start))]
    return offers


def _short_blocks(source: Source) -> Iterator[tuple[Directive, Directive, list[Directive]]]:
    """Each #if and #endif with little between them and no #else of their own, and the #define lines in there."""
    directives, opened = source.directives, list[int | None]()
    for number, directive in enumerate(directives):
        if directive.keyword.startswith(b"if"):
            opened.append(number)
        elif directive.keyword.startswith(b"el") and opened:
            opened[-1] = None
        elif directive.keyword == b"endif" and opened and (first := opened.pop()) is not None:
            opening = directives[first]
            if source.rank(directive.start) - source.rank(opening.end) < _MOST_BYTES:
                yield opening, directive, [each for each in directives[first:number] if each.keyword == b"define"]


def _typedefs(source: Source, start: int, end: int) -> Iterator[Found]:
    if b"namespace" not in source.code:  # the symbol is that of a typedef at file scope
        for found in _TYPEDEF.finditer(source.code, start, end):
            name, symbol = found[1], make_symbol(Kind.TYPEDEF, found[1], b"T@" + found[1])
            yield Found(symbol, name, Trait.DEFINITION, found.start(1), len(name), *found.span(), False)
