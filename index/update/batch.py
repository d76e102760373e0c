"""Works through a set of stale units: plans their layers, builds each when it is needed, and removes it after."""

import heapq
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeAlias

from xrefd.index.commands.command import Command
from xrefd.index.layers.layer import Layer, Plan
from xrefd.index.store.entries import Part, UnitKey
from xrefd.index.update.pool import Workers
from xrefd.index.update.scratch import new_name
from xrefd.index.worker.jobs import Indexed, LayerJob, Parts, PlanJob, Planned, Refused, Result

_MOST_SCRATCH_BYTES = 2 << 30
_PROMPT_PLAN_SECONDS = 1


class Built:
    """A layer that exists in the scratch folder."""

    def __init__(self, name: str, parts: list[Part], *, is_preamble: bool = False) -> None:
        self.name = name
        self.parts = parts
        self.is_preamble = is_preamble


class _Node:
    def __init__(self, layer: Layer | None, parent: "_Node | None") -> None:
        self.layer, self.parent = layer, parent
        self.children: list[_Node] = []
        self.units: list[UnitKey] = []
        self.order = 0
        self.may_refuse = False
        self.is_preferred = False  # it leads to an open file
        self.unfinished = 0  # units at or below it
        self.chain: list[Built] = []  # the layers that its units are parsed on
        self.built: Built | None = None


OnEnd: TypeAlias = Callable[[Result | None], None]  # a unit is over, or was skipped
# A unit, its layers, what to call at its end, whether it is urgent, whether it may refuse the layers.
StartUnit: TypeAlias = Callable[[UnitKey, list[Built], OnEnd, bool, bool], None]


class Batch:
    def __init__(self, commands: dict[UnitKey, Command], pool: Workers, policy: str) -> None:
        self._commands, self._pool, self._policy = commands, pool, policy
        self._ready: list[tuple[tuple[int, int], int, _Node, UnitKey | None]] = []
        self._count = 0
        self._nodes: dict[UnitKey, _Node] = {}  # of the units that are planned and not yet started
        self._preferred: set[UnitKey] = set()
        self._began = time.monotonic()
        self._scratch_bytes: dict[str, int] = {}
        self._running = 0
        self._abandoned = False
        self._refused: dict[tuple[str, ...], list[UnitKey]] = defaultdict(list)  # by reason
        self._is_second_round = False
        self.includers: dict[str, UnitKey] | None = None  # for each header, once the plan is there
        self._plan(list(commands))

    @property
    def is_done(self) -> bool:
        return not self._ready and not self._running and not self._refused

    def will_start_soon(self, key: UnitKey) -> bool:
        """Provided that it is preferred."""
        if self.includers is None:
            return key in self._commands and time.monotonic() < self._began + _PROMPT_PLAN_SECONDS
        return key in self._nodes

    def prefer(self, keys: Iterable[UnitKey]) -> None:
        """Build their layers before all others. That takes about as long as a parse without, and serves more units."""
        if new := [key for key in keys if key in self._nodes and key not in self._preferred]:
            self._preferred.update(new)
            for node in (node for key in new for node in _path_up(self._nodes[key])):
                node.is_preferred = True
            self._ready = sorted((self._priority(node, key), count, node, key) for _, count, node, key in self._ready)

    def hand_over(self, key: UnitKey) -> tuple[list[Built], OnEnd] | None:
        """For a unit that cannot wait: those of its layers that exist, which are kept until its end."""
        if (leaf := self._nodes.pop(key, None)) is None:
            return None
        self._running += 1
        return next((node.chain for node in _path_up(leaf) if node.chain), []), partial(self._on_unit, leaf, key)

    def _plan(self, keys: list[UnitKey]) -> None:
        self._running += 1
        if self._policy == "never" or len(keys) < (2 if self._policy == "always" else 3):
            self._on_plan(keys, None)
        else:
            job = PlanJob([self._commands[key] for key in keys], self._policy == "always")
            self._pool.submit(job, partial(self._on_plan, keys))

    def _on_plan(self, keys: list[UnitKey], result: Result | None) -> None:
        self._running -= 1
        plan = result.plan if isinstance(result, Planned) else Plan([], [None] * len(keys), {})
        if self._abandoned:
            return
        self.includers = {path: keys[number] for path, number in plan.includers.items()} | (self.includers or {})
        root = _Node(None, None)
        nodes: dict[int | None, _Node] = {None: root}
        for layer in plan.layers:
            nodes[layer.number] = _Node(layer, nodes[layer.parent])
            nodes[layer.parent].children.append(nodes[layer.number])
        for key, number in zip(keys, plan.assigned, strict=True):
            nodes[number].units.append(key)
            self._nodes[key] = nodes[number]
            for node in _path_up(nodes[number]):
                node.unfinished += 1
        # Depth first, so that few layers exist at a time. The plan lists them in that order.
        for order, node in enumerate(nodes.values(), self._count):
            node.order, node.may_refuse = order, not self._is_second_round
        self._open(root)

    def _open(self, node: _Node) -> None:
        """Its layer is there, or has failed: its units and child layers can start."""
        if self._abandoned:
            return
        for each, key in (*((child, None) for child in node.children), *((node, key) for key in node.units)):
            self._count += 1
            heapq.heappush(self._ready, (self._priority(each, key), self._count, each, key))

    def _priority(self, node: _Node, key: UnitKey | None) -> tuple[int, int]:
        """Of a unit, or without one of the node's layer."""
        if node.is_preferred if key is None else key in self._preferred:
            return -2, 0
        if key is None:
            return node.order - 1, -(1 << 62)  # a little early, so that no worker waits for it
        # Units without a layer fill the gaps while layers are being built.
        return node.order if node.layer else 1 << 30, -_size(self._commands[key].file)

    def advance(self, start_unit: StartUnit) -> None:
        """Fill the free workers."""
        if self._refused and not self._ready and not self._running:
            # Units that fail alike tend to include their headers in the same order, so they get layers of their own.
            refused, self._refused, self._is_second_round = self._refused, defaultdict(list), True
            for keys in refused.values():
                self._plan(keys)
        while self._ready and self._pool.busy < self._pool.size:
            _, _, node, key = heapq.heappop(self._ready)
            if key is not None and self._nodes.pop(key, None) is None:
                continue  # handed over
            self._running += 1
            if key is not None:
                start_unit(key, node.chain, partial(self._on_unit, node, key), False, node.may_refuse)
            elif node.layer and node.parent:
                node.chain, name = node.parent.chain, new_name()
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
            self._scratch_bytes[name] = self._pool.layer_bytes(name)
        else:
            self._pool.remove_layer(name)
        self._open(node)

    def _on_unit(self, leaf: _Node, key: UnitKey, result: Result | None) -> None:
        self._running -= 1
        if isinstance(result, Indexed) and result.layers_outdated:
            self.abandon()
        elif isinstance(result, Refused) and not self._abandoned:
            self._refused[result.reason, *result.needed_first].append(key)
        for node in _path_up(leaf):
            node.unfinished -= 1
            if not node.unfinished and node.built:
                self._pool.remove_layer(node.built.name)
                del self._scratch_bytes[node.built.name]
                node.built, node.chain = None, []

    def abandon(self) -> None:
        """Start nothing more, because the layers may be outdated. What is left goes into the next batch."""
        self._abandoned = True
        self._ready.clear()
        self._nodes.clear()
        self._refused.clear()

    def close(self) -> None:
        for name in self._scratch_bytes:
            self._pool.remove_layer(name)


def _path_up(node: _Node | None) -> list[_Node]:
    return [node, *_path_up(node.parent)] if node else []


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0
