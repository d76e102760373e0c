"""Makes the language server, and runs it on standard input and output."""

import asyncio
import fcntl
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cattrs
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.io_ import StdoutWriter
from pygls.server import JsonRPCServer

from xrefd.server.lsp import params
from xrefd.server.lsp.catalog import QUESTIONS, Question
from xrefd.server.lsp.progress import STATUS
from xrefd.server.lsp.protocol import Protocol
from xrefd.server.lsp.session import Session, read_params


class Server(JsonRPCServer):
    protocol: Protocol

    def report_server_error(self, error: Exception, source: Any) -> None:
        if not isinstance(error, JsonRpcException) or error.code == types.ErrorCodes.InternalError:
            print(f"xrefd: {error}\n{getattr(error, 'data', '') or ''}", file=sys.stderr)


_PIPE_BYTES = 1 << 20  # so that a large answer need not wait for the editor at every 64 kB


def make_server(databases: list[str], jobs: int) -> tuple[Server, Session]:
    server = Server(Protocol, cattrs.Converter)
    session = Session(server.protocol, databases, jobs)

    def handle(method: str, kind: type[params.Params], handler: Callable[[Any], object]) -> None:
        server.feature(method)(lambda raw: handler(read_params(raw, kind)))

    def answer(question: Question) -> None:
        async def handler(raw: Any) -> object:
            return await session.answer(question, raw)

        server.feature(question.method)(handler)

    async def reindex(_: Any) -> None:
        await session.reindex()

    handle(types.INITIALIZE, params.Initialize, session.initialize)
    handle(types.TEXT_DOCUMENT_DID_OPEN, params.Opened, session.did_open)
    handle(types.TEXT_DOCUMENT_DID_CHANGE, params.Changed, session.did_change)
    handle(types.TEXT_DOCUMENT_DID_SAVE, params.InDocument, session.did_save)
    handle(types.TEXT_DOCUMENT_DID_CLOSE, params.InDocument, session.did_close)
    handle(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, params.FileEvents, session.files_changed)
    handle(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, params.FoldersChanged, session.folders_changed)
    server.feature(types.INITIALIZED)(lambda _: session.initialized())
    server.feature(types.SHUTDOWN)(lambda _: session.shutdown())
    server.feature(types.EXIT)(lambda _: session.ended.set())
    server.feature(STATUS)(lambda _: session.status())
    server.feature("xrefd/reindex")(reindex)
    for question in QUESTIONS:
        answer(question)
    return server, session


async def run(databases: list[str], jobs: int) -> int:
    server, session = make_server(databases, jobs)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, session.ended.set)
    with suppress(OSError, AttributeError):  # only Linux has this, and only for a pipe
        fcntl.fcntl(sys.stdout.fileno(), fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    server.protocol.set_writer(StdoutWriter(sys.stdout.buffer))
    stream = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    listening = asyncio.create_task(server.protocol.listen(stream))
    listening.add_done_callback(lambda _: session.ended.set())
    try:
        await session.ended.wait()
    finally:
        listening.cancel()
        session.close()
    return 0 if server.protocol.is_shut_down else 1
