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
_MOST_BYTES = 400  # a longer block is a header's guard, or stands in for a whole other header


def add_offers(draft: Draft) -> None:
    for opening, found in _offers(draft.source):
        line = draft.source.line_at(opening.start)
        if not any(first <= line < end for first, end in draft.inactive):
            draft.put(found.offset, found.length, found.symbol, Role.DEFINITION)
            draft.declare(found._replace(traits=found.traits | Trait.OFFERED))


@once_per_source
def _offers(source: Source) -> list[tuple[Directive, Found]]:
    offers, by_directive = [], {macro.directive: macro for macro in source.macros.values()}
    for opening, closing, defines in _plain_blocks(source.directives):
        condition = source.code[opening.start + 1 : opening.end].lstrip()
        if closing.start - opening.end < _MOST_BYTES and (absent := _ABSENT.findall(condition)):
            macros = [by_directive[each] for each in defines if each in by_directive]
            if any(macro.name in absent for macro in macros):
                found = [macro_definition(source, macro, system=True) for macro in macros]
                offers += [(opening, each) for each in (*found, *_typedefs(source, opening.end, closing.start))]
    return offers


def _plain_blocks(directives: list[Directive]) -> Iterator[tuple[Directive, Directive, list[Directive]]]:
    """Each #if and #endif that have no directive but #define between them."""
    opening, defines = None, list[Directive]()
    for directive in directives:
        if directive.keyword == b"define":
            defines.append(directive)
            continue
        if opening and defines and directive.keyword == b"endif":
            yield opening, directive, defines
        opening, defines = directive if directive.keyword in (b"if", b"ifndef") else None, []


def _typedefs(source: Source, start: int, end: int) -> Iterator[Found]:
    if b"namespace" not in source.code:  # the symbol is that of a typedef at file scope
        for found in _TYPEDEF.finditer(source.code, start, end):
            name, symbol = found[1], make_symbol(Kind.TYPEDEF, found[1], b"T@" + found[1])
            yield Found(symbol, name, Trait.DEFINITION, found.start(1), len(name), *found.span(), False)
