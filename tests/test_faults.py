"""Workers and servers that crash, hang or are killed."""

import os
import signal
import subprocess
import sys

import pytest
from support.client import eventually
from support.observe import (
    CRASH,
    HANG,
    Spy,
    clean_dump,
    inject,
    many_callers,
    messages,
    needs_proc,
    scratch_folders,
    status,
    uses,
    workers,
)

GREED = "#define A0 x x\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40)) + "#define F(a) a\nF(A40)\n"
MENDED = '#include "api.h"\nint mended(void) { return api(0); }\n'


@pytest.mark.parametrize(
    ("text", "limit", "reason"),
    [
        (CRASH, {}, "clang crashed"),
        (HANG, {"XREFD_UNIT_SECONDS": "4"}, "more than 4 seconds"),
        (GREED, {"XREFD_WORKER_MEGABYTES": "300"}, "more than 300 MB"),
    ],
    ids=["crash", "hang", "memory"],
)
def test_a_fault_costs_its_unit_until_an_input_changes(project, text, limit, reason):
    project.env |= limit | {"XREFD_LAYERS": "never"}
    project.create(many_callers(2) | {"bad.h": text, "bad.c": f'int first;\n#include "bad.h"\n{MENDED}'})
    done = project.run("refs", "api", "--format", "vimgrep")
    assert "u0.c" in done.stdout and "u1.c" in done.stdout and "1 unit could not be indexed" in done.stderr
    facts = status(project)
    assert list(facts["failed"]) == ["bad.c"] and reason in facts["failed"]["bad.c"]
    assert facts["outstanding"] == 0
    project.write("bad.h", "")
    assert "bad.c" in project.output("refs", "api", "--format", "vimgrep")


def test_an_error_in_a_callback_from_clang_fails_the_unit_and_drops_no_use_unnoticed(project):
    fault = "from xrefd.index.clang import events; events._pack_use = None"
    inject(
        project.create({"a.c": "int n;\nint f(void) { return n; }\n"}),
        f"import sys\nif '-P' in sys.orig_argv: {fault}\n",
    )
    assert "1 failed" in project.run("index").stdout


def test_a_failure_is_tried_again_under_higher_limits(project):
    project.create({"bad.c": CRASH}).output("index")
    assert status(project, XREFD_UNIT_SECONDS="100")["outstanding"] == 0
    assert status(project, XREFD_UNIT_SECONDS="1000")["outstanding"] == 1


def test_a_file_past_the_size_limit_is_refused_by_name(project):
    project.create(many_callers(1) | {"huge.c": ""})
    os.truncate(project / "huge.c", (256 << 20) + 1)
    project.output("index")
    assert status(project)["failed"] == {"huge.c": "it is larger than 256 MB"}


def test_a_wrong_limit_is_named(project):
    done = project.create(many_callers(1)).run("index", XREFD_UNIT_SECONDS="soon")
    assert (done.returncode, done.stderr) == (
        2,
        "xrefd: XREFD_UNIT_SECONDS must be a whole number above 0, not 'soon'\n",
    )


def test_a_save_that_mends_a_hang_ends_it(project):
    client = project.create(many_callers(1) | {"bad.c": HANG}).spawn("-j", "1")
    client.initialize()
    client.open(project / "bad.c")
    eventually(lambda: uses(project, client, "u0.c", "api("), ["u0.c:2"])
    client.save(project / "bad.c", MENDED)
    assert uses(project, client, "u0.c", "api(") == ["bad.c:2", "u0.c:2"]


def held_server(project):
    """A server that has stored every unit but u0.c, whose worker is busy."""
    spy = Spy(project.create(many_callers(4)))
    spy.hold("u0.c")
    client = project.spawn("-j", "2")
    client.initialize()
    eventually(lambda: (client.request("xrefd/status")["outstanding"], "u0.c" in spy.peek()), (1, True))
    spy.parses()
    return spy, client


@needs_proc
def test_a_killed_worker_is_not_blamed_on_its_unit(project):
    project.env["XREFD_LAYERS"] = "never"
    spy, client = held_server(project)
    for worker in workers(project):
        os.kill(worker, signal.SIGKILL)
    spy.release("u0.c")
    assert client.wait_until_indexed()["failed"] == 0
    assert len(uses(project, client, "api.h", "api(")) == 4


@needs_proc
def test_a_killed_server_leaves_nothing_behind_and_its_work_is_kept(project):
    spy, client = held_server(project)
    assert workers(project) and scratch_folders(project)
    client.process.kill()
    eventually(lambda: (workers(project), scratch_folders(project)), ([], []))
    spy.release("u0.c")
    dump = project.output("dump")
    assert spy.parses() == ["u0.c"]
    assert dump == clean_dump(project)


@needs_proc
def test_scratch_files_of_processes_killed_together_go_at_the_next_start(project):
    spy, client = held_server(project)
    client.process.send_signal(signal.SIGSTOP)
    for process in [*workers(project), client.process.pid]:
        os.kill(process, signal.SIGKILL)
    client.process.wait()
    assert scratch_folders(project)
    spy.release("u0.c")
    project.output("index")
    assert scratch_folders(project) == []


@needs_proc
def test_the_server_ends_with_its_input(project):
    _, client = held_server(project)
    client.process.stdin.close()
    eventually(lambda: (client.process.poll(), workers(project), scratch_folders(project)), (1, [], []))


def test_the_server_ends_with_an_editor_whose_pipe_stays_open(project):
    client = project.create(many_callers(1)).spawn()
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as editor:
        client.initialize(processId=editor.pid)
    eventually(client.process.poll, 1)


BUG = """
import os, sys
if "serve" in sys.orig_argv:
    from xrefd.index.update.commit import Commit

    def add(self, unit, real=Commit.add):
        return 1 / 0 if os.path.exists("bug") else real(self, unit)

    Commit.add = add
"""


def test_a_bug_in_the_updater_is_told_and_holds_up_no_request(project):
    inject(project, BUG)
    client = project.create(many_callers(2) | {"bug": ""}).serve()
    assert uses(project, client, "u0.c", "api(") == []
    assert [("ZeroDivisionError" in message) for message in messages(client)] == [True]
    (project / "bug").unlink()
    eventually(lambda: uses(project, client, "u0.c", "api("), ["u0.c:2", "u1.c:2"])


def test_two_editors_and_a_command_share_the_work(project):
    spy = Spy(project.create(many_callers(12)))
    editors = [project.spawn(), project.spawn()]
    for editor in editors:
        editor.initialize()
    assert len(project.output("refs", "api", "--role", "call", "--format", "vimgrep").splitlines()) == 12
    assert sorted(spy.parses()) == sorted(f"u{number}.c" for number in range(12))
    editors[0].save(project / "u0.c", "int nothing;\n")
    for editor in editors:
        assert len(uses(project, editor, "api.h", "api(")) == 11
        editor.wait_until_indexed()
    assert spy.parses() == ["u0.c"]


def test_queries_are_answered_while_every_worker_is_busy(project):
    _, client = held_server(project)
    assert uses(project, client, "api.h", "api(") == ["u1.c:2", "u2.c:2", "u3.c:2"]
    assert client.request("xrefd/status")["partial"]
