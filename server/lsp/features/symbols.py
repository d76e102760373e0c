"""Symbols of a file and of the project, and code lenses."""

from xrefd.index.model import FUNCTIONS, Declaration, Kind
from xrefd.index.query.hover import count_uses
from xrefd.index.query.outline import Entry, declarations_in, outline
from xrefd.index.query.search import search
from xrefd.index.query.symbols import Target
from xrefd.index.query.unused import is_used_without_name
from xrefd.index.query.uses import counted
from xrefd.server.lsp import params
from xrefd.server.lsp.request import Json, Request, handle_of, symbol_kind
from xrefd.server.text import printable

_WITH_LENS = FUNCTIONS | {Kind.CLASS, Kind.ENUM, Kind.VARIABLE}


def _information(request: Request, declaration: Declaration) -> Json:
    location = request.location(declaration)
    return {
        "name": declaration.name,
        "kind": symbol_kind(declaration),
        "containerName": declaration.owner,
        "location": location,
    }


def workspace_symbols(request: Request, asked: params.Query) -> list[Json]:
    found = search(request.view, request.workspace.names, printable(asked.query))
    return [_information(request, declaration) for declaration in found]


def document_symbols(request: Request, _: params.InDocument) -> list[Json]:
    if not request.client.params.capability("textDocument", "documentSymbol", "hierarchicalDocumentSymbolSupport"):
        return [_information(request, declaration) for declaration in declarations_in(request.view, request.path)]

    def symbol(entry: Entry, around: str) -> Json:
        declaration = entry.declaration
        children = [symbol(child, declaration.qualified + "::") for child in entry.children]
        name = declaration.qualified.removeprefix(around)
        whole, selection = request.ranges(declaration)
        kind = symbol_kind(declaration)
        return {"name": name, "kind": kind, "range": whole, "selectionRange": selection, "children": children}

    return [symbol(entry, "") for entry in outline(request.view, request.path)]


def code_lenses(request: Request, asked: params.InDocument) -> list[Json]:
    """Counted only when resolved, which an editor does for the few in sight."""
    declarations = declarations_in(request.view, request.path)
    shown = {d.name_span: d for d in declarations if d.kind in _WITH_LENS and (d.is_definition or d.kind in FUNCTIONS)}
    uri = asked.text_document.uri
    return [{"range": request.range(d.path, span), "data": [uri, handle_of([d.symbol])]} for span, d in shown.items()]


def resolve_lens(request: Request, lens: params.Lens) -> Json:
    uri, handle = lens.data
    target = request.target_of_handle(handle)
    command = {
        "title": _title(request, target) if target else "",
        "command": request.client.params.options.code_lens_command,
    }
    return {"range": lens.range, "data": lens.data, "command": command | {"arguments": [uri, lens.range.start]}}


def _title(request: Request, target: Target) -> str:
    counts = count_uses(request.view, target)
    so_far = " so far" if request.workspace.updater.status.is_partial else ""
    if counts.uses:
        inside = f" in {counted(counts.functions, 'function')}" if counts.functions else ""
        return counted(counts.uses, "reference") + inside + so_far
    is_kept = any(is_used_without_name(request.view, d) for d in request.view.declarations(target.symbols[0])[:1])
    return ("0 references" if is_kept else "unreferenced") + so_far
