"""Finds the editors. A missing one skips its tests, except in CI."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support.client import PATIENCE
from support.project import XREFD

REPOSITORY = Path(__file__).resolve().parents[2]
# Where .ci/editors installs.
NEWEST, OLDEST = "/opt/xrefd-editors/bin", "/opt/xrefd-editors-old/bin"


def missing(what):
    reason = f"{what} is missing; .ci/editors installs it"
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def find(*names, folder=NEWEST):
    path = os.pathsep.join([folder, os.environ["PATH"], "/usr/sbin"])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None) or missing(names[0])


def find_clangd():
    return find("clangd-22", "clangd")


def find_neovim(folder=NEWEST):
    if folder == OLDEST and not os.path.isdir(folder):
        missing("a second, older Neovim")
    program = find("nvim", folder=folder)
    version = re.search(r"(\d+)\.(\d+)", subprocess.check_output([program, "--version"], text=True))
    return program if tuple(map(int, version.groups())) >= (0, 11) else missing("Neovim 0.11 or later")


def editor_environment(env, home):
    """With a home of its own, and the xrefd under test first on PATH."""
    home.mkdir(exist_ok=True)
    kept = {name: value for name, value in env.items() if not name.startswith(("XDG_", "VSCODE_", "NVIM", "VIM"))}
    return kept | {"HOME": str(home), "PATH": os.pathsep.join([os.path.dirname(XREFD), env["PATH"]])}


def eventually(check, failure=AssertionError):
    """Repeats a function until it stops failing."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return check()
        except failure:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.05)


def wait_for(read, expected):
    def check():
        assert (found := read()) == expected, f"{found!r} is not {expected!r}"

    eventually(check)


def wait_for_part(read, part):
    def check():
        assert part in (found := read()), f"{part!r} is not in {found!r}"

    eventually(check)
