"""Which machine does which job. A job waits where its layers are, and moves only to a machine that has run dry."""

from collections import deque
from typing import NamedTuple

from xrefd.index.update.pool import OnResult
from xrefd.index.worker.jobs import Failed, Job, LayerJob, Parts, Result, UnitJob

_ERRAND_SECONDS = 0.3  # short jobs travel together, since each errand costs dask some milliseconds


class Ticket(NamedTuple):
    job: Job
    on_result: OnResult | None  # None for the copy of a layer

    @property
    def layers(self) -> list[str]:
        job = self.job
        return job.beneath if isinstance(job, LayerJob) else job.layers if isinstance(job, UnitJob) else []


class _Recipe(NamedTuple):
    job: LayerJob
    records: set[int]
    seconds: float


class Machine:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.queue: deque[Ticket] = deque()  # it takes from the right, depth first, and others take from the left
        self.layers: dict[str, bool | None] = {}  # whether each is there; None while it is being copied
        self.unneeded: list[str] = []


class Queues:
    def __init__(self) -> None:
        self.machines: list[Machine] = []
        self._anywhere: deque[Ticket] = deque()  # jobs without layers, and those of a machine that is lost
        self._recipes: dict[str, _Recipe] = {}
        self._units, self._unit_seconds = 1, _ERRAND_SECONDS  # so far

    def add(self, ticket: Ticket) -> None:
        top = ticket.layers[-1:]
        home = next((machine for machine in self.machines if top and machine.layers.get(top[0])), None)
        if home:
            home.queue.append(ticket)
        elif isinstance(ticket.job, UnitJob):
            self._anywhere.appendleft(ticket)  # these fill the gaps
        else:
            self._anywhere.append(ticket)

    def remove_machine(self, machine: Machine, unfinished: list[Ticket]) -> None:
        self.machines.remove(machine)
        for ticket in (*machine.queue, *unfinished):
            if ticket.on_result:
                self.add(ticket)

    def remove_layer(self, name: str) -> None:
        self._recipes.pop(name, None)
        for machine in self.machines:
            if machine.layers.pop(name, False) is not False:
                machine.unneeded.append(name)

    def next_errand(self, machine: Machine) -> list[Ticket]:
        """One job, or some units."""
        if not machine.queue:
            self._refill(machine)
        queue, usual = machine.queue, self._unit_seconds / self._units
        most = min(int(_ERRAND_SECONDS / usual), len(queue) // (2 * machine.threads))
        errand: list[Ticket] = []
        while queue and (not errand or (len(errand) < most and isinstance(queue[-1].job, UnitJob))):
            if missing := [name for name in queue[-1].layers if not machine.layers.get(name)]:
                return errand or self._provide(machine, missing[0])
            errand.append(queue.pop())
            if not isinstance(errand[-1].job, UnitJob):
                break
        return errand

    def _provide(self, machine: Machine, name: str) -> list[Ticket]:
        if name not in self._recipes or machine.layers.get(name) is False:
            if on_result := machine.queue.pop().on_result:
                on_result(Failed("its layers could not be built again"))
            return self.next_errand(machine)
        if name in machine.layers:
            return []
        machine.layers[name] = None
        return [Ticket(self._recipes[name].job, None)]

    def _refill(self, machine: Machine) -> None:
        if self._anywhere and not isinstance(self._anywhere[-1].job, UnitJob):
            machine.queue.append(self._anywhere.pop())
            return
        longest = max((each.queue for each in self.machines), key=len)
        # The oldest layer is nearest to the root: it has most units above it, and the fewest layers to copy.
        if layer := next((ticket for ticket in longest if isinstance(ticket.job, LayerJob)), None):
            longest.remove(layer)
            machine.queue.append(layer)
        elif self._anywhere:
            machine.queue.extend(
                self._anywhere.pop() for _ in range(len(self._anywhere) // (2 * len(self.machines)) + 1)
            )
        elif (
            longest and self._seconds_to_copy(machine, longest[0]) < len(longest) / 2 * self._unit_seconds / self._units
        ):
            machine.queue.extend(longest.popleft() for _ in range((len(longest) + 1) // 2))

    def _seconds_to_copy(self, machine: Machine, ticket: Ticket) -> float:
        missing = (self._recipes.get(name) for name in ticket.layers if name not in machine.layers)
        return sum(recipe.seconds for recipe in missing if recipe)

    def note(self, machine: Machine, ticket: Ticket, result: Result, seconds: float) -> None:
        job = ticket.job
        if isinstance(job, UnitJob):
            self._units, self._unit_seconds = self._units + 1, self._unit_seconds + seconds
        elif isinstance(job, LayerJob):
            records = {part.key for part in result.parts} if isinstance(result, Parts) else None
            if ticket.on_result and records is not None:
                self._recipes[job.name] = _Recipe(job, records, seconds)
            # The index takes a layer's records from its first build, so a copy has to have the same.
            machine.layers[job.name] = job.name in self._recipes and self._recipes[job.name].records == records
