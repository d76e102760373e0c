"""Time every request and command on the xrefd index that run.py left for a corpus. No source file is edited."""

import argparse
import json
import shutil
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

from corpora import read_source
from options import add_corpus_options, chosen_corpora
from servers import cache_folder, environment, running, xrefd_command
from tables import markdown, number
from timed_client import at, document

# These keep a run short, however large the index is.
REPEATS = 9
ROW_MILLISECONDS = 1000
COMMAND_SECONDS = 40

CANCEL_AFTER_SECONDS = 0.02
LENSES_ON_SCREEN = 20
CLASS_KINDS = (5, 23)  # class and struct


def timed_row(label, run_once):
    """`run_once` returns its milliseconds and the size of its answer. The median is of the calls after the first."""
    first, size = run_once()
    later = []
    while len(later) < REPEATS and first + sum(later) < ROW_MILLISECONDS:
        later.append(run_once()[0])
    return [label, number(first), number(statistics.median(later) if later else None), str(size)]


class Requests:
    """Collects a row for each request. Answers are returned, because later requests are made from them."""

    def __init__(self, client):
        self.client = client
        self.rows = []

    def time(self, method, detail, params):
        answer = None

        def ask():
            nonlocal answer
            answer = self.client.request(method, params)
            return self.client.milliseconds, len(answer) if isinstance(answer, list) else int(bool(answer))

        self.rows.append(timed_row(f"{method.removeprefix('textDocument/')}, {detail}", ask))
        return answer or []


def time_symbol(requests, name, place):
    for method in ("definition", "declaration", "typeDefinition", "implementation", "documentHighlight", "hover"):
        requests.time(f"textDocument/{method}", name, at(*place))
    requests.time("textDocument/references", name, at(*place) | {"context": {"includeDeclaration": True}})
    requests.time("xrefd/references", name, at(*place))
    for item in requests.time("textDocument/prepareCallHierarchy", name, at(*place))[:1]:
        requests.time("callHierarchy/incomingCalls", name, {"item": item})
        requests.time("callHierarchy/outgoingCalls", name, {"item": item})


def time_most_used(requests, name, place):
    asked = at(*place) | {"context": {"includeDeclaration": True}}
    requests.time("textDocument/hover", name, asked)
    for method in ("textDocument/references", "xrefd/references"):
        requests.time(method, name, asked)
        label = f"{method.removeprefix('textDocument/')}, {name}, from its cancellation"
        requests.rows.append(timed_row(label, partial(cancel, requests.client, method, asked)))


def cancel(client, method, params):
    number = client.start_request(method, params)
    time.sleep(CANCEL_AFTER_SECONDS)
    began = time.perf_counter()
    client.notify("$/cancelRequest", {"id": number})
    reply = client.wait_for(lambda message: message.get("id") == number and "method" not in message)
    return (time.perf_counter() - began) * 1000, "cancelled" if "error" in reply else "answered"


def time_typing(requests, name):
    for length in sorted({1, 2, 3, 5, 8, len(name)}):
        if length <= len(name):
            requests.time("workspace/symbol", f"`{name[:length]}`", {"query": name[:length]})


def time_type_hierarchy(requests):
    """On the first class that a search finds, since the corpus names none."""
    found = (symbol for query in "seta" for symbol in requests.client.request("workspace/symbol", {"query": query}))
    if not (symbol := next((symbol for symbol in found if symbol["kind"] in CLASS_KINDS), None)):
        requests.rows.append(["type hierarchy: no class was found", "", "", ""])
        return
    place = {"textDocument": {"uri": symbol["location"]["uri"]}, "position": symbol["location"]["range"]["start"]}
    for item in requests.time("textDocument/prepareTypeHierarchy", symbol["name"], place)[:1]:
        requests.time("typeHierarchy/supertypes", symbol["name"], {"item": item})
        requests.time("typeHierarchy/subtypes", symbol["name"], {"item": item})


def largest_source(corpus):
    paths = (Path(unit["directory"], unit["file"]) for unit in json.loads(corpus.commands.read_text()))
    return max(filter(Path.exists, paths), key=lambda path: path.stat().st_size).resolve()


def time_largest_file(requests, corpus):
    path = largest_source(corpus)
    text = read_source(path)
    if path != corpus.path:
        requests.client.open(path, text)
    detail = f"{path.name} ({len(text.splitlines()):,} lines)"
    requests.time("textDocument/documentSymbol", detail, document(path))
    lenses = requests.time("textDocument/codeLens", detail, document(path))[:LENSES_ON_SCREEN]
    requests.rows.append(timed_row("codeLens/resolve, a screenful", partial(resolve_all, requests.client, lenses)))


def resolve_all(client, lenses):
    total = 0.0
    for lens in lenses:
        client.request("codeLens/resolve", lens)
        total += client.milliseconds
    return total, len(lenses)


def a_caller(client, place):
    """A function that calls the one at this place, so that a search for paths has something to find."""
    item = client.request("textDocument/prepareCallHierarchy", at(*place))[0]
    return client.request("callHierarchy/incomingCalls", {"item": item})[0]["from"]


def time_requests(corpus):
    """Returns the rows, and the name of the function where paths start."""
    rare = corpus.first_call(corpus.rare)
    with running("xrefd", corpus) as client:
        client.wait_until_indexed()
        requests = Requests(client)
        requests.time("xrefd/status", "the empty round trip", None)
        time_symbol(requests, corpus.rare, rare)
        time_symbol(requests, corpus.common, corpus.first_call(corpus.common))
        if corpus.most_used:
            time_most_used(requests, corpus.most_used[1], corpus.first_use(*corpus.most_used))
        time_typing(requests, corpus.rare)
        time_type_hierarchy(requests)
        time_largest_file(requests, corpus)
        caller = a_caller(client, rare)
        start = {"textDocument": {"uri": caller["uri"]}, "position": caller["selectionRange"]["start"]}
        requests.time("xrefd/callPaths", f"{caller['name']} to {corpus.common}", start | {"to": corpus.common})
    return requests.rows, caller["name"].partition("(")[0]


def run_command(corpus, command):
    began = time.perf_counter()
    try:
        # Given a pipe as its input, rg would search that and not the tree.
        done = subprocess.run(
            command,
            cwd=corpus.root,
            env=environment(corpus),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return COMMAND_SECONDS * 1000, "stopped"
    milliseconds = (time.perf_counter() - began) * 1000
    # Status 1 only means that nothing was found.
    return milliseconds, done.stdout.count(b"\n") if done.returncode in (0, 1) else f"failed ({done.returncode})"


def time_commands(corpus, caller):
    names = (corpus.rare, corpus.common)
    queries = [[command, name] for command in ("refs", "def", "callers", "callees") for name in names]
    queries += [["path", caller, corpus.common], ["unused"], ["status"]]
    commands = {f"xrefd {' '.join(query)}": xrefd_command(corpus, *query) for query in queries}
    if shutil.which("rg"):
        commands |= {f"rg -nw {name}": ["rg", "-nw", name] for name in names}
    if (corpus.root / "GTAGS").exists():  # made by GNU Global's `gtags`
        commands |= {f"global -rx {name}": ["global", "-rx", name] for name in names}
    return [timed_row(f"`{label}`", partial(run_command, corpus, command)) for label, command in commands.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_corpus_options(parser)
    for corpus in chosen_corpora(parser, parser.parse_args()):
        if not cache_folder("xrefd", corpus).is_dir():
            parser.error(f"{corpus.name} has no index yet; run.py --only xrefd makes one")
        rows, caller = time_requests(corpus)
        columns = ["first, ms", "median, ms"]
        print(markdown([f"{corpus.name}: request", *columns, "results"], rows), end="\n\n", flush=True)
        print(markdown([f"{corpus.name}: command", *columns, "lines"], time_commands(corpus, caller)), end="\n\n")


if __name__ == "__main__":
    main()
