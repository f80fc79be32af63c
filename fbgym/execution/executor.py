"""Running many jobs: here, on all cores or on a cluster, and each only once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from fbgym import checks
from fbgym.execution.code import agent_code
from fbgym.execution.jobs import Failure, Job, Run
from fbgym.execution.runner import Runner
from fbgym.files import PathLike

if TYPE_CHECKING:
    from fbgym.execution.cluster import ClusterWorkers
    from fbgym.execution.local import LocalWorkers


class Executor:
    """Where jobs run, and where their runs are kept. Use it in a `with` block.

    `workers=None` takes every core. One worker with no store and no time limit is this process.
    """

    def __init__(
        self,
        workers: int | None = 1,
        store: PathLike | None = None,
        time_limit: float | None = None,
        scheduler: str | None = None,
    ) -> None:
        if workers is not None:
            checks.count("workers", workers, most=4096)
        if time_limit is not None:
            checks.positive("time_limit", time_limit, below=1e9)
        self._runner = Runner()
        self._store = None
        self._workers: LocalWorkers | ClusterWorkers | None = None
        if store is not None:
            from fbgym.execution.store import Store

            self._store = Store(store)
        if scheduler is not None:
            from fbgym.execution import cluster

            self._workers = cluster.ClusterWorkers(scheduler, time_limit)
        elif (workers, store, time_limit) != (1, None, None):
            from joblib import cpu_count

            from fbgym.execution import local

            self._workers = local.LocalWorkers(workers or cpu_count(), time_limit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._workers is not None:
            self._workers.close()

    def run(
        self, jobs: Sequence[Job], on_done: Callable[[Run | Failure], None] = lambda _: None
    ) -> list[Run | Failure]:
        """The outcomes, in the order of the jobs."""
        done: dict[int, Run | Failure] = {}
        if self._store is not None:
            agents = {job.config.agent for job in jobs}
            codes = {agent: agent_code(agent).digest for agent in agents}
            jobs = [replace(job, code=codes[job.config.agent]) for job in jobs]
            for index, job in enumerate(jobs):
                if run := self._store.get(job):
                    done[index] = run
                    on_done(run)
        to_do = [index for index in range(len(jobs)) if index not in done]
        for position, outcome in self._outcomes([jobs[index] for index in to_do]):
            done[to_do[position]] = outcome
            if self._store is not None and isinstance(outcome, Run):
                self._store.put(jobs[to_do[position]], outcome)
            on_done(outcome)
        return [done[index] for index in range(len(jobs))]

    def _outcomes(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Run | Failure]]:
        if self._workers is None:
            return enumerate(map(self._runner.run, jobs))
        return self._workers.outcomes(jobs)


def split(outcomes: Sequence[Run | Failure]) -> tuple[list[Run], list[Failure]]:
    runs = [outcome for outcome in outcomes if isinstance(outcome, Run)]
    return runs, [outcome for outcome in outcomes if isinstance(outcome, Failure)]
