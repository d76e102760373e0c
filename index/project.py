"""A project: its folders, and its place in the user's cache."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from xrefd.index.anchors import Anchors
from xrefd.index.commands.root import CONFIG, DATABASE, search_database
from xrefd.index.errors import UserError
from xrefd.index.source import digest
from xrefd.index.store.database import unwritable

_ROOT_FILE = "root"
_DAYS_KEPT_UNUSED = 90


class Project(NamedTuple):
    roots: tuple[str, ...]  # real paths
    databases: tuple[str, ...]  # from -p
    cache: str
    anchors: Anchors


def open_project(roots: list[str], databases: list[str]) -> Project:
    roots = list(dict.fromkeys(map(os.path.realpath, roots)))
    databases = [os.path.abspath(database) for database in databases]
    # An editor with `-p build` and a terminal without it should share one index.
    identity = roots + ([] if _is_found_anyway(roots, databases) else databases)
    name = f"{os.path.basename(roots[0])[:40]}-{digest(os.fsencode(repr(identity))):016x}"
    anchors = Anchors(os.path.realpath(os.path.dirname(path) if os.path.isfile(path) else path) for path in identity)
    project = Project(tuple(roots), tuple(databases), os.path.join(cache_home(), name), anchors)
    prepare_cache(project)
    return project


def prepare_cache(project: Project) -> None:
    """Make the project's folder, for this user alone, and note that it is in use."""
    mark = os.path.join(project.cache, _ROOT_FILE)
    try:
        os.makedirs(os.path.dirname(project.cache), 0o700, exist_ok=True)
        os.makedirs(project.cache, 0o700, exist_ok=True)
        if os.lstat(project.cache).st_uid != os.geteuid():
            raise UserError(f"{project.cache} belongs to another user: set XREFD_CACHE_DIR to a folder of your own")
        os.chmod(project.cache, 0o700)
        # Not truncated, so that it needs no new space. Its time says when the index was last used.
        with open(os.open(mark, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(os.fsencode("\0".join(project.anchors.folders)))
    except OSError as error:
        raise unwritable(mark, error) from error


def _is_found_anyway(roots: list[str], databases: list[str]) -> bool:
    if len(roots) != 1 or len(databases) != 1 or os.path.exists(os.path.join(roots[0], CONFIG)):
        return False
    found = search_database(roots[0], [])
    given = {os.path.realpath(path) for path in (databases[0], os.path.join(databases[0], DATABASE))}
    return found is not None and os.path.realpath(found) in given


def cache_home() -> str:
    if chosen := os.environ.get("XREFD_CACHE_DIR"):
        return os.path.abspath(chosen)
    import platformdirs  # slow to import

    return platformdirs.user_cache_dir("xrefd")


def cached_projects() -> list[tuple[str, Anchors]]:
    """Each one's folder in the cache, the most recently used first."""
    home, found = cache_home(), []
    for name in os.listdir(home):
        # XREFD_CACHE_DIR may hold other things, so only a folder with our name and our mark counts.
        with suppress(OSError, ValueError), open(os.path.join(home, name, _ROOT_FILE), "rb") as mark:
            int(name[-16:], 16)
            if name[-17:-16] == "-" and (folders := os.fsdecode(mark.read())).startswith("/"):
                found.append((os.path.getmtime(mark.name), os.path.join(home, name), folders.split("\0")))
    return [(cache, Anchors(folders)) for _, cache, folders in sorted(found, reverse=True)]


def collect_abandoned_caches() -> None:
    """Remove the indexes of projects that are gone or long unused."""
    import shutil  # slow to import

    for cache, anchors in cached_projects():
        with suppress(OSError):
            is_old = time.time() - os.path.getmtime(os.path.join(cache, _ROOT_FILE)) > _DAYS_KEPT_UNUSED * 86400
            if is_old or not os.path.isdir(anchors.folders[0]):
                shutil.rmtree(cache)
