"""Indexing on a dask cluster gives the index of a local run, whatever happens to the workers."""

import shutil
import signal
import subprocess
from contextlib import ExitStack, closing

import pytest
import trustme
from support.client import PATIENCE, eventually
from support.cluster import Cluster
from support.observe import CRASH, Spy, clean_dump, status
from support.project import XREFD

from xrefd.index.toolchain import library_path

FAMILIES = {"a": 8, "b": 8}


@pytest.fixture
def spy(project):
    """The units are in two families, which share a layer and have one each."""
    files = {"include/base.h": "#pragma once\n#include <stddef.h>\nint base(size_t);\n"}
    for family, size in FAMILIES.items():
        files[f"include/{family}.h"] = (
            f'#pragma once\n#include "base.h"\nstatic inline int {family}(int n) {{ return base(n); }}\n'
        )
        files |= {
            f"{family}{n}.c": f'#include "{family}.h"\nint {family}{n}(void) {{ return {family}({n}); }}\n'
            for n in range(size)
        }
    project.create(files, *(f"cc -Iinclude {name}" for name in files if name.endswith(".c")))
    project.env["XREFD_LAYERS"] = "always"
    return Spy(project)


@pytest.fixture
def start_cluster(project, spy, tmp_path):
    with ExitStack() as stack:
        yield lambda *options: stack.enter_context(closing(Cluster(tmp_path / "cluster", project.env, *options)))


@pytest.fixture
def cluster(start_cluster):
    return start_cluster()


def begin(project, cluster):
    command = [XREFD, "index", "--scheduler", cluster.address]
    return subprocess.Popen(command, cwd=project.root, env=project.env, stderr=subprocess.PIPE, text=True)


def end(run):
    errors = run.communicate(timeout=PATIENCE)[1]
    return run.returncode, errors


def assert_complete(project, spy):
    """Without a parse on this machine."""
    spy.parses()
    dump = project.output("dump")
    assert spy.parses() == []
    assert dump == clean_dump(project)


def test_a_worker_that_is_killed_midway_loses_nothing(project, spy, cluster):
    workers = [cluster.add_worker(), cluster.add_worker()]
    held = ["a3.c", "b3.c"]
    for name in held:
        spy.hold(name)
    run = begin(project, cluster)
    eventually(lambda: set(held) <= set(spy.peek()), True)  # so each worker is in the middle of one
    workers[0].kill()
    for name in held:
        spy.release(name)
    code, errors = end(run)
    assert (code, errors.count("\n"), "is gone" in errors) == (0, 1, True)
    assert status(project)["onLayers"] == sum(FAMILIES.values())
    assert_complete(project, spy)
    eventually(lambda: list(cluster.folder.glob("tmp/xrefd-*/*")), [])


def test_a_unit_that_crashes_libclang_costs_only_itself(project, spy, cluster):
    worker = cluster.add_worker(threads=2)
    project.write("a3.c", '#include "a.h"\n' + CRASH)
    assert "1 failed" in project.output("index", "--scheduler", cluster.address)
    assert worker.poll() is None
    assert list(status(project)["failed"]) == ["a3.c"]
    assert_complete(project, spy)


def test_an_interrupted_run_resumes(project, spy, cluster):
    cluster.add_worker()
    for number in range(FAMILIES["b"]):
        spy.hold(f"b{number}.c")
    cluster.add_worker()
    run = begin(project, cluster)
    eventually(lambda: 0 < status(project)["outstanding"] < sum(FAMILIES.values()), True)
    run.send_signal(signal.SIGINT)
    assert end(run)[0] == 130
    left = status(project)["outstanding"]
    for number in range(FAMILIES["b"]):
        spy.release(f"b{number}.c")
    spy.parses()
    project.output("index", "--scheduler", cluster.address)
    assert len(spy.parses()) == left
    assert_complete(project, spy)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a0.c", "has another {}"), ("a.h", "lacks {}")],
    ids=["another text", "a header that shadows"],
)
def test_a_worker_that_saw_other_files_is_not_believed(project, spy, cluster, name, message):
    project.compile("cc -Iinclude a0.c")
    cluster.add_worker()
    spy.hold("a0.c")
    run = begin(project, cluster)
    eventually(spy.peek, ["a0.c"])
    path = project.write(name, "int differs;\n")
    spy.release("a0.c")
    code, errors = end(run)
    assert (code, errors.count("\n"), message.format(path) in errors) == (2, 1, True)
    assert status(project)["outstanding"] == 1


def test_a_worker_with_another_libclang_is_left_out(project, spy, cluster, tmp_path):
    with open(library := shutil.copy(library_path(), tmp_path), "ab") as file:
        file.write(b"another build")
    cluster.add_worker(XREFD_LIBCLANG=library)
    done = project.run("index", "--scheduler", cluster.address)
    assert (done.returncode, "has another libclang" in done.stderr) == (2, True)
    cluster.add_worker()
    project.output("index", "--scheduler", cluster.address)
    assert_complete(project, spy)


def test_tls(project, spy, start_cluster, tmp_path):
    authority, ca, pem = trustme.CA(), str(tmp_path / "ca.pem"), str(tmp_path / "own.pem")
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    options = ["--tls-ca-file", ca, "--tls-cert", pem, "--tls-key", pem]
    cluster = start_cluster("--protocol", "tls", *options)
    cluster.add_worker()
    project.output("index", "--scheduler", cluster.address, *options)
    settings = {"CA_FILE": ca, "CLIENT__CERT": pem, "CLIENT__KEY": pem}
    env = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": value for name, value in settings.items()}
    project.output("index", "--rebuild", "--scheduler", cluster.address, **env)
    assert_complete(project, spy)


def test_a_scheduler_that_dies_or_is_not_there_is_one_line(project, spy, cluster):
    cluster.add_worker()
    spy.hold("a3.c")
    run = begin(project, cluster)
    eventually(lambda: "a3.c" in spy.peek(), True)
    cluster.scheduler.kill()
    absent = begin(project, cluster)
    for code, errors in map(end, (run, absent)):
        assert (code, errors.count("\n"), "cannot use the scheduler" in errors) == (2, 1, True), errors
