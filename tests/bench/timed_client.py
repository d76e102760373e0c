"""The tests' LSP client, changed so that its own work is not charged to the server."""

import json
import os
import queue
import sys
import time
from pathlib import Path

# These scripts are run by path, so tests/ is not on the module path.
sys.path.append(str(Path(__file__).resolve().parents[1]))

from support.client import CAPABILITIES, PATIENCE, Client, at, document

__all__ = ["TimedClient", "at", "document"]

# With `container`, clangd too names the function around each reference.
FEATURES = {"references": {"container": True}, "callHierarchy": {}, "typeHierarchy": {}}


class TimedClient(Client):
    """Notes when a reply arrives, decodes it afterwards, and keeps no history to search."""

    def __init__(self, command, root, env):
        self.milliseconds = 0.0  # taken by the last request
        self._inbox = queue.SimpleQueue()
        self._arrived = 0.0
        self._has_indexed = False
        super().__init__(command, root, env)

    def initialize(self):
        super().initialize(
            processId=os.getpid(),
            workspaceFolders=[{"uri": self.root.as_uri(), "name": self.root.name}],
            capabilities=CAPABILITIES | {"textDocument": CAPABILITIES["textDocument"] | FEATURES},
        )

    def request(self, method, params=None):
        sent = time.perf_counter()
        result = super().request(method, params)
        self.milliseconds = (self._arrived - sent) * 1000
        return result

    def all_references(self, place):
        return self.references(*place, declarations=True) or []

    def wait_until_indexed(self):
        """Goes by the end of work-done progress, which both servers report."""
        while not self._has_indexed:
            self._receive(timeout=3 * 3600)

    def wait_for(self, is_wanted):
        while not is_wanted(message := self._receive(PATIENCE)):
            pass
        return message

    def _read(self):
        while header := self.process.stdout.readline():
            while self.process.stdout.readline().strip():
                pass
            body = self.process.stdout.read(int(header.partition(b":")[2]))
            self._inbox.put((time.perf_counter(), body))
        self._inbox.put((time.perf_counter(), None))

    def _receive(self, timeout):
        try:
            self._arrived, body = self._inbox.get(timeout=timeout)
        except queue.Empty:
            raise TimeoutError(f"the server was silent for {timeout} s") from None
        if body is None:
            raise EOFError(f"the server ended\n{self.stderr[-2000:]}")
        message = json.loads(body)
        if "method" in message and "id" in message:
            self.send({"id": message["id"], "result": None})
        elif message.get("method") == "$/progress" and message["params"]["value"].get("kind") == "end":
            self._has_indexed = True
        return message
