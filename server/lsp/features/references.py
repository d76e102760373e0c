"""Standard references and highlights."""

from functools import cache

import msgspec
from lsprotocol.types import DocumentHighlightKind

from xrefd.index.model import Role, role_names
from xrefd.index.query.references import ANY, find_references
from xrefd.index.query.report import role_mask
from xrefd.index.query.uses import FileUses, each_place_once
from xrefd.server.lsp import params
from xrefd.server.lsp.protocol import Encoded
from xrefd.server.lsp.request import Json, Request

_json = msgspec.json.encode


def references(request: Request, asked: params.References) -> Encoded | list[Json]:
    target, context = request.target(asked.position), asked.context or params.ReferenceContext()
    if target is None:
        return []
    roles = role_mask(context.roles) or (ANY if context.include_declaration else Role.USE)
    locations = [text for file in find_references(request.view, target, roles) for text in _locations(request, file)]
    return Encoded(f"[{','.join(locations)}]".encode())


@cache
def _roles_json(roles: int) -> str:
    return _json(role_names(roles)).decode()


def _locations(request: Request, file: FileUses) -> list[str]:
    """As JSON text, which for thousands of locations is several times quicker to make than objects."""
    request.view.checkpoint()
    start = f'{{"uri":{_json(request.client.uris.of(file.path)).decode()},"range":{{"start":{{"line":'
    wide = request.wide_lines(file.path) if file.wide else {}
    found = []
    for group in each_place_once(file):
        container = f'"containerName":{_json(group.name).decode()},' if group.scope else ""
        for line, column, length, roles, _ in group.rows:
            end = column + length
            if line in wide:
                column, end = request.units(wide, line, column), request.units(wide, line, end)
            found.append(
                f'{start}{line},"character":{column}}},"end":{{"line":{line},"character":{end}}}}},'
                f'{container}"roles":{_roles_json(roles)}}}'
            )
    return found


def highlights(request: Request, asked: params.AtPosition) -> list[Json]:
    target = request.target(asked.position)
    files = find_references(request.view, target, only_in=request.path) if target else []
    rows = (row for file in files for group in each_place_once(file) for row in group.rows)
    return [{"range": request.row_range(request.path, row), "kind": _highlight_kind(row[3])} for row in rows]


def _highlight_kind(roles: int) -> DocumentHighlightKind:
    if roles & Role.WRITE:
        return DocumentHighlightKind.Write
    return DocumentHighlightKind.Read if roles & Role.READ else DocumentHighlightKind.Text
