"""Tells the editor how indexing is going."""

import asyncio
from itertools import count

from lsprotocol import types

from xrefd.index.query.uses import counted
from xrefd.index.update.status import Status
from xrefd.server.lsp.protocol import Protocol
from xrefd.server.lsp.request import Client, Json
from xrefd.server.text import printable

STATUS = "xrefd/status"


def status_json(status: Status) -> Json:
    return {
        "partial": status.is_partial,
        "indexing": status.is_busy,
        "units": status.units,
        "outstanding": status.outstanding,
        "failed": status.failed,
        "withErrors": status.with_errors,
        "error": printable(status.error) or None,
    }


class Reporter:
    """The updater's listener. Nothing is sent until the client has said `initialized`."""

    def __init__(self, protocol: Protocol, client: Client) -> None:
        self._protocol, self._client, self._loop = protocol, client, asyncio.get_running_loop()
        self._numbers = count()
        self._held: list[dict[str, object]] | None = []
        self._token: str | None = None
        self._most = 0  # outstanding at once, in this round
        self._told: set[str] = set()
        self.status = Status()

    def on_status(self, status: Status) -> None:
        self._loop.call_soon_threadsafe(self.show, status)

    def on_note(self, note: str) -> None:
        self._loop.call_soon_threadsafe(self.tell_once, types.MessageType.Info, note)

    def release(self) -> None:
        held, self._held = self._held or [], None
        for message in held:
            self._protocol.send(message)

    def _send(self, method: str, params: Json | None, *, is_request: bool = False) -> None:
        message: dict[str, object] = {"method": method} | ({"params": params} if params else {})
        message |= {"id": f"xrefd-{next(self._numbers)}"} if is_request else {}
        if self._held is None:
            self._protocol.send(message)
        else:
            self._held.append(message)

    def tell_once(self, level: types.MessageType, text: str, topic: str = "") -> None:
        if (topic or text) not in self._told:
            self._told.add(topic or text)
            self._send(types.WINDOW_SHOW_MESSAGE, {"type": level, "message": f"xrefd: {printable(text)}"})

    def show(self, status: Status) -> None:
        was_busy, self.status = self.status.is_busy, status
        self._send(STATUS, status_json(status))
        if self._client.params.capability("window", "workDoneProgress"):
            self._show_progress(status)
        if status.error:
            self.tell_once(types.MessageType.Error, status.error)
        if was_busy and not status.is_busy:
            self._at_end(status)

    def _show_progress(self, status: Status) -> None:
        self._most = max(self._most, status.outstanding) if status.is_busy else 0
        done = self._most - status.outstanding
        figures = (
            {"message": f"{done}/{self._most}", "percentage": 100 * done // self._most}
            if self._most
            else {"percentage": 0}
        )
        token, value = self._token, {"kind": "report", **figures}
        if status.is_busy and token is None:
            token = self._token = f"xrefd-indexing-{next(self._numbers)}"
            self._send(types.WINDOW_WORK_DONE_PROGRESS_CREATE, {"token": token}, is_request=True)
            value = {"kind": "begin", "title": "Indexing", **figures}
        elif not status.is_busy:
            self._token, value = None, {"kind": "end"}
        if token:
            self._send(types.PROGRESS, {"token": token, "value": value})

    def _at_end(self, status: Status) -> None:
        faulty = status.failed + status.with_errors
        if faulty >= 3 and 4 * faulty >= status.units:
            text = f"{faulty} of {counted(status.units, 'unit')} failed or have errors, so uses may be missing."
            self.tell_once(types.MessageType.Warning, f"{text} Run `xrefd status` to see why.", "faults")
        if self._client.params.capability("workspace", "codeLens", "refreshSupport"):
            self._send(types.WORKSPACE_CODE_LENS_REFRESH, None, is_request=True)
