"""Changes are noticed, with or without the editor's help, and cost no more parses than they must."""

import os
import shutil
import signal

import pytest
from support.client import at, eventually
from support.observe import Spy, clean_dump, inject, many_callers, places, uses

CALLERS = ["u0.c:2", "u1.c:2", "u2.c:2"]


def api_uses(project, client):
    return uses(project, client, "api.h", "api(")


def test_a_request_sees_the_save_before_it(project):
    client = project.create(many_callers(3)).serve()
    client.open(project / "u0.c")
    for count in range(1, 6):
        client.save(project / "u0.c", '#include "api.h"\nvoid f(void) {\n' + "api(0);\n" * count + "}\n")
        assert len(api_uses(project, client)) == count + 2


def test_a_changed_header_reaches_open_files_first_and_old_answers_stay(project):
    spy = Spy(project.create(many_callers(4)))
    client = project.serve("-j", "1")
    client.open(project / "u2.c")
    client.open(project / "api.h")
    spy.parses()
    spy.hold("u0.c")
    client.save(project / "api.h", "#pragma once\nint added;\nint api(int);\n")
    assert api_uses(project, client) == [*CALLERS, "u3.c:2"]
    assert client.request("xrefd/references", at(*project.place("api.h", "api(")))["partial"]
    spy.release("u0.c")
    assert not client.wait_until_indexed()["partial"]
    parses = spy.parses()
    assert (parses[0], sorted(parses)) == ("u2.c", ["u0.c", "u1.c", "u2.c", "u3.c"])


def test_a_header_whose_comments_change_is_moved_without_a_parse(project):
    spy = Spy(project.create(many_callers(3)))
    client = project.serve()
    client.open(project / "api.h")
    spy.parses()
    client.save(project / "api.h", "// The API.\n#pragma once\n\nint   api(int); /* é */\n")
    assert places(client.references(*project.place("api.h", "api("), declarations=True)) == ["api.h:4", *CALLERS]
    client.stop()
    dump = project.output("dump")
    assert spy.parses() == []
    assert dump == clean_dump(project)


def test_touching_and_rewriting_parse_nothing(project):
    spy = Spy(project.create(many_callers(3)))
    project.output("index")
    assert len(spy.parses()) == 3
    for path in list(project.root.iterdir()):
        content = path.read_bytes()
        path.unlink()
        path.write_bytes(content)
    project.write("notes.txt", "unrelated")
    project.output("index")
    project.serve().stop()
    assert spy.parses() == []


def keep_size_and_time(project):
    before = (project / "low/a.h").stat()
    project.write("low/a.h", "#define F two\nint one(void), two(void);\n")
    os.utime(project / "low/a.h", ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_folder(project):
    shutil.rmtree(project / "low")
    project.write("low/a.h", TWO)


def swap_folders(project):
    (project / "low").rename(project / "old")
    (project / "spare").rename(project / "low")


def relink(project):
    (project / "high/a.h").symlink_to("../spare/a.h")


ONE, TWO = (f"#define F {name}\nint one(void), two(void);\n" for name in ("one", "two"))
COMMAND = "cc -Iabsent/deep -Ihigh -Ilow -c src/main.c"
SWITCH = "#undef F\n#define F two\n"
OUTSIDE_CHANGES = {
    "same size and time": keep_size_and_time,
    "a replaced folder": replace_folder,
    "swapped folders": swap_folders,
    "new flags": lambda project: project.compile(COMMAND.replace("-Ilow", "-Ispare -Ilow")),
    "new settings": lambda project: project.write(".xrefd.toml", 'add_flags = ["-DSWITCH"]'),
    "a shadow in an earlier folder": lambda project: project.write("high/a.h", TWO),
    "a shadow beside the source": lambda project: project.write("src/a.h", TWO),
    "a shadow in a new search folder": lambda project: project.write("absent/deep/a.h", TWO),
    "a shadow that is a link": relink,
    "a shadow of a system header": lambda project: project.write("high/sys/types.h", "#define SWITCH\n"),
    "a missing include": lambda project: project.write("high/gen/missing.h", SWITCH),
    "a probed header that goes": lambda project: (project / "high/probed.h").unlink(),
}


def shadowable(project):
    main = f"""#include "a.h"\n#include <sys/types.h>\n#include "gen/missing.h"
#if defined SWITCH || !__has_include("probed.h")\n{SWITCH}#endif\nint main(void) {{ return F(); }}\n"""
    files = {"src/main.c": main, "low/a.h": ONE, "spare/a.h": TWO, "high/probed.h": "", "high/sys/other.h": ""}
    return project.create(files, COMMAND)


def callees(client, project):
    (main,) = client.request("textDocument/prepareCallHierarchy", at(*project.place("src/main.c", "main(")))
    return [call["to"]["name"] for call in client.request("callHierarchy/outgoingCalls", {"item": main})]


@pytest.mark.parametrize("change", OUTSIDE_CHANGES)
def test_an_outside_change_is_noticed_while_running(project, change):
    inject(project, WATCHES_ONLY)
    client = shadowable(project).serve()
    assert callees(client, project) == ["one"]
    OUTSIDE_CHANGES[change](project)
    eventually(lambda: callees(client, project), ["two"])


WATCHES_ONLY = """
import sys
if "serve" in sys.orig_argv:
    from xrefd.index.update import watch
    watch._BACKSTOP_SECONDS = watch._POLL_SECONDS = 1000
"""


@pytest.mark.parametrize("change", OUTSIDE_CHANGES)
def test_an_outside_change_is_noticed_at_the_next_start(project, change):
    assert "one()" in shadowable(project).output("callees", "main", "--depth", "1")
    OUTSIDE_CHANGES[change](project)
    assert "two()" in project.output("callees", "main", "--depth", "1")


def test_a_shadow_that_appears_during_the_parse_is_not_missed(project):
    spy = Spy(shadowable(project))
    client = project.serve()
    spy.parses()
    spy.hold("main.c")
    project.write("low/a.h", ONE + "int more;\n")
    eventually(spy.peek, ["main.c"])
    project.write("high/a.h", TWO)
    project.output("status")  # another process is the one to see it
    spy.release("main.c")
    eventually(lambda: callees(client, project), ["two"])


def test_a_change_that_another_process_noticed_first_is_acted_on(project):
    inject(project, WATCHES_ONLY)
    client = shadowable(project).serve()
    callees(client, project)
    client.process.send_signal(signal.SIGSTOP)
    try:
        project.write("high/a.h", TWO)
        project.output("status")
    finally:
        client.process.send_signal(signal.SIGCONT)
    eventually(lambda: callees(client, project), ["two"])


@pytest.mark.parametrize("addition", ["#define api(x) x\n", ""], ids=["edited", "rewritten"])
def test_a_header_that_is_written_during_the_parse_has_it_repeated(project, addition):
    spy = Spy(project.create(many_callers(1)))
    spy.hold("u0.c")
    client = project.spawn()
    client.initialize()
    eventually(spy.peek, ["u0.c"])
    project.write("api.h", (project / "api.h").read_text() + addition)
    spy.release("u0.c")
    client.wait_until_indexed()
    assert spy.parses() == ["u0.c", "u0.c"]


def test_renames_deletions_and_new_files_without_a_database(project):
    for name, text in many_callers(3).items():
        project.write(name, text)
    client = project.serve()
    (project / "u0.c").rename(project / "renamed.c")
    (project / "u1.c").unlink()
    project.write("new/deep/added.c", '#include "api.h"\nint added(void) { return api(1); }\n')
    eventually(lambda: api_uses(project, client), ["added.c:2", "renamed.c:2", "u2.c:2"])


def test_a_broken_database_keeps_the_old_flags_until_it_is_mended(project):
    client = project.create(many_callers(3)).serve()
    project.write("compile_commands.json", '[{"direc')
    eventually(lambda: "compile_commands.json" in (client.request("xrefd/status")["error"] or ""), True)
    client.open(project / "u0.c")
    client.save(project / "u0.c", "int nothing;\n")
    assert api_uses(project, client) == CALLERS[1:]
    project.compile("cc -c u2.c")
    eventually(lambda: (api_uses(project, client), client.request("xrefd/status")["error"]), (["u2.c:2"], None))


NO_WATCHES = """
import sys
if "serve" in sys.orig_argv:
    import watchfiles
    from xrefd.index.update import watch
    watch._BACKSTOP_SECONDS = 1000

    def refuse(*_, **__):
        raise OSError("OS file watch limit reached")

    watchfiles.watch = refuse
"""


def test_the_disk_is_polled_when_watches_run_out(project):
    inject(project, NO_WATCHES)
    client = project.create(many_callers(3)).serve()
    for number in range(2):
        project.write(f"u{number}.c", "int nothing;\n")
        eventually(lambda: api_uses(project, client), CALLERS[number + 1 :])


def test_a_request_takes_its_unit_out_of_the_queue_with_the_layers_that_exist(project):
    project.create(many_callers(8))
    spy = Spy(project)
    for number in range(8):
        spy.hold(f"u{number}.c")
    client = project.spawn("-j1", XREFD_LAYERS="always")
    client.initialize()
    eventually(lambda: len(spy.peek()), 1)
    asked = "u6.c" if spy.peek() == ["u7.c"] else "u7.c"
    spy.release(asked)
    assert uses(project, client, asked, "api(") == [f"{asked}:2"]
    for name in {f"u{number}.c" for number in range(8)} - {asked}:
        spy.release(name)
    client.wait_until_indexed()
    assert sorted(spy.parses()) == [f"u{number}.c" for number in range(8)]
    assert "shared layers: 1" in project.output("check", asked)


def test_a_file_that_is_opened_goes_to_the_front_of_the_queue(project):
    project.create(many_callers(8))
    spy = Spy(project)
    spy.hold("u0.c")
    client = project.spawn("-j1", XREFD_LAYERS="always")
    client.initialize()
    eventually(spy.peek, ["u0.c"])
    client.open(project / "u5.c")
    client.request("xrefd/status")
    spy.release("u0.c")
    client.wait_until_indexed()
    assert spy.parses()[:2] == ["u0.c", "u5.c"]
