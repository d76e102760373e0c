"""Reads the files in tests/cases, and puts their questions to a server. tests/cases/README.md has the format."""

import json
import re
from collections import defaultdict
from typing import NamedTuple

from support.client import at, document

_MARK = re.compile(r"@(\w+):")
_ITEM = re.compile(r'(\w+)((?:[+-]\w+)*)(?:/(?:"(.*?)"|(\S*)))?')
_JUMPS = {"definition", "declaration", "typeDefinition", "implementation"}


class Hit(NamedTuple):
    place: tuple[str, int, int]  # URI, line, character
    name: str | None = None
    roles: frozenset[str] = frozenset()


def _hit(uri, span, name=None, roles=()):
    return Hit((uri, span["start"]["line"], span["start"]["character"]), name, frozenset(roles))


class Case:
    def __init__(self, path):
        self.prose, *parts = re.split(r"^=== (.+)\n", path.read_text("utf-8"), flags=re.MULTILINE)
        self.files = dict(zip(parts[::2], parts[1::2], strict=True))
        self.commands = self.files.pop("commands", "").strip().splitlines()
        self.expectations = [line for line in self.files.pop("expect").splitlines() if line.strip()]

    @property
    def unit_count(self):
        return len(self.commands) or sum(name.endswith((".c", ".cpp")) for name in self.files)

    def write(self, project):
        """Returns the places of each mark."""
        marks = defaultdict(list)
        for name, text in self.files.items():
            path = project.write(name, _MARK.sub("", text).encode())
            for number, line in enumerate(text.split("\n")):
                for mark in _MARK.finditer(line):
                    character = len(_MARK.sub("", line[: mark.start()]).encode("utf-16-le")) // 2
                    marks[mark[1]].append((path, number, character))
        project.compile(*self.commands)
        return dict(marks)


class Examiner:
    def __init__(self, project, client, marks):
        self._project, self._client, self._marks = project, client, marks

    def complaint(self, expectation):
        """What is wrong with the answer, if anything."""
        question, _, expected = (part.strip() for part in expectation.partition("->"))
        kind, *arguments = question.split()
        places = self._marks[arguments[0]] if arguments else [None]
        for place in places:
            if kind == "lens":
                answer = self._lens(place)
                is_right = answer == expected
            else:
                hits = self._ask(kind, place, arguments[1:])
                answer, is_right = " ".join(map(self._show, hits)), self._matches(hits, expected)
            if not is_right:
                return f"{expectation}\n    but got: {answer}"
        return None

    def _matches(self, hits, expected):
        left = list(hits)
        for item in _ITEM.finditer(expected):
            name, signed = item[3] if item[3] is not None else item[4], re.findall(r"([+-])(\w+)", item[2])
            for path, line, character in self._marks[item[1]]:
                here = (hit for hit in left if hit.place == (path.as_uri(), line, character))
                named = (hit for hit in here if name in (None, hit.name))
                hit = next((h for h in named if all((role in h.roles) == (s == "+") for s, role in signed)), None)
                if hit is None:
                    return False
                left.remove(hit)
        return not left

    def _show(self, hit):
        uri, line, character = hit.place
        marks = (mark for mark, places in self._marks.items() for p in places if (p[0].as_uri(), *p[1:]) == hit.place)
        label = next(marks, f"{uri.rpartition('/')[2]}:{line + 1}:{character + 1}")
        return label + "".join(f"+{role}" for role in sorted(hit.roles)) + (f"/{hit.name}" if hit.name else "")

    def _ask(self, kind, place, roles):
        if kind in ("uses", "occurrences"):
            found = self._client.references(*place, kind == "occurrences", roles=roles)
            return [_hit(r["uri"], r["range"], r.get("containerName", ""), r["roles"]) for r in found]
        if kind in _JUMPS:
            return [_hit(r["uri"], r["range"]) for r in self._client.request(f"textDocument/{kind}", at(*place))]
        if kind in ("callers", "callees"):
            return list(self._calls(kind, place))
        if kind in ("supertypes", "subtypes"):
            items = self._client.request("textDocument/prepareTypeHierarchy", at(*place))
            found = (other for item in items for other in self._client.request(f"typeHierarchy/{kind}", {"item": item}))
            return [_hit(other["uri"], other["selectionRange"], other["name"]) for other in found]
        return list(self._unused() if kind == "unused" else self._section(kind, place))

    def _calls(self, kind, place):
        method, end = ("incomingCalls", "from") if kind == "callers" else ("outgoingCalls", "to")
        for item in self._client.request("textDocument/prepareCallHierarchy", at(*place)):
            for call in self._client.request(f"callHierarchy/{method}", {"item": item}):
                uri, via = call.get("from", item)["uri"], ["via"] * ("(via " in call[end]["detail"])
                yield from (_hit(uri, span, call[end]["name"], via) for span in call["fromRanges"])

    def _section(self, kind, place):
        assert kind in ("unconfirmed", "derived", "overrides", "stored"), f"no such question: {kind}"
        for section in self._client.request("xrefd/references", at(*place))["sections"]:
            for file in section["files"] if section["kind"] == kind else ():
                for group in file["groups"]:
                    yield from (_hit(file["uri"], use["range"], group["name"], use["roles"]) for use in group["uses"])

    def _unused(self):
        for found in json.loads(self._project.run("unused", "--format", "json").stdout)["unused"]:
            place = (self._project / found["file"]).as_uri(), found["line"] - 1, found["column"] - 1
            yield Hit(place, found["name"], frozenset(["unconfirmed"] * found["unconfirmed"]))

    def _lens(self, place):
        lenses = self._client.request("textDocument/codeLens", document(place[0]))
        here = (lens for lens in lenses if lens["range"]["start"] == at(*place)["position"])
        return ", ".join(self._client.request("codeLens/resolve", lens)["command"]["title"] for lens in here)
