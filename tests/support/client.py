"""A small LSP client for a real server process."""

import json
import subprocess
import tempfile
import threading
import time
from itertools import count
from pathlib import Path

PATIENCE = 120  # seconds; reached only when something is broken

CAPABILITIES = {
    "window": {"workDoneProgress": True},
    "textDocument": {
        "hover": {"contentFormat": ["markdown"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    },
}


class RequestError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


def document(path):
    return {"textDocument": {"uri": Path(path).as_uri()}}


def at(path, line, character):
    return document(path) | {"position": {"line": line, "character": character}}


def eventually(probe, expected):
    """For what the server does in its own time, such as noticing a change on disk."""
    deadline = time.monotonic() + PATIENCE / 4
    while (found := probe()) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert found == expected


class Client:
    def __init__(self, command, root, env):
        self.root = Path(root)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            command, cwd=root, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
        )
        self.messages = []  # all that the server has sent, in order
        self.capabilities = {}
        self._numbers = count(1)
        self._arrival, self._writing = threading.Condition(), threading.Lock()
        self._has_ended = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        while header := self.process.stdout.readline():
            length = int(header.partition(b":")[2])
            while self.process.stdout.readline().strip():
                pass
            body = self.process.stdout.read(length)
            if len(body) < length:
                break
            message = json.loads(body)
            if "method" in message and "id" in message:
                self.send({"id": message["id"], "result": None})
            with self._arrival:
                self.messages.append(message)
                self._arrival.notify_all()
        with self._arrival:
            self._has_ended = True
            self._arrival.notify_all()

    def send_bytes(self, data):
        with self._writing:
            try:
                self.process.stdin.write(data)
                self.process.stdin.flush()
            except (BrokenPipeError, ValueError):
                pass  # whoever waits for an answer reports the server's end

    def send(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.send_bytes(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def notify(self, method, params=None):
        self.send({"method": method, "params": params})

    def start_request(self, method, params=None):
        number = next(self._numbers)
        self.send({"id": number, "method": method, "params": params})
        return number

    def result(self, number):
        reply = self.wait_for(lambda message: message.get("id") == number and "method" not in message)
        if "error" in reply:
            raise RequestError(reply["error"])
        return reply["result"]

    def request(self, method, params=None):
        return self.result(self.start_request(method, params))

    def wait_for(self, is_wanted, since=0):
        """The first such message, counting from `messages[since]`."""

        def find():
            return next(filter(is_wanted, self.messages[since:]), None)

        with self._arrival:
            self._arrival.wait_for(lambda: find() or self._has_ended, PATIENCE)
            found = find()
        assert found, f"the server {'ended' if self._has_ended else 'stayed silent'}\n{self.stderr}"
        return found

    def received(self, method):
        return [message.get("params") for message in self.messages if message.get("method") == method]

    @property
    def stderr(self):
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def initialize(self, encoding="utf-16", **params):
        capabilities = CAPABILITIES | {"general": {"positionEncodings": [encoding]}}
        asked = {"processId": None, "rootUri": self.root.as_uri(), "capabilities": capabilities} | params
        self.capabilities = self.request("initialize", asked)["capabilities"]
        self.notify("initialized", {})

    def wait_until_indexed(self):
        """Returns the status."""
        while True:
            seen = len(self.messages)
            status = self.request("xrefd/status")
            if not status["indexing"]:
                return status
            self.wait_for(lambda m: m.get("method") == "xrefd/status" and not m["params"]["indexing"], seen)

    def open(self, path, text=None):
        text = Path(path).read_bytes().decode() if text is None else text
        item = {"uri": Path(path).as_uri(), "languageId": "cpp", "version": 0, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": item})

    def change(self, path, text):
        """Replaces the buffer's text, and leaves the disk alone."""
        versioned = {"uri": Path(path).as_uri(), "version": next(self._numbers)}
        self.notify("textDocument/didChange", {"textDocument": versioned, "contentChanges": [{"text": text}]})

    def save(self, path, text):
        self.change(path, text)
        Path(path).write_bytes(text.encode())
        self.notify("textDocument/didSave", document(path))

    def references(self, path, line, character, declarations=False, **context):
        context = {"includeDeclaration": declarations, **context}
        return self.request("textDocument/references", at(path, line, character) | {"context": context})

    def stop(self):
        """Returns the exit status."""
        if self.process.poll() is None:
            self.start_request("shutdown")
            self.notify("exit")
            try:
                self.process.wait(PATIENCE / 4)
            except subprocess.TimeoutExpired:
                self.process.kill()
                raise
        return self.process.returncode
