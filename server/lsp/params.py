"""The parts of each message's params that xrefd reads. lsprotocol needs long to set up its own checks."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0)]
RoleName = Literal["read", "write", "call", "address", "implicit"]


class Params(Struct, rename="camel", kw_only=True):
    pass


class Position(Params):
    line: Count
    character: Count


class Range(Params):
    start: Position
    end: Position


class Document(Params):
    uri: str


class InDocument(Params):
    text_document: Document


class AtPosition(InDocument):
    position: Position


class ReferenceContext(Params):
    include_declaration: bool = False
    roles: list[RoleName] = []


class References(AtPosition):
    context: ReferenceContext | None = None


class GroupedReferences(InDocument):
    position: Position | None = None
    handle: str | None = None  # from an earlier answer, in place of a position that edits may have moved
    roles: list[RoleName] = []
    path: str = ""
    text: str = ""


class CallPaths(AtPosition):
    to: str
    limit: Annotated[int, Meta(ge=1)] = 10


class Item(Params):
    uri: str
    selection_range: Range
    data: str | None = None


class OfItem(Params):
    item: Item


class Lens(Params):
    range: Range
    data: tuple[str, str]  # the document, and the symbol


class Query(Params):
    query: str


class OpenedDocument(Document):
    text: str


class Opened(Params):
    text_document: OpenedDocument


class Change(Params):
    text: str
    range: Range | None = None


class Changed(InDocument):
    content_changes: list[Change]


class FileEvents(Params):
    changes: list[Document]


class FolderEvent(Params):
    added: list[Document] = []
    removed: list[Document] = []


class FoldersChanged(Params):
    event: FolderEvent


class Options(Params):
    """The initializationOptions."""

    disabled_features: list[str] = []  # names of server capabilities, such as hoverProvider
    code_lens_command: str = ""


class Initialize(Params):
    process_id: int | None = None
    root_uri: str | None = None
    root_path: str | None = None
    workspace_folders: list[Document] | None = None
    capabilities: dict[str, Any] | list[Any] = {}  # Lua cannot tell an empty object from an empty list
    initialization_options: Options | list[Any] | None = None

    @property
    def options(self) -> Options:
        return self.initialization_options if isinstance(self.initialization_options, Options) else Options()

    def capability(self, *path: str) -> Any:
        found: Any = self.capabilities
        for step in path:
            found = found.get(step) if isinstance(found, dict) else None
        return found
