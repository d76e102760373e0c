"""One editor's connection, from `initialize` to `exit`."""

import asyncio
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec
from lsprotocol import types

from xrefd.index.errors import UserError
from xrefd.index.store.database import DamagedIndex
from xrefd.index.update.status import Status
from xrefd.server.lsp import params
from xrefd.server.lsp.buffers import Buffer
from xrefd.server.lsp.catalog import Question, capabilities, document_of
from xrefd.server.lsp.positions import path_of
from xrefd.server.lsp.progress import Reporter, status_json
from xrefd.server.lsp.protocol import Protocol, failure
from xrefd.server.lsp.request import Client, Json, Request
from xrefd.server.lsp.workspace import Workspace
from xrefd.server.version import VERSION

P = TypeVar("P", bound=params.Params)

_PARENT_CHECK_SECONDS = 3


def read_params(raw: object, kind: type[P]) -> P:
    try:
        return msgspec.convert(raw, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise failure(types.ErrorCodes.InvalidParams, str(error)) from error


class Session:
    def __init__(self, protocol: Protocol, databases: list[str], jobs: int) -> None:
        self._protocol, self._databases, self._jobs = protocol, databases, jobs
        self._roots: list[str] = []
        self._real_paths: dict[str, str] = {}  # of the open documents
        self._buffers: dict[str, Buffer] = {}
        self._client: Client
        self._reporter: Reporter
        self._workspace: Workspace | None = None  # also if the cache cannot be used
        self.ended = asyncio.Event()

    def initialize(self, asked: params.Initialize) -> Json:
        uris = [folder.uri for folder in asked.workspace_folders or ()] or [asked.root_uri or ""]
        self._roots = list(filter(None, map(path_of, uris))) or [asked.root_path or os.getcwd()]
        self._client = Client(asked, self._roots)
        self._reporter = Reporter(self._protocol, self._client)
        self._protocol.is_initialized = True
        self._open_workspace()
        if asked.process_id and asked.process_id > 0 and _is_alive(asked.process_id):  # not so from inside a container
            self._watch_parent(asked.process_id)
        offered = capabilities(self._client.encoding.name, asked.options.disabled_features)
        return {"capabilities": offered, "serverInfo": {"name": "xrefd", "version": VERSION}}

    def _open_workspace(self) -> None:
        self.close()
        self._reporter.show(Status(scanning=True))
        try:
            self._workspace = Workspace(self._roots, self._databases, self._jobs, self._reporter, self._buffers)
        except UserError as error:
            self._reporter.show(Status(error=str(error)))
            return
        for path in self._buffers:
            self._workspace.opened(path)

    def _watch_parent(self, process: int) -> None:
        """Some other child of a dead editor may keep our input open."""
        if _is_alive(process):
            asyncio.get_running_loop().call_later(_PARENT_CHECK_SECONDS, self._watch_parent, process)
        else:
            self.ended.set()

    def initialized(self) -> None:
        self._reporter.release()

    def shutdown(self) -> None:
        self._protocol.is_shut_down = True
        self.close()

    def close(self) -> None:
        workspace, self._workspace = self._workspace, None
        if workspace:
            workspace.close()

    def _real_path(self, uri: str) -> str:
        return self._real_paths.get(uri) or ((path := path_of(uri)) and os.path.realpath(path)) or ""

    def did_open(self, asked: params.Opened) -> None:
        document = asked.text_document
        if spelled := path_of(document.uri):
            path = self._real_paths[document.uri] = os.path.realpath(spelled)
            self._client.uris.opened(document.uri, spelled, path)
            self._buffers[path] = Buffer(path, document.text)
            if self._workspace:
                self._workspace.opened(path)

    def did_change(self, asked: params.Changed) -> None:
        path = self._real_path(asked.text_document.uri)
        if buffer := self._buffers.get(path):
            for change in asked.content_changes:
                buffer.apply(change, self._client.encoding)
            if self._workspace:
                self._workspace.edited(path)

    def did_save(self, asked: params.InDocument) -> None:
        if self._workspace and (path := self._real_path(asked.text_document.uri)):
            self._workspace.saved(path)

    def did_close(self, asked: params.InDocument) -> None:
        path = self._real_paths.pop(asked.text_document.uri, None)
        if path and path not in self._real_paths.values():  # it may be open through a link too
            self._client.uris.closed(path)
            del self._buffers[path]
            if self._workspace:
                self._workspace.closed(path)

    def files_changed(self, asked: params.FileEvents) -> None:
        if self._workspace:
            updater = self._workspace.updater
            updater.call(updater.look, {self._real_path(change.uri) for change in asked.changes} - {""})

    def folders_changed(self, asked: params.FoldersChanged) -> None:
        removed = {path_of(folder.uri) for folder in asked.event.removed}
        added = filter(None, (path_of(folder.uri) for folder in asked.event.added))
        self._roots = [root for root in (*self._roots, *added) if root not in removed] or self._roots
        self._client.uris.set_roots(self._roots)
        self._open_workspace()

    def status(self) -> Json:
        return status_json(self._workspace.updater.status if self._workspace else self._reporter.status)

    async def reindex(self) -> None:
        if self._workspace:
            await self._workspace.rebuild()
        else:
            self._open_workspace()

    async def answer(self, question: Question, raw: object) -> object:
        asked = read_params(raw, question.params)
        try:
            return await self._answer(question, asked)
        except DamagedIndex:
            await self.reindex()
            return await self._answer(question, asked)
        except UserError as error:
            raise failure(types.LSPErrorCodes.RequestFailed, str(error)) from error

    def _text_of(self, path: str) -> bytes | None:
        return self._buffers[path].source.data if path in self._buffers else None

    async def _answer(self, question: Question, asked: params.Params) -> object:
        path = self._real_path(document_of(asked))
        text = self._text_of(path)
        while (workspace := self._workspace) is not None:
            await workspace.wait_for(path)
            if isinstance(asked, params.AtPosition) and text not in (None, self._text_of(path) or text):
                raise failure(types.LSPErrorCodes.ContentModified, "the position is in an older text")
            if workspace is self._workspace:  # the folders may have changed meanwhile
                self._protocol.raise_if_cancelled()
                with workspace.view(self._protocol.raise_if_cancelled) as view, _without_collection():
                    return question.handler(Request(self._client, workspace, view, path), asked)
        raise failure(types.LSPErrorCodes.RequestFailed, self._reporter.status.error or "the server is shutting down")


@contextmanager
def _without_collection() -> Iterator[None]:
    """Or a large answer is searched for cycles dozens of times while it is made."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _is_alive(process: int) -> bool:
    try:
        os.kill(process, 0)
    except PermissionError:
        return True
    except (OSError, OverflowError):
        return False
    return True
