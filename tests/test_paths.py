"""The search for call paths spreads from both ends. Whichever it takes first, it must find what brute force does."""

import json
import random

import pytest

COUNT = 24


def chains(calls, path, end):
    for callee in calls[path[-1]]:
        if callee == end:
            yield [*path, end]
        elif callee not in path:
            yield from chains(calls, [*path, callee], end)


def found(project, start, end):
    result = project.run("path", start, end, "--limit", "10000", "--format", "json")
    paths = json.loads(result.stdout)["paths"]
    return [[step["caller"] for step in path] + [path[-1]["function"]] for path in paths]


@pytest.mark.parametrize("seed", range(3))
def test_every_short_chain_is_found(project, seed):
    chance = random.Random(seed)
    calls = {number: chance.sample(range(COUNT), chance.randint(1, 3)) for number in range(COUNT)}
    header = "".join(f"void f{n}(void);\nextern void (*p{n})(void);\n" for n in calls)
    files = {f"part{part}.c": '#include "all.h"\n' for part in range(3)}
    for number, callees in calls.items():
        body = " ".join(f"{chance.choice('ffp')}{callee}();" for callee in callees)
        files[f"part{number % 3}.c"] += f"void (*p{number})(void) = f{number};\nvoid f{number}(void) {{ {body} }}\n"
    project.create({"all.h": header, **files})
    for start, end in (chance.sample(range(COUNT), 2) for _ in range(5)):
        every = list(chains(calls, [start], end))
        expected = [[f"f{n}" for n in chain] for chain in every if len(chain) <= min(map(len, every)) + 2]
        actual = found(project, f"f{start}", f"f{end}")
        assert sorted(actual) == sorted(expected)
        assert list(map(len, actual)) == sorted(map(len, actual))


def test_from_a_base_class_to_its_overrides_unless_the_call_names_the_class(project):
    text = """
        void sink();
        struct Base { virtual void run() {} };
        struct Heir : Base { void run() override { sink(); } };
        void open(Base &b) { b.run(); }
        void fixed(Base &b) { b.Base::run(); }
    """
    project.create({"a.cpp": text})
    assert found(project, "open", "sink") == [["open", "Heir::run", "sink"]]
    assert found(project, "fixed", "sink") == []


def test_to_a_macro(project):
    project.create({"a.c": "#define STOP() (void)0\nvoid inner(void) { STOP(); }\nvoid outer(void) { inner(); }\n"})
    assert found(project, "outer", "STOP") == [["outer", "inner", "STOP"]]


def test_not_into_another_program(project):
    files = {
        "one.c": "void start(void) {}\nint main(void) { start(); }\n",
        "two.c": "void sink(void);\nvoid start(void) { sink(); }\nint main(void) { start(); }\n",
    }
    project.create(files)
    assert found(project, "two.c:3:5", "sink") == [["main", "start", "sink"]]
    assert found(project, "one.c:2:5", "sink") == []
