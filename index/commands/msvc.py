"""Respells the arguments of cl and clang-cl as GCC would take them."""

import re
from collections.abc import Iterator

_WITH_VALUE = re.compile(r"(D|U|I|FI|external:I|imsvc|Tc|Tp)(.*)", re.DOTALL)
_PATH_FLAGS = {"I": "-I", "FI": "-include", "external:I": "-isystem", "imsvc": "-isystem"}
_PLAIN = {
    "TC": ["-xc"],
    "TP": ["-xc++"],
    "J": ["-funsigned-char"],
    "X": ["-nostdlibinc"],
    "GR-": ["-fno-rtti-data"],
    "MT": ["-D_MT"],
    "MTd": ["-D_MT", "-D_DEBUG"],
    "MD": ["-D_MT", "-D_DLL"],
    "MDd": ["-D_MT", "-D_DLL", "-D_DEBUG"],
    "Zc:char8_t": ["-fchar8_t"],
    "Zc:char8_t-": ["-fno-char8_t"],
    "arch:AVX": ["-mavx"],
    "arch:AVX2": ["-march=haswell"],
    "arch:AVX512": ["-march=skylake-avx512"],
    "openmp": ["-fopenmp"],
    "permissive-": ["-fno-delayed-template-parsing", "-foperator-names"],
    "std:c++latest": ["-std=c++26"],
    "std:c++23preview": ["-std=c++23"],
    "std:clatest": ["-std=c23"],
    "Zp": ["-fpack-struct=1"],
}
_PREFIXES = {"std:": "-std=", "Zp": "-fpack-struct=", "clang:": ""}


def respell(arguments: list[str], source: str) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        name = word[1:]
        if word in ("--", "/link", "-link"):
            return
        # /Users/me/main.c is a file, not /U.
        if word == source or not word.startswith(("/", "-")):
            continue
        if name in _PLAIN:
            yield from _PLAIN[name]
        elif match := _WITH_VALUE.fullmatch(name):
            yield from _with_value(match[1], match[2] or next(words, ""))
        elif prefix := next((prefix for prefix in _PREFIXES if name.startswith(prefix)), None):
            yield _PREFIXES[prefix] + name.removeprefix(prefix)
        elif word in ("-Xclang", "-target", "-mllvm"):
            yield from (word, next(words, ""))
        elif word.startswith(("-f", "-m", "--target=")):
            yield word


def _with_value(flag: str, value: str) -> list[str]:
    if flag in _PATH_FLAGS:
        return [_PATH_FLAGS[flag], value.replace("\\", "/")]
    if flag in ("Tc", "Tp"):
        return _PLAIN[flag.upper()]
    return [f"-{flag}", re.sub(r"^(\w+)#", r"\1=", value)]  # /DLEVEL#2 is /DLEVEL=2
