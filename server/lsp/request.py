"""What a handler works with: the index, seen in the client's columns and URIs."""

import os
from typing import Any, TypeAlias

from lsprotocol.types import SymbolKind
from msgspec import Struct

from xrefd.index.commands.root import is_within
from xrefd.index.model import KIND_MASK, Declaration, Kind, Span, Symbol, Trait
from xrefd.index.query.symbols import Target, declarations_of, with_twins
from xrefd.index.query.targets import target_at
from xrefd.index.query.view import View
from xrefd.index.source import decode
from xrefd.index.store.record import Row
from xrefd.server.lsp.params import Initialize, Position
from xrefd.server.lsp.positions import Encoding, Uris
from xrefd.server.lsp.workspace import Workspace
from xrefd.server.text import printable

Json: TypeAlias = dict[str, Any]

_SYMBOL_KINDS: dict[int, SymbolKind] = {
    Kind.FUNCTION: SymbolKind.Function,
    Kind.METHOD: SymbolKind.Method,
    Kind.CONSTRUCTOR: SymbolKind.Constructor,
    Kind.DESTRUCTOR: SymbolKind.Method,
    Kind.CLASS: SymbolKind.Class,
    Kind.ENUM: SymbolKind.Enum,
    Kind.TYPEDEF: SymbolKind.Class,
    Kind.CONCEPT: SymbolKind.Interface,
    Kind.NAMESPACE: SymbolKind.Namespace,
    Kind.FIELD: SymbolKind.Field,
    Kind.ENUMERATOR: SymbolKind.EnumMember,
    Kind.MACRO: SymbolKind.Constant,
    Kind.FILE: SymbolKind.File,
    Kind.TEMPLATE_PARAMETER: SymbolKind.TypeParameter,
}
_KIND_NUMBERS = [_SYMBOL_KINDS.get(kind, SymbolKind.Variable).value for kind in range(KIND_MASK + 1)]  # enums are slow


def symbol_kind(declaration: Declaration) -> int:
    if declaration.traits & (Trait.STRUCT | Trait.UNION):
        return SymbolKind.Struct.value
    return _KIND_NUMBERS[declaration.symbol & KIND_MASK]


class _Point(Struct, gc=False):
    line: int
    character: int


class Range(Struct, gc=False):
    """Several times quicker to make than a dictionary, and an answer may have thousands."""

    start: _Point
    end: _Point


class Item(Struct, gc=False, rename="camel"):
    """Of a call or type hierarchy."""

    name: str
    kind: int
    detail: str
    uri: str
    data: str
    range: Range
    selection_range: Range


class Client:
    """What `initialize` settled."""

    def __init__(self, params: Initialize, roots: list[str]) -> None:
        self.params = params
        self.encoding = Encoding(params.capability("general", "positionEncodings"))
        self.uris = Uris(roots)


class Request:
    def __init__(self, client: Client, workspace: Workspace, view: View, path: str) -> None:
        self.client, self.workspace, self.view = client, workspace, view
        self.path = path  # of the document that it is about; empty if none
        self._short_paths: dict[str, str] = {}

    def target(self, position: Position) -> Target | None:
        if not self.path:
            return None
        column = self.client.encoding.to_column(self.view.line(self.path, position.line), position.character)
        return target_at(self.view, self.path, position.line, column)

    def target_of_handle(self, handle: str) -> Target | None:
        """A handle names symbols, so it outlasts edits that move them."""
        try:
            symbols = [int(word, 16) & (1 << 64) - 1 for word in handle.split()]
            declarations = [d for symbol in symbols for d in declarations_of(self.view, symbol, self.path)]
        except ValueError:
            return None
        home = min(declarations, key=lambda declaration: declaration.path != self.path, default=None)
        return Target(home.name, with_twins(self.view, symbols), self.path, home.name_span) if home else None

    def wide_lines(self, path: str) -> dict[int, bytes]:
        buffer = self.workspace.buffers.get(path)
        return buffer.source.wide_lines if buffer else self.view.wide_lines(path)

    def units(self, wide: dict[int, bytes], line: int, column: int) -> int:
        return self.client.encoding.to_units(decode(wide[line]), column) if line in wide else column

    def range(self, path: str, span: tuple[int, int, int, int]) -> Range:
        wide, (line, column, end_line, end_column) = self.wide_lines(path), span
        if wide:
            column, end_column = self.units(wide, line, column), self.units(wide, end_line, end_column)
        return Range(_Point(line, column), _Point(end_line, end_column))

    def row_range(self, path: str, row: Row) -> Range:
        return self.range(path, (row[0], row[1], row[0], row[1] + row[2]))

    def location(self, declaration: Declaration) -> Json:
        return {
            "uri": self.client.uris.of(declaration.path),
            "range": self.range(declaration.path, declaration.name_span),
        }

    def ranges(self, declaration: Declaration) -> tuple[Range, Range]:
        """All of it, and its name."""
        name, whole = declaration.name_span, declaration.extent
        if name < whole or name[2:] > whole[2:]:  # a macro can put the name elsewhere
            whole = Span(*min(name[:2], whole[:2]), *max(name[2:], whole[2:]))
        return self.range(declaration.path, whole), self.range(declaration.path, name)

    def short_path(self, path: str) -> str:
        if path not in self._short_paths:
            root = next((root for root in self.workspace.project.roots if is_within(path, root)), None)
            self._short_paths[path] = printable(path[len(root) :].lstrip(os.sep) if root else path)
        return self._short_paths[path]

    def item(self, declaration: Declaration, note: str = "") -> Item:
        path = declaration.path
        name, detail = printable(declaration.qualified), self.short_path(path) + note
        uri, handle = self.client.uris.of(path), handle_of([declaration.symbol])
        return Item(name, symbol_kind(declaration), detail, uri, handle, *self.ranges(declaration))


def handle_of(symbols: list[Symbol] | tuple[Symbol, ...]) -> str:
    return " ".join(map("{:x}".format, symbols))
