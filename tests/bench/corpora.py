"""The code bases to measure, and where their files are kept."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import debian

HOME = Path(os.environ.get("XREFD_CORPORA", "~/.cache/xrefd-corpora")).expanduser().absolute()


@dataclass(frozen=True)
class Corpus:
    name: str
    root: Path
    all_commands: Path  # the compile commands of the whole tree
    file: str  # to open and edit; it calls both functions
    rare: str  # a function with few uses
    common: str  # one with about a thousand or more
    use: str  # a statement that uses `rare` once
    use_parameters: str = "void"
    unit_pattern: str = ""  # selects from `all_commands`, by path
    most_used: tuple[str, str] | None = None  # a source file, and in it the name with the most uses in the index
    fetch: Callable[[Path], list] | None = None

    @property
    def path(self):
        return self.root / self.file

    @property
    def database(self):
        """Apart from the tree, because clangd keeps its index here and a cold run deletes that."""
        return HOME / f"{self.name}.db"

    @property
    def commands(self):
        return self.database / "compile_commands.json"

    def prepare(self):
        if self.fetch and not self.all_commands.exists():
            self.all_commands.write_text(json.dumps(self.fetch(self.root)))
        units = json.loads(self.all_commands.read_text())
        text = json.dumps([unit for unit in units if re.search(self.unit_pattern, unit["file"])], indent=1)
        self.database.mkdir(parents=True, exist_ok=True)
        if not self.commands.exists() or self.commands.read_text() != text:
            self.commands.write_text(text)

    def first_call(self, name):
        return self.first_use(self.file, name, r"\(")

    def first_use(self, file, name, ending=r"\b"):
        """The path, line and character of the first in `file` that is indented, and not in a comment."""
        use = re.compile(rf"\s[^/*]*?\b({re.escape(name)}){ending}")
        path = self.root / file
        for number, line in enumerate(read_source(path).split("\n")):
            if found := use.match(line):
                return path, number, found.start(1)
        raise SystemExit(f"{path} has no indented use of {name}")

    def extra_uses(self, count):
        return "".join(f"void probe{number}({self.use_parameters}) {{ {self.use} }}\n" for number in range(count))


def read_source(path):
    return path.read_bytes().decode("utf-8-sig", errors="replace")


def packaged(name, fetch, **fields):
    return Corpus(name, HOME / name, HOME / f"{name}.json", fetch=fetch, **fields)


GIT = packaged(
    "git",
    debian.fetch_git,
    file="commit.c",
    rare="lookup_tree",
    common="die",
    use="lookup_tree(0, 0);",
    most_used=("commit.c", "NULL"),
)
LINUX = packaged(
    "linux",
    debian.fetch_linux,
    file="kernel/fork.c",
    rare="exit_files",
    common="mutex_unlock",
    use="exit_files(0);",
    unit_pattern=r"^(kernel|mm|fs/ext4)/",
    most_used=("kernel/futex/core.c", "u32"),
)
LLVM = packaged(
    "llvm",
    debian.fetch_llvm,
    file="llvm/lib/Target/AArch64/AArch64ExpandPseudoInsts.cpp",
    rare="computeAndAddLiveIns",
    common="getOperand",
    use="computeAndAddLiveIns(R, B);",
    use_parameters="LivePhysRegs &R, MachineBasicBlock &B",
    unit_pattern=r"/lib/(Target/AArch64|CodeGen/GlobalISel)/|PPCMIPeephole",
    most_used=("llvm/lib/Target/AArch64/AArch64ExpandPseudoInsts.cpp", "AArch64"),
)
LINUX_ALL = replace(LINUX, name="linux-all", unit_pattern="")
LLVM_ALL = replace(LLVM, name="llvm-all", unit_pattern=r"\.c(pp)?$")
CORPORA = {corpus.name: corpus for corpus in (GIT, LINUX, LLVM, LINUX_ALL, LLVM_ALL)}
