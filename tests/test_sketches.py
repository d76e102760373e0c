"""After a save, answers come from a parse of the edited functions alone. They must be those of a full parse."""

import re

import pytest
from support.client import at, eventually
from support.observe import Spy, clean_dump

PADDING = "  total += 0;\n" * 100  # a sketch is made only if it saves enough
FILES = {
    "api.h": "#pragma once\nint api(int);\nstruct Hooks { int (*run)(int); };\n#define TWICE(x) (api(x) + api(x))\n",
    "names.def": "int from_fragment(int);\n",
    "main.cpp": f"""#include "api.h"
#define EXTRA 1
#include "names.def"
int total;
template <class T> int size_of(T t) {{ return t.size(); }}
int first(int n) {{
{PADDING}  for (int i = 0; i < n; i++) total += TWICE(i) + from_fragment(EXTRA);
  return total; /* é */
}}
struct Box {{
  int size() {{ return first(count); }}
  int count;
}};
int middle(int n, Hooks *hooks) {{
  int local = api(n);
  hooks->run = first;
  return local + size_of(Box());
}}
static struct {{ int unnamed; }} state;
int last(int n) {{
  struct Inner {{ int get() {{ return api(1); }} }};
  int local = middle(n, nullptr) + state.unnamed + Inner().get();
{PADDING}  goto out;
out:
  return local;
}}
""",
}


@pytest.fixture
def editor(project):
    spy, client = Spy(project.create(FILES)), project.serve()
    client.open(project / "main.cpp")
    eventually(spy.saves, ["ready"])
    return spy, client


def edited(old, new):
    assert FILES["main.cpp"].count(old) == 1
    return FILES["main.cpp"].replace(old, new)


def answers(client, path, text):
    lines = [(number, line) for number, line in enumerate(text.split("\n")) if line not in PADDING.split("\n")]
    places = [(path, number, word.start()) for number, line in lines for word in re.finditer(r"[A-Za-z_]\w*", line)]
    requests = ("textDocument/definition", "textDocument/implementation", "textDocument/prepareCallHierarchy")
    return [
        (place, client.references(*place, declarations=True), [client.request(each, at(*place)) for each in requests])
        for place in places
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  int local = api(n);\n", "  int other = api(0);\n\n  int local = api(other);\n"),
        ("  hooks->run = first;\n", ""),
        ("static struct", "int api(long);\nint added() { return api(2L); }\nstatic struct"),
        ("  int count;\n", "  int count;\n  int first(int);\n"),
        ("  return local;\n}\n", "  return local;\n}\nint appended() { return last(1); }\n"),
    ],
    ids=["lines added to a body", "a store removed", "an overload added", "a member that hides", "a function appended"],
)
def test_a_sketch_answers_as_the_full_parse_does(project, editor, old, new):
    (spy, client), path, text = editor, project / "main.cpp", edited(old, new)
    spy.hold("main.cpp")
    client.save(path, text)
    early = answers(client, path, text)
    assert spy.saves() == ["ready", "sketched"]
    assert client.request("xrefd/status")["indexing"]
    spy.release("main.cpp")
    client.wait_until_indexed()
    assert early == answers(client, path, text)
    assert project.output("dump") == clean_dump(project)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  int local = api(n);\n", "#define api first\n  int local = api(n);\n"),
        ("#define EXTRA 1\n", "#define EXTRA total\n"),
        ("  int local = api(n);\n", "  int local = api(n); /*\n"),
        ("  int local = api(n);\n", "  int local = unknown(n);\n"),
    ],
    ids=["a new directive", "a changed macro", "an open comment", "a new error"],
)
def test_no_sketch_is_made_in_doubt(project, editor, old, new):
    spy, client = editor
    client.save(project / "main.cpp", edited(old, new))
    client.references(*project.place("api.h", "api("))
    assert "sketched" not in spy.saves()
    assert project.output("dump") == clean_dump(project)


@pytest.mark.parametrize("name", ["count", "limit"], ids=["precompiled", "its macro would capture a name"])
def test_a_header_in_mid_file(project, name):
    text = f'#include "api.h"\nint total;\nint first(int n) {{\n{PADDING}return n;\n}}\n#include "late.h"\n'
    text += f"int last(void) {{\n{PADDING * 2}return late(limit);\n}}\n"
    late = "#pragma once\n#define limit total\nstatic int late(int n) { return api(n); }\n"
    path = project.create({"api.h": "#pragma once\nint api(int);\n", "late.h": late, "main.c": text}) / "main.c"
    spy, client = Spy(project), project.serve()
    client.open(path)
    eventually(spy.saves, ["ready"])
    spy.hold("main.c")
    text = text.replace("return n;", f"int {name} = api(n);\nreturn {name};")
    client.save(path, text)
    early = answers(client, path, text)
    assert spy.saves() == ["ready", "sketched"]
    spy.release("main.c")
    client.wait_until_indexed()
    assert early == answers(client, path, text)


def test_no_sketch_is_made_if_a_header_has_changed_too(project, editor):
    spy, client = editor
    project.write("names.def", "int from_fragment(long);\n")
    client.save(project / "main.cpp", edited("int local = api(n);", "int local = api(n + 1);"))
    client.references(*project.place("api.h", "api("))
    assert "sketched" not in spy.saves()


def test_a_server_that_dies_after_a_sketch_leaves_the_unit_to_be_parsed(project, editor):
    spy, client = editor
    spy.hold("main.cpp")
    client.save(project / "main.cpp", edited("size_of(Box())", "0"))
    client.references(*project.place("api.h", "api("))
    client.process.kill()
    spy.release("main.cpp")
    assert spy.saves() == ["ready", "sketched"]
    assert project.output("dump") == clean_dump(project)
