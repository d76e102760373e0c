"""Which language a file is in."""

import os

_SOURCES = {".c": "c"} | dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".cp", ".C", ".CC", ".CPP", ".CXX"), "c++")
_CXX_HEADERS = (".hh", ".hpp", ".hxx", ".h++", ".H", ".ipp", ".tpp", ".tcc", ".inl", ".cppm", ".ixx")
_SUFFIXES = _SOURCES | {".h": "c", ".i": "c", ".ii": "c++"} | dict.fromkeys(_CXX_HEADERS, "c++")
_NAMES = {
    "c": "c",
    "c-header": "c",
    "cpp-output": "c",
    "c++": "c++",
    "c++-header": "c++",
    "c++-module": "c++",
    "c++-cpp-output": "c++",
}


def language_of(path: str, stated: str = "", cxx_driver: bool = False) -> str | None:
    """The language a compiler reads `path` in, given the value of -x; None if it is neither C nor C++."""
    if stated and stated != "none":
        return _NAMES.get(stated)
    language = _SUFFIXES.get(_suffix(path))
    return "c++" if language and cxx_driver else language


def is_source(path: str) -> bool:
    return _suffix(path) in _SOURCES


def is_header(path: str) -> bool:
    return _suffix(path) in (".h", *_CXX_HEADERS)


def settled_language(path: str) -> str | None:
    """The language, if the name leaves no doubt: a .h file may be either."""
    return None if _suffix(path) == ".h" else language_of(path)


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1]
