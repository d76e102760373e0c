"""What a name is, and how the function around it uses it. Signatures and comments are read from the source."""

import re
import textwrap
from typing import NamedTuple

from xrefd.index.model import FUNCTIONS, LOCALS, Declaration, Kind, Role, Trait
from xrefd.index.query.references import find_references
from xrefd.index.query.symbols import Target, best_declaration, declarations_of
from xrefd.index.query.uses import Tally, tally
from xrefd.index.query.view import View
from xrefd.index.source import Source, decode

_MOST_SIGNATURE_BYTES = 1200
_MOST_COMMENT_LINES = 60
_BRACKET = re.compile(rb"[(){\[\]]|::?")
_COMMENT_MARK = re.compile(r"^\s*(?:/\*+[!<]*|//+[!<]*|\*+(?!/)) ?|\s*\*+/\s*$")
_TRAILING_COMMENT = re.compile(r"\s*[,;]?\s*(//.*|/\*.*\*/)\s*$")


class Peek(NamedTuple):
    signature: str
    lines: list[tuple[int, str]]  # those that use the symbol, each with its number


class Hover(NamedTuple):
    declaration: Declaration | None
    signature: str
    comment: str
    peek: Peek | None
    counts: Tally


def hover(view: View, target: Target) -> Hover:
    declarations = declarations_of(view, target.symbols[0], target.path)
    shown = best_declaration(view, target.symbols[0], target.path)
    # A function is usually explained at its prototype, and a class at its definition.
    explained = sorted(declarations, key=lambda d: d.is_definition == (d.kind in FUNCTIONS))[:4]
    comment = next(filter(None, (comment_of(view, d) for d in explained if d.kind != Kind.NAMESPACE)), "")
    counts = count_uses(view, target)
    return Hover(shown, signature_of(view, shown) if shown else target.name, comment, _peek(view, target), counts)


def count_uses(view: View, target: Target) -> Tally:
    return view.remembered(
        ("count", target.symbols, target.path), lambda: tally(find_references(view, target, Role.USE))
    )


def _peek(view: View, target: Target) -> Peek | None:
    if target.path is None or target.span is None:
        return None
    for file in find_references(view, target, only_in=target.path):
        for group in file.groups:
            function = group.declaration
            is_here = any(row[:2] == target.span[:2] for row in group.rows)
            if is_here and function and function.kind in FUNCTIONS and function.symbol not in target.symbols:
                if function.traits & Trait.BORROWED:
                    function = best_declaration(view, function.symbol) or function
                numbers = sorted({row[0] for row in group.rows})
                return Peek(signature_of(view, function), [(n, view.line(file.path, n).strip()) for n in numbers])
    return None


def signature_of(view: View, declaration: Declaration) -> str:
    """The declaration as written, without its body."""
    source, extent = view.source(declaration.path), declaration.extent
    if declaration.kind == Kind.FILE:
        return declaration.path
    if declaration.kind in LOCALS:
        return source.line(extent.line).strip()[:_MOST_SIGNATURE_BYTES]
    first = _first_line(source, extent.line)
    start = source.offset(first, extent.column if first == extent.line else 0)
    text = source.data[start : min(source.offset(*extent[2:]), start + _MOST_SIGNATURE_BYTES)]
    if declaration.kind != Kind.MACRO:
        text = text[: _end_of_head(Source("", text).code, declaration.kind == Kind.CONSTRUCTOR)]
    indent = " " * min(source.position(start)[1], 16)
    return textwrap.dedent(indent + "\n".join(decode(text).splitlines())).strip().removesuffix("=").rstrip()


def _first_line(source: Source, line: int) -> int:
    """A template's parameters often stand on the line above."""
    above = source.line(line - 1).strip() if line else ""
    return line - 1 if above.startswith("template") and above.endswith(">") else line


def _end_of_head(code: bytes, is_constructor: bool) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(code):
        if not depth and (bracket[0] == b"{" or (is_constructor and bracket[0] == b":")):
            return bracket.start()
        depth += (bracket[0] in b"([") - (bracket[0] in b")]")
    return len(code)


def comment_of(view: View, declaration: Declaration) -> str:
    """The comment right above the declaration, or else the one after it on its line."""
    source, extent = view.source(declaration.path), declaration.extent
    if declaration.kind in (Kind.FILE, Kind.PARAMETER, Kind.TEMPLATE_PARAMETER):
        return ""
    after = _TRAILING_COMMENT.match(source.line(extent.end_line), extent.end_column)
    lines = _comment_above(source, _first_line(source, extent.line)) or ([after[1]] if after else [])
    return textwrap.dedent("\n".join(_COMMENT_MARK.sub("", line) for line in lines)).strip()


def _comment_above(source: Source, line: int) -> list[str]:
    above = [source.line(number) for number in range(line - 1, max(line - _MOST_COMMENT_LINES, 0) - 1, -1)]
    if above and above[0].rstrip().endswith("*/"):
        first = next((count for count, text in enumerate(above, 1) if "/*" in text), 0)
        # A comment that follows code belongs to that code.
        return above[:first][::-1] if first and above[first - 1].lstrip().startswith("/*") else []
    count = next((count for count, text in enumerate(above) if not text.lstrip().startswith("//")), len(above))
    return above[:count][::-1]
