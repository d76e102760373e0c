"""Standard output, in colour if it is a terminal."""

import os
import sys

import msgspec

from xrefd.index.commands.root import is_within
from xrefd.server.text import printable

BOLD, DIM, PATH, FUNCTION, NUMBER, MATCH, BADGE = "1", "2", "1;35", "36", "32", "1;31", "33"


class Output:
    def __init__(self, root: str) -> None:
        self._root, self._here = root, os.getcwd()
        self._lines: list[str] = []
        self._has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def styled(self, style: str, text: str) -> str:
        """All that comes from the user's files goes through here, so that it cannot steer the terminal."""
        text = printable(text)
        return f"\x1b[{style}m{text}\x1b[0m" if self._has_colour and style and text else text

    def path(self, path: str) -> str:
        """As short as it can be, while a shell or an editor in this folder can still open it."""
        if is_within(path, self._here):
            return path[len(self._here) :].lstrip(os.sep)
        return os.path.relpath(path, self._here) if is_within(path, self._root) else path

    def line(self, text: str = "") -> None:
        self._lines.append(text)
        if len(self._lines) > 1000:
            self.flush()

    def json(self, value: object) -> None:
        self.line(msgspec.json.encode(value).decode())

    def note(self, text: str) -> None:
        self.flush()
        print(f"xrefd: {printable(text)}", file=sys.stderr)

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        sys.stdout.write("".join([line + "\n" for line in lines]))
        sys.stdout.flush()
