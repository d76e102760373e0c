"""Arranges units in a tree by the headers that they have in common, and picks the nodes that are worth a layer."""

import heapq
from functools import cache
from typing import NamedTuple

_GROUP, _LEFT_OF_GROUP = 256, 48  # comparing all pairs is quadratic, so it is done among neighbours first


class Costs(NamedTuple):
    """In the unit of the sets: the time to parse one bit's worth of header."""

    build: float  # parsing and saving a header, against parsing it
    beneath: float  # saving a layer also takes time for each bit beneath it
    layer: float
    lookup: float  # each unit looks up its names in every layer beneath it


class Cluster:
    """Sets of headers are integers in which each header has bits in proportion to its size."""

    def __init__(self, headers: int, parts: tuple["Cluster", ...] = (), unit: int = 0) -> None:
        self.headers = headers  # common to all its units
        self.size = headers.bit_count()
        self.parts = parts
        self.count: int = sum(part.count for part in parts) or 1
        # A typical one, since the layer takes its order of includes.
        self.unit: int = max(parts, key=lambda part: part.count).unit if parts else unit


class Branch(NamedTuple):
    headers: int
    example: int
    units: list[int]  # that have no deeper layer
    branches: list["Branch"]


def arrange(units: list[int], costs: Costs) -> Branch:
    """`units` holds each unit's headers. The root has no layer."""
    clusters = [Cluster(headers, unit=number) for number, headers in enumerate(units)]
    while len(clusters) > _GROUP:
        groups = (clusters[start : start + _GROUP] for start in range(0, len(clusters), _GROUP))
        clusters = [cluster for group in groups for cluster in _merge(group, _LEFT_OF_GROUP)]
    root = Branch(0, 0, [], [])
    _Pruner(costs).fill(root, _merge(clusters, 1)[0])
    return root


def _merge(clusters: list[Cluster], left: int) -> list[Cluster]:
    """Join the two with most in common, again and again."""
    alive = dict(enumerate(clusters))
    pairs = [(-(a.headers & b.headers).bit_count(), i, j) for i, a in alive.items() for j, b in enumerate(clusters[:i])]
    heapq.heapify(pairs)
    number = len(clusters)
    while len(alive) > left:
        _, i, j = heapq.heappop(pairs)
        if i in alive and j in alive:
            a, b = alive.pop(j), alive.pop(i)
            joined = Cluster(a.headers & b.headers, (a, b))
            for other, cluster in alive.items():
                heapq.heappush(pairs, (-(joined.headers & cluster.headers).bit_count(), number, other))
            alive[number] = joined
            number += 1
    return list(alive.values())


class _Pruner:
    def __init__(self, costs: Costs) -> None:
        self._costs = costs
        self._best = cache(self._choose)

    def _choose(self, cluster: Cluster, beneath: int) -> tuple[float, bool]:
        """The least cost of the cluster's units on layers of that size, and whether it takes a layer here."""
        if not cluster.parts:
            return cluster.size - beneath, False
        costs = self._costs
        without = sum(self._best(part, beneath)[0] for part in cluster.parts)
        own = (
            costs.build * (cluster.size - beneath)
            + costs.beneath * beneath
            + costs.layer
            + costs.lookup * cluster.count
        )
        return min((without, False), (own + sum(self._best(part, cluster.size)[0] for part in cluster.parts), True))

    def fill(self, branch: Branch, cluster: Cluster) -> None:
        if not cluster.parts:
            branch.units.append(cluster.unit)
        elif self._best(cluster, branch.headers.bit_count())[1]:
            branch.branches.append(Branch(cluster.headers, cluster.unit, [], []))
            branch = branch.branches[-1]
        for part in cluster.parts:
            self.fill(branch, part)
