"""Playing each run in a fork of the calling process.

    caller → a host, which makes one task's environment → a process for each run

So a run has the caller's very classes, globals and data, and what it does to them, or to the
environment and its wrappers, ends with it.
"""

import math
import time
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection, wait

from fbgym.execution.inherited import Inherited
from fbgym.execution.jobs import Job
from fbgym.execution.packages import library_versions
from fbgym.execution.processes import Child, send
from fbgym.execution.runner import Plan, Reply, Request, Runner, TaskFacts
from fbgym.execution.warmup import Warmth

_warmth = Warmth()  # what runs have loaded since this process last forked a host


class ForkedWorkers:
    def __init__(self, plan: Plan, n_workers: int) -> None:
        self._plan, self._n_workers = plan, n_workers
        self._hosts: list[_Host] = []
        self._inherited = Inherited()
        if plan.records_inputs:
            library_versions(())  # read once here, and not in every run

    def replies(self, requests: Iterable[Request]) -> Generator[tuple[Request, Reply]]:
        """Each request with its reply, as it ends."""
        waiting = deque(requests)
        while True:
            while waiting and len(self._busy()) < self._n_workers:
                self._host_for(waiting[0]).ask(waiting[0])
                waiting.popleft()
            if not (busy := self._busy()):
                return
            soonest = min(host.deadline for host in busy) - time.monotonic()
            ready = wait([host.child.connection for host in busy], max(0, min(soonest, 3600)))
            for host in busy:
                if (request := host.request) and (
                    reply := host.poll(host.child.connection in ready)
                ):
                    if not host.is_alive:
                        self._hosts.remove(host)
                    yield request, reply

    def close(self) -> None:
        while self._hosts:
            self._hosts.pop().end()

    def _busy(self) -> list["_Host"]:
        return [host for host in self._hosts if host.request]

    def _host_for(self, request: Request) -> "_Host":
        job = self._plan.orders[request.position].job
        idle = [host for host in self._hosts if not host.request]
        if fitting := next((host for host in idle if host.serves(job)), None):
            return fitting
        if len(self._hosts) == self._n_workers:
            self._hosts.remove(idle[0])
            idle[0].end()
        _warmth.load()
        self._inherited.before_fork()
        self._hosts.append(_Host(self._plan, job, self._inherited))
        return self._hosts[-1]


class _Host:
    """The caller's side of a host. The time limit is for the environment, then for each run."""

    def __init__(self, plan: Plan, job: Job, inherited: Inherited) -> None:
        self.child = Child(partial(_serve, plan, inherited), leader=True)
        self.request: Request | None = None
        self.is_alive = True
        self._plan, self._job = plan, job
        self._facts: TaskFacts | None = None

    def serves(self, job: Job) -> bool:
        is_own_world = job.seed == self._job.seed or not (self._facts and self._facts.follows_seed)
        return job.task is self._job.task and is_own_world

    def ask(self, request: Request) -> None:
        self.request = request
        self._start_clock()
        with suppress(OSError):  # `poll` will find it dead
            send(self.child.connection, request)

    def poll(self, has_message: bool) -> Reply | None:
        """The reply to its request, once there is one."""
        if not has_message:
            if time.monotonic() < self.deadline:
                return None
            self.end()
            return self._failed(f"passed the time limit of {self._plan.time_limit:g} s")
        try:
            message: Reply | int = self.child.connection.recv()
        except (EOFError, OSError):
            message = self.end()
        if isinstance(message, int):
            self.end()  # with whatever the dead process had started
            return self._failed(f"died with exit status {message}")
        _warmth.add(message.warmth)
        if self._facts is None and message.facts:  # the environment is made, and the run begins
            self._facts = message.facts
            self._start_clock()
            return None
        if self._facts is None:
            self.end()
        self.request = None
        return replace(message, warmth=Warmth())

    def end(self) -> int:
        if self.is_alive:
            self.is_alive, self._status = False, self.child.kill()
        return self._status

    def _start_clock(self) -> None:
        self.deadline = time.monotonic() + (self._plan.time_limit or math.inf)

    def _failed(self, cause: str) -> Reply:
        assert self.request
        job = self._plan.orders[self.request.position].job
        return Reply(job.failure(f"{'it' if self._facts else 'making the environment'} {cause}"))


def _serve(plan: Plan, inherited: Inherited, caller: Connection) -> None:
    def play(host: Connection) -> None:
        with inherited.taken_over():
            reply = runner.reply(request)
        send(host, reply)

    with inherited.taken_over():
        runner, request = Runner(plan), caller.recv()
        made = runner.make(request)
    send(caller, made)
    warmth = Warmth()
    with suppress(EOFError, BrokenPipeError):  # the caller is gone
        while made.facts:
            warmth.load()
            run = Child(play)
            try:
                reply: Reply = run.connection.recv()
            except (EOFError, OSError):
                send(caller, run.wait())
                return
            run.wait()
            send(caller, reply)
            warmth, request = reply.warmth, caller.recv()
