"""What the steps of extraction share while they work on one parsed unit."""

from functools import cached_property

from xrefd.index.clang import cursors as c
from xrefd.index.clang.api import Cursor, lib
from xrefd.index.clang.draft import Draft
from xrefd.index.clang.events import Events, Node
from xrefd.index.clang.identity import Entities, Entity, as_plain
from xrefd.index.clang.inclusions import Inclusion, Inclusions
from xrefd.index.clang.names import Names

INSTANTIATED = -1
_COUNTER = frozenset({b"__COUNTER__"})


class Owners(dict[Node, int]):
    """For a declaration: the named function that it is or lies in, else 0; or INSTANTIATED, if nobody wrote it."""

    def __init__(self, events: Events) -> None:
        self._cursors = events.cursors
        # The indexer reports the declarations of no instantiation, apart from what is local to it.
        for _, canonical, cursor, around, _, inner in events.declared:
            if events.cursors[around][0] not in c.FUNCTIONS:
                self[canonical] = self[cursor[2]] = self[inner] = canonical if cursor[0] in c.FUNCTIONS else 0
        self[0] = 0

    def __missing__(self, node: Node) -> int:
        owner = self[node] = self.of(self._cursors[node])
        return owner

    def of(self, cursor: Cursor) -> int:
        kind, _, node, *_ = as_plain(cursor)
        if node not in self:
            if kind in c.NAMESPACES or kind == c.NULL:
                return 0
            is_instance = c.template_of(cursor) is not None
            self[node] = INSTANTIATED if is_instance else self.of(lib.clang_getCursorSemanticParent(cursor))
        return self[node]


class Unit:
    def __init__(self, handle: int, language: str, inclusions: Inclusions, events: Events, names: Names) -> None:
        self.handle = handle
        self.is_cpp = language == "c++"
        self.inclusions = inclusions
        self.events = events
        self.names = names
        self.entities = Entities(events, inclusions, lambda name: names.macros.reaches(name, _COUNTER))
        self.drafts: dict[Inclusion, Draft] = {}  # only for the inclusions that have to be extracted

    @cached_property
    def owners(self) -> Owners:
        return Owners(self.events)

    def is_instantiated(self, declaration: Node) -> bool:
        return self.is_cpp and self.owners[declaration] == INSTANTIATED

    def place(self, raw: int) -> tuple[Draft | None, int]:
        inclusion, offset = self.inclusions.locate(raw)
        return self.drafts.get(inclusion), offset

    def add(self, at: Cursor, entity: Entity, roles: int) -> None:
        """Record an occurrence at the cursor's location."""
        draft, offset = self.place(c.raw_location(at))
        if draft and entity.name:
            draft.add(offset, entity, roles)

    def link(self, at: Cursor, relation: int, subject: Entity, target: Entity) -> None:
        draft, _ = self.place(c.raw_location(at))
        if draft and subject.name and target.name:
            draft.links.add((relation, subject.symbol, target.symbol))

    def is_system(self, declaration: Cursor) -> bool:
        return bool(lib.clang_Location_isInSystemHeader(lib.clang_getCursorLocation(declaration)))
