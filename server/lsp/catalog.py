"""Every question that the server answers: its method, its params, its handler, and the capability that announces it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from lsprotocol import types as t

from xrefd.server.lsp import params as p
from xrefd.server.lsp.features import grouped, hierarchy, hover, navigation, references, symbols
from xrefd.server.lsp.request import Request


class Question(NamedTuple):
    method: str
    params: type[p.Params]
    handler: Callable[[Request, Any], object]
    capability: str = ""
    options: object = True


QUESTIONS = (
    Question(t.TEXT_DOCUMENT_REFERENCES, p.References, references.references, "referencesProvider"),
    Question(t.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT, p.AtPosition, references.highlights, "documentHighlightProvider"),
    Question(t.TEXT_DOCUMENT_DEFINITION, p.AtPosition, navigation.definition, "definitionProvider"),
    Question(t.TEXT_DOCUMENT_DECLARATION, p.AtPosition, navigation.declaration, "declarationProvider"),
    Question(t.TEXT_DOCUMENT_TYPE_DEFINITION, p.AtPosition, navigation.type_definition, "typeDefinitionProvider"),
    Question(t.TEXT_DOCUMENT_IMPLEMENTATION, p.AtPosition, navigation.implementation, "implementationProvider"),
    Question(t.TEXT_DOCUMENT_HOVER, p.AtPosition, hover.hover, "hoverProvider"),
    Question(t.TEXT_DOCUMENT_PREPARE_CALL_HIERARCHY, p.AtPosition, hierarchy.prepare_calls, "callHierarchyProvider"),
    Question(t.CALL_HIERARCHY_INCOMING_CALLS, p.OfItem, hierarchy.incoming_calls),
    Question(t.CALL_HIERARCHY_OUTGOING_CALLS, p.OfItem, hierarchy.outgoing_calls),
    Question(t.TEXT_DOCUMENT_PREPARE_TYPE_HIERARCHY, p.AtPosition, hierarchy.prepare_types, "typeHierarchyProvider"),
    Question(t.TYPE_HIERARCHY_SUPERTYPES, p.OfItem, hierarchy.supertypes),
    Question(t.TYPE_HIERARCHY_SUBTYPES, p.OfItem, hierarchy.subtypes),
    Question(t.WORKSPACE_SYMBOL, p.Query, symbols.workspace_symbols, "workspaceSymbolProvider"),
    Question(t.TEXT_DOCUMENT_DOCUMENT_SYMBOL, p.InDocument, symbols.document_symbols, "documentSymbolProvider"),
    Question(
        t.TEXT_DOCUMENT_CODE_LENS, p.InDocument, symbols.code_lenses, "codeLensProvider", {"resolveProvider": True}
    ),
    Question(t.CODE_LENS_RESOLVE, p.Lens, symbols.resolve_lens),
    Question("xrefd/references", p.GroupedReferences, grouped.grouped_references),
    Question("xrefd/callPaths", p.CallPaths, hierarchy.call_paths),
)


def document_of(asked: p.Params) -> str:
    """The URI that the question is about, if any."""
    match asked:
        case p.InDocument():
            return asked.text_document.uri
        case p.OfItem():
            return asked.item.uri
        case p.Lens():
            return asked.data[0]
    return ""


def capabilities(encoding: str, disabled: list[str]) -> dict[str, object]:
    return {
        "positionEncoding": encoding,
        "textDocumentSync": {"openClose": True, "change": t.TextDocumentSyncKind.Incremental, "save": True},
        "workspace": {"workspaceFolders": {"supported": True, "changeNotifications": True}},
        **{each.capability: each.options for each in QUESTIONS if each.capability and each.capability not in disabled},
    }
