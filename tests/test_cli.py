"""The commands, as a user runs them."""

import json
import os
import subprocess
from contextlib import closing
from textwrap import dedent

import pytest
from support.project import XREFD, Project

FILES = {
    "src/queue.h": """
        #pragma once
        namespace app {
        struct Queue {
          int size;
          void push(int);
          void push(char);
          virtual void clear();
        };
        struct Ring : Queue { void clear() override; };
        }
        extern void (*on_full)();
        int depth(int n);
    """,
    "src/queue.cpp": """
        #include "queue.h"
        void app::Queue::push(int n) {
          size = size + n;
          if (size > 9) on_full();
        }
        void app::Queue::push(char) { push(1); }
        int depth(int n) { return n ? depth(n - 1) : 0; }
    """,
    "main.cpp": """
        #include "src/queue.h"
        static void warn() { depth(2); }
        void (*on_full)() = warn;
        void fill(app::Queue &q) {
          /* é */ q.push(1); q.push('a');
        #if 0
          q.push(3);
        #endif
        }
        int main() {
          app::Ring q;
          fill(q);
          q.push(2);
          q.clear();
        }
        static int spare;
    """,
}


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("app"))) as project:
        yield project.create(FILES)


def text(block):
    return dedent(block).removeprefix("\n").rstrip() + "\n"


def places(output):
    return [":".join(row.split(":")[:3]) for row in output.splitlines()]


class TestRefs:
    def test_grouped(self, app):
        assert app.output("refs", "push") == text("""
            Definitions and declarations
            src/queue.cpp
                2  void app::Queue::push(int n) {
                6  void app::Queue::push(char) { push(1); }
            src/queue.h
                5  void push(int);
                6  void push(char);

            4 uses in 3 functions in 2 files
            main.cpp
              fill() (2)
                 5  /* é */ q.push(1); q.push('a');
              main() (1)
                13  q.push(2);
            src/queue.cpp
              Queue::push() (1)
                6  void app::Queue::push(char) { push(1); }

            Unconfirmed: in code that is not compiled
            main.cpp
              fill() (1)
                7  q.push(3);
        """)

    def test_listing_of_one_file(self, app):
        assert app.output("refs", "push", "--in", "src/queue.cpp", "--format", "listing") == text("""
            Lines Matching refs:push
            2 void app::Queue::push(int n) { in push() function in Queue
            6 void app::Queue::push(char) { push(1); } in push() function in Queue
        """)

    def test_listing_of_several_files(self, app):
        assert app.output("refs", "depth", "--format", "listing") == text("""
            Lines Matching refs:depth
            main.cpp
            2 static void warn() { depth(2); } in warn()
            src/queue.cpp
            7 int depth(int n) { return n ? depth(n - 1) : 0; } in depth() function
            src/queue.h
            12 int depth(int n);
        """)

    def test_vimgrep_has_a_row_for_each_occurrence_and_counts_bytes(self, app):
        output = app.output("refs", "push", "--in", "main.cpp", "--format", "vimgrep")
        assert places(output) == ["main.cpp:5:14", "main.cpp:5:25", "main.cpp:13:5", "main.cpp:7:5"]
        assert output.endswith("q.push(3);  [unconfirmed]\n")

    def test_json(self, app):
        answer = json.loads(app.output("refs", "Queue::size", "--role", "write", "--format", "json"))
        place = {"file": "src/queue.cpp", "line": 3, "column": 3, "text": "size = size + n;"}
        use = {"section": "uses", "function": "app::Queue::push", "roles": ["write"]}
        assert answer == {"name": "size", "results": [place | use]}

    @pytest.mark.parametrize(
        ("name", "role", "expected"),
        [
            ("size", "read", ["src/queue.cpp:3:10", "src/queue.cpp:4:7"]),
            ("Queue.size", "write", ["src/queue.cpp:3:3"]),
            ("warn", "address", ["main.cpp:3:21"]),
            ("on_full", "call", ["src/queue.cpp:4:17"]),
        ],
    )
    def test_roles(self, app, name, role, expected):
        assert places(app.output("refs", name, "--role", role, "--format", "vimgrep")) == expected

    def test_a_position_means_one_overload(self, app):
        output = app.output("refs", "main.cpp:5:25", "--role", "call", "--format", "vimgrep")
        assert places(output) == ["main.cpp:5:25"]

    def test_sections_for_derived_classes_overrides_and_pointers(self, app):
        assert "Derived classes\nsrc/queue.h\n    9  struct Ring" in app.output("refs", "app::Queue")
        assert "Overrides\nsrc/queue.h\n    9  struct Ring" in app.output("refs", "Queue::clear")
        assert "Functions stored in it\nmain.cpp\n    2  static void warn()" in app.output("refs", "on_full")

    def test_who_includes_a_header(self, app):
        output = app.output("refs", "src/queue.h", "--format", "vimgrep")
        assert places(output) == ["main.cpp:1:10", "src/queue.cpp:1:10"]

    def test_a_local_in_one_file(self, app):
        output = app.output("refs", "fill::q", "--in", "main.cpp", "--role", "read", "--format", "vimgrep")
        assert places(output) == ["main.cpp:5:12", "main.cpp:5:23"]

    def test_paths_are_relative_to_the_current_folder(self, app):
        output = app.output("refs", "depth", "--role", "call", "--format", "vimgrep", cwd="src")
        assert places(output) == ["../main.cpp:2:22", "queue.cpp:7:31"]


class TestDefinition:
    def test_by_name_and_by_position(self, app):
        assert places(app.output("def", "push", "--format", "vimgrep")) == ["src/queue.cpp:2:18", "src/queue.cpp:6:18"]
        assert places(app.output("def", "main.cpp:13:5", "--format", "vimgrep")) == ["src/queue.cpp:2:18"]

    def test_a_function_without_a_body_leads_to_its_declaration(self, app):
        assert app.output("def", "Queue::clear") == "Declarations\nsrc/queue.h\n    7  virtual void clear();\n"


class TestCalls:
    def test_callers_through_a_pointer(self, app):
        assert app.output("callers", "warn") == text("""
            Calls via on_full
            src/queue.cpp
              Queue::push() (1)
                4  if (size > 9) on_full();
        """)

    def test_callees(self, app):
        assert app.output("callees", "src/queue.cpp:2:18") == text("""
            src/queue.cpp
              warn() (1)  [via on_full]
                4  if (size > 9) on_full();
        """)

    def test_a_tree_marks_recursion(self, app):
        assert app.output("callers", "depth", "--depth", "2") == text("""
            depth()
            ├─ warn()  main.cpp:2
            │  └─ Queue::push()  src/queue.cpp:4  [via on_full]
            └─ depth()  src/queue.cpp:7  [recursion]
        """)

    def test_a_tree_as_json(self, app):
        [depth] = json.loads(app.output("callees", "warn", "--depth", "2", "--format", "json"))["calls"]
        assert (depth["function"], depth["sites"][0]["line"]) == ("depth", 2)
        assert [(call["function"], call["note"]) for call in depth["calls"]] == [("depth", "recursion")]

    def test_dot(self, app):
        assert app.output("callers", "warn", "--format", "dot") == text("""
            digraph calls {
              rankdir=LR;
              node [shape=box];
              n0 [label="app::Queue::push"];
              n1 [label="warn"];
              n0 -> n1 [style=dashed, label="via on_full"];
            }
        """)

    def test_mermaid(self, app):
        assert app.output("path", "warn", "depth", "--format", "mermaid") == text("""
            flowchart LR
              n0["warn"]
              n1["depth"]
              n0 --> n1
        """)

    def test_a_drawing_keeps_overloads_apart(self, app):
        drawing = app.output("callers", "push", "--format", "mermaid")
        assert drawing.count('"app::Queue::push"') == 2
        assert drawing.count("-->") == 4  # fill calls both, main calls one, and one calls the other

    def test_paths_come_shortest_first_with_their_call_sites(self, app):
        first, *others = app.output("path", "main", "warn").split("\n\n")
        assert first + "\n" == text("""
            main → push → warn  (2 calls)
              main()  main.cpp:13
                  q.push(2);
              Queue::push()  src/queue.cpp:4  [via on_full]
                  if (size > 9) on_full();
        """)
        titles = [chain.splitlines()[0] for chain in others]
        assert titles == ["main → fill → push → warn  (3 calls)", "main → fill → push → push → warn  (4 calls)"]

    def test_the_number_of_paths_can_be_limited(self, app):
        assert len(json.loads(app.output("path", "main", "warn", "--limit", "2", "--format", "json"))["paths"]) == 2


class TestUnused:
    def test_report(self, app):
        assert app.output("unused") == "Unused: 1 symbol\nmain.cpp\n     16  variable spare\n"
        assert app.run("unused", "--in", "src").returncode == 1

    def test_names_the_units_that_may_hide_uses(self, project):
        project.create({"a.c": "int maybe;", "b.c": '#include "absent.h"\n'})
        assert "b.c is not fully indexed" in project.run("unused").stderr
        assert list(json.loads(project.output("unused", "--format", "json"))["notIndexed"]) == ["b.c"]


class TestIndex:
    def test_a_query_first_brings_the_index_up_to_date_and_leaves_the_tree_alone(self, project):
        project.create({"a.c": "void f(void);\n"})
        assert json.loads(project.output("status", "--format", "json"))["outstanding"] == 1
        assert project.output("index") == "1 unit indexed\n"
        assert "all up to date" in project.output("status")
        project.write("a.c", "void f(void);\nvoid later(void) { f(); }\n")
        assert "later()" in project.output("callers", "f")
        assert sorted(os.listdir(project.root)) == ["a.c", "compile_commands.json"]

    def test_status_and_check_show_errors(self, project):
        project.create({"a.c": 'int n;\n#include "absent.h"\n'}, "cc -DX=1 a.c")
        assert "1 with errors" in project.output("index")
        assert "a.c:2: 'absent.h' file not found" in project.output("status")
        checked = project.run("check", "a.c")
        assert checked.returncode == 1
        assert "-DX=1" in checked.stdout and "errors: 1" in checked.stdout

    def test_a_database_elsewhere(self, project):
        project.create({"a.c": "#ifdef ON\nint on;\n#endif\n"}, "cc -DON a.c")
        (project / "compile_commands.json").rename(project.write("odd/compile_commands.json", ""))
        assert "int on;" in project.output("def", "on", "-p", "odd")

    def test_dump_does_not_depend_on_the_number_of_workers(self, app, tmp_path):
        dump = app.output("dump")
        assert "call in fill" in dump
        assert app.output("dump", "-j1", XREFD_CACHE_DIR=str(tmp_path)) == dump


class TestExit:
    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ("refs dept", "no symbol named dept; did you mean depth?"),
            ("refs other::push", "no symbol named other::push; did you mean app::Queue::push?"),
            ("refs depth --role write", "no such uses of depth"),
            ("refs main.cpp:9:1", "no symbol at main.cpp:9:1"),
            ("callers main", "no callers of main"),
            ("path depth main", "no chain of calls leads from depth to main"),
        ],
    )
    def test_1_without_results(self, app, arguments, message):
        done = app.run(*arguments.split())
        assert (done.returncode, done.stdout, done.stderr) == (1, "", f"xrefd: {message}\n")

    @pytest.mark.parametrize(
        ("arguments", "cause"),
        [
            ("", "required"),
            ("refs", "symbol"),
            ("refs push --format xml", "xml"),
            ("refs push --in nowhere", "nowhere"),
            ("refs push -p nowhere", "nowhere"),
            ("refs nowhere.c:1:1", "nowhere.c"),
            ("refs main.cpp:99:1", "no line 99"),
            ("callers push --depth 0", "above 0"),
            ("check nowhere.c", "nowhere.c"),
        ],
    )
    def test_2_with_one_line_on_an_error(self, app, arguments, cause):
        done = app.run(*arguments.split())
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr and done.stderr.count("\n") == 1

    def test_json_is_printed_even_without_results(self, app):
        assert json.loads(app.run("refs", "nothing", "--format", "json").stdout)["results"] == []

    def test_a_closed_pipe_is_no_error(self, app):
        reader, writer = os.pipe()
        os.close(reader)
        done = subprocess.run([XREFD, "dump"], cwd=app.root, env=app.env, stdout=writer, stderr=subprocess.PIPE)
        os.close(writer)
        assert (done.returncode, done.stderr) == (0, b"")


def test_a_close_name_is_suggested_without_those_that_only_share_its_letters(project):
    project.create({"a.c": "int slice, s_long_list_size_entry;\n"})
    assert project.run("def", "slise").stderr.endswith("did you mean slice?\n")


def test_tls_options_are_not_silently_ignored(project):
    done = project.run("index", "--tls-cert", "me.pem")
    assert (done.returncode, done.stderr) == (2, "xrefd: the --tls options need --scheduler\n")
