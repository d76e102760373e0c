"""From the files of a project to its commands: databases, flags, settings and compilers."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from xrefd.index.commands import system
from xrefd.index.commands.borrow import borrow
from xrefd.index.commands.build import load_build
from xrefd.index.commands.command import Build, Command
from xrefd.index.commands.root import find_root
from xrefd.index.errors import UserError

DATABASE = "compile_commands.json"


@pytest.fixture
def root(tmp_path: Path) -> Path:
    (tmp_path / "project").mkdir()
    return (tmp_path / "project").resolve()


def write(root: Path, name: str, text: str = "") -> Path:
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def database(root: Path, *lines: str, at: str = DATABASE) -> Path:
    """Writes a database of commands that each end in their source, and the sources."""
    entries = [{"directory": str(root), "command": line, "file": line.split()[-1]} for line in lines]
    for entry in entries:
        write(root, entry["file"])
    return write(root, at, json.dumps(entries))


def load(root: Path) -> Build:
    return load_build([str(root)])


def only(root: Path, line: str) -> Command:
    database(root, line)
    [command] = load(root).commands
    return command


def files(root: Path) -> list[str]:
    return [os.path.relpath(command.file, root) for command in load(root).commands]


def flags(root: Path, command: Command) -> str:
    words = [*command.options, *command.macros, *(" ".join(pair) for pair in command.search + command.forced)]
    return " ".join(words).replace(str(root), "ROOT")


# Flags


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cc -Wall -g -fPIC -fvisibility=hidden -MD -MF a.d -o a.o -DA -D B=2 -UC -c a.c", "-DA -DB=2 -UC"),
        ("cc -O2 -std=c99 -O1 --std c11 -pthread a.c", "-O1 -std=c11 -pthread"),
        ("cc -O2 -O0 -std=c++17 -stdlib=libc++ a.c", ""),
        ("c++ -fno-rtti -fno-exceptions -frtti -fno-lifetime-dse a.cc", "-fno-exceptions -frtti"),
        ("cc -mavx2 -mtune=native -mno-red-zone -mcpu=help -mthread-model posix a.c", "-mavx2"),
        ("cc -fsanitize=undefined -fsanitize=address a.c", "-fsanitize=address"),
        ("cc -Ia -I b/../c -isystemd -iquote . -Ia -I- a.c", "-I ROOT/a -I ROOT/c -isystem ROOT/d -iquote ROOT"),
        ("cc -I=/inc --sysroot sys a.c", "--sysroot=ROOT/sys -I ROOT/sys/inc"),
        ("cc -iprefix sdk/ -iwithprefixbefore hal a.c", "-I ROOT/sdk/hal"),
        ("cc -Wp,-MMD,a.d -Wp,-DA,-UB -Xpreprocessor -DC a.c", "-DA -UB -DC"),
        ("cc -Xlinker -O1 -mllvm -O2 -Xclang -mllvm -Xclang -O3 -o -DA a.c", ""),
        ("""cc -I"a b" -DS=\\"x.h\\" '-DN=(1 + 2)' a.c""", '-DS="x.h" -DN=(1 + 2) -I ROOT/a b'),
        ("cc -D '' -D=1 -DA a.c", "-DA"),
        ("cc -xHost -DA a.c", "-DA"),
        ("cc -nostdinc -isystem /opt/lib/gcc/arm-none-eabi/9/include a.c", "-nostdlibinc"),
        ("/usr/bin/ccache distcc cc -DA a.c", "-DA"),
        ("distcc -DA a.c", "-DA"),
        ("env LANG=C ./wrap.sh /absent/avr-gcc a.c", "--target=avr"),
        ("/absent/arm-none-eabi-gcc-13.2 -mthumb a.c", "--target=arm-none-eabi -mthumb"),
        ("/absent/arm-none-eabi-clang -target thumbv7m-none-eabi a.c", "--target=thumbv7m-none-eabi"),
        ("/absent/musl-gcc a.c", ""),
        (
            r'"C:\VS 2022\cl.exe" /nologo /DA#1 /D B /Isub\inc /std:c++20 /MD /Yupch.h /Fpa.pch /Foa.obj /c a.cpp',
            "--target=x86_64-pc-windows-msvc -std=c++20 -DA=1 -DB -D_MT -D_DLL -I ROOT/sub/inc",
        ),
        (
            "clang-cl --target=i686-pc-windows-msvc -imsvc sdk /FIall.h /clang:-fno-rtti -- a.cpp",
            "--target=i686-pc-windows-msvc -fno-rtti -isystem ROOT/sdk -include all.h",
        ),
    ],
)
def test_flags_are_reduced_to_their_meaning(root: Path, line: str, expected: str) -> None:
    assert flags(root, only(root, line)) == expected


@pytest.mark.parametrize(
    "words",
    [
        "-Xclang -load -Xclang ./x.so -Xclang -add-plugin -Xclang x",
        "-fplugin=x.so -fpass-plugin=x.so -wrapper x -specs=x -B. --config x.cfg --config=x.cfg",
        "-MD -MJ x.json -save-temps -ftime-trace --serialize-diagnostics x -Xclang -dependency-file -Xclang x",
        "-fmodules -fmodules-cache-path=x -module-dependency-dir x -multi-lib-config=x -mllvm=-x",
        "-working-directory x -ivfsoverlay x -resource-dir x --target=../x -include -x",
    ],
)
def test_nothing_that_loads_or_writes_is_kept(root: Path, words: str) -> None:
    assert flags(root, only(root, f"cc {words} -DA a.c")) == "-DA"


@pytest.mark.parametrize(
    ("line", "languages"),
    [
        ("cc a.c", ["c"]),
        ("cc a.C", ["c++"]),
        ("c++ a.c", ["c++"]),
        ("cc -x c++ a.inc", ["c++"]),
        ("cl /TP a.c", ["c++"]),
        ("c++ a.S", []),
        ("cc -x assembler-with-cpp a.c", []),
        ("gfortran a.f90", []),
    ],
)
def test_language(root: Path, line: str, languages: list[str]) -> None:
    database(root, line)
    assert [command.language for command in load(root).commands] == languages


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("-include all.h -imacros elsewhere.h", "-include ROOT/all.h -imacros elsewhere.h"),
        ("-Xclang -include-pch -Xclang all.h.pch -Xclang -include -Xclang all.h", "-include ROOT/all.h"),
        ("-include-pch all.pch", "-include ROOT/all.h"),
        ("-include all.h.gch", "-include ROOT/all.h"),
        ("-include-pch other.pch", ""),
    ],
)
def test_forced_headers_are_never_precompiled_ones(root: Path, words: str, expected: str) -> None:
    write(root, "all.h")
    assert flags(root, only(root, f"cc {words} a.c")) == expected


def test_response_files_nest_and_are_watched(root: Path) -> None:
    write(root, "outer.rsp", '\ufeff-DA\r\n"-Ia b" @inner.rsp')
    write(root, "inner.rsp", "-DB")
    assert flags(root, only(root, "cc @outer.rsp @absent.rsp -DC a.c")) == "-DA -DB -DC -I ROOT/a b"
    build = load(root)
    assert {str(root / f"{name}.rsp") for name in ("outer", "inner", "absent")} <= set(build.inputs)
    assert "absent.rsp" in build.notes[0]


# Databases


def test_paths_are_real(root: Path) -> None:
    source = write(root, "src/a.c")
    (root / "out").mkdir()
    (root / "out/a.c").symlink_to(source)
    (root.parent / "link").symlink_to(root)
    entry = {"directory": str(root.parent / "link/out"), "arguments": ["cc", "-I../src", "a.c"], "file": "a.c"}
    write(root, DATABASE, "\ufeff" + json.dumps([entry], indent=1).replace("\n", "\r\n"))
    [command] = load(root).commands
    assert (command.file, command.origin) == (str(source), str(root / DATABASE))
    assert flags(root, command) == "-iquote ROOT/out -I ROOT/src"


def test_equal_commands_collapse_and_unlisted_sources_stay_out(root: Path) -> None:
    write(root, "unlisted.c")
    database(root, "cc -DA -o 1.o a.c", "cc -DA -fPIC -o 2.o a.c", "cc -DB a.c")
    assert [command.macros for command in load(root).commands] == [("-DA",), ("-DB",)]


def test_a_vanished_source_is_watched(root: Path) -> None:
    database(root, "cc gone.c", "cc a.c")
    (root / "gone.c").unlink()
    assert files(root) == ["a.c"]
    assert str(root / "gone.c") in load(root).inputs


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (7, "Expected `object`"),
        ({"command": "cc a.c"}, "`file`"),
        ({"file": "a.c"}, "neither"),
        ({"file": "a.c", "arguments": ["cc", 1]}, "arguments[1]"),
        ({"file": "a.c", "command": "cc '-DA a.c"}, "no closing quotation"),
        ({"file": "a.c", "command": "cc -I\0 a.c"}, "NUL"),
        ({"file": "a.c", "command": "cc @loop.rsp a.c"}, "loop.rsp includes itself"),
    ],
)
def test_a_bad_entry_costs_only_itself(root: Path, entry: object, cause: str) -> None:
    write(root, "a.c")
    write(root, "loop.rsp", "@loop.rsp")
    write(root, DATABASE, json.dumps([entry, {"file": "a.c", "command": "cc a.c"}]))
    [note] = load(root).notes
    assert files(root) == ["a.c"]
    assert "entry 1" in note and cause in note


@pytest.mark.parametrize("text", ["", "{}", '[{"file": ', "[1, 2]", "[" * 100_000], ids=range(5))
def test_a_bad_database_is_named(root: Path, text: str) -> None:
    path = write(root, DATABASE, text)
    with pytest.raises(UserError, match=f"^{path}: [^\n]+$"):
        load(root)


@pytest.mark.parametrize("folder", [".", "build", "build-arm", "cmake-build-debug", "out/x", "build/x", "out/build/x"])
def test_discovery_from_anywhere_in_the_project(root: Path, folder: str) -> None:
    path = database(root, "cc src/a.c", at=f"{folder}/{DATABASE}")
    build = load(root)
    assert [command.origin for command in build.commands] == [str(path)]
    assert {str(path), str(root / DATABASE), str(root / ".xrefd.toml")} <= set(build.inputs)
    assert {find_root(str(start)) for start in (root, root / "src", path.parent)} == {str(root)}


def test_arguments_win_over_settings_which_win_over_discovery(root: Path) -> None:
    for name, folder in (("found", "."), ("one", "x"), ("two", "y"), ("given", "z")):
        database(root, f"cc {name}.c", at=f"{folder}/{DATABASE}")
    assert files(root) == ["found.c"]
    write(root, ".xrefd.toml", f'databases = ["x", "y/{DATABASE}"]')
    assert files(root) == ["one.c", "two.c"]
    assert [command.file for command in load_build([str(root)], [str(root / "z")]).commands] == [str(root / "given.c")]
    with pytest.raises(UserError, match="absent: no such file or folder"):
        load_build([str(root)], [str(root / "absent")])


def test_several_workspace_folders(root: Path) -> None:
    database(root / "app", "cc -DAPP main.c", "cc -DAPP ../lib/used.c")
    write(root, "lib/unused.c")
    write(root, "lib/.xrefd.toml", 'add_flags = ["-DLIB"]')
    write(root, "tool/tool.c")
    build = load_build([str(root / name) for name in ("lib", "app", "tool")])
    found = {Path(command.file).name: command.macros for command in build.commands}
    assert found == {"main.c": ("-DAPP",), "used.c": ("-DAPP", "-DLIB"), "tool.c": ()}


# Settings


def test_settings_edit_flags_and_exclude_paths(root: Path) -> None:
    lines = [
        '\ufeffadd_flags = ["-DNEW", "-I", "extra", "-march=armv8-a", "-fplugin=x.so"]',
        'remove_flags = ["-march=*", "-DOLD", "-include *.h"]',
        'exclude = ["./vendor", "*.pb.cc"]',
    ]
    write(root, ".xrefd.toml", "\r\n".join(lines))
    database(root, "cc -march=x -D OLD -DKEPT -include x.h a.c", "cc vendor/z/b.c", "c++ src/c.pb.cc")
    [command] = load(root).commands
    assert flags(root, command) == "-march=armv8-a -DKEPT -DNEW -I ROOT/extra"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("excludes = []", "unknown key 'excludes'"),
        ('add_flags = "-DA"', "'add_flags' must be a list of strings"),
        ("exclude = [1]", "'exclude' must be a list of strings"),
        ('exclude = ["!"]', "'exclude' has a bad pattern"),
        ("exclude = [", "not valid TOML"),
        ('databases = ["absent"]', "absent: no such file or folder"),
    ],
)
def test_bad_settings_are_named(root: Path, text: str, cause: str) -> None:
    path = write(root, ".xrefd.toml", text)
    with pytest.raises(UserError) as caught:
        load(root)
    assert cause in str(caught.value) and str(path) in str(caught.value)


# No database


def test_the_nearest_flags_file_applies(root: Path) -> None:
    write(root, "compile_flags.txt", "-Ivendor\r\n\r\n-DTEXT=a b\r\n-std=c++20\r\n")
    write(root, "sub/compile_flags.txt", "-I\n.\n")
    for name in ("a.c", "b.cc", "sub/deep/c.c"):
        write(root, name)
    build = load(root)
    expected = ["-DTEXT=a b -I ROOT/vendor", "-std=c++20 -DTEXT=a b -I ROOT/vendor", "-I ROOT/sub"]
    assert [flags(root, command) for command in build.commands] == expected
    assert build.notes == []


def test_the_walk_honours_gitignore(root: Path) -> None:
    write(root, ".gitignore", "gen/\n*.tab.c\n!\n")
    write(root, "src/.gitignore", "!kept.tab.c\n/local.c\n")
    for name in ("a.c", "a.tab.c", "gen/b.c", "src/kept.tab.c", "src/local.c", ".hidden/c.c", "x/CMakeFiles/id.c"):
        write(root, name)
    (root / "src/loop").symlink_to(root)
    build = load(root)
    assert files(root) == ["a.c", "src/kept.tab.c"]
    assert {str(root), str(root / "src"), str(root / "src/.gitignore"), str(root / DATABASE)} <= set(build.inputs)
    [note] = build.notes
    assert "CMAKE_EXPORT_COMPILE_COMMANDS" in note


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_guessed_folders_compile(root: Path) -> None:
    write(root, "util/time.h", "#error hides the system's header\n")
    write(root, "util/list.h")
    for name in ("one", "two"):
        write(root, f"{name}/include/{name}/api.h")
        write(root, f"{name}/include/config.h", f"typedef int {name};\n")
        includes = "".join(f"#include {header}\n" for header in ('"config.h"', "<two/api.h>", '"list.h"', "<time.h>"))
        write(root, f"{name}/src/main.c", f"{includes}{name} value;\n")
    assert files(root) == ["one/src/main.c", "two/src/main.c"]
    for command in load(root).commands:
        subprocess.run(["cc", "-fsyntax-only", *map("".join, command.search), command.file], check=True)


# System headers


def fake_compiler(path: Path, body: str = "") -> Path:
    """Answers as GCC does, and logs its arguments to the file that is returned."""
    listing = "\n ".join(["", "/sdk/c++/13", "/sdk/lib/gcc/arm-none-eabi/13/include", "/sdk/include"])
    answer = f"Target: arm-none-eabi\n#include <...> search starts here:{listing}\nEnd of search list."
    log = path.with_name("log")
    write(path.parent, path.name, f"#!/bin/sh\necho \"$@\" >> '{log}'\n{body}\necho '{answer}' >&2\n").chmod(0o755)
    return log


def test_an_outside_compiler_is_asked_once_with_harmless_flags(root: Path) -> None:
    compiler = root.parent / "sdk/g++"
    log = fake_compiler(compiler)
    database(root, *(f"{compiler} -mthumb -specs=x -B. -fplugin=x -O{level} -Iinc a{level}.cc" for level in (1, 2)))
    load(root)
    assert flags(root, load(root).commands[0]) == (
        "--target=arm-none-eabi -mthumb -O1 -nostdlibinc -I ROOT/inc -isystem /sdk/c++/13 -idirafter /sdk/include"
    )
    assert log.read_text() == "-mthumb -E -v -x c++ -\n"


def test_nothing_from_the_workspace_is_run(root: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    outside = root.parent / "sdk"
    logs = [fake_compiler(path) for path in (root / "bin/gcc", outside / "gcc", outside / "deploy")]
    (outside / "clang").symlink_to(root / "bin/gcc")
    (root / "cc").symlink_to(outside / "deploy")
    monkeypatch.setenv("PATH", str(root / "bin"))
    programs = ("bin/gcc", "gcc", "./cc", outside / "clang", outside / "deploy", f"{outside}/gcc --sysroot=.")
    database(root, *(f"{program} a.c" for program in programs))
    assert set(files(root)) == {"a.c"}
    assert not any(log.exists() for log in logs)


def test_nothing_from_the_surrounding_repository_is_run(root: Path) -> None:
    (root / ".git").mkdir()
    log = fake_compiler(root / "tools/gcc")
    assert flags(root, only(root / "app", "../tools/gcc a.c")) == ""
    assert not log.exists()


def test_a_compiler_that_hangs_is_given_up(root: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(system, "TIMEOUT_SECONDS", 0.1)
    fake_compiler(root.parent / "sdk/gcc", "exec sleep 600")
    assert flags(root, only(root, "../sdk/gcc -DA a.c")) == "-DA"
    assert "sdk/gcc" in load(root).notes[0]


# Borrowing

LENDERS = [
    Command("/p/net/socket.c", "c", ("-std=c11",), ("-DSOCKET",), forced=(("-include", "/p/net/all.h"),)),
    Command("/p/net/list.c", "c"),
    Command("/p/ui/window.cc", "c++"),
]


@pytest.mark.parametrize(
    ("path", "lender", "language"),
    [
        ("/p/net/list.h", "/p/net/list.c", "c"),
        ("/p/net/socket_test.c", "/p/net/socket.c", "c"),
        ("/p/include/window.h", "/p/ui/window.cc", "c++"),
        ("/p/ui/menu/item.h", "/p/ui/window.cc", "c++"),
        ("/p/net/new.cpp", "/p/ui/window.cc", "c++"),
    ],
)
def test_the_nearest_neighbour_lends(path: str, lender: str, language: str) -> None:
    command = borrow(path, LENDERS)
    assert (command.file, command.origin, command.language) == (path, f"borrowed from {lender}", language)


def test_borrowed_flags_fit_the_borrower() -> None:
    command = borrow("/p/net/new.cc", LENDERS[:1])
    assert (command.language, command.options, command.macros) == ("c++", (), ("-DSOCKET",))
    assert borrow("/p/net/all.h", LENDERS[:1]).forced == ()
    assert borrow("/p/a.c", []) == Command("/p/a.c", "c", origin="default flags")


# The root


def test_root_without_a_database(root: Path) -> None:
    start = write(root, "a/b/c/x.c").parent
    assert find_root(str(start)) == str(start)
    (root / ".git").mkdir()
    assert find_root(str(start)) == str(root)
    write(root, "a/.xrefd.toml")
    assert find_root(str(start)) == str(root / "a")


def test_root_among_nested_projects(root: Path) -> None:
    database(root, "cc vendor/zlib/a.c")
    for name in (".git/HEAD", "vendor/zlib/.git", f"demo/{DATABASE}", f"build/app/{DATABASE}", "build/app/Makefile"):
        write(root, name)
    assert find_root(str(root / "vendor/zlib")) == str(root)
    assert find_root(str(root / "demo")) == str(root / "demo")
    assert find_root(str(root / "build/app")) == str(root / "build/app")


def test_finding_the_root_imports_nothing_else() -> None:
    code = "import os, sys; old = {*sys.modules}; import xrefd.index.commands.root; print(*{*sys.modules} - old)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} == {"xrefd"}
