"""Source text and file names, made safe to show."""

import re

# Bytes that are not UTF-8, control characters, and those that reorder a line.
_UNSHOWABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(line: str) -> str:
    """One character for each, so that columns still hold."""
    return line if line.isascii() and line.isprintable() else _UNSHOWABLE.sub("\ufffd", line)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
