"""From a position or a name to the symbols that the user means."""

import re
from collections.abc import Iterable, Sequence

from xrefd.index.model import (
    BARE_NAMES,
    KIND_MASK,
    LOCALS,
    NAME_SHIFT,
    Declaration,
    Kind,
    Relation,
    Role,
    Span,
    Symbol,
    encode,
    make_symbol,
    name_hash,
    split_qualified,
)
from xrefd.index.query.inactive import never_compiled
from xrefd.index.query.names import meanings
from xrefd.index.query.symbols import Target, declarations_named, linked, with_twins
from xrefd.index.query.view import View
from xrefd.index.store.record import Record, Row

_WORD = re.compile(r"[\w$]+")
# The roles of the name that each keyword introduces.
_INTRODUCES = {
    **dict.fromkeys(("struct", "class", "union", "enum", "namespace", "using", "goto"), Role.USE | Role.DECLARES),
    **dict.fromkeys(("public", "protected", "private"), Role.USE),
    **dict.fromkeys(("static", "extern", "inline", "virtual", "typedef"), Role.DECLARES),
}

Hit = tuple[Symbol, Row, Record]


def target_at(view: View, path: str, line: int, column: int) -> Target | None:
    return view.remembered(("target", path, line, column), lambda: _target_at(view, path, line, column))


def _target_at(view: View, path: str, line: int, column: int) -> Target | None:
    hits = _hits(view.readings(path), line, column)
    if not any(row[1] + row[2] > column and not row[3] & Role.CANDIDATE for _, row, _ in hits):
        supplements = (record for record in view.index.records_of(path).values() if record.supplement)
        hits += _hits(supplements, line, column)
    hits = _preferred(view, [hit for hit in hits if hit[1][1] + hit[1][2] > column] or hits)
    if not hits:
        return _in_inactive_code(view, path, line, column) or _after_keyword(view, path, line, column)
    _, (_, start, length, _, _), _ = hits[0]
    name, symbols, roles = view.line(path, line)[start : start + length], [], 0
    for symbol, row, record in hits:
        roles |= row[3]
        is_bare = symbol & KIND_MASK in BARE_NAMES
        symbols += (is_bare and meanings(view, symbol, name, path, record.scope_symbol(row[4]))) or [symbol]
    return Target(name, with_twins(view, symbols), path, Span(line, start, line, start + length), roles)


def _hits(records: Iterable[Record], line: int, column: int) -> list[Hit]:
    """A cursor just after a name still counts as on it."""
    return [
        (symbol, row, record)
        for record in records
        for symbol, row in record.on_line(line)
        if row[1] <= column <= row[1] + row[2]
    ]


def _preferred(view: View, hits: list[Hit]) -> list[Hit]:
    """Several symbols can share a token: in `Port p(80)`, p is a variable and also where a constructor runs."""
    macros = {s >> NAME_SHIFT for s, row, _ in hits if s & KIND_MASK == Kind.MACRO and not row[3] & Role.EXPANDED}

    def rank(hit: Hit) -> tuple[bool, bool, bool]:
        symbol, roles = hit[0], hit[1][3]
        is_hidden = bool(roles & Role.UNSPELLED) and symbol >> NAME_SHIFT not in macros
        is_plain = symbol & KIND_MASK not in (Kind.CONSTRUCTOR, Kind.DESTRUCTOR)
        return is_hidden, bool(roles & Role.CANDIDATE), is_plain

    best = min(map(rank, hits), default=None)
    hits = [hit for hit in hits if rank(hit) == best]
    symbols = {symbol for symbol, _, _ in hits}
    templates = {t for s in symbols if len(symbols) > 1 for t in linked(view, s, Relation.SPECIALISES, as_subject=True)}
    return [hit for hit in hits if hit[0] not in templates]


def _word_at(text: str, column: int) -> re.Match[str] | None:
    return next((word for word in _WORD.finditer(text) if word.start() <= column <= word.end()), None)


def _after_keyword(view: View, path: str, line: int, column: int) -> Target | None:
    """In `struct list` or `static int count`, a cursor on the keyword stands for the name that it introduces."""
    word = _word_at(view.line(path, line), column)
    if word is None or word[0] not in _INTRODUCES:
        return None
    rows = (row for record in view.readings(path) for _, row in record.on_line(line))
    starts = [row[1] for row in rows if row[1] > word.end() and row[3] & _INTRODUCES[word[0]]]
    return target_at(view, path, line, min(starts)) if starts else None


def _in_inactive_code(view: View, path: str, line: int, column: int) -> Target | None:
    if not any(first <= line < end for first, end in never_compiled(view.readings(path))):
        return None
    word = _word_at(view.line(path, line), column)
    if word is None:
        return None
    around = view.scope_at(path, line, column)
    symbols = _locals_named(word[0], [around[0]], around[1]) if around else []
    symbols = symbols or meanings(view, make_symbol(Kind.INACTIVE_NAME, encode(word[0])), word[0], path)
    span = Span(line, word.start(), line, word.end())
    return Target(word[0], with_twins(view, symbols), path, span, Role.USE | Role.UNCONFIRMED) if symbols else None


def _locals_named(name: str, records: Iterable[Record], scope: int | None = None) -> list[Symbol]:
    return [
        symbol
        for record in records
        for symbol in record.symbols_named(name_hash(encode(name)))
        if symbol & KIND_MASK in LOCALS
        and any(row[2] == len(name) and scope in (None, row[4]) for row in record.rows_of(symbol))
    ]


def target_named(view: View, query: str, files: Sequence[str] = (), *, for_calls: bool = False) -> Target | None:
    """Every symbol with that plain or qualified name. Locals are looked for only in a single one of `files`."""
    qualifier, name = split_qualified(query if "operator" in query else re.sub(r"\.|->", "::", query))
    named = declarations_named(view, name)
    found = [d for d in named if _has_qualifier(d, qualifier, query.startswith("::"))]
    if qualifier and not found:
        # An enumerator can be written without its enum.
        enumerators = (d for d in named if d.kind == Kind.ENUMERATOR)
        found = [d for d in enumerators if f"::{split_qualified(d.owner)[0]}".endswith(f"::{qualifier}")]
    if not for_calls and qualifier.rpartition("::")[2] != name:
        found = [declaration for declaration in found if declaration.kind != Kind.CONSTRUCTOR] or found
    symbols = [declaration.symbol for declaration in found]
    path = files[0] if len(files) == 1 and view.index.file(files[0]) else None
    if path and not for_calls:
        symbols += _qualified_locals(view, path, qualifier, name)
    if not symbols and not qualifier:
        symbols = _undeclared(view, encode(name))
    return Target(name, tuple(dict.fromkeys(symbols)), path) if symbols else None


def _has_qualifier(declaration: Declaration, qualifier: str, is_absolute: bool) -> bool:
    if is_absolute:
        return declaration.owner == qualifier.removeprefix("::")
    return not qualifier or f"::{declaration.owner}".endswith(f"::{qualifier}")


def _qualified_locals(view: View, path: str, function: str, name: str) -> list[Symbol]:
    def is_in_function(record: Record, symbol: Symbol) -> bool:
        scopes = (record.qualified_name(row[4]) for row in record.rows_of(symbol) if row[4])
        return not function or any(f"::{scope}".endswith(f"::{function}") for scope in scopes)

    return [s for record in view.readings(path) for s in _locals_named(name, [record]) if is_in_function(record, s)]


def _undeclared(view: View, name: bytes) -> list[Symbol]:
    """A macro from the command line, a C function without a prototype, a struct that is only pointed to."""
    guesses = (
        make_symbol(Kind.MACRO_NAME, name),
        make_symbol(Kind.FUNCTION, name, b"F@" + name),
        make_symbol(Kind.CLASS, name, b"S@" + name),
    )
    return [symbol for symbol in guesses if any(r.rows_of(symbol) for r in view.index.records_with(symbol).values())]


def included_file(view: View, path: str) -> Target | None:
    """The file itself, whose uses are the #include lines that name it."""
    return Target(path.rpartition("/")[2], (view.index.file_symbol(path),)) if view.index.file(path) else None
