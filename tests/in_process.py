"""Runs played in the test's own process, for tests of what is done with them. Starting a process
for each takes longer than a tiny run. The store works, but keeps no record of what a run read."""

import logging
import os
import sys
import time
from dataclasses import replace

import pytest

from fbgym.execution import runner
from fbgym.execution.executor import Executor
from fbgym.execution.inputs import Inputs
from fbgym.execution.processes import ONE_THREAD


class _Stopwatch:
    """The real one hooks into its process's imports for good."""

    def __init__(self, *_):
        self._start = time.perf_counter()

    @property
    def seconds(self):
        return time.perf_counter() - self._start


class _Here:
    def __init__(self, plan, played):
        self._plan, self._played = plan, played
        self._runner = runner.Runner(replace(plan, records_inputs=False))
        logging.getLogger("fbgym.notes").disabled = False

    def replies(self, requests):
        world = made = None
        for request in requests:
            job = self._plan.orders[request.position].job
            if world != (world := (id(job.task), job.seed)):
                made = self._runner.make(request)
            if request.stage == "play":
                self._played.append(job)
            reply = made if made.outcome else self._runner.reply(request)
            yield request, replace(reply, inputs=Inputs({"module": {}}))

    def close(self):
        pass


def play_in_process(monkeypatch):
    """Gives the list of the jobs that are played from now on."""
    played = []
    for name, value in ONE_THREAD.items():  # a runner sets these, and the patch restores them
        monkeypatch.setitem(os.environ, name, value)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(runner, "Stopwatch", _Stopwatch)
    monkeypatch.setattr(runner, "prepare_loaded", lambda seed: None)
    monkeypatch.setattr(Executor, "_local_workers", lambda _, plan: _Here(plan, played))
    return played


@pytest.fixture
def in_process(monkeypatch):
    return play_in_process(monkeypatch)
