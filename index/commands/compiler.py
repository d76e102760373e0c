"""What the start of a command says about its compiler."""

import re
from functools import lru_cache

from msgspec import Struct

_LAUNCHERS = {"ccache", "sccache", "distcc", "icecc", "buildcache", "gomacc", "pump", "env", "time", "nice", "xcrun"}
_NAME = re.compile(
    r"(?:(?P<prefix>[\w.-]+?)-)??(?P<driver>clang-cl|clang\+\+|clang|gcc|g\+\+|cc|c\+\+|cl|icx|icpx)"
    r"(?:-?\d[\d.]*)?(?:-posix|-win32)?"
)
# Not every prefix is a target: musl-gcc, afl-clang.
_ARCHITECTURE = re.compile(
    r"aarch64|arm|thumb|x86_64|amd64|i[3-6]86|riscv|mips|powerpc|ppc|sparc|s390|loongarch|avr|msp430|xtensa|wasm"
    r"|m68k|hexagon|bpf|csky"
)
_ASSIGNMENT = re.compile(r"\w+=")


class Compiler(Struct, frozen=True):
    program: str  # as the command spells it
    known: bool = False  # named like a compiler
    cxx: bool = False  # g++ reads even .c files as C++
    msvc: bool = False  # takes /D and /I
    target: str = ""  # "arm-none-eabi" for arm-none-eabi-gcc


def split_compiler(words: list[str]) -> tuple[Compiler, list[str]]:
    """The compiler behind any launchers, and its arguments."""
    start = next((at for at, word in enumerate(words) if not _is_launcher(word)), len(words))
    if start == len(words) or words[start].startswith(("-", "@")):
        return _identify("cc"), words[start:]  # as in "distcc -c main.c"
    compiler = _identify(words[start])
    # A wrapper that we have never heard of still has the compiler as its first argument.
    if not compiler.known and start + 1 < len(words) and _identify(words[start + 1]).known:
        start += 1
        compiler = _identify(words[start])
    arguments = words[start + 1 :]
    if "--driver-mode=cl" in arguments:
        return _identify("clang-cl"), arguments
    if "--driver-mode=g++" in arguments:
        return Compiler(compiler.program, compiler.known, cxx=True, target=compiler.target), arguments
    return compiler, arguments


@lru_cache(maxsize=256)
def _is_launcher(word: str) -> bool:
    return _base_name(word) in _LAUNCHERS or bool(_ASSIGNMENT.match(word))


@lru_cache(maxsize=256)
def _identify(program: str) -> Compiler:
    name = _base_name(program)
    match = None if program.startswith("-") else _NAME.fullmatch(name)
    if not match:
        return Compiler(program, cxx=name.endswith(("++", "cxx")))
    prefix, driver = match["prefix"] or "", match["driver"]
    msvc = driver in ("cl", "clang-cl")
    default = "x86_64-pc-windows-msvc" if msvc else ""
    target = prefix if _ARCHITECTURE.match(prefix) else default
    return Compiler(program, known=True, cxx=driver.endswith(("++", "icpx")), msvc=msvc, target=target)


def _base_name(program: str) -> str:
    return program.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")
