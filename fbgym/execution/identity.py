"""All that decides a run and is known before it starts. What it goes on to read is its `Inputs`."""

import sys
from pathlib import Path
from typing import Any, NamedTuple

from fbgym.datasets.cache import content_key
from fbgym.execution.inputs import named_paths, source_digest
from fbgym.execution.jobs import Job
from fbgym.execution.packages import is_library
from fbgym.execution.runner import Order, TaskFacts
from fbgym.execution.snapshot import REGISTRY, Snapshot


class _Identity(NamedTuple):
    digest: str
    paths: list[Path]
    opaque: set[str]


class Identities:
    """Of the tasks and agents of one list of jobs, each taken once."""

    def __init__(self, store: Path | None) -> None:
        self._store = store
        self._known: dict[int, _Identity] = {}

    def order(self, job: Job) -> Order:
        task, agent = self._of(job)
        return Order(job, task.paths, agent.paths)

    def key(self, job: Job, facts: TaskFacts) -> str:
        task, agent = self._of(job)
        parts = sys.version_info[:2], task.digest, facts.fingerprint, agent.digest, job.seed
        return content_key([repr(parts).encode()])[:32]

    def why_unsure(self, job: Job) -> str | None:
        """Why a stored run with this job's key might still be another's."""
        task, agent = self._of(job)
        kinds = " and ".join(sorted(task.opaque | agent.opaque))
        return f"depends on the state of a {kinds}, which cannot be read" if kinds else None

    def _of(self, job: Job) -> tuple[_Identity, _Identity]:
        task, config = job.task, job.config
        if id(task) not in self._known:
            self._known[id(task)] = self._take(
                task.env_id, task.spec, sorted(task.env_kwargs.items())
            )
        if id(config) not in self._known:
            self._known[id(config)] = self._take(config.agent, sorted(config.params.items()))
        return self._known[id(task)], self._known[id(config)]

    def _take(self, *parts: Any) -> _Identity:
        snapshot = Snapshot(*parts)
        # A module's text counts too: importing it may do more than define things.
        modules = {module for module, _ in snapshot.values} - {"__main__", REGISTRY}
        texts = [source_digest(module) for module in sorted(modules) if not is_library(module)]
        digest = content_key(part.encode() for part in (snapshot.digest, *texts, *_library_state()))
        return _Identity(digest, named_paths(snapshot, self._store), snapshot.opaque)


def _library_state() -> list[str]:
    """What a script may have set in a library, where that differs from the default."""
    torch = sys.modules.get("torch")
    return (
        [str(torch.get_default_dtype())]
        if torch and torch.get_default_dtype() != torch.float32
        else []
    )
