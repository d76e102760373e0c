"""Where projects keep their build files. Every command-line query imports this, so it imports only os."""

import os

CONFIG = ".xrefd.toml"
DATABASE = "compile_commands.json"
FLAGS_FILE = "compile_flags.txt"

_BUILD_NAMES = ("build", "_build", ".build", "builddir", "out")
_BUILD_PREFIXES = ("build-", "build_", "build.", "cmake-build-")
_REPOSITORY_MARKS = (".git", ".hg", ".svn", ".jj")


def find_root(start: str) -> str:
    """The real path of the project that the folder `start` belongs to."""
    start = os.path.realpath(start)
    repository = find_repository(start)
    for folder in folders_above(start):
        if _holds(folder, CONFIG):
            return folder
        if search_database(folder, []):
            return _owner(folder, repository)
        # A database further up describes some other project, such as a stray ~/build.
        if folder == repository:
            break
    return repository or next((folder for folder in folders_above(start) if _holds(folder, FLAGS_FILE)), start)


def find_repository(start: str) -> str | None:
    """The top of the version-controlled tree around `start`."""
    for folder in folders_above(start):
        if any(_holds(folder, mark) for mark in _REPOSITORY_MARKS):
            return folder
    return None


def search_database(root: str, looked_at: list[str]) -> str | None:
    """The first database in the usual places. Each path that the answer depends on is added to `looked_at`."""
    if found := _first_database([root, os.path.join(root, "build")], looked_at):
        return found
    builds = [folder for folder in _subfolders(root, looked_at) if _is_build_folder(folder)]
    if found := _first_database(builds, looked_at):
        return found
    return _first_database([inner for folder in builds for inner in _subfolders(folder, looked_at)], looked_at)


def folders_above(folder: str) -> list[str]:
    """The folder itself, then its parents."""
    folders = [folder]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def _owner(folder: str, repository: str | None) -> str:
    """The project that a folder with a database stands for: its parent, if the folder is a build folder."""
    for candidate in folders_above(folder)[:2]:
        if candidate == repository or _holds(candidate, CONFIG):
            return candidate
        if _is_build_folder(candidate) and not _holds_project(folder):
            return os.path.dirname(candidate)
    return folder


def _holds_project(folder: str) -> bool:
    """Tells a project that merely lies in a folder called build, as in /build/zlib, from build/debug."""
    generated = _holds(folder, "CMakeCache.txt") or _holds(folder, "meson-info")
    return not generated and any(_holds(folder, name) for name in ("CMakeLists.txt", "meson.build", "configure"))


def _first_database(folders: list[str], looked_at: list[str]) -> str | None:
    for folder in folders:
        looked_at.append(path := os.path.join(folder, DATABASE))
        if os.path.isfile(path):
            return path
    return None


def _subfolders(folder: str, looked_at: list[str]) -> list[str]:
    looked_at.append(folder)
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.path for entry in entries if not entry.is_file(follow_symlinks=False))
    except OSError:
        return []


def _is_build_folder(folder: str) -> bool:
    name = os.path.basename(folder).lower()
    return name in _BUILD_NAMES or name.startswith(_BUILD_PREFIXES)


def _holds(folder: str, name: str) -> bool:
    return os.path.exists(os.path.join(folder, name))
