"""What a worker is asked, and what it answers."""

from typing import TypeAlias

from msgspec import Struct

from xrefd.index.commands.command import Command
from xrefd.index.layers.layer import Layer, Plan
from xrefd.index.store.entries import Part, UnitEntry

BOARD = "board"  # in the scratch folder: see xrefd.index.board
# After a preamble's name. Sketches have layers of the #include lines that it could not take, and of those in mid-file.
REST, LATER = "-rest", "-later"


class PlanJob(Struct, tag=True):
    commands: list[Command]
    always: bool


class LayerJob(Struct, tag=True):
    layer: Layer
    name: str  # its files in the scratch folder are this with various suffixes
    beneath: list[str]


class PreambleJob(Struct, tag=True):
    """Build a layer of one open file's first includes."""

    command: Command
    name: str


class WarmJob(Struct, tag=True):
    """Get ready for a save of the unit."""

    command: Command
    layers: list[str]


class UnitJob(Struct, tag=True):
    command: Command
    layers: list[str]
    unsaved: dict[str, bytes] = {}
    may_refuse: bool = False  # answer Refused, rather than parse most headers again


class SketchJob(Struct, tag=True):
    """Make the records of a source that was just saved, without parsing all of it."""

    command: Command
    preamble: str


class FailureJob(Struct, tag=True):
    """Guess the inputs of a unit that killed its worker, so that it is tried again when one of them changes."""

    command: Command
    failure: str


class MoveJob(Struct, tag=True):
    """Carry a header's records over to its new text, if only comments or spacing differ."""

    path: str
    records: list[bytes]


Job: TypeAlias = PlanJob | LayerJob | PreambleJob | WarmJob | UnitJob | SketchJob | FailureJob | MoveJob


class Planned(Struct, tag=True):
    plan: Plan


class Parts(Struct, tag=True):
    """The records of a layer, or of a moved or sketched file."""

    parts: list[Part]


class Indexed(Struct, tag=True):
    entry: UnitEntry  # `entry.layers` says how many of the layers offered were used
    parts: list[Part]  # not counting those of the layers
    started_ns: int
    layers_outdated: bool = False
    replaced: set[int] = set()  # the keys of the layers' records that `parts` has in another variant


class Refused(Struct, tag=True):
    """The layers do not suit the unit. Others that are refused alike may be able to share new ones."""

    reason: str
    needed_first: list[str]  # system headers


class Failed(Struct, tag=True):
    reason: str
    is_fatal: bool = False  # no other job will do better


Result: TypeAlias = Planned | Parts | Indexed | Refused | Failed
