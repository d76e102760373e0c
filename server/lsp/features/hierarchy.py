"""Call hierarchy, type hierarchy and call paths."""

from lsprotocol.types import ErrorCodes

from xrefd.index.model import Declaration, Kind, Relation
from xrefd.index.query.calls import Call, find_callees, find_callers, function_around, is_callable, seen_from
from xrefd.index.query.definitions import find_bodies, find_neighbours
from xrefd.index.query.paths import find_paths
from xrefd.index.query.symbols import Target
from xrefd.index.query.targets import target_named
from xrefd.server.lsp import params
from xrefd.server.lsp.protocol import failure
from xrefd.server.lsp.request import Item, Json, Request
from xrefd.server.text import printable


def _declarations_at(request: Request, asked: params.AtPosition) -> list[Declaration]:
    target = request.target(asked.position)
    return find_bodies(request.view, target) if target else []


def _target_of(request: Request, item: params.Item) -> Target | None:
    return request.target_of_handle(item.data) if item.data else request.target(item.selection_range.start)


def prepare_calls(request: Request, asked: params.AtPosition) -> list[Item] | None:
    found = {d.symbol: d for d in reversed(_declarations_at(request, asked)) if is_callable(request.view, d)}
    return [request.item(declaration) for declaration in reversed(found.values())] or None


def _call(request: Request, end: str, call: Call) -> Json:
    request.view.checkpoint()
    item = request.item(call.other, f" (via {call.via})" if call.via else "")
    return {end: item, "fromRanges": [request.row_range(call.path, row) for row in call.rows]}


def incoming_calls(request: Request, asked: params.OfItem) -> list[Json]:
    target = _target_of(request, asked.item)
    return [_call(request, "from", call) for call in find_callers(request.view, target)] if target else []


def outgoing_calls(request: Request, asked: params.OfItem) -> list[Json]:
    target = _target_of(request, asked.item)
    calls = find_callees(request.view, target) if target else []
    return [_call(request, "to", call) for call in seen_from(request.view, request.path, calls)]


def prepare_types(request: Request, asked: params.AtPosition) -> list[Item] | None:
    return [request.item(d) for d in _declarations_at(request, asked) if d.kind == Kind.CLASS] or None


def _related_types(request: Request, item: params.Item, *, as_subject: bool) -> list[Item]:
    target = _target_of(request, item)
    found = find_neighbours(request.view, target, Relation.DERIVES_FROM, as_subject=as_subject) if target else []
    return list(map(request.item, found))


def supertypes(request: Request, asked: params.OfItem) -> list[Item]:
    return _related_types(request, asked.item, as_subject=True)


def subtypes(request: Request, asked: params.OfItem) -> list[Item]:
    return _related_types(request, asked.item, as_subject=False)


def call_paths(request: Request, asked: params.CallPaths) -> Json:
    start = request.target(asked.position)
    if start is None or not any(is_callable(request.view, d) for d in find_bodies(request.view, start)):
        start = function_around(request.view, request.path, asked.position.line)
    end = target_named(request.view, asked.to.strip(), for_calls=True)
    if start is None or end is None:
        raise failure(
            ErrorCodes.InvalidParams, "no function here" if end else f"no function named {printable(asked.to)}"
        )
    paths = [
        [
            {
                "caller": request.item(step.caller),
                "callee": request.item(step.callee),
                "via": step.call.via or None,
                "uri": request.client.uris.of(step.call.path),
                "path": request.short_path(step.call.path),
                "range": request.row_range(step.call.path, step.call.rows[0]),
                "text": printable(request.view.line(step.call.path, step.call.rows[0][0]).strip()[:200]),
            }
            for step in chain
        ]
        for chain in find_paths(request.view, start, end, asked.limit)
    ]
    return {"from": start.name, "to": end.name, "partial": request.workspace.updater.status.is_partial, "paths": paths}
