"""Looks at what xrefd has done: its answers, its parses, its processes and its cache."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

needs_proc = pytest.mark.skipif(not os.path.exists("/proc/self/smaps"), reason="reads Linux's /proc")

# Preprocessing this takes 2**40 steps, and next to no memory.
HANG = "#if __INCLUDE_LEVEL__ < 40\n#include __FILE__\n#include __FILE__\n#endif\n"
CRASH = "#pragma clang __debug crash\n"

# Loaded by every Python process that the project starts. It logs the workers' jobs, and holds some up.
_SPY = """
import os, sys, time

if "xrefd.index.worker.main" in sys.orig_argv:
    from xrefd.index.worker import jobs, tasks

    def run(self, job, real=tasks.Tasks.run):
        is_unit = isinstance(job, jobs.UnitJob) and not job.unsaved
        name = os.path.basename(job.command.file) if is_unit else ""
        result = real(self, job)
        if isinstance(job, jobs.WarmJob | jobs.SketchJob) and isinstance(result, jobs.Parts):
            with open({folder!r} + "/saves", "a") as log:
                log.write("sketched\\n" if result.parts else "ready\\n")
        if is_unit and not isinstance(result, jobs.Refused):
            with open({folder!r} + "/parses", "a") as log:
                log.write(name + "\\n")
            while os.path.exists({folder!r} + "/hold-" + name):
                time.sleep(0.01)
        return result

    tasks.Tasks.run = run
"""


class Spy:
    """Sees each unit that a worker parses for the index, and can keep the result from being delivered."""

    def __init__(self, project):
        self._folder = project.root.with_name("spy")
        self._log = self._folder / "parses"
        inject(project, _SPY.format(folder=str(self._folder)))
        self._log.touch()
        (self._folder / "saves").touch()
        self._seen = 0

    def peek(self):
        return self._log.read_text().split()[self._seen :]

    def parses(self):
        """Since the last call, in order."""
        names = self.peek()
        self._seen += len(names)
        return names

    def saves(self):
        """Says "ready" when a worker has prepared for a save, and "sketched" for each sketch."""
        return (self._folder / "saves").read_text().split()

    def hold(self, name):
        (self._folder / f"hold-{name}").touch()

    def release(self, name):
        (self._folder / f"hold-{name}").unlink()


def inject(project, code):
    """Runs `code` at the start of each of the project's processes."""
    folder = project.root.with_name("spy")
    folder.mkdir(exist_ok=True)
    with open(folder / "sitecustomize.py", "a") as file:
        file.write(code)
    project.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def places(locations):
    """Such as ["a.c:3"], with lines counted from 1."""
    return sorted(f"{each['uri'].rpartition('/')[2]}:{each['range']['start']['line'] + 1}" for each in locations or ())


def uses(project, client, file, text):
    return places(client.references(*project.place(file, text)))


def status(project, **env):
    return json.loads(project.output("status", "--format", "json", **env))


def clean_dump(project):
    with tempfile.TemporaryDirectory() as cache:
        return project.output("dump", XREFD_CACHE_DIR=cache, XREFD_LAYERS="never")


def index_file(project):
    return next(path.with_name(path.name.removesuffix("-turn")) for path in project.cache.glob("*/index-*-turn"))


def messages(client):
    return [params["message"] for params in client.received("window/showMessage")]


def workers(project):
    """The ids of the processes that run in the project's cache, whoever their parent is by now."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if os.readlink(link).startswith(f"{project.cache}/"):
                found.append(int(link.parent.name))
    return found


def scratch_folders(project):
    return list(project.cache.glob("*/scratch-*"))


def many_callers(count):
    files = {"api.h": "#pragma once\nint api(int);\n"}
    return files | {f"u{n}.c": f'#include "api.h"\nint use{n}(void) {{ return api({n}); }}\n' for n in range(count)}
