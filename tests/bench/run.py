"""Measure clangd-22 and xrefd through LSP, by default on git, linux and llvm. Run it on an idle Linux machine.

A ratio is clangd's cost divided by ours. Trees and indexes go under $XREFD_CORPORA (~/.cache/xrefd-corpora).
A missing tree comes from Debian 12's source packages: that needs root, turns on deb-src, and installs build tools.
One file of each project is edited, and restored. $XREFD names another command to run in place of `xrefd`.
"""

import argparse
import json
import signal
import sys
from pathlib import Path

from measure import measure
from options import add_corpus_options, chosen_corpora
from servers import SERVERS
from tables import comparison


def unwind_on_signals():
    # By default these end the process at once, which would leave the edited file behind.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda number, _: sys.exit(128 + number))


def compare(corpus, servers, json_dir):
    corpus.prepare()
    results = {}
    for server in servers:
        print(f"measuring {server} on {corpus.name}", file=sys.stderr)
        results[server] = measure(server, corpus)
        if json_dir:  # after each server, so that a failure does not lose hours of work
            (json_dir / f"{corpus.name}.json").write_text(json.dumps(results, indent=1) + "\n")
    print(comparison({corpus.name: results}), end="\n\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_corpus_options(parser)
    parser.add_argument("--only", choices=SERVERS, help="measure one server, which gives no ratios")
    parser.add_argument("--json-dir", type=Path, metavar="DIR", help="also write the figures to DIR/CORPUS.json")
    options = parser.parse_args()
    corpora = chosen_corpora(parser, options, default=["git", "linux", "llvm"])
    if options.json_dir:
        options.json_dir.mkdir(parents=True, exist_ok=True)
    unwind_on_signals()
    for corpus in corpora:
        compare(corpus, [options.only] if options.only else SERVERS, options.json_dir)


if __name__ == "__main__":
    main()
