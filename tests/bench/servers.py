"""How each server is started. Both get two jobs, at normal priority, and no cap on references."""

import os
import shlex
import subprocess
from contextlib import contextmanager, suppress

from corpora import HOME, read_source
from timed_client import TimedClient

SERVERS = ("clangd", "xrefd")
JOBS = 2


def cache_folder(server, corpus):
    return corpus.database / ".cache" if server == "clangd" else HOME / f"{corpus.name}.xrefd"


def environment(corpus):
    return os.environ | {"XREFD_CACHE_DIR": str(cache_folder("xrefd", corpus))}


def xrefd_command(corpus, *arguments):
    return [*shlex.split(os.environ.get("XREFD", "xrefd")), *arguments, "-p", str(corpus.database), "-j", str(JOBS)]


def clangd_command(corpus):
    return [
        "clangd-22",
        f"--compile-commands-dir={corpus.database}",
        f"-j={JOBS}",
        "--background-index",
        "--background-index-priority=normal",
        "--limit-references=0",
        "--clang-tidy=false",
    ]


@contextmanager
def running(server, corpus):
    """A client of the server, with the corpus's file open."""
    command = clangd_command(corpus) if server == "clangd" else xrefd_command(corpus, "serve")
    client = TimedClient(command, corpus.root, environment(corpus))
    try:
        client.initialize()
        client.open(corpus.path, read_source(corpus.path))
        yield client
    finally:
        # A server that is slow to end is killed, which spoils no figure.
        with suppress(subprocess.TimeoutExpired):
            client.stop()
