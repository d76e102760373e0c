"""The index on disk: damage, lack of room, growth, privacy and collection."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.client import at, document, eventually
from support.observe import Spy, index_file, many_callers, messages, needs_proc, uses
from support.project import XREFD, Project

DAMAGE = {
    "truncated": lambda data: data[: len(data) // 2],
    "emptied": lambda data: b"",
    "zeroed": lambda data: data[:8192] + bytes(len(data) - 8192),
    "no database": lambda data: b"garbage!" * 4096,
    "one name changed": lambda data: data.replace(b"use1", b"usx1"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_is_rebuilt(project, damage):
    before, path = project.create(many_callers(2)).output("dump"), index_file(project)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert project.output("dump") == before


def test_an_index_of_another_format_is_replaced(project):
    before, path = project.create(many_callers(2)).output("dump"), index_file(project)
    older = path.rename(path.with_name("index-0-000000"))
    assert project.output("dump") == before
    assert not older.exists()


def test_damage_under_a_running_server_is_mended(project):
    before = project.create(many_callers(2)).output("dump")
    client, path = project.serve(), index_file(project)
    with open(path, "r+b") as file:
        damaged = DAMAGE["one name changed"](file.read())
        file.seek(0)
        file.write(damaged)
    assert project.output("dump") == before
    eventually(lambda: [each["name"] for each in client.request("workspace/symbol", {"query": "use1"})], ["use1"])


def test_a_cache_that_is_deleted_under_a_running_server_comes_back(project):
    client = project.create(many_callers(2)).serve()
    shutil.rmtree(project.cache)
    client.save(project / "u0.c", "int nothing;\n")
    eventually(lambda: uses(project, client, "api.h", "api("), ["u1.c:2"])
    assert index_file(project).exists()


def on_small_disk(project, options, script):
    """Runs a shell script with a file system of its own for the cache."""
    project.cache.mkdir()
    mount = f'mount -t tmpfs -o {options} none "$XREFD_CACHE_DIR"'
    if not shutil.which("unshare") or subprocess.call(["unshare", "-rm", "sh", "-c", mount], env=project.env):
        pytest.skip("cannot mount a file system")
    command = ["unshare", "-rm", "sh", "-c", f"{mount}; {script}", XREFD]
    return subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("options", ["ro", "size=4k", "size=16k", "size=96k"])
def test_a_full_or_read_only_disk_gives_one_message_and_does_no_lasting_harm(project, options):
    project.create(many_callers(3) | {"big.c": "".join(f"int variable{n};\n" for n in range(5000))})
    script = '"$0" index; echo $?; mount -t tmpfs -o remount,rw,size=50m none "$XREFD_CACHE_DIR"; "$0" index'
    done = on_small_disk(project, options, script)
    assert done.stdout == "2\n4 units indexed\n"
    assert done.stderr.startswith("xrefd: cannot write the index in") and done.stderr.count("\n") == 1


def test_an_editor_is_told_once_of_an_unusable_cache(project):
    project.cache.write_text("a file")
    client = project.create(many_callers(1)).serve()
    for _ in range(2):
        number = client.start_request("textDocument/definition", at(project / "u0.c", 0, 0))
        assert "XREFD_CACHE_DIR" in client.wait_for(lambda m, n=number: m.get("id") == n)["error"]["message"]
    assert len(messages(client)) == 1


def resident_kilobytes(client):
    return int(Path(f"/proc/{client.process.pid}/status").read_text().partition("RssAnon:")[2].split()[0])


@needs_proc
def test_disk_and_memory_stay_flat_over_1000_saves_and_10000_requests_and_edits(project):
    client, path, figures = project.create(many_callers(2)).serve(), project / "u0.c", []
    client.open(path)
    for save in range(1, 1001):
        text = f'#include "api.h"\nint version{save}(void) {{ return\napi(0); }}\n'
        for edit in range(5):
            client.change(path, text + "\n" * edit)
            client.start_request("textDocument/hover", at(path, 2, 0))
        client.save(path, text)
        assert len(client.references(path, 2, 0)) == 2
        client.messages.clear()
        if save in (200, 1000):
            figures.append((index_file(project).stat().st_size, resident_kilobytes(client)))
    client.notify("textDocument/didClose", document(path))
    (early_size, early_memory), (size, memory) = figures
    assert size < early_size + 400_000  # a single page lost with each save would be 3 MB
    assert memory < early_memory + 2000


def test_a_closed_index_is_compact_and_an_unsealed_one_is_kept(project):
    spy = Spy(project.create({"big.c": "".join(f"int variable{n};\n" for n in range(5000))}))
    project.output("index")
    first_size = index_file(project).stat().st_size
    project.write("big.c", b"int more;\n" + (project / "big.c").read_bytes())
    dump = project.output("dump")
    assert index_file(project).stat().st_size < 1.1 * first_size
    spy.parses()
    next(project.cache.glob("*/*-seal")).unlink()
    assert (project.output("dump"), spy.parses()) == (dump, [])


def test_the_cache_is_private(project):
    project.create(many_callers(1)).output("index")
    assert [path for path in [project.cache, *project.cache.rglob("*")] if path.stat().st_mode & 0o077] == []


def test_caches_of_vanished_and_long_unused_projects_are_collected(project, tmp_path):
    for name in ("vanished", "unused", "kept"):
        other = Project(tmp_path / name).create(many_callers(1))
        other.output("status", XREFD_CACHE_DIR=str(project.cache))
    marks = {Path(mark.read_text()).parent.name: mark for mark in project.cache.glob("*/root")}
    shutil.rmtree(tmp_path / "vanished")
    os.utime(marks["unused"], (0, 0))
    (project.cache / "somebody else's").mkdir()
    project.create(many_callers(1)).output("index")
    assert [name for name, mark in marks.items() if mark.parent.exists()] == ["kept"]
    assert (project.cache / "somebody else's").exists()
