"""Projects as an editor opens them."""

from support.client import at, eventually
from support.observe import many_callers, messages, places, uses


def test_nothing_in_the_repository_is_run_or_written(project):
    for name in ("gcc", "ccache", "plugin.so"):
        project.write(f"tools/{name}", f"#!/bin/sh\ntouch {project / 'ran'}\n").chmod(0o755)
    flags = "-MD -MF deps.d -Wp,-MMD,more.d -save-temps -ftime-trace -fmodules -fmodules-cache-path=modules -o out.o"
    plugins = "-fplugin=tools/plugin.so -Xclang -load -Xclang tools/plugin.so -B tools -wrapper tools/gcc"
    project.create(many_callers(3), *(f"tools/ccache tools/gcc {flags} {plugins} -c u{n}.c" for n in range(3)))
    before = {path: path.stat().st_mtime_ns for path in project.root.rglob("*")}
    client = project.serve(XREFD_LAYERS="always")
    assert len(uses(project, client, "api.h", "api(")) == 3
    client.stop()
    assert {path: path.stat().st_mtime_ns for path in project.root.rglob("*")} == before


def test_several_workspace_folders(project):
    project.write("lib/lib.c", "int shared(void) { return 0; }\n")
    project.write("app/app.c", "int shared(void);\nint main(void) { return shared(); }\n")
    project.write("tool/tool.c", "int shared(void);\nint tool(void) { return shared(); }\n")
    lib, app, tool = ({"uri": (project / name).as_uri(), "name": name} for name in ("lib", "app", "tool"))
    client = project.spawn()
    client.initialize(workspaceFolders=[lib, app])
    eventually(lambda: uses(project, client, "lib/lib.c", "shared"), ["app.c:2"])
    client.notify("workspace/didChangeWorkspaceFolders", {"event": {"added": [tool], "removed": [app]}})
    eventually(lambda: uses(project, client, "lib/lib.c", "shared"), ["tool.c:2"])


def test_an_unlisted_source_and_a_header_take_the_flags_of_listed_sources(project):
    guarded = "int api(int);\n#ifdef ON\nstatic int {}(void) {{ return api(0); }}\n#endif\n"
    files = {"a.c": '#include "a.h"\n', "a.h": guarded.format("inlined"), "new.c": guarded.format("unlisted")}
    client = project.create(files, "cc -DON -c a.c").serve()
    assert uses(project, client, "a.h", "api(") == ["a.h:3"]
    assert uses(project, client, "new.c", "api(") == ["a.h:3", "new.c:3"]
    assert "answered from 1 unit" in project.output("check", "a.h")


def test_the_editor_is_told_once_of_guessed_flags_and_of_many_errors(project):
    for number in range(4):
        project.write(f"u{number}.c", '#include "absent.h"\n')
    client = project.serve()
    client.save(project / "u0.c", '#include "also absent.h"\nint x;\n')
    client.request("textDocument/hover", at(project / "u0.c", 1, 4))
    client.wait_until_indexed()
    guessed, errors = messages(client)
    assert "flags are guessed" in guessed and "4 of 4 units" in errors


def test_answers_use_the_clients_spelling_of_an_odd_linked_folder(project):
    for name, text in many_callers(1).items():
        project.write(f"real/{name}", text)
    link = project / "100% #é?"
    link.symlink_to("real")
    client = project.spawn()
    client.initialize(rootUri=link.as_uri())
    found = client.references(link / "u0.c", 1, 24, declarations=True)
    assert places(found) == ["api.h:2", "u0.c:2"]
    assert {each["uri"].rpartition("/")[0] for each in found} == {link.as_uri()}
