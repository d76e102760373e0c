"""The macros and types that a unit has, in its layers and in its own files."""

from functools import cached_property

from xrefd.index.clang import cursors as c
from xrefd.index.clang.events import Events
from xrefd.index.clang.expansion import MacrosByName, MacroTable, macros_by_name
from xrefd.index.clang.sources import SourceCache
from xrefd.index.layers.layer import Trace
from xrefd.index.model import KIND_MASK, NAME_SHIFT, TYPES, Kind, name_hash
from xrefd.index.source import Source
from xrefd.index.store.record import decode_record

_KINDS = TYPES | {Kind.NAMESPACE, Kind.CONCEPT}
_CURSORS = c.CLASSES | {c.ENUM, c.TYPEDEF, c.TYPE_ALIAS, c.ALIAS_TEMPLATE, c.NAMESPACE, c.NAMESPACE_ALIAS, c.CONCEPT}


class LayerNames:
    def __init__(self, layer: Trace, sources: SourceCache) -> None:
        self._visits, self._sources = layer.visits, sources

    @cached_property
    def macros(self) -> MacrosByName:
        return macros_by_name(self._sources.on_disk(visit.path) for visit in self._visits)

    @cached_property
    def type_hashes(self) -> set[int]:
        symbols = (symbol for visit in self._visits for symbol in decode_record(visit.record).symbols)
        return {symbol >> NAME_SHIFT for symbol in symbols if symbol & KIND_MASK in _KINDS}


class Names:
    def __init__(self, layers: list[LayerNames], own: list[Source], events: Events) -> None:
        self._layers, self._events = layers, events
        self.macros = MacroTable(lambda: [*(layer.macros for layer in layers), macros_by_name(own)])

    @cached_property
    def _type_hashes(self) -> set[int]:
        cursors = (cursor for _, _, cursor, *_ in self._events.declared if cursor[0] in _CURSORS)
        return {name_hash(c.spelling(cursor)) for cursor in cursors}.union(
            *(layer.type_hashes for layer in self._layers)
        )

    def has_type(self, name: bytes) -> bool:
        """Or namespace, in any scope. Now and then it is true of another name."""
        return name_hash(name) in self._type_hashes or name.endswith(b"128_t")  # the compiler's own
