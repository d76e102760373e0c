"""Works through a set of stale units: plans their layers, builds each when it is needed, and removes it after."""

import heapq
import os
from collections.abc import Callable
from functools import partial

from xrefd.index.commands.command import Command
from xrefd.index.layers.layer import Layer, Plan
from xrefd.index.store.entries import Part, UnitKey
from xrefd.index.update.pool import Pool
from xrefd.index.update.scratch import Scratch
from xrefd.index.worker.jobs import LayerJob, Parts, PlanJob, Planned, Result

_MOST_SCRATCH_BYTES = 2 << 30


class Built:
    """A layer that exists in the scratch folder."""

    def __init__(self, name: str, parts: list[Part]) -> None:
        self.name = name
        self.parts = parts


class _Node:
    def __init__(self, layer: Layer | None, parent: "_Node | None") -> None:
        self.layer, self.parent = layer, parent
        self.children: list[_Node] = []
        self.units: list[UnitKey] = []
        self.order = 0
        self.unfinished = 0  # units at or below it
        self.chain: list[Built] = []  # the layers that its units are parsed on
        self.built: Built | None = None


class Batch:
    def __init__(self, commands: dict[UnitKey, Command], pool: Pool, scratch: Scratch, policy: str) -> None:
        self._pool, self._scratch = pool, scratch
        self._keys = list(commands)
        self._sizes = {key: _size(command.file) for key, command in commands.items()}
        self._ready: list[tuple[tuple[int, int], int, _Node, UnitKey | None]] = []
        self._count = 0
        self._scratch_bytes: dict[str, int] = {}
        self._running = 0
        self._abandoned = False
        self.includers: dict[str, UnitKey] | None = None  # for each header, once the plan is there
        if policy == "never" or len(commands) < (2 if policy == "always" else 4):
            self._start(Plan([], [None] * len(commands), {}))
        else:
            self._running += 1
            pool.submit(PlanJob(list(commands.values()), policy == "always"), self._on_plan)

    @property
    def is_done(self) -> bool:
        return not self._ready and not self._running

    def _on_plan(self, result: Result) -> None:
        self._running -= 1
        self._start(result.plan if isinstance(result, Planned) else Plan([], [None] * len(self._keys), {}))

    def _start(self, plan: Plan) -> None:
        self.includers = {path: self._keys[number] for path, number in plan.includers.items()}
        root = _Node(None, None)
        nodes: dict[int | None, _Node] = {None: root}
        for layer in plan.layers:
            nodes[layer.number] = _Node(layer, nodes[layer.parent])
            nodes[layer.parent].children.append(nodes[layer.number])
        for key, number in zip(self._keys, plan.assigned, strict=True):
            nodes[number].units.append(key)
            for node in _path_up(nodes[number]):
                node.unfinished += 1
        # Depth first, so that few layers exist at a time. The plan lists them in that order.
        for order, node in enumerate(nodes.values()):
            node.order = order
        self._open(root)

    def _open(self, node: _Node) -> None:
        """Its layer is there, or has failed: its units and child layers can start."""
        if self._abandoned:
            return
        for child in node.children:
            self._push((child.order - 1, -(1 << 62)), child, None)  # a little early, so that no worker waits for it
        for key in node.units:
            # Units without a layer fill the gaps while layers are being built.
            self._push((node.order if node.layer else 1 << 30, -self._sizes[key]), node, key)

    def _push(self, priority: tuple[int, int], node: _Node, key: UnitKey | None) -> None:
        self._count += 1
        heapq.heappush(self._ready, (priority, self._count, node, key))

    def advance(self, start_unit: Callable[[UnitKey, list[Built], Callable[[], None]], None]) -> None:
        """Fill the free workers. `start_unit` gets a function to call when the unit is over or is skipped."""
        while self._ready and self._pool.busy < self._pool.size:
            _, _, node, key = heapq.heappop(self._ready)
            self._running += 1
            if key is not None:
                start_unit(key, node.chain, partial(self._on_unit, node))
            elif node.layer and node.parent:
                node.chain, name = node.parent.chain, self._scratch.new_name()
                # A prelude and flags belong to the lowest layer, so without that there is nothing to build on.
                lacks_base = node.parent.layer is not None and not node.chain
                if lacks_base or sum(self._scratch_bytes.values()) > _MOST_SCRATCH_BYTES:
                    self._on_layer(node, name, None)
                else:
                    job = LayerJob(node.layer, name, [built.name for built in node.chain])
                    self._pool.submit(job, partial(self._on_layer, node, name))

    def _on_layer(self, node: _Node, name: str, result: Result | None) -> None:
        self._running -= 1
        if isinstance(result, Parts):
            node.built = Built(name, result.parts)
            node.chain = [*node.chain, node.built]
            self._scratch_bytes[name] = self._scratch.size_of(name)
        else:
            self._scratch.remove(name)
        self._open(node)

    def _on_unit(self, leaf: _Node) -> None:
        self._running -= 1
        for node in _path_up(leaf):
            node.unfinished -= 1
            if not node.unfinished and node.built:
                self._scratch.remove(node.built.name)
                del self._scratch_bytes[node.built.name]
                node.built, node.chain = None, []

    def abandon(self) -> None:
        """Start nothing more, because the layers may be outdated. What is left goes into the next batch."""
        self._abandoned = True
        self._ready.clear()

    def close(self) -> None:
        for name in self._scratch_bytes:
            self._scratch.remove(name)


def _path_up(node: _Node | None) -> list[_Node]:
    return [node, *_path_up(node.parent)] if node else []


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0
