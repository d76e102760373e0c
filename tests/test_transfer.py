"""An index moves to another checkout, and is there what a clean build would be."""

import gzip
import shutil
import subprocess
from contextlib import closing, suppress

import msgspec
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from support.observe import Spy, clean_dump, index_file, uses
from support.project import Project

from xrefd.index.errors import UserError
from xrefd.index.transfer.archive import read_archive

FILES = {
    "include/api.h": """
        #pragma once
        #include <stddef.h>
        #define LIMIT 3
        int api(size_t);
        static inline int twice(int n) { int sum = api(n); return sum + api(LIMIT); }
        struct { int field; } extern state;
    """,
    "include/rare.h": "#pragma once\nint rare(void);\n",
    "src/a.c": '#include "api.h"\nstatic int a(void) { return twice(state.field); }\n',
    "src/b.c": '#include "api.h"\n#include "rare.h"\nint b(void) { return api(rare()); }\n',
    "src/c.c": '#if __has_include("extra.h")\nint extra;\n#endif\nint c(void) { return 0; }\n',
    "src/d.c": '#include "api.h"\nint d(void) { return api(broken); }\n',
}
UNITS = ["a.c", "b.c", "c.c", "d.c"]


def check_out(project, flags_of_a=""):
    lines = (f'cc -Iinclude -DHOME="{project.root}" {flags_of_a * (name == "a.c")} src/{name}' for name in UNITS)
    return project.create(FILES, *lines)


@pytest.fixture
def exported(project, tmp_path):
    check_out(project).output("export", str(tmp_path / "team.xrefd"))
    return tmp_path / "team.xrefd"


@pytest.fixture
def other(tmp_path):
    with closing(Project(tmp_path / "elsewhere")) as made:
        yield check_out(made)


def frames_of(archive):
    head, _, packed = archive.read_bytes().partition(b"\n")
    data, frames = gzip.decompress(packed), []
    while data:
        end = 4 + int.from_bytes(data[:4])
        frames.append(data[4:end])
        data = data[end:]
    return head + b"\n", frames


def packed(head, frames):
    return head + gzip.compress(b"".join(len(frame).to_bytes(4) + frame for frame in frames))


def test_the_file_names_neither_the_checkout_nor_the_installation(project, exported):
    data = b"".join(frames_of(exported)[1])
    assert b"0:src/a.c" in data
    assert str(project.root).encode() not in data
    assert b"site-packages" not in data


@pytest.mark.parametrize(
    ("changes", "parsed"),
    [
        ({}, []),
        ({"src/a.c": "int a;\n"}, ["a.c"]),
        ({"include/rare.h": "int rare(void), added;\n"}, ["b.c"]),
        ({"src/rare.h": "int rare(void);\n"}, ["b.c"]),
        ({"include/extra.h": ""}, ["c.c"]),
        ({"include/unrelated.h": "", "build/a.o": ""}, []),
    ],
    ids=["nothing", "a source", "a header", "a header that shadows", "a header that was absent", "other files"],
)
def test_only_what_differs_is_parsed(project, exported, other, changes, parsed):
    shutil.rmtree(project.root)
    for name, text in changes.items():
        other.write(name, text)
    spy = Spy(other)
    assert f"{len(parsed)} left to parse" in other.output("import", str(exported))
    assert spy.parses() == parsed
    assert other.output("dump") == clean_dump(other)


def test_a_unit_with_other_flags_is_parsed(exported, other):
    spy = Spy(check_out(other, "-DMORE"))
    other.output("import", str(exported))
    assert spy.parses() == ["a.c"]


def test_an_imported_index_is_answered_from_and_kept_fresh(exported, other):
    other.output("import", str(exported))
    assert "src/d.c:2: use of undeclared identifier 'broken'" in other.output("status")
    assert "src/b.c" in other.output("refs", "include/rare.h")
    spy = Spy(other)
    other.write("src/rare.h", "int rare(void);\n")
    assert other.output("dump") == clean_dump(other)
    assert spy.parses()[0] == "b.c"


def test_an_import_fills_only_the_gaps_of_an_existing_index(exported, other):
    other.write("src/a.c", "int mine;\n")
    other.write("src/b.c", "int soon_reverted;\n")
    other.output("index")
    other.write("src/b.c", FILES["src/b.c"])
    spy = Spy(other)
    assert other.output("import", str(exported)).startswith("1 unit taken")
    assert spy.parses() == []
    assert other.output("dump") == clean_dump(other)


def test_a_build_folder_outside_the_project_moves_too(project, other, tmp_path):
    for each in (project, other):
        build = each.root.with_name("out")
        each.write("../out/config.h", "#define LEVEL 2\n")
        each.create({"main.c": '#include "config.h"\nint level = LEVEL;\n'}, f"cc -I{build} main.c")
        (each / "compile_commands.json").rename(build / "compile_commands.json")
    project.output("export", "-p", "../out", str(tmp_path / "file"))
    assert other.output("import", "-p", "../out", str(tmp_path / "file")).startswith("1 unit taken")
    assert other.output("def", "-p", "../out", "LEVEL", "--format", "vimgrep").endswith("#define LEVEL 2\n")


def with_frame(archive, item):
    head, frames = frames_of(archive)
    return packed(head, [*frames, msgspec.msgpack.encode(item)])


def with_short_table(archive):
    record = msgspec.msgpack.decode(
        next(item[2] for item in map(msgspec.msgpack.decode, frames_of(archive)[1][1:]) if item[0] == 3)
    )
    record[4][1] = b""
    return with_frame(archive, [3, 999, msgspec.msgpack.encode(record)])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.read_bytes()[:-9], "is damaged"),
        (lambda file: file.read_bytes()[:-6] + b"\xff" + file.read_bytes()[-5:-4] + b"\0\0\0\0", "is damaged"),
        (lambda file: frames_of(file)[0], "is damaged"),
        (lambda file: b"", "not an exported index"),
        (lambda file: packed(b"xrefd index 9999\n", []), "newer release"),
        (lambda file: with_frame(file, [1, "0:../../etc/passwd", 0, []]), "leads out"),
        (with_short_table, "a record is malformed"),
        (lambda file: frames_of(file)[0] + gzip.compress((200 << 20).to_bytes(4)), "unpacks to more"),
    ],
    ids=["cut short", "checksum", "no data", "empty", "newer", "escape", "bad table", "bomb"],
)
def test_a_bad_file_is_refused_in_one_line_and_changes_nothing(exported, other, spoil, message):
    other.output("index")
    other.write("src/a.c", "int edited;\n")
    before = index_file(other).read_bytes()
    exported.write_bytes(spoil(exported))
    done = other.run("import", str(exported))
    assert (done.returncode, done.stderr.count("\n"), message in done.stderr) == (2, 1, True)
    assert index_file(other).read_bytes() == before


@seed(1)
@settings(max_examples=200, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_any_changed_byte_is_refused_or_harmless(exported, data):
    content, spoilt = bytearray(exported.read_bytes()), exported.with_name("spoilt")
    content[data.draw(st.integers(content.index(b"\n"), len(content) - 1))] ^= data.draw(st.integers(1, 255))
    spoilt.write_bytes(content)
    with suppress(UserError):  # gzip's header has bytes that mean nothing
        assert list(read_archive(str(spoilt))) == list(read_archive(str(exported)))


@pytest.mark.parametrize("cause", ["older release", "another libclang"])
def test_a_file_from_another_maker_is_replaced_by_a_parse(exported, other, cause):
    head, frames = frames_of(exported)
    is_older = cause == "older release"
    exported.write_bytes(packed(b"xrefd index 1\n", frames) if is_older else packed(head, [b"\x01", *frames[1:]]))
    done = other.run("import", str(exported))
    assert (done.returncode, cause in done.stderr, done.stdout.startswith("4 units indexed")) == (0, True, True)


def test_an_export_replaces_only_an_export(project, exported):
    project.output("export", str(exported))
    assert "left alone" in project.run("export", "src/a.c").stderr
    assert (project / "src/a.c").read_text() == FILES["src/a.c"]
    assert "cannot write" in project.run("export", "no/such/folder").stderr


class TestWorktrees:
    @pytest.fixture
    def second(self, project, other):
        check_out(project).output("index")
        shutil.rmtree(other.root)
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "src", "include"], ["commit", "-m", "."], ["worktree", "add", other.root]):
            subprocess.run(["git", *author, *command], cwd=project.root, check=True, capture_output=True)
        other.env["XREFD_CACHE_DIR"] = str(project.cache)
        check_out(other).write("src/a.c", "int rare(void);\nint a(void) { return rare(); }\n")
        return other

    def test_a_command_starts_from_the_first_one(self, second):
        spy = Spy(second)
        dump = second.output("dump")
        assert spy.parses() == ["a.c"]
        assert dump == clean_dump(second)

    def test_a_server_does_so_while_the_first_one_has_its_own(self, project, second):
        project.serve()
        spy, client = Spy(second), second.serve()
        assert uses(second, client, "include/rare.h", "rare(") == ["a.c:2", "b.c:3"]
        assert spy.parses() == ["a.c"]

    def test_also_if_its_database_is_made_later(self, second):
        database = (second / "compile_commands.json").rename(second / "later")
        second.output("index")
        database.rename(second / "compile_commands.json")
        spy = Spy(second)
        second.output("index")
        assert spy.parses() == ["a.c"]

    def test_not_for_a_rebuild(self, second):
        spy = Spy(second)
        second.output("index", "--rebuild")
        assert sorted(spy.parses()) == UNITS

    def test_not_from_a_damaged_index(self, project, second):
        index_file(project).write_bytes(b"damaged" * 5000)
        assert second.output("dump") == clean_dump(second)
