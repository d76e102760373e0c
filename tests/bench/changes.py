"""Time large changes under a running xrefd, on the index that run.py left. The files are restored afterwards."""

import argparse
import json
import statistics
import time
from contextlib import contextmanager
from pathlib import Path

from options import add_corpus_options, chosen_corpora
from run import unwind_on_signals
from servers import running
from tables import markdown, number

SWITCHED_SHARE = 10  # one source in so many differs on the other branch


@contextmanager
def restoring(paths):
    originals = {path: path.read_bytes() for path in paths}
    try:
        yield originals
    finally:
        for path, data in originals.items():
            path.write_bytes(data)


def time_change(client, place, label, texts):
    """Asks for references all the while, as a user might."""
    began, waits = time.perf_counter(), []
    for path, data in texts.items():
        path.write_bytes(data)
    changes = [{"uri": path.as_uri(), "type": 2} for path in texts]
    client.notify("workspace/didChangeWatchedFiles", {"changes": changes})
    time.sleep(0.1)
    while not waits or client.request("xrefd/status", None)["indexing"]:
        client.all_references(place)
        waits.append(client.milliseconds)
        time.sleep(0.1)
    return [label, *map(number, (time.perf_counter() - began, max(waits), statistics.median(waits)))]


def time_changes(corpus, header):
    units = json.loads(corpus.commands.read_text())
    sources = [Path(unit["directory"], unit["file"]).resolve() for unit in units[::SWITCHED_SHARE]]
    place = corpus.first_call(corpus.rare)
    with restoring([header, *sources]) as old, running("xrefd", corpus) as client:
        client.wait_until_indexed()
        changes = {
            f"a comment in {header.name}": {header: b"/* a note */\n" + old[header]},
            f"a declaration in {header.name}": {
                header: old[header].replace(b"\n#define", b"\nvoid probe(void);\n#define", 1)
            },
            f"{len(sources)} sources at once": {path: old[path] + b"\nvoid probe(void);\n" for path in sources},
        }
        return [time_change(client, place, label, texts) for label, texts in changes.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_corpus_options(parser)
    parser.add_argument("--header", required=True, help="one with a guard that most units include, from the root")
    options = parser.parse_args()
    unwind_on_signals()
    for corpus in chosen_corpora(parser, options):
        columns = [f"{corpus.name}: change", "until complete, s", "slowest request, ms", "median request, ms"]
        print(markdown(columns, time_changes(corpus, corpus.root / options.header)))


if __name__ == "__main__":
    main()
