"""The four forms in which occurrences are printed."""

from collections.abc import Iterator
from itertools import groupby

from xrefd.index.model import FUNCTIONS, Declaration, Role, Trait, encode, role_names, split_qualified
from xrefd.index.query.report import Section, excerpt, group_label
from xrefd.index.query.symbols import Target, declarations_of
from xrefd.index.query.uses import FileUses, Group, describe, each_place_once, tally
from xrefd.index.store.record import Row
from xrefd.server.cli.context import Context
from xrefd.server.cli.output import BADGE, BOLD, DIM, FUNCTION, MATCH, NUMBER, PATH, Output
from xrefd.server.text import printable

_WIDTH, _LEAD = 200, 100
_BADGES = Role.WRITE | Role.ADDRESS | Role.IMPLICIT | Role.EXPANDED


def render(context: Context, heading: str, target: Target, sections: list[Section]) -> None:
    if context.options.format == "json":
        _json(context, target, sections)
    elif context.options.format == "vimgrep":
        _vimgrep(context, sections)
    elif context.options.format == "listing":
        _listing(context, heading, target, sections)
    else:
        _grouped(context, sections)


def _by_line(rows: list[Row]) -> Iterator[list[Row]]:
    return (list(same) for _, same in groupby(rows, key=lambda row: row[0]))


def highlighted(out: Output, line: str, rows: list[Row], width: int = _WIDTH, lead: int = _LEAD) -> str:
    text, matches = excerpt(line, rows, width, lead)
    pieces, done = [], 0
    for start, end in matches:
        pieces += [out.styled("", text[done:start]), out.styled(MATCH, text[max(start, done) : end])]
        done = max(done, end)
    return "".join(pieces) + out.styled("", text[done:])


def function_heading(out: Output, function: Declaration | None, count: int) -> str:
    return f"  {out.styled(FUNCTION, group_label(function))} {out.styled(DIM, f'({count})')}"


def _grouped(context: Context, sections: list[Section]) -> None:
    out = context.out
    for number, section in enumerate(sections):
        title = describe(tally(section.files)) if section.kind == "uses" else section.title
        out.line("\n" * bool(number) + out.styled(BOLD, title))
        for file in section.files:
            out.line(out.styled(PATH, out.path(file.path)))
            width = len(str(max(group.rows[-1][0] for group in file.groups) + 1))
            for group in file.groups:
                # A definition would only repeat its own name.
                if section.kind in ("uses", "unconfirmed") or section.kind.startswith("via"):
                    out.line(function_heading(out, group.declaration, len(group.rows)))
                for rows in _by_line(group.rows):
                    out.line(_grouped_line(context, file.path, rows, width))
            context.view.forget_text(file.path)


def _grouped_line(context: Context, path: str, rows: list[Row], width: int) -> str:
    out, line = context.out, rows[0][0]
    badges = (
        dict.fromkeys(name for row in rows for name in role_names(row[3] & _BADGES))
        if rows[0][3] & _BADGES or len(rows) > 1
        else ()
    )
    text = f"    {out.styled(NUMBER, f'{line + 1:>{width}}')}  {highlighted(out, context.view.line(path, line), rows)}"
    return f"{text}  {out.styled(BADGE, '[' + ', '.join(badges) + ']')}" if badges else text


def _listing(context: Context, heading: str, target: Target, sections: list[Section]) -> None:
    out = context.out
    out.line(out.styled(BOLD, f"Lines Matching {heading}"))
    declarations = (d for symbol in target.symbols for d in declarations_of(context.view, symbol, target.path))
    defined = {(d.path, *d.name_span[:2]): d for d in declarations if d.is_definition}
    main = [section for section in sections if section.kind in ("declarations", "uses")]
    has_many_files = len({file.path for section in sections for file in section.files}) > 1
    for block in [main, *([section] for section in sections if section not in main)]:
        if block is not main:
            out.line(out.styled(BOLD, block[0].title))
        for path, placed in groupby(_in_order(block), key=lambda found: found[0]):
            if has_many_files:
                out.line(out.styled(PATH, out.path(path)))
            for line, same in groupby(placed, key=lambda found: found[1][0]):
                _, rows, groups = zip(*same, strict=True)
                definition = next(filter(None, (defined.get((path, *row[:2])) for row in rows)), None)
                text = highlighted(out, context.view.line(path, line), list(rows), 1 << 30, 1 << 30)
                out.line(f"{out.styled(NUMBER, str(line + 1))} {text}{out.styled(DIM, _place(groups[0], definition))}")


def _in_order(sections: list[Section]) -> list[tuple[str, Row, Group]]:
    files = (file for section in sections for file in section.files)
    found = {
        (file.path, *row[:2]): (file.path, row, group)
        for file in files
        for group in each_place_once(file)
        for row in group.rows
    }
    return [found[place] for place in sorted(found)]


def _place(group: Group, definition: Declaration | None) -> str:
    scope = group.declaration
    text = f" in {scope.name}()" if scope and scope.kind in FUNCTIONS else ""
    if definition:
        text += f" {definition.kind_name}"
        text += (
            f" in {split_qualified(definition.owner)[1]}"
            if definition.traits & Trait.MEMBER and definition.owner
            else ""
        )
    return text


def byte_column(line: str, column: int) -> int:
    """From 1, as compilers and Vim count."""
    return len(encode(line[:column])) + 1


def vimgrep_row(context: Context, path: str, line: int, column: int, note: str = "") -> str:
    text = context.view.line(path, line)
    return printable(f"{context.out.path(path)}:{line + 1}:{byte_column(text, column)}:{text}{note}")


def _vimgrep(context: Context, sections: list[Section]) -> None:
    sure = [
        section for section in sections if section.kind in ("declarations", "uses") or section.kind.startswith("via")
    ]
    doubtful = [section for section in sections if section.kind == "unconfirmed"]
    for block, note in ((sure, ""), (doubtful, "  [unconfirmed]")):
        for path, row, _ in _in_order(block):
            context.out.line(vimgrep_row(context, path, row[0], row[1], note))


def place_json(context: Context, path: str, line: int, column: int) -> dict[str, object]:
    text = context.view.line(path, line)
    return {
        "file": printable(context.out.path(path)),
        "line": line + 1,
        "column": byte_column(text, column),
        "text": printable(text.strip()),
    }


def _json(context: Context, target: Target, sections: list[Section]) -> None:
    def results(section: Section, file: FileUses) -> Iterator[dict[str, object]]:
        for group in file.groups:
            for row in group.rows:
                where = {"section": section.kind, "function": group.name or None, "roles": role_names(row[3])}
                yield place_json(context, file.path, row[0], row[1]) | where

    found = [result for section in sections for file in section.files for result in results(section, file)]
    context.out.json({"name": printable(target.name), "results": found})
