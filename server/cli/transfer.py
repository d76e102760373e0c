"""The commands that move an index between checkouts."""

import os
import sys
from collections import deque

from xrefd.index.project import Project
from xrefd.index.query.uses import counted
from xrefd.index.store.store import Store
from xrefd.index.transfer.adopt import adopt
from xrefd.index.transfer.archive import Unsuited, read_archive, write_archive
from xrefd.index.transfer.items import items_of
from xrefd.index.update.scan import mark_readers_stale, scan
from xrefd.index.update.units import Units
from xrefd.server.cli.context import FOUND, Context
from xrefd.server.text import printable


def export(context: Context) -> int:
    index, path = context.view.index, context.options.archive
    write_archive(path, items_of(index))
    context.warn_of_gaps()
    size = f"{os.path.getsize(path) / 1e6:.1f} MB"
    context.out.line(printable(f"the index of {counted(len(index.build().units), 'unit')} is in {path} ({size})"))
    return FOUND


def import_archive(project: Project, store: Store, path: str) -> None:
    """What it does not cover is left outstanding."""
    try:
        deque(read_archive(path), 0)  # so that a damaged one changes nothing at all
    except Unsuited as reason:
        print(printable(f"xrefd: {reason}, so the project is indexed without it"), file=sys.stderr)
        return
    units = Units(project)
    findings = scan(store, units, None, reread=False)
    with store.write() as writer:
        mark_readers_stale(writer, findings.movable)
        wanted = {key: units.commands[key] for key in units.outstanding(writer)}
        count = adopt(writer, read_archive(path), wanted)
        units.drop_replaced(writer)
    print(printable(f"{counted(count, 'unit')} taken from {path}, {len(wanted) - count:,} left to parse"), flush=True)
