"""One server's costs on one corpus. A row in brackets is a count that shows whether the servers did the same work."""

import shutil
import statistics
import time

import usage
from corpora import read_source
from servers import cache_folder, running
from timed_client import at

REPEATS = 9
SAVES = 5
ALL_USES = "(uses of the common function)"


def measure(server, corpus):
    rare, common = corpus.first_call(corpus.rare), corpus.first_call(corpus.common)
    figures = cold_start(server, corpus, common)
    figures["disk, MB"] = usage.disk_megabytes(cache_folder(server, corpus))
    began = time.perf_counter()
    with running(server, corpus) as client:
        wait_for_references(client, common, lambda count: count >= figures[ALL_USES])
        figures["restart to full answer, s"] = time.perf_counter() - began
        usage.wait_until_idle(client.process.pid)
        figures |= queries(client, rare, common)
        figures["idle memory, MB"] = usage.memory_megabytes(client.process.pid)
        figures |= saves(client, corpus, rare)
    return figures


def cold_start(server, corpus, common):
    shutil.rmtree(cache_folder(server, corpus), ignore_errors=True)
    began = time.perf_counter()
    with running(server, corpus) as client, usage.sampling_memory(client.process.pid) as samples:
        client.wait_until_indexed()
        return {
            "cold index, s": time.perf_counter() - began,
            "(uses of the common function by then)": len(client.all_references(common)),
            "CPU until idle, s": usage.wait_until_idle(client.process.pid),
            "peak memory, MB": max(samples),
            ALL_USES: len(client.all_references(common)),
        }


def wait_for_references(client, place, is_expected):
    deadline = time.monotonic() + 300
    while not is_expected(count := len(client.all_references(place))):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the number of references stays at {count}")
        time.sleep(0.01)


def queries(client, rare, common):
    item = client.request("textDocument/prepareCallHierarchy", at(*common))[0]
    questions = {
        "references, few, ms": lambda: client.all_references(rare),
        "references, many, ms": lambda: client.all_references(common),
        "incoming calls, many, ms": lambda: client.request("callHierarchy/incomingCalls", {"item": item}),
        "definition, ms": lambda: client.request("textDocument/definition", at(*rare)),
        "hover, ms": lambda: client.request("textDocument/hover", at(*rare)),
    }
    return {
        row: statistics.median(time_answer(client, row, ask) for _ in range(REPEATS)) for row, ask in questions.items()
    }


def time_answer(client, row, ask):
    if not ask():
        raise ValueError(f"{row}: the answer is empty, so its time means nothing")
    return client.milliseconds


def saves(client, corpus, rare):
    original, text = corpus.path.read_bytes(), read_source(corpus.path)
    uses = len(client.all_references(rare))
    try:
        first, *later = [
            time_save(client, rare, text + corpus.extra_uses(added), uses + added) for added in range(1, SAVES + 1)
        ]
        client.save(corpus.path, text)  # so that the index is left up to date
    finally:
        # Not through the client: the server may be gone, and decoding may have changed the bytes.
        if corpus.path.read_bytes() != original:
            corpus.path.write_bytes(original)
    usage.wait_until_idle(client.process.pid)
    return {"first save to fresh answer, ms": first, "later saves to fresh answer, ms": statistics.median(later)}


def time_save(client, place, text, expected):
    began = time.perf_counter()
    client.save(place[0], text)
    wait_for_references(client, place, lambda count: count == expected)
    milliseconds = (time.perf_counter() - began) * 1000
    usage.wait_until_idle(client.process.pid)
    return milliseconds
