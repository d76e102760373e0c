"""What the rest of the index knows about a build."""

from msgspec import Struct


class Command(Struct, frozen=True, array_like=True):
    """One way of compiling one source file, reduced to what decides the meaning of its text.

    Every path is absolute and free of symlinks, so the working directory does not matter.
    """

    file: str
    language: str  # "c" or "c++", as for -x
    options: tuple[str, ...] = ()  # ("-std=c++17", "-fno-rtti", "--target=arm-none-eabi"): one word each
    macros: tuple[str, ...] = ()  # ("-DLEVEL=2", "-UNDEBUG"), in the build's order
    search: tuple[tuple[str, str], ...] = ()  # (("-I", "/src/include"),); also -iquote, -isystem and -idirafter
    forced: tuple[tuple[str, str], ...] = ()  # (("-include", "/src/config.h"),); also -imacros
    origin: str = ""  # where the flags came from, for `xrefd status`: the database's path


class Build(Struct):
    """All of a project's commands."""

    commands: list[Command]
    inputs: list[str]  # files and folders, present or not, whose change could give other commands
    notes: list[str]  # what the user should be told once, a sentence each
