"""Turns compiler runs into commands, under the settings of one workspace folder."""

import os
from functools import cache

from xrefd.index.commands.command import Command
from xrefd.index.commands.compiler import Compiler
from xrefd.index.commands.config import exclusion_test, read_config
from xrefd.index.commands.disk import Disk
from xrefd.index.commands.flags import FlagReader, Flags
from xrefd.index.commands.languages import language_of
from xrefd.index.commands.options import settle, value_of
from xrefd.index.commands.system import Toolchains, is_builtin_folder

Search = tuple[tuple[str, str], ...]


class Project:
    """A workspace folder and its .xrefd.toml."""

    def __init__(self, root: str, disk: Disk, toolchains: Toolchains) -> None:
        self.root = root
        self.config = read_config(root, disk)
        self.excludes = exclusion_test(root, self.config)
        self._disk = disk
        self._toolchains = toolchains
        self._build_flags = FlagReader(disk, self.config.remove_flags)
        self._added_flags = FlagReader(disk)
        self._settle_search = cache(self._settled_search)

    def command(
        self, place: str, compiler: Compiler, arguments: list[str], directory: str, origin: str
    ) -> Command | None:
        """The command for the source entered at `place`, or None if it is neither C nor C++."""
        flags = Flags()
        self._build_flags.read(arguments, directory, flags)
        self._added_flags.read(self.config.add_flags, self.root, flags)
        language = language_of(place, flags.language, compiler.cxx)
        if language is None:
            return None
        file = self._disk.file(directory, place)
        if os.path.dirname(file) != os.path.dirname(place):
            # The compiler looks for "x.h" beside the symlink, not beside its target.
            flags.search.insert(0, ("-iquote", os.path.dirname(place)))
        options = settle(tuple(flags.options), language)
        system = self._toolchains.headers(compiler, directory, language, options)
        if target := compiler.target or system.target:
            options = (f"--target={target}", *options)
        options, search = self._settle_search(
            settle(options + system.options, language), system.search, (*flags.search,)
        )
        return Command(file, language, options, tuple(flags.macros), search, tuple(dict.fromkeys(flags.forced)), origin)

    def _settled_search(self, options: tuple[str, ...], system: Search, own: Search) -> tuple[tuple[str, ...], Search]:
        sysroot = value_of(options, "-isysroot") or value_of(options, "--sysroot=") or os.sep
        own = tuple((flag, self._under(sysroot, folder)) for flag, folder in own)
        if "-nostdinc" in options and any(is_builtin_folder(folder) for _, folder in own):
            # Kernels ask for the compiler's builtin headers and no others. libclang must use its own.
            options = tuple("-nostdlibinc" if option == "-nostdinc" else option for option in options)
            own = tuple(item for item in own if not is_builtin_folder(item[1]))
        last = [item for item in own if item[0] == "-idirafter"]
        first = [item for item in own if item[0] != "-idirafter"]
        return options, tuple(dict.fromkeys((*first, *system, *last)))

    def _under(self, sysroot: str, folder: str) -> str:
        return self._disk.folder(sysroot, folder[1:].lstrip("/")) if folder.startswith("=") else folder
