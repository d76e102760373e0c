"""Records for an editor's unsaved text, made by lining it up with the text that was last parsed."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from difflib import SequenceMatcher

from xrefd.index.source import Source, decode
from xrefd.index.store.moving import Position, move
from xrefd.index.store.record import Record, decode_record

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_MOST_COMPARED = 4000  # lines; difflib takes quadratic time, and the next parse will do better anyway


def _lines(source: Source) -> list[str]:
    """Editors differ in what they make of line ends, and of bytes that are not UTF-8."""
    return [_NOT_ASCII.sub("?", line) if not line.isascii() else line for line in map(decode, source.data.splitlines())]


def has_same_positions(a: Source, b: Source) -> bool:
    return a.data == b.data or _lines(a) == _lines(b)


def _common_length(a: list[str], b: list[str]) -> int:
    return next((number for number, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


class _Alignment:
    def __init__(self, old: list[str], new: list[str]) -> None:
        self._old, self._new = old, new
        head = _common_length(old, new)
        tail = _common_length(old[head:][::-1], new[head:][::-1])
        middle = old[head : len(old) - tail], new[head : len(new) - tail]
        self._blocks = [(0, head, 0, head)]  # old lines from and to, new lines from and to
        if max(map(len, middle)) <= _MOST_COMPARED:
            before, after = ([line.strip() for line in lines] for lines in middle)
            edits = SequenceMatcher(None, before, after).get_opcodes()
            self._blocks += [(head + a, head + b, head + c, head + d) for _, a, b, c, d in edits]
        else:
            self._blocks += _by_unique_lines(head, *middle)
        self._blocks.append((len(old) - tail, len(old) + 1, len(new) - tail, len(new) + 1))

    def _block(self, line: int) -> tuple[int, int, int, int]:
        return self._blocks[bisect_right(self._blocks, line, key=lambda block: block[0]) - 1]

    def start(self, line: int, column: int) -> Position | None:
        first, end, new_first, new_end = self._block(line)
        if line >= min(end, len(self._old)):
            return None
        same_place = [new_first + line - first] if end - first == new_end - new_first else []
        for candidate in same_place or range(new_first, min(new_end, new_first + 20)):
            moved = _column_in(self._old[line], self._new[candidate], column) if candidate < len(self._new) else None
            if moved is not None:
                return candidate, moved
        return None

    def nearest(self, line: int, column: int) -> Position:
        first, _, new_first, new_end = self._block(line)
        return self.start(line, column) or (max(min(new_first + line - first, new_end - 1), 0), column)


def _by_unique_lines(offset: int, old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    """Linear: each line goes to the next one with the same text, if that is near or the only one."""
    places: dict[str, list[int]] = {}
    for number, line in enumerate(new):
        places.setdefault(line, []).append(number)
    blocks, last = [], -1
    for number, line in enumerate(old):
        same = places.get(line, [])
        following = (
            same[bisect_right(same, last) :][:1]
            if len(same) < 64
            else [last + 1] * (new[last + 1 : last + 2] == [line])
        )
        if following and (following[0] - last < 3 or len(same) == 1):
            last = following[0]
            blocks.append((offset + number, offset + number + 1, offset + last, offset + last + 1))
    return blocks


def _column_in(old: str, new: str, column: int) -> int | None:
    """Where the word at `column` is in the edited line, if the edit left it and one side of it alone."""
    if old == new:
        return column
    word = re.compile(r"\w+|.?").match(old, column)
    end = word.end() if word else column
    indent = len(new) - len(new.lstrip()) - len(old) + len(old.lstrip())
    for shift in (indent, len(new) - len(old)):
        before = old[:end].lstrip() == new[: end + shift].lstrip()
        after = old[column:] == new[column + shift :]
        moved = re.compile(r"(?<!\w)\w+|\W").match(new, column + shift) if column + shift >= 0 else None
        if (before or after) and moved and moved.end() == end + shift:
            return column + shift
    return None


def follow_edits(records: Iterable[Record], parsed: Source, edited: Source) -> list[Record]:
    """Occurrences on text that is gone are left out."""
    from xrefd.index.store.packing import encode_record  # slow to import

    alignment = _Alignment(_lines(parsed), _lines(edited))
    moved = (move(record.unpack(), edited, alignment.start, alignment.nearest) for record in records)
    return [decode_record(encode_record(contents)) for contents in moved]
