"""Opens the project for a command, and brings its index up to date."""

import os
import sys
from argparse import Namespace
from contextlib import closing

from xrefd.index.commands.root import find_root
from xrefd.index.project import Project, open_project
from xrefd.index.query.view import View
from xrefd.index.store.database import DamagedIndex
from xrefd.index.store.store import Store
from xrefd.index.update.changes import is_up_to_date
from xrefd.server.cli import inspection, queries
from xrefd.server.cli.context import POSITION, Context


def _export(context: Context) -> int:
    from xrefd.server.cli.transfer import export  # slow to import

    return export(context)


_COMMANDS = {
    "refs": queries.refs,
    "def": queries.definition,
    "callers": queries.calls,
    "callees": queries.calls,
    "path": queries.path,
    "unused": queries.unused,
    "index": inspection.index,
    "import": inspection.index,
    "export": _export,
    "status": inspection.status,
    "check": inspection.check,
    "dump": inspection.dump_index,
}


def run(options: Namespace) -> int:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    project = open_project([find_root(os.getcwd())], options.databases)
    with closing(Store(project.cache, project.anchors)) as store:
        if getattr(options, "rebuild", False):
            store.start_afresh()
        try:
            return _answer(project, store, options)
        except DamagedIndex:
            store.start_afresh()
            return _answer(project, store, options)


def _answer(project: Project, store: Store, options: Namespace) -> int:
    if options.command == "import":
        from xrefd.server.cli.transfer import import_archive  # slow to import

        import_archive(project, store, options.archive)
    files = _files_named(options)
    with store.read() as index:
        is_ready = is_up_to_date(index) and all(map(index.file, files))
    given_up: dict[str, str] = {}
    if not is_ready:
        from xrefd.server.cli import updating  # slow to import

        if options.command == "status":
            updating.look_only(project, store)
        else:
            given_up = updating.update(project, store, options, files)
    with store.read() as index:
        context = Context(project, View(index), options, store.size, given_up)
        status = _COMMANDS[options.command](context)
        context.out.flush()
        return status


def _files_named(options: Namespace) -> list[str]:
    """These are indexed even if the build lacks them."""
    places = (POSITION.fullmatch(getattr(options, name, "")) for name in ("symbol", "start", "end"))
    paths = [place[1] for place in places if place] + ([options.file] if options.command == "check" else [])
    return [os.path.realpath(path) for path in paths if os.path.isfile(path)]
