"""Macros that a unit sets from outside its headers, and when two definitions mean the same."""

import re
from functools import lru_cache

from xrefd.index.model import encode
from xrefd.index.source import Macro, Source

_TOKEN = re.compile(rb'"[^"]*"|\w+|[^\s\\]')
_ATTRIBUTE_UNDERSCORES = re.compile(rb"^__([a-z_]+)__$")  # __cold__ is cold
_STRING = b'""'


@lru_cache(8)
def final_flags(macros: tuple[str, ...]) -> dict[bytes, str]:
    """For each name, the -D or -U that has the last word."""
    return {encode(re.split(r"[=(]", flag[2:], maxsplit=1)[0]): flag for flag in macros}


def flag_as_source(flag: str) -> Source:
    head, has_value, value = flag[2:].partition("=")
    line = f"#undef {head}" if flag.startswith("-U") else f"#define {head} {value if has_value else 1}"
    return Source("", encode(line))


@lru_cache(8)
def string_flags(macros: tuple[str, ...]) -> frozenset[bytes]:
    """The names that -D sets to a string literal."""
    return frozenset(name for name, flag in final_flags(macros).items() if re.fullmatch(r'[^=]*="[^"]*"', flag))


def meaning(source: Source, macro: Macro, strings: frozenset[bytes]) -> bytes:
    """The definition without the text of its string literals, which cannot change what any name refers to.

    Linux gives each unit its own KBUILD_MODNAME, and `#define pr_fmt(fmt) "ext4: " fmt`.
    """
    parameters = {name: b"$%d" % number for number, name in enumerate(macro.parameters or ())}
    tokens: list[bytes] = []
    for token in _TOKEN.findall(source.code, macro.body, macro.directive.end):
        token = _STRING if token[:1] == b'"' or token in strings else parameters.get(token, token)
        previous = tokens[-1] if tokens else b""
        # Beside a literal, a parameter can only be another literal.
        if previous == _STRING and (token == _STRING or token[:1] == b"$"):
            tokens.pop()
        if not (token == _STRING and previous[:1] == b"$"):
            tokens.append(token)
    head = b"" if macro.parameters is None else b"(%d)" % len(macro.parameters)
    if tokens[:1] == [b"__attribute__"]:
        tokens = [_ATTRIBUTE_UNDERSCORES.sub(rb"\1", token) for token in tokens]
    return b" ".join((head, *tokens))
