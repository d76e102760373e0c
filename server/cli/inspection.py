"""The commands that tell about the index itself."""

import os
import shlex
from collections import Counter
from typing import Any

from xrefd.index.errors import UserError
from xrefd.index.model import Problem
from xrefd.index.query.dump import dump
from xrefd.index.query.uses import counted
from xrefd.index.store.entries import UnitEntry
from xrefd.server.cli.context import FOUND, NOT_FOUND, Context
from xrefd.server.cli.output import BOLD
from xrefd.server.text import printable

_MOST_LISTED = 20


def index(context: Context) -> int:
    failed, with_errors = context.view.index.fault_counts()
    failed += len(context.given_up)
    faults = f"; {failed} failed and {with_errors} with errors (see `xrefd status`)" if failed or with_errors else ""
    context.out.line(f"{counted(len(context.view.index.unit_keys()), 'unit')} indexed{faults}")
    for file, reason in context.given_up.items():
        context.out.note(f"{context.out.path(file)}: {reason}")
    return FOUND


def _problem(context: Context, problem: Problem) -> str:
    return (f"{context.out.path(problem.path)}:{problem.line + 1}: " if problem.path else "") + problem.message


def status(context: Context) -> int:
    snapshot, out = context.view.index, context.out
    units, build = snapshot.units(), snapshot.build()
    entries = sorted(units.values(), key=lambda entry: entry.command.file)
    wanted = {*build.units, *(key for key, entry in units.items() if entry.borrowed)}
    facts = {
        "root": context.project.roots[0],
        "index": context.project.cache,
        "bytes": context.index_size,
        "databases": dict(Counter(entry.command.origin for entry in entries if not entry.borrowed)),
        "units": len(wanted),
        "outstanding": sum(not snapshot.is_fresh(key) for key in wanted),
        "onLayers": sum(entry.layers > 0 for entry in entries),
        "failed": {out.path(entry.command.file): entry.failure for entry in entries if entry.failure},
        "withErrors": {out.path(e.command.file): _problem(context, e.problems[0]) for e in entries if e.problems},
        "notes": build.notes,
    }
    if context.options.format == "json":
        out.json(_printable(facts))
    else:
        _print_status(context, facts)
    return FOUND


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(key): _printable(each) for key, each in value.items()}
    return (
        list(map(_printable, value))
        if isinstance(value, list)
        else printable(value)
        if isinstance(value, str)
        else value
    )


def _print_status(context: Context, facts: dict[str, Any]) -> None:
    out = context.out
    state = f"{facts['outstanding']} still to index (run `xrefd index`)" if facts["outstanding"] else "all up to date"
    rows = [
        ("Root", facts["root"]),
        *(("Flags", f"{origin} ({counted(count, 'unit')})") for origin, count in facts["databases"].items()),
        ("Index", f"{facts['index']} ({facts['bytes'] / 1e6:.1f} MB)"),
        ("Units", f"{facts['units']}, {state}; {facts['onLayers']} on shared layers"),
        *(("Note", note) for note in facts["notes"]),
    ]
    for label, text in rows:
        out.line(f"{out.styled(BOLD, f'{label:6}')} {out.styled('', text)}")
    for title, faults in (("Failed", facts["failed"]), ("With errors", facts["withErrors"])):
        if faults:
            out.line("\n" + out.styled(BOLD, f"{title}: {len(faults)}") + " (`xrefd check FILE` tells more)")
        for file, reason in list(faults.items())[:_MOST_LISTED]:
            out.line(out.styled("", f"  {file}: {reason}"))
        if len(faults) > _MOST_LISTED:
            out.line(f"  and {len(faults) - _MOST_LISTED} more (--format json lists all)")


def check(context: Context) -> int:
    snapshot, out, path = context.view.index, context.out, os.path.realpath(context.options.file)
    if not os.path.isfile(path):
        raise UserError(f"{context.options.file}: no such file")
    readers = sorted(
        filter(None, map(snapshot.unit, snapshot.units_reading(path))), key=lambda entry: entry.command.file
    )
    own = [entry for entry in readers if entry.command.file == path]
    if not readers:
        out.note(f"{context.options.file} is not indexed: {context.given_up.get(path, 'no unit reads it')}")
        return NOT_FOUND
    if not own:
        out.line(
            out.styled(
                "", f"{out.path(path)} is answered from {counted(len(readers), 'unit')} that include it, such as:"
            )
        )
    shown = own or [next((entry for entry in readers if entry.failure or entry.problems), readers[0])]
    for entry in shown:
        _print_unit(context, entry)
    return NOT_FOUND if any(entry.failure or entry.problems for entry in shown) else FOUND


def _print_unit(context: Context, entry: UnitEntry) -> None:
    out, command = context.out, entry.command
    flags = [
        "-x",
        command.language,
        *command.options,
        *command.macros,
        *(w for pair in (*command.search, *command.forced) for w in pair),
    ]
    refusal = f" (not more, because {entry.layer_refused})" if entry.layer_refused else ""
    out.line(out.styled(BOLD, out.path(command.file)))
    lines = [f"flags from: {command.origin}", f"flags: {shlex.join(flags)}", f"shared layers: {entry.layers}{refusal}"]
    lines += [f"failed: {entry.failure}"] if entry.failure else [f"errors: {entry.problem_count}"]
    for line in lines + [f"  {_problem(context, problem)}" for problem in entry.problems]:
        out.line(out.styled("", f"  {line}"))


def dump_index(context: Context) -> int:
    for line in dump(context.view.index):
        context.out.line(printable(line))
    return FOUND
