"""Asks a compiler where its system headers are, when that is safe."""

import os
import re
from collections.abc import Sequence
from functools import cache, lru_cache

from msgspec import Struct

from xrefd.index.commands.compiler import Compiler
from xrefd.index.commands.disk import Disk
from xrefd.index.commands.options import value_of
from xrefd.index.commands.root import find_repository, home_folder, is_within

TIMEOUT_SECONDS = 5.0

_NATIVE = re.compile(r"(?:/usr)?/bin/(?:cc|gcc|c\+\+|g\+\+|clang|clang\+\+)")
_HARMLESS = re.compile(
    r"(?:--target|-stdlib|-march|-mcpu|-mabi|-mfpu|-mfloat-abi|-mmcu)=[\w.+-]+|-m(?:32|64|x32|thumb|arm)|-nostdinc\+\+"
)
_ROOT_OPTIONS = ("--sysroot=", "-isysroot", "--gcc-toolchain=", "--gcc-install-dir=")
_BUILTIN = re.compile(r"/(?:gcc(?:-cross)?/[^/]+|clang)/\d[^/]*/include(?:-fixed)?$")
_SEARCH_LIST = re.compile(r"^#include <\.\.\.> search starts here:\n(.*?)^End of search list", re.DOTALL | re.MULTILINE)
_TARGET = re.compile(r"^Target: (\w[\w.-]*)$", re.MULTILINE)
_FRAMEWORK = " (framework directory)"


class SystemHeaders(Struct, frozen=True):
    """What to add to a command so that libclang searches as its compiler does."""

    target: str = ""
    options: tuple[str, ...] = ()
    search: tuple[tuple[str, str], ...] = ()


def is_builtin_folder(folder: str) -> bool:
    """Whether this holds a compiler's own stddef.h and intrinsics, which only that compiler can parse."""
    return bool(_BUILTIN.search(folder))


class Toolchains:
    """The compilers of one workspace."""

    def __init__(self, roots: Sequence[str], disk: Disk) -> None:
        self.silent: dict[str, None] = {}  # the programs that were asked and gave no answer
        self.headers = cache(self._headers)
        self._disk = disk
        self._locate = cache(self._find_program)
        # A repository supplies its files even if only a part of it is open. A home folder under git is no such thing.
        repositories = {find_repository(root) for root in roots} - {home_folder()}
        self._workspace = [*roots, *filter(None, repositories)]

    def _headers(self, compiler: Compiler, directory: str, language: str, options: tuple[str, ...]) -> SystemHeaders:
        if not compiler.known or compiler.msvc or "-nostdinc" in options or "-nostdlibinc" in options:
            return SystemHeaders()
        program = self._locate(compiler.program, directory if os.sep in compiler.program else "")
        folders = {prefix: folder for prefix in _ROOT_OPTIONS if (folder := value_of(options, prefix))}
        # A compiler may read specs or configuration from these folders.
        if not program or any(map(self._is_supplied, folders.values())):
            return SystemHeaders()
        flags = (*filter(_HARMLESS.fullmatch, options), *(prefix + folder for prefix, folder in folders.items()))
        answer = _ask(program, os.stat(program).st_mtime_ns, language, flags)
        if answer is None:
            self.silent[program] = None
        return answer or SystemHeaders()

    def _find_program(self, name: str, directory: str) -> str | None:
        """The compiler's path, if we may run it and libclang would not find its headers unaided."""
        folders = [directory] if directory else filter(os.path.isabs, os.get_exec_path())
        for folder in folders:
            # The last symlink stays, because ccache and clang act on the name that they are called by.
            path = self._disk.place(folder, name)
            if _NATIVE.fullmatch(path) and os.path.exists(path):
                return None
            if self._disk.has(path) and os.access(path, os.X_OK):
                return None if self._is_supplied(path) or self._is_supplied(os.path.realpath(path)) else path
        return None

    def _is_supplied(self, path: str) -> bool:
        return any(is_within(path, folder) for folder in self._workspace)


@lru_cache(maxsize=256)
def _ask(program: str, _modified: int, language: str, flags: tuple[str, ...]) -> SystemHeaders | None:
    import subprocess  # Slow to import, and most builds never need it.

    try:
        result = subprocess.run(
            [program, *flags, "-E", "-v", "-x", language, "-"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd=os.path.dirname(program),
            env=os.environ | {"LC_ALL": "C"},
            timeout=TIMEOUT_SECONDS,
            encoding="utf-8",
            errors="replace",
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return _read_answer(result.stderr)


def _read_answer(text: str) -> SystemHeaders | None:
    if not (listing := _SEARCH_LIST.search(text)):
        return None
    options, search = ["-nostdlibinc"], []
    # libclang's builtin folder comes between -isystem and -idirafter, so it takes the place of the compiler's own.
    flag = "-isystem"
    for line in filter(os.path.isabs, map(str.strip, listing[1].splitlines())):
        folder = os.path.realpath(line.removesuffix(_FRAMEWORK))
        if line.endswith(_FRAMEWORK):
            options.append("-iframework" + folder)
        elif is_builtin_folder(folder):
            flag = "-idirafter"
        else:
            search.append((flag, folder))
    target = _TARGET.search(text)
    return SystemHeaders(target[1] if target else "", tuple(options), tuple(search))
