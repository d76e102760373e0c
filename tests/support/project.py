"""A C or C++ project on disk with a cache folder of its own, and the ways to run xrefd on it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from support.client import PATIENCE, Client

XREFD = str(Path(sys.executable).with_name("xrefd"))
_COMPILERS = {".c": "cc -std=c11", ".cpp": "c++ -std=c++20"}


class Project:
    def __init__(self, folder):
        self.root, self.cache = Path(folder).resolve() / "project", Path(folder).resolve() / "cache"
        self.root.mkdir(parents=True)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("XREFD_")}
        self.env["XREFD_CACHE_DIR"] = str(self.cache)
        self._clients = []

    def __truediv__(self, name):
        return self.root / name

    def write(self, name, content):
        """Text is dedented; bytes are written as they are."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).removeprefix("\n").encode())
        return path

    def compile(self, *commands):
        """Writes compile_commands.json. Each command ends in its source. By default each source is compiled once."""
        sources = [path.relative_to(self.root) for path in sorted(self.root.rglob("*")) if path.suffix in _COMPILERS]
        lines = [command.split() for command in commands]
        lines = lines or [[*_COMPILERS[path.suffix].split(), "-c", str(path)] for path in sources]
        entries = [{"directory": str(self.root), "arguments": words, "file": words[-1]} for words in lines]
        self.write("compile_commands.json", json.dumps(entries))

    def create(self, files, *commands):
        for name, content in files.items():
            self.write(name, content)
        self.compile(*commands)
        return self

    def place(self, name, text):
        """(path, line, character) of the first `text` in a file, as `at` and `Client.references` take them."""
        content = (self / name).read_text("utf-8")
        before = content[: content.index(text)].split("\n")
        return self / name, len(before) - 1, len(before[-1].encode("utf-16-le")) // 2

    def run(self, *arguments, cwd="", **env):
        """Runs a command of xrefd; `env` holds extra environment variables."""
        return subprocess.run(
            [XREFD, *arguments],
            cwd=self / cwd,
            env=self.env | env,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )

    def output(self, *arguments, **options):
        """What a command prints, which must succeed."""
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def spawn(self, *arguments, **env):
        """A server that has been told nothing yet."""
        self._clients.append(Client([XREFD, "serve", *arguments], self.root, self.env | env))
        return self._clients[-1]

    def serve(self, *arguments, encoding="utf-16", **env):
        """A server that has finished indexing."""
        client = self.spawn(*arguments, **env)
        client.initialize(encoding)
        client.wait_until_indexed()
        return client

    def close(self):
        for client in self._clients:
            client.stop()
