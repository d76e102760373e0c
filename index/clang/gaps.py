"""Names that the indexer passes over. They are found as words of the text that no occurrence covers.

It omits each type that came through a using-declaration, the qualifier in `ns::Box<int>`, and some small expressions.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from operator import attrgetter

from xrefd.index.clang import attributes
from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib, text
from xrefd.index.clang.draft import Draft, Sign
from xrefd.index.clang.finding import Finder
from xrefd.index.clang.identity import Entity, named, place_identity, unresolved
from xrefd.index.clang.inclusions import Inclusion
from xrefd.index.clang.stretches import Stretches
from xrefd.index.clang.unit import Unit
from xrefd.index.model import Kind, Role
from xrefd.index.source import IDENTIFIER, KEYWORDS

_REFERENCES = frozenset({c.TYPE_REF, c.TEMPLATE_REF, c.NAMESPACE_REF})
_PARAMETERS = frozenset({c.TYPE_PARAMETER, c.TEMPLATE_PARAMETER})
_RESERVED = KEYWORDS | frozenset(b"bool final override mutable requires concept static_assert alignof".split())
_WORD = re.compile(rb"\b[A-Za-z_]\w*+")
_ENDS_PARAMETER = re.compile(rb"\s*[,)=]")
_TAKE_EXPRESSIONS = [
    Sign(keyword, ending + rb"\s*\(((?:[^()]|\([^()]*\))*)\)")
    for keyword, ending in (
        (b"lignas", b""),
        (b"explicit", b""),
        (b"counted_by", rb"\w*"),
        (b"vector_size", b"_*"),
        (b"enable_if", b"_*"),
    )
]
_LAMBDA_TEMPLATE = Sign(b"]", rb"\s*<(?!<)[^;{}()]*>\s*[({]")
_TYPE_PARAMETERS = [Sign(keyword, rb"[\s.]+(\w+)\s*[,>=]") for keyword in (b"typename", b"class")]
_MOST_MISSES = 2  # for a word that no type is known to have as its name; asking is slow


def add_missed_names(unit: Unit, draft: Draft, finder: Finder) -> None:
    if draft.inclusion.base:
        _add_operands(unit, draft, finder)
        if unit.is_cpp:
            _Types(unit, draft, finder).add()


def _compiled(draft: Draft) -> Stretches:
    directives = map(attrgetter("start", "end"), draft.source.directives)
    return Stretches([*directives, *draft.inclusion.skipped]).complement(len(draft.source.data))


def _uncovered_words(draft: Draft) -> list[re.Match[bytes]]:
    words = map(partial(_WORD.match, draft.source.code), draft.uncovered_words(_compiled(draft)).tolist())
    return [word for word in words if word and word[0] not in _RESERVED]


class _Types:
    def __init__(self, unit: Unit, draft: Draft, finder: Finder) -> None:
        self._unit, self._draft, self._finder = unit, draft, finder
        self._references: dict[int, dict[tuple[Inclusion, int], Cursor]] = {}  # by the declaration around them

    def add(self) -> None:
        draft, code, misses = self._draft, self._draft.source.code, Counter[bytes]()
        has_lambda_template = any(draft.search(_LAMBDA_TEMPLATE))
        parameters = {found[1] for sign in _TYPE_PARAMETERS for found in draft.search(sign)}
        for word in _uncovered_words(draft):
            before = code[max(word.start() - 40, 0) : word.start()].rstrip()
            name = word[0]
            is_guess = has_lambda_template or name in parameters or before.endswith((b"::", b"template"))
            is_likely = (is_guess and misses[name] < _MOST_MISSES) or self._unit.names.has_type(name)
            if is_likely and _stands_like_type(code, word, before):
                if entity := self._type_at(word.start(), name):
                    draft.add(word.start(), entity, Role.USE | Role.CANDIDATE * (entity.kind == Kind.UNRESOLVED_NAME))
                else:
                    misses[name] += 1

    def _type_at(self, offset: int, name: bytes) -> Entity | None:
        unit, place = self._unit, (self._draft.inclusion, offset)
        cursor = self._finder.at(offset)
        # A macro hides the type in M(Item), and a call does in Item().
        if cursor.kind == c.CALL or (offset in self._draft.expanded and cursor.kind not in _REFERENCES):
            cursor = self._references_around(offset).get(place, cursor)
        is_here = unit.inclusions.locate_cursor(cursor) == place
        if is_here and (member := _member_of_dependent_base(cursor, name)) is not None:
            return unit.entities.of(member)
        if cursor.kind in _REFERENCES and is_here:
            declaration = lib.clang_getCursorReferenced(cursor)
            if declaration.kind in _PARAMETERS:
                return _lambda_parameter(unit, declaration, name)
            if (entity := unit.entities.of(declaration)).name == name:
                return entity
        elif is_here or not _is_written_in_type(cursor, name):
            return None
        # For a typedef, libclang gives at best the class behind it.
        return unresolved(name, b"typename")

    def _references_around(self, offset: int) -> dict[tuple[Inclusion, int], Cursor]:
        name = self._scope_name(offset)
        if name not in self._references:
            scope, locate = self._finder.at(name), self._unit.inclusions.locate_cursor
            self._references[name] = {locate(found): found for found, _ in c.descendants(scope, _REFERENCES)}
        return self._references[name]

    @cached_property
    def _scope_name(self) -> Callable[[int], int]:
        return self._draft.scope_finder()


def _stands_like_type(code: bytes, word: re.Match[bytes], before: bytes) -> bool:
    """Most such words are the names of parameters in prototypes, or members of dependent objects."""
    if _ENDS_PARAMETER.match(code, word.end()):
        return before.endswith((b"(", b",", b"<", b"::", b"const"))
    return not before.endswith((b".", b"[["))


def _member_of_dependent_base(cursor: Cursor, name: bytes) -> Cursor | None:
    """What `using Base<T>::name` stands for, going by Base's primary template."""
    using = lib.clang_getCursorReferenced(cursor) if cursor.kind == c.TYPE_REF else cursor
    if using.kind != c.USING_DECLARATION:
        return None
    bases = [base for base in c.children(using) if base.kind == c.TEMPLATE_REF]
    members = c.children(lib.clang_getCursorDefinition(lib.clang_getCursorReferenced(bases[0]))) if bases else []
    return next((each for each in members if each.kind < c.TYPE_REF and c.spelling(each) == name), None)


def _is_written_in_type(cursor: Cursor, name: bytes) -> bool:
    if cursor.kind >= c.LABEL:
        return False
    is_typedef = cursor.kind in (c.TYPEDEF, c.TYPE_ALIAS)
    written = lib.clang_getTypedefDeclUnderlyingType(cursor) if is_typedef else lib.clang_getCursorType(cursor)
    return name in IDENTIFIER.findall(text(lib.clang_getTypeSpelling(written)))


def _lambda_parameter(unit: Unit, parameter: Cursor, name: bytes) -> Entity | None:
    """The walk is shown all template parameters but those of a lambda."""
    home, offset = unit.place(c.raw_location(parameter))
    if home is None:
        return None
    entity = named(Kind.TEMPLATE_PARAMETER, name, place_identity(home.inclusion, offset))
    home.add(offset, entity, Role.DEFINITION)
    return entity


def _add_operands(unit: Unit, draft: Draft, finder: Finder) -> None:
    """Those of alignas(N), explicit(N > 1) and the attributes that become part of a type."""
    code = draft.source.code
    lists = [found.span(1) for sign in _TAKE_EXPRESSIONS for found in draft.search(sign)]
    if not lists:
        return
    covered, compiled = draft.covered(), _compiled(draft)
    scope_name = draft.scope_finder()
    for word in (word for span in lists for word in IDENTIFIER.finditer(code, *span)):
        offset = word.start()
        if not covered[offset] and word[0] not in _RESERVED and offset in compiled:
            attributes.add_argument(unit, draft, offset, word[0], finder.at(scope_name(offset)), 0)
