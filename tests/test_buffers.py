"""Text that the editor has not saved."""

import pytest
from support.client import at, document, eventually
from support.observe import inject, many_callers, places, uses

NO_PAUSE_IS_LONG_ENOUGH = """
import sys
if "serve" in sys.orig_argv:
    from xrefd.server.lsp import workspace
    workspace._TYPING_PAUSE_SECONDS = 1000
"""


def insert(client, path, line, character, text):
    position = {"line": line, "character": character}
    change = {"range": {"start": position, "end": position}, "text": text}
    client.notify("textDocument/didChange", document(path) | {"contentChanges": [change]})


def starts(locations):
    return [(each["range"]["start"]["line"], each["range"]["start"]["character"]) for each in locations]


def definition(client, *position):
    return places(client.request("textDocument/definition", at(*position)))


@pytest.mark.parametrize(("encoding", "width"), [("utf-8", 4), ("utf-16", 2), ("utf-32", 1)])
def test_positions_follow_edits_without_a_parse(project, encoding, width):
    inject(project, NO_PAUSE_IS_LONG_ENOUGH)
    client = project.create(many_callers(1)).serve(encoding=encoding)
    path, line, column = project.place("u0.c", "api(")
    client.open(path)
    insert(client, path, 1, 0, "/*😀*/")
    insert(client, path, 0, 0, "// a form feed \f is no line end\r\n\n")
    moved = line + 2, column + 4 + width
    assert starts(client.references(*project.place("api.h", "api("))) == [moved]
    assert definition(client, path, *moved) == ["api.h:2"]
    client.notify("textDocument/didClose", document(path))
    assert starts(client.references(*project.place("api.h", "api("))) == [(line, column)]


def test_typed_code_is_navigable_and_never_stored(project):
    before = project.create(many_callers(1) | {"extra.h": "int extra(void);\n"}).output("dump")
    client, path = project.serve(), project / "u0.c"
    client.open(path)
    insert(client, path, 2, 0, '#include "extra.h"\nint typed(void) { return\nextra() +\napi(1); }\n')
    eventually(lambda: uses(project, client, "api.h", "api("), ["u0.c:2", "u0.c:6"])
    assert definition(client, path, 4, 0) == ["extra.h:1"]
    assert project.output("dump") == before
    client.stop()
    assert project.output("dump") == before


def test_an_unsaved_header_reaches_the_other_unsaved_buffers(project):
    client = project.create(many_callers(1)).serve()
    source, header = project / "u0.c", project / "api.h"
    client.open(source)
    client.open(header)
    insert(client, source, 2, 0, "void typed(void) {\nlater++;\napi(1); }\n")
    eventually(lambda: definition(client, source, 4, 0), ["api.h:2"])
    insert(client, header, 2, 0, "int later;\n")
    eventually(lambda: definition(client, source, 3, 0), ["api.h:3"])


def test_a_file_that_was_never_saved_is_navigable(project):
    client = project.create(many_callers(1)).serve()
    client.open(project / "new.c", '#include "api.h"\nint fresh(void) { return\napi(1); }\n')
    eventually(lambda: definition(client, project / "new.c", 2, 0), ["api.h:2"])


def test_a_buffer_keeps_its_positions_when_the_disk_changes_under_it(project):
    client = project.create(many_callers(1)).serve()
    client.open(project / "u0.c")
    project.write("u0.c", b"\n\n\n" + (project / "u0.c").read_bytes())
    assert definition(client, project / "u0.c", 1, 24) == ["api.h:2"]
    assert uses(project, client, "api.h", "api(") == ["u0.c:2"]


def test_a_request_is_about_the_text_before_the_edits_that_follow_it(project):
    client = project.create(many_callers(1)).serve()
    path, line, column = project.place("u0.c", "api(")
    client.open(path)
    for added in range(20):
        number = client.start_request("textDocument/definition", at(path, line + added, column))
        insert(client, path, 0, 0, "\n")
        assert places(client.result(number)) == ["api.h:2"]
