"""Calls as trees, chains and drawings."""

from collections.abc import Iterable, Iterator

from xrefd.index.model import Declaration
from xrefd.index.query.calls import Call
from xrefd.index.query.paths import Branch, Step
from xrefd.index.query.report import group_label
from xrefd.index.query.uses import counted
from xrefd.server.cli.context import Context
from xrefd.server.cli.output import BADGE, BOLD, DIM, FUNCTION
from xrefd.server.cli.render import highlighted, place_json, vimgrep_row
from xrefd.server.text import printable


def _sites(context: Context, call: Call) -> str:
    lines = list(dict.fromkeys(str(row[0] + 1) for row in call.rows))
    return f"{context.out.path(call.path)}:{','.join(lines[:5])}{',…' * (len(lines) > 5)}"


def _describe(context: Context, function: Declaration, call: Call, note: str = "") -> str:
    out = context.out
    notes = [out.styled(BADGE, f"[{text}]") for text in (call.via and f"via {call.via}", note) if text]
    return "  ".join([out.styled(FUNCTION, group_label(function)), out.styled(DIM, _sites(context, call)), *notes])


def print_root(context: Context, function: Declaration, *, is_one_of_several: bool) -> None:
    out = context.out
    place = f"  {out.path(function.path)}:{function.name_span.line + 1}" if is_one_of_several else ""
    out.line(out.styled(BOLD, group_label(function)) + out.styled(DIM, place))


def print_tree(context: Context, branches: list[Branch], indent: str = "") -> None:
    for branch in branches:
        is_last = branch is branches[-1]
        context.out.line(
            indent + ("└─ " if is_last else "├─ ") + _describe(context, branch.call.other, branch.call, branch.note)
        )
        print_tree(context, branch.branches, indent + ("   " if is_last else "│  "))


def _call_json(context: Context, function: Declaration, call: Call) -> dict[str, object]:
    sites = [place_json(context, call.path, row[0], row[1]) for row in call.rows]
    return {"function": printable(function.qualified), "via": call.via or None, "sites": sites}


def tree_json(context: Context, branches: list[Branch]) -> list[dict[str, object]]:
    return [
        _call_json(context, each.call.other, each.call)
        | {"note": each.note or None, "calls": tree_json(context, each.branches)}
        for each in branches
    ]


def flatten(root: Declaration, branches: list[Branch], *, callers: bool) -> Iterator[Step]:
    for branch in branches:
        other = branch.call.other
        yield Step(other, root, branch.call) if callers else Step(root, other, branch.call)
        yield from flatten(other, branch.branches, callers=callers)


def print_chains(context: Context, chains: list[list[Step]]) -> None:
    out = context.out
    if context.options.format == "json":
        paths = [
            [{"caller": s.caller.qualified} | _call_json(context, s.callee, s.call) for s in chain] for chain in chains
        ]
        out.json({"paths": paths})
        return
    if context.options.format != "grouped":
        print_steps(context, [step for chain in chains for step in chain])
        return
    for chain in chains:
        names = " → ".join([chain[0].caller.name, *(step.callee.name for step in chain)])
        out.line(
            "\n" * (chain is not chains[0])
            + out.styled(BOLD, names)
            + out.styled(DIM, f"  ({counted(len(chain), 'call')})")
        )
        for step in chain:
            row = step.call.rows[0]
            out.line(f"  {_describe(context, step.caller, step.call)}")
            out.line(f"      {highlighted(out, context.view.line(step.call.path, row[0]), [row])}")


def print_steps(context: Context, steps: Iterable[Step]) -> None:
    """As vimgrep rows, or as a drawing."""
    if context.options.format in ("dot", "mermaid"):
        lines = _drawing(list(steps), context.options.format == "dot")
    else:
        lines = (vimgrep_row(context, step.call.path, row[0], row[1]) for step in steps for row in step.call.rows)
    for line in dict.fromkeys(lines):
        context.out.line(line)


def _drawing(edges: list[Step], is_dot: bool) -> Iterator[str]:
    quote = _dot_text if is_dot else _mermaid_text
    functions = {function.symbol: function for edge in edges for function in (edge.caller, edge.callee)}
    names = {symbol: f"n{number}" for number, symbol in enumerate(functions)}
    yield "digraph calls {\n  rankdir=LR;\n  node [shape=box];" if is_dot else "flowchart LR"
    for symbol, function in functions.items():
        label = quote(function.qualified)
        yield f"  {names[symbol]} [label={label}];" if is_dot else f"  {names[symbol]}[{label}]"
    for edge in edges:
        start, end, via = (
            names[edge.caller.symbol],
            names[edge.callee.symbol],
            edge.call.via and quote(f"via {edge.call.via}"),
        )
        if is_dot:
            yield f"  {start} -> {end}{via and f' [style=dashed, label={via}]'};"
        else:
            yield f"  {start} {f'-. {via} .->' if via else '-->'} {end}"
    yield from ["}"] * is_dot


def _dot_text(text: str) -> str:
    return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def _mermaid_text(text: str) -> str:
    return '"' + "".join(c if c.isalnum() or c in " :_." else f"#{ord(c)};" for c in printable(text)) + '"'
