"""The allow-list of one-word options.

An option is kept only if it changes what the text means. None of them may load code or write a file, and each one
more splits the units that could share precompiled headers.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

_PLAIN = re.compile(
    r"-std=[\w:+]+|-stdlib=[\w+]+|--target=\w[\w.-]*|-O(?:\d|[szg]|fast)?"
    r"|-ansi|-pthread|-trigraphs|-undef|-nostdinc|-nostdinc\+\+|-nostdlibinc|-nobuiltininc"
)
# Each also stands for its -fno- form, and may take a plain value after "=".
_LANGUAGE_FEATURES = frozenset(
    """
    access-control aligned-allocation aligned-new asm asm-blocks blocks borland-extensions bracket-depth builtin
    char8_t constexpr-depth constexpr-steps coroutines cxx-exceptions declspec delayed-template-parsing digraphs
    dollars-in-identifiers exceptions experimental-library fast-math finite-math-only fixed-point freestanding
    gnu-keywords gnu89-inline gnuc-version hosted ms-anonymous-structs ms-compatibility ms-compatibility-version
    ms-extensions msc-version openmp openmp-simd openmp-version operator-names pack-struct rtti rtti-data short-enums
    short-wchar signed-char sized-deallocation template-depth trigraphs unsigned-char
    """.split()  # noqa: SIM905
)
_FEATURE = re.compile(r"-f(?:no-)?([\w-]+)(?:=[\d.]+)?")
# Code tests for these with __has_feature and __SANITIZE_ADDRESS__.
_SANITIZER = re.compile(r"-f(?:no-)?sanitize=(?=.*(?:address|thread|memory))[a-z,-]+")

_MACHINE = re.compile(r"-m[\w.+-]+(?:=[\w.,+-]+)?")
_NOT_MACHINE = re.compile(
    # Other options that happen to start with -m, or that take a second word, or that print.
    r"-m(?:llvm|mlir|odule|ulti[-_]|ultiply|ain-file|igrate|t-migrate|link|thread-model|eabi$|relocation|.*=help$)"
    # Options that only steer code generation.
    r"|-m(?:no-)?(?:tune|red-zone|indirect-branch|function-return|preferred-stack|incoming-stack|stack-|skip-rax"
    r"|fentry|record-mcount|nop-mcount|omit-leaf|retpoline|harden-sls|fp-ret-in|accumulate|align-|relax|long-?calls"
    r"|outline$|thumb-interwork)"
)
_ALIASES = {"-O": "-O1", "-fplan9-extensions": "-fms-extensions", "-fcoroutines-ts": "-fcoroutines"}


def allowed_option(word: str) -> str | None:
    """The option as clang should get it, or None if it is dropped."""
    word = _ALIASES.get(word, word)
    if match := _FEATURE.fullmatch(word):
        return word if match[1] in _LANGUAGE_FEATURES else None
    if _MACHINE.fullmatch(word):
        return None if _NOT_MACHINE.match(word) else word
    return word if _PLAIN.fullmatch(word) or _SANITIZER.fullmatch(word) else None


@lru_cache(maxsize=1024)
def settle(options: tuple[str, ...], language: str) -> tuple[str, ...]:
    """Drops the options that a later one overrides, or that belong to the other language."""
    last: dict[str, str] = {}
    for option in options:
        if _suits(option, language):
            subject = _subject(option)
            last.pop(subject, None)
            last[subject] = option
    return tuple(option for option in last.values() if option != "-O0")


def value_of(options: Iterable[str], prefix: str) -> str:
    """What follows the prefix in the last option that has it."""
    return next((option.removeprefix(prefix) for option in reversed([*options]) if option.startswith(prefix)), "")


def _suits(option: str, language: str) -> bool:
    if option.startswith(("-std=", "-stdlib=", "-nostdinc++")):
        return ("++" in option) == (language == "c++")
    return True


def _subject(option: str) -> str:
    if option.startswith("-O"):
        return "-O"
    if option.startswith(("-std=", "-stdlib=", "--target=", "--sysroot=")):
        return option.partition("=")[0]
    if match := _FEATURE.fullmatch(option):
        return match[1]
    return option
