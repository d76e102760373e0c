"""What reaches a terminal or a drawing: colour where it is wanted, and source text only as text."""

import os
import pty
import subprocess
from contextlib import suppress

from support.project import XREFD


def on_terminal(project, *arguments, **env):
    """All that the command writes to a terminal."""
    ours, theirs = pty.openpty()
    env = {name: value for name, value in project.env.items() if name != "NO_COLOR"} | {"TERM": "xterm", **env}
    with subprocess.Popen([XREFD, *arguments], cwd=project.root, env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        written = b""
        with suppress(OSError):  # how Linux reports the end
            while chunk := os.read(ours, 4096):
                written += chunk
    os.close(ours)
    return written.decode()


def test_colour_and_progress_only_on_a_terminal(project):
    project.create({"a.c": "int n;\nint f(void) { return n; }\n"})
    shown = on_terminal(project, "refs", "n")
    assert "Indexing" in shown and "return \x1b[1;31mn\x1b[0m;" in shown
    assert "\x1b" not in on_terminal(project, "refs", "n", NO_COLOR="1")
    piped = project.run("index", "--rebuild")
    assert (piped.stdout, piped.stderr) == ("1 unit indexed\n", "")


def test_source_and_file_names_cannot_steer_the_terminal(project):
    project.create({"a\x1b[2J.c": b"void f(void) { f(); /* \x1b]0;title\x07 \xff \xe2\x80\xae */ }\n"})
    for command in ("refs f", "refs f --format vimgrep", "refs f --format listing", "callers f --depth 2", "dump"):
        output = project.output(*command.split())
        assert "\ufffd" in output and not {"\x1b", "\x07", "\u202e"} & set(output)


def test_names_stay_text_in_drawings(project):
    source = """
        struct V { bool operator<(V); };
        V operator""_v(unsigned long long);
        bool f() { return 1_v < 2_v; }
    """
    project.create({"a.cpp": source})
    assert r'[label="operator\"\"_v"]' in project.output("callees", "f", "--format", "dot")
    drawing = project.output("callees", "f", "--format", "mermaid")
    assert '["operator#34;#34;_v"]' in drawing and '["V::operator#60;"]' in drawing


def test_a_long_line_is_cut_around_the_match(project):
    project.create({"a.c": "int n;\nint f(void) { return " + "1 + " * 500 + "n" + " + 1" * 500 + "; }\n"})
    row = project.output("refs", "n").splitlines()[-1]
    assert "1 + n + 1" in row and row.count("…") == 2 and len(row) < 250
