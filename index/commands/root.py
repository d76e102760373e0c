"""Where projects keep their build files. Every command-line query imports this, so it imports only os."""

import os

CONFIG = ".xrefd.toml"
DATABASE = "compile_commands.json"
FLAGS_FILE = "compile_flags.txt"

_BUILD_NAMES = ("build", "_build", ".build", "builddir", "out")
_BUILD_PREFIXES = ("build-", "build_", "build.", "cmake-build-")
_REPOSITORY_MARKS = (".git", ".hg", ".svn", ".jj")
_PROJECT_MARKS = ("CMakeLists.txt", "meson.build", "configure", "Makefile")
_GENERATED_MARKS = ("CMakeCache.txt", "meson-info", "config.status")


def find_root(start: str) -> str:
    """The real path of the project that the folder `start` belongs to."""
    start = os.path.realpath(start)
    repository = find_repository(start)
    for folder in folders_above(start):
        # A stray ~/build says nothing about the repositories beside it.
        if repository and not is_within(folder, repository) and folder in (home_folder(), os.sep):
            break
        if _holds(folder, CONFIG):
            return folder
        if search_database(folder, []):
            return _owner(folder)
    return repository or next((folder for folder in folders_above(start) if _holds(folder, FLAGS_FILE)), start)


def find_repository(start: str) -> str | None:
    """The top of the version-controlled tree around `start`."""
    return next((folder for folder in folders_above(start) if _holds(folder, *_REPOSITORY_MARKS)), None)


def home_folder() -> str:
    return os.path.realpath(os.path.expanduser("~"))


def search_database(root: str, looked_at: list[str]) -> str | None:
    """The first database in the usual places. Each path that the answer depends on is added to `looked_at`."""
    if found := _first_database([root, os.path.join(root, "build")], looked_at):
        return found
    parents = [root]
    # build-debug, then build/debug, then out/build/debug.
    for depth in range(3):
        inner = [folder for parent in parents for folder in _subfolders(parent, looked_at)]
        parents = [folder for folder in inner if _is_build_folder(folder)]
        if found := _first_database(inner if depth else parents, looked_at):
            return found
    return None


def folders_above(folder: str) -> list[str]:
    """The folder itself, then its parents."""
    folders = [folder]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def _owner(folder: str) -> str:
    """The project that a folder with a database stands for: the folder itself, unless it is a build folder."""
    parent = os.path.dirname(folder)
    generated = _holds(folder, *_GENERATED_MARKS)
    if generated and _holds(parent, CONFIG) and not _holds(folder, "CMakeLists.txt"):
        return parent
    # This tells build/debug from a project that merely lies in a folder of that name, such as /build/zlib.
    is_project = _holds(folder, *_REPOSITORY_MARKS) or (not generated and _holds(folder, *_PROJECT_MARKS))
    if not is_project and _is_output(parent):
        folder = parent
    while _is_output(folder):
        folder = os.path.dirname(folder)
    return folder


def _is_output(folder: str) -> bool:
    return _is_build_folder(folder) and not _holds(folder, CONFIG, "CMakeLists.txt", *_REPOSITORY_MARKS)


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


def _holds(folder: str, *names: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in names)
