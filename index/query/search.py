"""Finds symbols by a part of their name."""

import re
from collections.abc import Iterator
from itertools import islice

from xrefd.index.model import Declaration, Kind, split_qualified
from xrefd.index.query.symbols import declarations_named
from xrefd.index.query.view import View
from xrefd.index.store.snapshot import RecordNumber, Snapshot

MOST_INEXACT = 100  # exact matches are never left out

_MOST_UNSORTED = 1 << 16


class Names:
    """Every declared name, as lines of one text with the shortest first. Names that have gone do no harm."""

    def __init__(self) -> None:
        self._last: RecordNumber = 0
        self._text = self._folded = b"\n"
        self._sorted_size = 1

    def catch_up(self, index: Snapshot) -> None:
        found: set[bytes] = set()
        for number, record in index.all_records(self._last):
            self._last = max(self._last, number)
            found.update([name.rpartition(b"::")[2] for name in bytes(record.names).split(b"\n")])
        found.discard(b"")
        recent = self._text[self._sorted_size :].split()
        if len(found) + len(recent) > _MOST_UNSORTED or self._sorted_size == 1:
            found.update(self._text.split(b"\n")[1:-1])
            self._text = b"\n" + b"".join([name + b"\n" for name in sorted(sorted(found), key=len)])
            self._sorted_size = len(self._text)
        elif new := found.difference(recent):
            self._text += b"".join([name + b"\n" for name in new])
        else:
            return
        self._folded = self._text.lower()

    def matching(self, query: str) -> Iterator[str]:
        """Best first: the same name, then names that start with it, contain it, or have its letters in order."""
        word, seen = re.escape(query.encode().lower()), set()
        letters = [re.escape(bytes([letter])) for letter in query.encode().lower()]
        in_order = b"".join([*letters[:1], *(b"[^\\n%s]*+%s" % (letter, letter) for letter in letters[1:])])
        for pattern in (b"\n%s(?=\n)" % word, b"\n" + word, word, in_order):
            for match in re.finditer(pattern, self._folded) if word else ():
                start = self._text.rfind(b"\n", 0, match.end()) + 1
                name = self._text[start : self._text.find(b"\n", start)].decode(errors="replace")
                if name not in seen:
                    seen.add(name)
                    yield name

    def resembling(self, name: str) -> list[str]:
        import difflib  # slow to import

        lines = re.findall(rb"\n([^\n]{%d,%d})(?=\n)" % (max(len(name) - 2, 1), len(name) + 2), self._text)
        edges = name.encode().lower()[:2], name.encode().lower()[-2:]
        near = [
            line.decode(errors="replace")
            for line in lines
            if edges[0] == line[:2].lower() or edges[1] == line[-2:].lower()
        ]
        return difflib.get_close_matches(name, near, 5, 0.75)


def search(view: View, names: Names, query: str) -> list[Declaration]:
    """Each symbol's definitions, or else one declaration."""
    names.catch_up(view.index)
    qualifier, name = split_qualified(query.strip())
    found = _places(view, name, qualifier)
    # Where the qualifier rules out nearly everything, stop all the same.
    others = (other for other in islice(names.matching(name), 20 * MOST_INEXACT) if other != name)
    return found + list(islice((place for other in others for place in _places(view, other, qualifier)), MOST_INEXACT))


def _places(view: View, name: str, qualifier: str) -> list[Declaration]:
    named = [d for d in declarations_named(view, name) if qualifier.lower().strip(":") in d.owner.lower()]
    defined = {d.symbol for d in named if d.is_definition and d.kind != Kind.NAMESPACE}
    first = {declaration.symbol: declaration for declaration in sorted(named, key=_place, reverse=True)}
    shown = [d for d in named if (d.is_definition if d.symbol in defined else d is first[d.symbol])]
    return sorted({_place(declaration): declaration for declaration in shown}.values(), key=_place)


def _place(declaration: Declaration) -> tuple[object, ...]:
    return declaration.path.startswith("/usr/"), declaration.path, declaration.name_span, declaration.qualified


def suggestions(view: View, query: str) -> list[str]:
    """Names that the user may have meant."""
    names, name = Names(), split_qualified(query)[1]
    names.catch_up(view.index)
    same = sorted({declaration.qualified for declaration in declarations_named(view, name)})
    matching = list(islice(names.matching(name), 5))
    # Some name or other has the letters of any short word in order, so those come only as a last resort.
    near = (
        dict.fromkeys([*names.resembling(name), *(each for each in matching if name.lower() in each.lower())])
        or matching
    )
    return (same or [other for other in near if declarations_named(view, other)])[:5]
