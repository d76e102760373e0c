"""The workers of a dask cluster, with the interface of the local pool."""

import logging
import os
import queue
import select
import time
import uuid
import warnings
from asyncio import CancelledError
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import msgspec

from xrefd.index.anchors import Anchors
from xrefd.index.cluster import site
from xrefd.index.cluster.messages import Errand, Report
from xrefd.index.cluster.queues import Machine, Queues, Ticket
from xrefd.index.cluster.trust import Differs, Here, Trust
from xrefd.index.errors import UserError
from xrefd.index.update.pool import OnResult, Task
from xrefd.index.worker.jobs import Failed, Indexed, Job, Result

_CONNECT_SECONDS = 10
_ROLL_CALL_SECONDS = 0.5
_PATIENCE_SECONDS = 60  # without any worker, as while a cluster starts or replaces one


class Scheduler(NamedTuple):
    address: str
    tls: dict[str, str]  # arguments of distributed.Security; dask's own configuration gives the rest


class _Member(Machine):
    def __init__(self, address: str, threads: int, trust: Trust) -> None:
        super().__init__(threads)
        self.address, self.trust = address, trust
        self.errands: dict[Any, tuple[list[Ticket], int]] = {}  # by dask's future; with the time of sending


class ClusterPool:
    size = 1 << 30  # it queues whatever it is given, so that each job can wait where its layers are

    def __init__(self, scheduler: Scheduler, anchors: Anchors, on_note: Callable[[str], None]) -> None:
        self._address, self._anchors, self._on_note = scheduler.address, anchors, on_note
        with self._reaching():
            self._client = _connect(scheduler)
        self._run, self._here, self._queues = uuid.uuid4().hex, Here(anchors), Queues()
        self._members: dict[str, _Member] = {}
        self._refused: dict[str, str] = {}  # with the reason
        self._arrivals: queue.SimpleQueue[tuple[_Member, Any, bytes | BaseException]] = queue.SimpleQueue()
        reading, writing = os.pipe()
        self._bell, self._ringer = open(reading, "rb", 0), open(writing, "wb", 0)  # noqa: SIM115
        self._called_at, self._staffed_at = 0.0, time.monotonic()
        self.busy = 0

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # dask has no base class for its own
            cause = str(error.__cause__ or error).partition("\n")[0]
            raise UserError(f"cannot use the scheduler at {self._address}: {cause}") from error

    def submit(self, job: Job, on_result: OnResult, *, light: bool = False, urgent: bool = False) -> None:
        def on_end(result: Result) -> None:
            self.busy -= 1
            on_result(result)

        self.busy += 1
        self._queues.add(Ticket(job, on_end))

    def prepare(self, count: int) -> None:
        """The cluster's workers are running already."""

    def interrupt(self, is_unwanted: Callable[[Task], bool], reason: str) -> None:
        """An edit here reaches no other machine, and each keeps the time limit itself."""

    def layer_bytes(self, name: str) -> int:
        return 0  # a machine works depth first, so it has few at a time

    def remove_layer(self, name: str) -> None:
        self._queues.remove_layer(name)

    def wait(self, wake: int, timeout: float) -> bool:
        if time.monotonic() > self._called_at + _ROLL_CALL_SECONDS:
            self._call_roll()
        self._send_errands()
        ready = select.select([wake, self._bell.fileno()], [], [], min(timeout, _ROLL_CALL_SECONDS))[0]
        if self._bell.fileno() in ready:
            self._bell.read(1 << 16)
        while not self._arrivals.empty():
            self._hear(*self._arrivals.get())
        self._send_errands()
        return wake in ready

    def _call_roll(self) -> None:
        with self._reaching():
            present: dict[str, int] = self._client.nthreads()
        self._called_at = time.monotonic()
        for address in self._members.keys() - present.keys():
            self._dismiss(self._members[address], "is gone")
        for address in sorted(present.keys() - self._members.keys() - self._refused.keys()):
            self._members[address] = _Member(address, present[address], Trust(self._here))
            self._queues.machines.append(self._members[address])
        if self._members:
            self._staffed_at = self._called_at
        elif present:
            raise UserError(f"no worker can be used: {(first := min(present))} {self._refused[first]}")
        elif self._called_at > self._staffed_at + _PATIENCE_SECONDS:
            raise UserError(f"the scheduler at {self._address} has had no workers for {_PATIENCE_SECONDS} seconds")

    def _send_errands(self) -> None:
        # Each gets one more than it has threads, so that it need not wait for the next. Idle ones choose first.
        for spare in (0, 1):
            for member in self._members.values():
                while len(member.errands) < member.threads + spare and (member.queue or not spare):
                    if not (tickets := self._queues.next_errand(member)):
                        break
                    self._send(member, tickets)

    def _send(self, member: _Member, tickets: list[Ticket]) -> None:
        errand = Errand(list(self._anchors.folders), [ticket.job for ticket in tickets], member.unneeded)
        request, member.unneeded = msgspec.msgpack.encode(errand), []
        with self._reaching():
            future = self._client.submit(site.work, self._run, request, workers=[member.address], pure=False)
        member.errands[future] = tickets, time.time_ns()
        future.add_done_callback(lambda done: self._fetch(member, done))

    def _fetch(self, member: _Member, future: Any) -> None:
        """On a thread of dask's, which Python waits for when it exits."""
        if self._ringer.closed:
            return
        try:
            outcome = CancelledError() if future.cancelled() else future.result(_PATIENCE_SECONDS)
        except (Exception, CancelledError) as error:
            outcome = error
        self._arrivals.put((member, future, outcome))
        with suppress(OSError, ValueError):  # the pool is closed
            self._ringer.write(b".")

    def _hear(self, member: _Member, future: Any, outcome: bytes | BaseException) -> None:
        if future not in member.errands:
            return
        try:
            report = _read_report(outcome)
            member.trust.accept(report)
        except Differs as reason:
            self._refused[member.address] = str(reason)
            self._dismiss(member, str(reason))
            return
        tickets, sent_ns = member.errands.pop(future)
        for ticket, result in zip(tickets, report.results, strict=True):
            if isinstance(result, Indexed):
                result.started_ns = sent_ns  # it is compared with the times of files here
            self._queues.note(member, ticket, result, report.seconds / len(tickets))
            if ticket.on_result:
                ticket.on_result(result)

    def _dismiss(self, member: _Member, reason: str) -> None:
        del self._members[member.address]
        self._queues.remove_machine(member, [ticket for tickets, _ in member.errands.values() for ticket in tickets])
        with self._reaching():
            self._client.cancel(list(member.errands))
        member.errands.clear()
        if self._members or reason == "is gone":
            self._on_note(f"worker {member.address} {reason}, so its units go to the others")

    def close(self) -> None:
        self._ringer.close()
        with suppress(Exception):  # what is left there goes when it has been idle for a while
            self._client.run(site.end, self._run, on_error="ignore", callback_timeout=_CONNECT_SECONDS)
        with suppress(Exception):
            self._client.close(_CONNECT_SECONDS)
        self._bell.close()


def _read_report(outcome: bytes | BaseException) -> Report:
    if isinstance(outcome, BaseException):
        raise Differs(f"cannot run xrefd ({outcome!r})")
    try:
        report = msgspec.msgpack.decode(outcome, type=Report)
    except msgspec.DecodeError as error:
        raise Differs("has another release of xrefd") from error
    for result in report.results:
        if isinstance(result, Failed) and result.is_fatal:
            raise Differs(f"cannot parse ({result.reason})")
    return report


def _connect(scheduler: Scheduler) -> Any:
    try:
        import distributed
    except ImportError as error:
        raise UserError("--scheduler needs dask: install xrefd with its `cluster` extra") from error
    logging.disable(logging.ERROR)  # dask logs tracebacks for what is reported here
    warnings.filterwarnings("ignore", module="distributed")
    security = distributed.Security(require_encryption=True, **scheduler.tls) if scheduler.tls else None
    return distributed.Client(scheduler.address, timeout=_CONNECT_SECONDS, security=security, set_as_default=False)
