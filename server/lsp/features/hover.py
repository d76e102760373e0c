"""Hover, as Markdown in which the user's text stays text."""

import re

from lsprotocol.types import MarkupKind

from xrefd.index.query import hover as query
from xrefd.index.query.uses import describe
from xrefd.server.lsp import params
from xrefd.server.lsp.request import Json, Request
from xrefd.server.text import printable_lines

_PEEK_LINES = 12
_PEEK_WIDTH = 160
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def hover(request: Request, asked: params.AtPosition) -> Json | None:
    target = request.target(asked.position)
    if target is None or target.span is None:
        return None
    found = query.hover(request.view, target)
    formats = request.client.params.capability("textDocument", "hover", "contentFormat")
    is_markdown = isinstance(formats, list) and MarkupKind.Markdown in formats
    code, prose = (_code, _prose) if is_markdown else (str, str)
    parts = [code(_signature(found)), prose(found.comment)]
    if found.peek:
        parts += ["---", code(_peek(found.peek, target.span.line))]
    partial = " so far: indexing is not finished" if request.workspace.updater.status.is_partial else ""
    parts += ["---", describe(found.counts) + partial]
    value = printable_lines("\n\n".join(filter(None, parts)))
    contents = {"kind": MarkupKind.Markdown if is_markdown else MarkupKind.PlainText, "value": value}
    return {"contents": contents, "range": request.range(request.path, target.span)}


def _signature(found: query.Hover) -> str:
    owner = found.declaration.owner if found.declaration else ""
    return f"// In {owner}\n{found.signature}" if owner and found.declaration else found.signature


def _peek(peek: query.Peek, current: int) -> str:
    nearest = sorted(sorted(peek.lines, key=lambda line: abs(line[0] - current))[:_PEEK_LINES])
    width = len(str(nearest[-1][0] + 1))
    lines = [f"  {number + 1:>{width}}  {text[:_PEEK_WIDTH]}" for number, text in nearest]
    more = [f"  // and {len(peek.lines) - len(nearest)} more lines"] * (len(peek.lines) > len(nearest))
    return "\n".join([peek.signature, *lines, *more])


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}cpp\n{text}\n{fence}"


def _prose(text: str) -> str:
    return "  \n".join(_PUNCTUATION.sub(r"\\\g<0>", line.strip()) for line in text.split("\n"))
