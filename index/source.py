"""A file's bytes, and what can be read from them without a compiler."""

import os
import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property, partial, wraps
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

from xxhash import xxh3_64_intdigest

T = TypeVar("T")

BOM = b"\xef\xbb\xbf"
IDENTIFIER = re.compile(rb"(?<![\w$\x80-\xff])[A-Za-z_$\x80-\xff][\w$\x80-\xff]*")
CONDITIONALS = frozenset({b"if", b"ifdef", b"ifndef", b"elif", b"elifdef", b"elifndef"})
INCLUDES = frozenset({b"include", b"include_next", b"import"})
KEYWORDS = frozenset(
    b"""auto break case catch char class const const_cast constexpr continue decltype default define defined delete do
    double dynamic_cast elif else endif enum explicit extern false float for friend goto if ifdef ifndef include inline
    int long namespace new noexcept nullptr operator private protected public register reinterpret_cast return short
    signed sizeof static static_cast struct switch template this throw true try typedef typename typeof undef union
    unsigned using virtual void volatile while __VA_ARGS__ __attribute__ __typeof__""".split()
)

_COMMENT_OR_LITERAL = re.compile(
    rb"""/(?: /(?:[^\r\n\\]++|\\\r?\n?)*+ | \*(?:[^*]++|\*(?!/))*+(?:\*/)? )
       | "(?: (?<=R")([^\s()\\]{0,16})\(.*?\)\1" | (?:[^"\\\r\n]++|\\\r?.)*+" )
       | '(?<![0-9A-Fa-f]')(?:[^'\\\r\n]|\\.){1,10}'  # the lookbehind spares 1'000""",
    re.VERBOSE | re.DOTALL,
)
# Outside comments and literals, a # can only start a directive or stand inside one.
_DIRECTIVE = re.compile(rb"#[ \t]*(\w*)((?:[^\r\n\\]++|\\[ \t]*\r?\n?)*+)")
_MACRO_HEAD = re.compile(rb"[\s\\]*([\w$\x80-\xff]+)(?:\(([^)]*)\))?")
SPACING = b" \t\r\n\f\v\\"
_WORD_BYTES = bytes(b if chr(b).isalnum() or b in b"_$" or b > 127 else 32 for b in range(256))


class Directive(NamedTuple):
    keyword: bytes  # b"ifdef"
    start: int  # at the #
    body: int  # after the keyword
    end: int


_as_directive = partial(tuple.__new__, Directive)  # twice as quick as the constructor
_shared = {word: word for word in (*CONDITIONALS, *INCLUDES, b"define", b"undef", b"else", b"endif")}.get


class Macro(NamedTuple):
    name: bytes
    offset: int  # of the name
    parameters: tuple[bytes, ...] | None  # None if it is not function-like
    body: int
    directive: Directive


def digest(data: bytes) -> int:
    return xxh3_64_intdigest(data)


def words(code: bytes) -> set[bytes]:
    """The distinct identifiers and numbers: several times quicker than a regular expression."""
    return set(code.translate(_WORD_BYTES).split())


def macro_words(parameters: tuple[bytes, ...] | None, body: bytes) -> tuple[bytes, ...]:
    """Without its parameters."""
    return tuple(words(body).difference(parameters or ()))


def decode(data: bytes) -> str:
    """Text as editors count it: a byte that is not UTF-8 is one character."""
    return data.decode("utf-8-sig", "surrogateescape")


class Source:
    def __init__(self, path: str, data: bytes, portable_path: str = "") -> None:
        self.path = path
        self.portable_path = portable_path  # only needed to make symbols
        self.data = data
        self._body_words: dict[int, tuple[bytes, ...]] = {}
        self.scans: dict[object, Any] = {}  # see `once_per_source`

    @classmethod
    def read(cls, path: str) -> "Source":
        with open(path, "rb") as file:
            return cls(path, file.read())

    @cached_property
    def digest(self) -> int:
        return digest(self.data)

    @cached_property
    def line_starts(self) -> "array[int]":
        """The offset of each line, then the file's size."""
        return array("q", accumulate(map(len, self.data.splitlines(keepends=True)), initial=0))

    @cached_property
    def is_ascii(self) -> bool:
        return self.data.isascii()

    @cached_property
    def lines_not_ascii(self) -> dict[int, bytes]:
        lines = [] if self.is_ascii else self.data.splitlines()
        return {number: line for number, line in enumerate(lines) if not line.isascii()}

    @cached_property
    def wide_lines(self) -> dict[int, bytes]:
        """The lines on which bytes and characters differ, apart from those that are only a comment."""
        if self.is_ascii:
            return {}
        starts, lines = self.line_starts, self.lines_not_ascii.items()
        return {number: line for number, line in lines if not self.code[starts[number] : starts[number + 1]].isspace()}

    @cached_property
    def _code_and_literals(self) -> tuple[bytes, int]:
        literals = []

        def blank(match: re.Match[bytes]) -> bytes:
            found = match[0]
            if found[0] == 47:  # a slash
                return b" " * len(found)
            literals.append(found)
            return b'"' + b" " * (len(found) - 2) + b'"'

        data = b"   " + self.data[3:] if self.data.startswith(BOM) else self.data
        return _COMMENT_OR_LITERAL.sub(blank, data), digest(b"".join(literals))

    @cached_property
    def code(self) -> bytes:
        """The bytes with comments and the insides of literals turned to spaces, so that offsets still hold."""
        return self._code_and_literals[0]

    @cached_property
    def code_digest(self) -> int:
        """The same for two texts that differ only in comments and spacing."""
        return digest(self.code.translate(None, SPACING)) ^ self._code_and_literals[1]

    @cached_property
    def directives(self) -> list[Directive]:
        return [_as_directive((_shared(m[1], m[1]), m.start(), *m.span(2))) for m in _DIRECTIVE.finditer(self.code)]

    @cached_property
    def macros(self) -> dict[int, Macro]:
        """Every #define, active or not, by the offset of its name."""
        found = {}
        for directive in self.directives:
            if directive.keyword == b"define" and (head := _MACRO_HEAD.match(self.code, directive.body, directive.end)):
                parameters = None if head[2] is None else tuple(IDENTIFIER.findall(head[2]))
                found[head.start(1)] = Macro(head[1], head.start(1), parameters, head.end(), directive)
        return found

    def body_of(self, macro: Macro) -> bytes:
        return self.code[macro.body : macro.directive.end]

    def body_words(self, macro: Macro) -> tuple[bytes, ...]:
        if macro.offset not in self._body_words:
            self._body_words[macro.offset] = macro_words(macro.parameters, self.body_of(macro))
        return self._body_words[macro.offset]

    @cached_property
    def later_line_starts(self) -> Sequence[int]:
        """Without the first line, and without the end of the file unless a line starts there."""
        return memoryview(self.line_starts)[1 : None if self.data.endswith((b"\n", b"\r")) else -1]

    def line_at(self, offset: int) -> int:
        return bisect_right(self.later_line_starts, offset)

    def line(self, number: int) -> str:
        bounds = self.line_starts[number : number + 2]
        return decode(self.data[bounds[0] : bounds[1]]).rstrip("\r\n") if len(bounds) == 2 else ""

    def position(self, offset: int) -> tuple[int, int]:
        """The line, and the column in characters."""
        line = self.line_at(offset)
        start = self.line_starts[line]
        return line, offset - start if self.is_ascii else len(decode(self.data[start:offset]))

    def offset(self, line: int, column: int) -> int:
        start = self.line_starts[min(line, len(self.line_starts) - 1)]
        if line == 0 and self.data.startswith(BOM):
            start = len(BOM)
        return start + len(self.line(line)[:column].encode(errors="surrogateescape"))

    @cached_property
    def _ranks(self) -> list[int]:
        code = self.code
        blocks = (code[start : start + 256] for start in range(0, len(code), 256))
        return list(accumulate((len(block.translate(None, SPACING)) for block in blocks), initial=0))

    def rank(self, offset: int) -> int:
        """How many bytes of code precede `offset`. Unlike the offset, it survives edits to comments and spacing."""
        return self._ranks[offset >> 8] + len(self.code[offset & ~255 : offset].translate(None, SPACING))

    def place_identity(self, offset: int) -> bytes:
        """For a symbol that is known only by where it is declared."""
        return b"%s:%d" % (os.fsencode(self.portable_path), self.rank(offset))


def once_per_source(scan: Callable[[Source], T]) -> Callable[[Source], T]:
    """Keeps the result for as long as the text is kept."""

    @wraps(scan)
    def remembered(source: Source) -> T:
        if scan not in source.scans:
            source.scans[scan] = scan(source)
        return source.scans[scan]  # type: ignore[no-any-return]

    return remembered
