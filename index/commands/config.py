"""Reads .xrefd.toml."""

import os
import re
from collections.abc import Callable

import msgspec

from xrefd.index.commands.disk import Disk
from xrefd.index.commands.root import CONFIG
from xrefd.index.errors import UserError


class Config(msgspec.Struct, frozen=True):
    """The file's keys. Paths are relative to the folder that holds it."""

    databases: tuple[str, ...] = ()  # ("build/debug", "firmware/compile_commands.json")
    add_flags: tuple[str, ...] = ()  # ("-DTESTING", "-isystem", "vendor")
    remove_flags: tuple[str, ...] = ()  # ("-march=*",)
    exclude: tuple[str, ...] = ()  # ("third_party/", "*.pb.cc"), as in .gitignore


def read_config(root: str, disk: Disk) -> Config:
    path = os.path.join(root, CONFIG)
    if not disk.has(path):
        return Config()
    import tomllib  # Slow to import, and most projects have no such file.

    try:
        table = tomllib.loads(disk.read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path}: not valid TOML: {error}") from error
    for key, value in table.items():
        if key not in Config.__struct_fields__:
            raise UserError(f"{path}: unknown key {key!r}; the keys are {', '.join(Config.__struct_fields__)}")
        if not isinstance(value, list) or not all(isinstance(item, str) and "\0" not in item for item in value):
            raise UserError(f"{path}: {key!r} must be a list of strings")
    return msgspec.convert(table, Config)


def exclusion_test(root: str, config: Config) -> Callable[[str], bool]:
    """Tells whether `exclude` covers an absolute path. A folder's path must end in a slash."""
    if not config.exclude:
        return lambda _path: False
    from pathspec import GitIgnoreSpec  # Slow to import.

    try:
        # To git, "./vendor" would match nothing.
        patterns = GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", pattern) for pattern in config.exclude)
    except (ValueError, re.error) as error:
        raise UserError(f"{os.path.join(root, CONFIG)}: 'exclude' has a bad pattern: {error}") from error
    prefix = os.path.join(root, "")
    return lambda path: path.startswith(prefix) and patterns.match_file(path.removeprefix(prefix))
