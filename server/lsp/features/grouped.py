"""xrefd/references: the answer by section, file and function, ready for an editor to draw."""

from fnmatch import fnmatch

from xrefd.index.model import role_names
from xrefd.index.query.report import Filter, Section, excerpt, group_label, reference_report, role_mask
from xrefd.index.query.symbols import Target, best_declaration
from xrefd.index.query.uses import FileUses, Group, describe, tally
from xrefd.index.store.record import Row
from xrefd.server.lsp import params
from xrefd.server.lsp.request import Json, Request, handle_of, symbol_kind
from xrefd.server.text import printable

_WIDTH = 100
_LEAD = 24  # a side bar is narrow, so little may stand before the match


def grouped_references(request: Request, asked: params.GroupedReferences) -> Json | None:
    target = _target(request, asked)
    if target is None:
        return None
    path_filter = (lambda path: _matches(request.short_path(path), asked.path)) if asked.path else None
    sections = reference_report(request.view, target, Filter(role_mask(asked.roles), path_filter, asked.text))
    counts = tally(next((section.files for section in sections if section.kind == "uses"), []))
    declaration = best_declaration(request.view, target.symbols[0], target.path)
    return {
        "name": printable(declaration.qualified if declaration else target.name),
        "handle": handle_of(target.symbols),
        "summary": describe(counts),
        "counts": counts._asdict(),
        "partial": request.workspace.updater.status.is_partial,
        "sections": [_section(request, section) for section in sections],
    }


def _target(request: Request, asked: params.GroupedReferences) -> Target | None:
    remembered = request.target_of_handle(asked.handle) if asked.handle else None
    return remembered or (request.target(asked.position) if asked.position else None)


def _matches(path: str, pattern: str) -> bool:
    """A part of the path, or a pattern with *. A leading ! turns it round."""
    is_negated, pattern = pattern.startswith("!"), pattern.removeprefix("!")
    return (pattern in path or fnmatch(path, pattern) or fnmatch(path, f"*/{pattern}")) != is_negated


def _section(request: Request, section: Section) -> Json:
    files = [_file(request, file) for file in section.files]
    return {"kind": section.kind, "title": section.title, "count": sum(file["count"] for file in files), "files": files}


def _file(request: Request, file: FileUses) -> Json:
    groups = [_group(request, file.path, group) for group in file.groups]
    request.view.forget_text(file.path)
    count = sum(len(group.rows) for group in file.groups)
    return {
        "uri": request.client.uris.of(file.path),
        "path": request.short_path(file.path),
        "count": count,
        "groups": groups,
    }


def _group(request: Request, path: str, group: Group) -> Json:
    request.view.checkpoint()
    declaration = group.declaration
    return {
        "name": declaration.qualified if declaration else "",
        "label": group_label(declaration),
        "kind": symbol_kind(declaration) if declaration else None,
        "count": len(group.rows),
        "uses": [_use(request, path, row) for row in group.rows],
    }


def _use(request: Request, path: str, row: Row) -> Json:
    text, matches = excerpt(request.view.line(path, row[0]), [row], _WIDTH, _LEAD)
    text, (start, end) = printable(text.replace("\t", " ")), matches[0] if matches else (0, 0)
    units = request.client.encoding.to_units
    return {
        "range": request.row_range(path, row),
        "text": text,
        "match": (units(text, start), units(text, end)),
        "roles": role_names(row[3]),
    }
