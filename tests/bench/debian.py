"""Source trees and their compile commands, from Debian's source packages. Needs root on Debian 12."""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE_LISTS = Path("/etc/apt/sources.list.d")


def run(command, folder):
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"failed: {command}\n{done.stdout[-2000:]}{done.stderr[-2000:]}")


def enable_source_packages():
    if not any("deb-src" in path.read_text() for path in SOURCE_LISTS.iterdir()):
        binary = (SOURCE_LISTS / "debian.sources").read_text()
        (SOURCE_LISTS / "src.sources").write_text(binary.replace("Types: deb", "Types: deb-src"))


def unpack(package, tree, build_needs, members=""):
    enable_source_packages()
    tree.mkdir(parents=True, exist_ok=True)
    run(f"apt-get update; apt-get install -y --no-install-recommends dpkg-dev {build_needs}", tree)
    with tempfile.TemporaryDirectory() as downloads:
        run(f"apt-get source --download-only {package}", downloads)
        upstream = next(path for path in Path(downloads).glob("*.orig.tar.*") if path.suffix != ".asc")
        run(f"tar xf {shlex.quote(str(upstream))} --strip-components=1 {members}", tree)


def planned_commands(tree, make_arguments, pattern):
    # A dry run may fail once it needs something that it did not build; what it has printed by then is enough.
    plan = subprocess.run(["make", "-n", "V=1", *make_arguments], cwd=tree, capture_output=True, text=True).stdout
    calls = map(shlex.split, re.findall(pattern, plan, re.MULTILINE))
    return [{"directory": str(tree), "arguments": call, "file": call[-1]} for call in calls]


def fetch_git(tree):
    unpack("git", tree, "zlib1g-dev libcurl4-openssl-dev libexpat1-dev")
    run("make command-list.h config-list.h hook-list.h", tree)
    return planned_commands(tree, ["all"], r"^cc -o \S+\.o -c .*")


def fetch_linux(tree):
    unpack("linux", tree, "flex bison bc libelf-dev libssl-dev")
    run("make defconfig && make prepare", tree)
    return planned_commands(tree, ["-k", "vmlinux"], r"PIPE; (gcc [^;]* -c -o \S+\.o \S+\.c) ")


def fetch_llvm(tree):
    members = "--wildcards --exclude='*/llvm/test/*' '*/llvm/*' '*/cmake/*' '*/third-party/*'"
    unpack("llvm-toolchain-19", tree, "cmake ninja-build llvm-19", members)
    settings = [
        "CMAKE_BUILD_TYPE=Release",
        "CMAKE_EXPORT_COMPILE_COMMANDS=ON",
        "LLVM_ENABLE_ASSERTIONS=ON",
        "LLVM_TARGETS_TO_BUILD=AArch64;PowerPC",
        "LLVM_TABLEGEN=/usr/lib/llvm-19/bin/llvm-tblgen",
        *(f"LLVM_INCLUDE_{part}=OFF" for part in ("TESTS", "BENCHMARKS", "EXAMPLES", "DOCS")),
    ]
    run("cmake -S llvm -B build -G Ninja " + shlex.join(f"-D{setting}" for setting in settings), tree)
    generated_headers = (
        "AArch64CommonTableGen PowerPCCommonTableGen intrinsics_gen vt_gen omp_gen acc_gen llvm_vcsrevision_h"
        " AArch64TargetParserTableGen ARMTargetParserTableGen RISCVTargetParserTableGen"
    )
    run(f"ninja -C build {generated_headers}", tree)
    return json.loads((tree / "build/compile_commands.json").read_text())
