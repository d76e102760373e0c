"""Where libclang and its builtin headers are installed, told without loading them."""

import os
from functools import cache

from xrefd.index.errors import UserError
from xrefd.index.stamps import content_now

BUILTIN_PACKAGE, BUILTIN_FOLDER = "clang_tidy", "data/lib"


@cache
def package_folder(name: str) -> str:
    from importlib.util import find_spec  # slow to import

    spec = find_spec(name)
    if spec is None or not spec.submodule_search_locations:
        raise UserError(f"the Python package {name} is missing: install xrefd again")
    return os.path.realpath(spec.submodule_search_locations[0])


def library_path() -> str:
    if chosen := os.environ.get("XREFD_LIBCLANG"):
        return chosen
    folder = os.path.join(package_folder("clang"), "native")
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return next((os.path.join(folder, name) for name in names if name.startswith("libclang.")), "libclang")


@cache
def library_digest() -> int | None:
    """Another build of the library may resolve the same text differently."""
    return content_now(library_path())[0]
