"""The commands that ask about code."""

from functools import partial
from itertools import groupby

from xrefd.index.commands.root import is_within
from xrefd.index.query.calls import find_callees, find_caller_groups, target_of
from xrefd.index.query.definitions import find_bodies, find_definitions
from xrefd.index.query.paths import call_tree, find_paths
from xrefd.index.query.report import Filter, Section, as_uses, reference_report, role_mask
from xrefd.index.query.symbols import Target
from xrefd.index.query.unused import Unused, find_unused
from xrefd.index.query.uses import Collector, FileUses, counted
from xrefd.server.cli import graphs
from xrefd.server.cli.context import FOUND, NOT_FOUND, Context
from xrefd.server.cli.output import BADGE, BOLD, DIM, FUNCTION, NUMBER, PATH
from xrefd.server.cli.render import function_heading, highlighted, place_json, render, vimgrep_row
from xrefd.server.text import printable

_NO_TARGET = Target("", ())


def _show(context: Context, target: Target | None, sections: list[Section], noun: str) -> int:
    options = context.options
    sections = [section for section in sections if section.files]
    if sections or options.format == "json":
        name = target.name if target and target.span else options.symbol
        render(context, f"{options.command}:{name}", target or _NO_TARGET, sections)
    return _finish(context, bool(sections), f"no {noun} of {target.name}" if target else "")


def _finish(context: Context, has_results: bool, lack: str) -> int:
    if not has_results and lack:
        within = getattr(context.options, "within", [])
        context.out.note(lack + (f" in {', '.join(within)}" if within else ""))
    context.warn_of_gaps()
    return FOUND if has_results else NOT_FOUND


def refs(context: Context) -> int:
    target = context.target(context.options.symbol)
    wanted = Filter(role_mask(context.options.role), context.is_wanted)
    return _show(
        context,
        target,
        reference_report(context.view, target, wanted) if target else [],
        "such uses" if wanted.roles else "uses",
    )


def definition(context: Context) -> int:
    target = context.target(context.options.symbol)
    found = [d for d in find_definitions(context.view, target) if context.is_wanted(d.path)] if target else []
    title = "Definitions" if all(declaration.is_definition for declaration in found) else "Declarations"
    return _show(context, target, [Section("declarations", title, as_uses(context.view, found))], "definition")


def calls(context: Context) -> int:
    options = context.options
    target = context.target(options.symbol, for_calls=True)
    if target is None:
        return _call_tree(context, _NO_TARGET) if options.format == "json" else NOT_FOUND
    if options.depth or options.format in ("dot", "mermaid", "json"):
        return _call_tree(context, target)
    if options.command == "callers":
        found = sorted(
            (each for each in find_caller_groups(context.view, target) if context.is_wanted(each[0].path)),
            key=lambda each: each[1],
        )
        by_pointer = ((via, [file for file, _ in same]) for via, same in groupby(found, key=lambda each: each[1]))
        return _show(context, target, [_calls_section(via, files) for via, files in by_pointer], "callers")
    return _callees(context, target)


def _calls_section(via: str, files: list[FileUses]) -> Section:
    return Section(f"via {via}", f"Calls via {via}", files) if via else Section("uses", "Calls", files)


def _callees(context: Context, target: Target) -> int:
    view, out = context.view, context.out
    found = [call for call in find_callees(view, target) if context.is_wanted(call.path)]
    if context.options.format != "grouped":
        collector = Collector(view)
        for path, row in ((call.path, row) for call in found for row in call.rows):
            collector.add_at(path, *row[:4])
        return _show(context, target, [_calls_section("", collector.files())], "callees")
    for path, same_file in groupby(found, key=lambda call: call.path):
        out.line(out.styled(PATH, out.path(path)))
        for call in same_file:
            via = f"  {out.styled(BADGE, f'[via {call.via}]')}" if call.via else ""
            out.line(function_heading(out, call.other, len(call.rows)) + via)
            for line, rows in groupby(call.rows, key=lambda row: row[0]):
                out.line(
                    f"    {out.styled(NUMBER, str(line + 1))}  {highlighted(out, view.line(path, line), list(rows))}"
                )
    return _finish(context, bool(found), f"no callees of {target.name}")


def _call_tree(context: Context, target: Target) -> int:
    """One tree for each overload."""
    view, options, is_callers = context.view, context.options, context.options.command == "callers"
    grow = partial(call_tree, view, depth=options.depth or 1, callers=is_callers, is_wanted=context.is_wanted)
    trees = [(root, branches) for root in find_bodies(view, target) if (branches := grow(target_of(view, root)))]
    if options.format == "json":
        calls = [call for _, branches in trees for call in graphs.tree_json(context, branches)]
        context.out.json({"name": printable(target.name), "calls": calls})
    elif options.format in ("grouped", "listing"):
        for root, branches in trees:
            graphs.print_root(context, root, is_one_of_several=len(trees) > 1)
            graphs.print_tree(context, branches)
    elif trees:
        graphs.print_steps(context, [step for tree in trees for step in graphs.flatten(*tree, callers=is_callers)])
    return _finish(context, bool(trees), target.name and f"no {options.command} of {target.name}")


def path(context: Context) -> int:
    options = context.options
    start, end = context.target(options.start, for_calls=True), context.target(options.end, for_calls=True)
    chains = find_paths(context.view, start, end, options.limit) if start and end else []
    if chains or options.format == "json":
        graphs.print_chains(context, chains)
    return _finish(
        context, bool(chains), f"no chain of calls leads from {start.name} to {end.name}" if start and end else ""
    )


def unused(context: Context) -> int:
    view, out, root = context.view, context.out, context.project.roots[0]
    found = find_unused(view, lambda path: context.is_wanted(path) and (bool(context.within) or is_within(path, root)))
    faulty = {
        entry.command.file: entry.failure
        for entry in view.index.units().values()
        if entry.failure or entry.problem_count
    }
    gaps = {
        out.path(file): failure or "it has compile errors"
        for file, failure in sorted((faulty | context.given_up).items())
    }
    if context.options.format == "json":
        out.json({"unused": [_unused_json(context, each) for each in found], "notIndexed": gaps})
    elif context.options.format == "vimgrep":
        for declaration, is_doubtful in found:
            out.line(
                vimgrep_row(context, declaration.path, *declaration.name_span[:2], "  [unconfirmed]" * is_doubtful)
            )
    else:
        _print_unused(context, "Unused", [each for each in found if not each.in_inactive_code])
        _print_unused(
            context, "Named only in code that is not compiled", [each for each in found if each.in_inactive_code]
        )
    for file, reason in gaps.items() if context.options.format != "json" else ():
        out.note(f"{file} is not fully indexed, and may use some of these: {reason}")
    if not found:
        out.note("nothing is unused")
    return FOUND if found else NOT_FOUND


def _unused_json(context: Context, found: Unused) -> dict[str, object]:
    declaration = found.declaration
    what = {"name": declaration.qualified, "kind": declaration.kind_name, "unconfirmed": found.in_inactive_code}
    return what | place_json(context, declaration.path, *declaration.name_span[:2])


def _print_unused(context: Context, title: str, found: list[Unused]) -> None:
    out = context.out
    if found:
        out.line(out.styled(BOLD, f"{title}: {counted(len(found), 'symbol')}"))
    for path, declarations in groupby((each.declaration for each in found), key=lambda declaration: declaration.path):
        out.line(out.styled(PATH, out.path(path)))
        for each in declarations:
            number = out.styled(NUMBER, f"{each.name_span.line + 1:>5}")
            out.line(f"  {number}  {out.styled(DIM, each.kind_name)} {out.styled(FUNCTION, each.qualified)}")
