"""Time an import into a copy of the tree, or a cluster on this machine beside the local pool."""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from options import add_corpus_options, chosen_corpora

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.cluster import Cluster
from support.project import XREFD

CORES, REPEATS, EDITED = 2, 3, 3


def xrefd(root, database, cache, *arguments):
    """Returns the seconds, the CPU seconds, and what it printed."""
    command, env = [XREFD, *arguments, "-p", database, f"-j{CORES}"], os.environ | {"XREFD_CACHE_DIR": str(cache)}
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = subprocess.run(command, cwd=root, env=env, stdout=subprocess.PIPE, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - began, sum(after[:2]) - sum(before[:2]), printed


def time_import(corpus, folder):
    archive, copy, database = folder / "index.xrefd", folder / "copy", folder / "copy.db"
    xrefd(corpus.root, corpus.database, folder / "first", "index")
    seconds = xrefd(corpus.root, corpus.database, folder / "first", "export", archive)[0]
    print(f"export: {seconds:.1f} s, {archive.stat().st_size / 1e6:.1f} MB")
    shutil.copytree(corpus.root, copy, symlinks=True)
    database.mkdir()
    (database / "compile_commands.json").write_text(
        text := corpus.commands.read_text().replace(str(corpus.root), str(copy))
    )
    units = json.loads(text)
    sources = [Path(unit["directory"], unit["file"]) for unit in units[:: len(units) // EDITED][:EDITED]]

    def edit(name):
        for source in sources:
            source.write_bytes(source.read_bytes() + f"static int {name};\n".encode())

    edit("first_edit")
    seconds, _, printed = xrefd(copy, database, folder / "second", "import", archive)
    print(f"import: {seconds:.1f} s; {printed.decode().splitlines()[0]}")
    dumps = {xrefd(copy, database, folder / cache, "dump")[2] for cache in ("second", "clean")}
    print(f"the dump {'equals' if len(dumps) == 1 else 'DIFFERS FROM'} that of a clean build")
    edit("second_edit")
    print(f"parsing those units alone: {xrefd(copy, database, folder / 'second', 'index')[0]:.1f} s")


def time_cluster(corpus, folder):
    runs = {"local": [], "cluster": []}
    with closing(Cluster(folder / "cluster", dict(os.environ))) as cluster:
        for _ in range(CORES):
            cluster.add_worker()
        for name in [*runs] * REPEATS:
            options = ["--scheduler", cluster.address] * (name == "cluster")
            runs[name].append(xrefd(corpus.root, corpus.database, folder / name, "index", "--rebuild", *options))
    (local, local_cpu), (remote, own_cpu) = (
        [statistics.median(run[n] for run in each) for n in (0, 1)] for each in runs.values()
    )
    print(f"local pool: {local:.1f} s; cluster: {remote:.1f} s, or {remote / local:.2f} times as long")
    print(f"CPU of the machine with the index: {own_cpu:.1f} s, beside {local_cpu:.1f} s for a local run")
    dumps = {xrefd(corpus.root, corpus.database, folder / name, "dump")[2] for name in runs}
    print(f"the dumps are {'equal' if len(dumps) == 1 else 'DIFFERENT'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["import", "cluster"])
    add_corpus_options(parser)
    options = parser.parse_args()
    for corpus in chosen_corpora(parser, options):
        corpus.prepare()
        with tempfile.TemporaryDirectory() as folder:
            (time_import if options.what == "import" else time_cluster)(corpus, Path(folder).resolve())


if __name__ == "__main__":
    main()
