"""Reads compile_commands.json and compile_flags.txt."""

import codecs
import os
import re

import msgspec

from xrefd.index.commands.disk import Disk
from xrefd.index.commands.words import split_words
from xrefd.index.errors import UserError

# A drive letter, or cl itself: backslashes in such a command separate folders.
_WINDOWS_COMMAND = re.compile(r'\s*(?:\S*cache(?:\.exe)?\s+)?"?(?:[a-z]:[\\/]|\S*\.exe\b|cl\s)', re.IGNORECASE)


class Entry(msgspec.Struct):
    """One compiler run, as the build wrote it down."""

    file: str
    directory: str = "."
    arguments: list[str] | None = None
    command: str | None = None

    def words(self) -> list[str]:
        line = self.command or ""
        words = self.arguments or split_words(line, os.name == "nt" or bool(_WINDOWS_COMMAND.match(line)))
        if not words:
            raise UserError("it has neither `command` nor `arguments`")
        if "\0" in "".join((self.file, self.directory, *words)):
            raise UserError("it holds a NUL character")
        return words


_ENTRY = msgspec.json.Decoder(Entry)


def read_database(path: str, disk: Disk) -> list[msgspec.Raw]:
    """The entries, still encoded, so that one bad entry need not cost the others."""
    data = disk.read_bytes(path).removeprefix(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(data, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"{path}: not a compile database: {error}") from error


def decode_entry(raw: msgspec.Raw) -> Entry:
    try:
        return _ENTRY.decode(raw)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(str(error)) from error


def read_flags_file(path: str, disk: Disk) -> list[str]:
    """One word a line, unquoted."""
    return [word for line in disk.read_text(path).split("\n") if (word := line.strip())]
