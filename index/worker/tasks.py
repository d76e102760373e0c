"""Hands each kind of job to the part that carries it out."""

from xrefd.index.anchors import Anchors
from xrefd.index.clang.parse import predefined_macros
from xrefd.index.layers.plan import plan_layers
from xrefd.index.source import Source
from xrefd.index.store.entries import as_part
from xrefd.index.store.moving import move_past_spacing
from xrefd.index.store.packing import encode_record
from xrefd.index.worker import jobs
from xrefd.index.worker.building import LayerBuilder
from xrefd.index.worker.failure import failed_unit
from xrefd.index.worker.saves import OpenFiles
from xrefd.index.worker.units import UnitParser


class Tasks:
    def __init__(self, anchors: Anchors) -> None:
        self._parser = UnitParser(anchors)
        self._builder = LayerBuilder(self._parser)
        self._open_files = OpenFiles(self._parser, self._builder)

    def run(self, job: jobs.Job) -> jobs.Result:
        match job:
            case jobs.PlanJob():
                return jobs.Planned(plan_layers(job.commands, predefined_macros, always=job.always))
            case jobs.LayerJob():
                return self._builder.build(job)
            case jobs.UnitJob():
                result = self._parser.index(job)
                self._open_files.remember(job, result)
                return result
            case jobs.PreambleJob():
                return self._open_files.build_preamble(job)
            case jobs.WarmJob():
                self._open_files.warm_up(job)
                return jobs.Parts([])
            case jobs.SketchJob():
                return self._open_files.sketch(job)
            case jobs.FailureJob():
                return failed_unit(job.command, job.failure)
            case jobs.MoveJob():
                return _move(job)


def _move(job: jobs.MoveJob) -> jobs.Result:
    if moved := move_past_spacing(job.records, Source.read(job.path)):
        return jobs.Parts([as_part(encode_record(each)) for each in moved])
    return jobs.Failed("its code has changed")
