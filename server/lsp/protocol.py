"""JSON-RPC on pygls, mended so that every request gets a reply, and so that large results are quick to send."""

import asyncio
import json
import re
import threading
from contextlib import suppress
from typing import Any, BinaryIO, TypeAlias

import msgspec
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import JsonRPCProtocol

Encoded: TypeAlias = msgspec.Raw  # a result that is JSON already
MessageId: TypeAlias = int | str

_CONTENT_LENGTH = re.compile(rb"content-length:\s*(\d{1,20})", re.IGNORECASE)
_MOST_MESSAGE_BYTES = 1 << 29
_END = object()


def failure(code: int, message: str) -> JsonRpcException:
    return JsonRpcException(message=message, code=code)


class Protocol(JsonRPCProtocol):
    """Handlers get the params as plain JSON, and return anything that msgspec can encode."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.is_initialized = False
        self.is_shut_down = False
        self._cancelled: set[MessageId] = set()  # filled by the reading thread, so that a busy handler can see it
        self._unanswered: set[MessageId] = set()

    async def listen(self, stream: BinaryIO) -> None:
        """Until the stream ends."""
        loop, inbox = asyncio.get_running_loop(), asyncio.Queue[object]()

        def read() -> None:
            with suppress(RuntimeError):  # the loop has ended
                with suppress(OSError):
                    while (body := _read_body(stream)) is not None:
                        message = _parse(body)
                        self._note(message)
                        loop.call_soon_threadsafe(inbox.put_nowait, message)
                loop.call_soon_threadsafe(inbox.put_nowait, _END)

        threading.Thread(target=read, daemon=True).start()
        while (message := await inbox.get()) is not _END:
            self._receive(message)
            await asyncio.sleep(0)  # a request must begin before a later edit moves the text under its position

    def _note(self, message: object) -> None:
        if isinstance(message, dict) and "method" in message:
            params = message.get("params")
            if isinstance(message.get("id"), MessageId):
                self._unanswered.add(message["id"])
            elif message["method"] == types.CANCEL_REQUEST and (number := _cancelled_id(params)) in self._unanswered:
                self._cancelled.add(number)

    def raise_if_cancelled(self) -> None:
        if self._cancelled and self._ctx_msg_id.get() in self._cancelled:
            raise failure(types.LSPErrorCodes.RequestCancelled, "cancelled")

    def _receive(self, message: object) -> None:
        if not isinstance(message, dict):
            code = types.ErrorCodes.ParseError if isinstance(message, ValueError) else types.ErrorCodes.InvalidRequest
            self._refuse(None, code, "not a JSON-RPC message")
            return
        method, params, number = message.get("method"), message.get("params"), message.get("id")
        if "method" not in message and ("result" in message or "error" in message):
            return  # the server asks nothing whose answer it needs
        if not isinstance(method, str) or ("id" in message and not isinstance(number, MessageId)):
            self._refuse(
                number if isinstance(number, MessageId) else None, types.ErrorCodes.InvalidRequest, "bad request"
            )
        elif number is not None:
            self._receive_request(number, method, params)
        elif method == types.CANCEL_REQUEST:
            self._handle_cancel_notification(_cancelled_id(params))
        elif method == types.EXIT or (self.is_initialized and not self.is_shut_down):
            self._handle_notification(method, params)

    def _receive_request(self, number: MessageId, method: str, params: object) -> None:
        if self.is_shut_down or (self.is_initialized and method == types.INITIALIZE):
            self._refuse(number, types.ErrorCodes.InvalidRequest, f"{method} comes too late")
        elif not self.is_initialized and method != types.INITIALIZE:
            self._refuse(number, types.ErrorCodes.ServerNotInitialized, "initialize must come first")
        else:
            self._handle_request(number, method, params)

    def _refuse(self, number: MessageId | None, code: int, reason: str) -> None:
        self._send_response(number, None, types.ResponseError(code=code, message=reason))

    def _send_response(
        self, msg_id: MessageId | None, result: Any = None, error: types.ResponseError | None = None
    ) -> None:
        self._unanswered.discard(msg_id)
        self._cancelled.discard(msg_id)
        if error is None:
            self.send({"id": _verbatim(msg_id), "result": result})
        else:
            self.send({"id": _verbatim(msg_id), "error": {"code": error.code, "message": _verbatim(error.message)}})

    def send(self, message: dict[str, object]) -> None:
        body = msgspec.json.encode({"jsonrpc": self.VERSION, **message})
        with suppress(OSError):  # the reading thread will find the editor gone
            self.writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))  # type: ignore[union-attr]


def _verbatim(value: MessageId | None) -> Encoded:
    """For what the client has sent, which may hold lone surrogates."""
    return Encoded(json.dumps(value))


def _cancelled_id(params: object) -> MessageId:
    number = params.get("id") if isinstance(params, dict) else None
    return number if isinstance(number, MessageId) else "no request has this id"


def _read_body(stream: BinaryIO) -> bytes | None:
    length = None
    while header := stream.readline(4096):
        if found := _CONTENT_LENGTH.search(header):
            length = min(int(found[1]), _MOST_MESSAGE_BYTES)
        elif not header.strip() and length is not None:
            return stream.read(length)
    return None


def _parse(body: bytes) -> object:
    try:
        return json.loads(body)  # unlike msgspec, it takes the lone surrogates that editors can send
    except (ValueError, RecursionError) as error:
        return ValueError(error)
