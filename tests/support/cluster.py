"""A real dask scheduler and its workers, as processes that listen on loopback only."""

import json
import subprocess
import sys
from pathlib import Path

from support.client import eventually

_DASK = str(Path(sys.executable).with_name("dask"))
_LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, env, *options):
        self.folder, self._options, self._processes = folder, options, []
        (folder / "tmp").mkdir(parents=True)
        self._env = env | {"TMPDIR": str(folder / "tmp")}
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        self._wait_for_log(1, "Scheduler at:")
        eventually(lambda: (folder / "scheduler.json").exists() and self._file().endswith("}"), True)
        self.address = json.loads(self._file())["address"]

    def _file(self):
        return (self.folder / "scheduler.json").read_text().strip()

    def _start(self, *arguments, **env):
        with open(self.folder / f"{len(self._processes) + 1}.log", "w") as log:
            command = [_DASK, *arguments, *_LOCAL, *self._options]
            self._processes.append(subprocess.Popen(command, cwd=self.folder, env=self._env | env, stderr=log))
        return self._processes[-1]

    def _wait_for_log(self, number, text):
        eventually(lambda: text in (self.folder / f"{number}.log").read_text(), True)

    def add_worker(self, threads=1, **env):
        worker = self._start("worker", self.address, "--nthreads", str(threads), "--no-nanny", **env)
        self._wait_for_log(len(self._processes), "Registered to:")
        return worker

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
