"""The requests that lead from a name to declarations."""

from collections.abc import Callable

from xrefd.index.model import Declaration
from xrefd.index.query import definitions
from xrefd.index.query.symbols import Target
from xrefd.index.query.view import View
from xrefd.server.lsp import params
from xrefd.server.lsp.request import Json, Request


def _jump(find: Callable[[View, Target], list[Declaration]]) -> Callable[[Request, params.AtPosition], list[Json]]:
    def handler(request: Request, asked: params.AtPosition) -> list[Json]:
        target = request.target(asked.position)
        return [request.location(declaration) for declaration in find(request.view, target)] if target else []

    return handler


definition = _jump(definitions.find_definitions)
declaration = _jump(definitions.find_declarations)
type_definition = _jump(definitions.find_type_definitions)
implementation = _jump(definitions.find_implementations)
