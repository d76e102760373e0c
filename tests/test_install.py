"""Each way of installing xrefd gives a working program, in an environment that has nothing else."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
BLOCKS = re.findall(r"```\w*\n(.*?)```", (REPOSITORY / "README.md").read_text("utf-8"), flags=re.DOTALL)
EXAMPLE_COMMAND, EXAMPLE_ANSWER = BLOCKS[:2]


@pytest.fixture
def run(project):
    env = {name: value for name, value in project.env.items() if name != "PYTHONPATH"}

    def run(*command, cwd=project.root):
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def checkout(tmp_path):
    """A copy of the working tree, so that what is not committed yet is tested too."""
    unwanted = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "editors", "tests")
    return shutil.copytree(REPOSITORY, tmp_path / "checkout", symlinks=True, ignore=unwanted)


def assert_works_when_installed(requirement, checkout, run):
    venv, example = checkout.with_name("venv"), checkout.with_name("shop")
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", "-q", "--no-compile", requirement)
    shutil.move(checkout / "examples/shop", example)
    shutil.rmtree(checkout)
    assert run(venv / "bin/xrefd", "refs", "Stock::take", cwd=example) == EXAMPLE_ANSWER
    [packages] = venv.glob("lib/python*/site-packages")
    assert not (packages / "index").exists() and not (packages / "server").exists()
    shutil.rmtree(venv)  # libclang is large, and pytest keeps its folders


def test_the_readme_command_prints_the_readme_answer(checkout, run):
    assert run("sh", "-c", EXAMPLE_COMMAND, cwd=checkout) == EXAMPLE_ANSWER
    shutil.rmtree(checkout)


def test_from_a_wheel(checkout, run, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, checkout)
    [wheel] = tmp_path.glob("xrefd-*.whl")
    assert_works_when_installed(wheel, checkout, run)


def test_from_a_git_url(checkout, run):
    run("git", "init", "-q", cwd=checkout)
    run("git", "add", "-A", cwd=checkout)
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-qm", "Copy", cwd=checkout)
    assert_works_when_installed(f"git+{checkout.as_uri()}", checkout, run)
