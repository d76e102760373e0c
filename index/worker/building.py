"""Precompiles layers."""

import os

from msgspec.structs import replace

from xrefd.index.clang.parse import parse
from xrefd.index.layers.layer import LAYER_SUFFIX, Layer, Trace
from xrefd.index.layers.search import with_includers
from xrefd.index.worker import jobs
from xrefd.index.worker.built import Built, parts_of, precompiled
from xrefd.index.worker.units import UnitParser

_BUILD_ATTEMPTS = 3


class LayerBuilder:
    def __init__(self, parser: UnitParser) -> None:
        self._parser = parser

    def build(self, job: jobs.LayerJob) -> jobs.Result:
        if not all(map(self._parser.shelf.is_current, job.beneath)):
            return jobs.Failed("a header has changed")
        layer = job.layer
        for _ in range(_BUILD_ATTEMPTS):
            trace = self.precompile(layer, job.name, job.beneath, accept_errors=False)
            if not (faulty := self._faulty_roots(trace)):
                return jobs.Parts(parts_of(trace, with_main=False))
            # A header that needs an earlier one is left to each unit.
            first_root = len(trace.visits[0].includes) - len(layer.roots)
            layer = replace(layer, roots=[root for n, root in enumerate(layer.roots, first_root) if n not in faulty])
            if not layer.roots:
                break
        return jobs.Failed(f"{trace.problems[0].path}: {trace.problems[0].message}")

    def _faulty_roots(self, trace: Trace) -> set[int]:
        """The numbers of the layer's #include lines that lead to an error."""
        doubtful = [problem for problem in trace.problems if problem not in self._parser.checker.genuine_problems]
        includes = ((visit.path, each.target) for visit in trace.visits[1:] for each in visit.includes if each.target)
        faulty = with_includers((problem.path for problem in doubtful), includes)
        roots = trace.visits[0].includes
        found = {number for number, root in enumerate(roots) if root.target is None or root.target in faulty}
        return found or (set(range(len(roots))) if doubtful else set())

    def precompile(self, layer: Layer, name: str, beneath: list[str], *, accept_errors: bool) -> Trace:
        # In a folder of its own, where no quoted name can find anything by accident.
        path = os.path.abspath(name + LAYER_SUFFIX)
        with open(path, "wb") as file:
            file.write(layer.prelude + b"".join(root.line for root in layer.roots))
        command = replace(layer.command, file=path)
        if beneath:
            command = replace(command, macros=(), forced=())
        with parse(command, precompiled(beneath[-1]) if beneath else None, header=True) as parsed:
            trace = self._parser.extract(parsed, [self._parser.shelf.load(each) for each in beneath])
            if accept_errors or not self._faulty_roots(trace):
                parsed.save(precompiled(name))
                Built(layer, trace).save(name)
        return trace
