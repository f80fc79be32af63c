"""Running many jobs: each in a process of its own, here or on a cluster, and each only once."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from fbgym import checks
from fbgym.errors import DataError, FbgymError, SettingError
from fbgym.execution.forked import ForkedWorkers
from fbgym.execution.identity import Identities
from fbgym.execution.inputs import Present
from fbgym.execution.jobs import AgentConfig, Failure, Job, Run
from fbgym.execution.processes import can_fork
from fbgym.execution.runner import Order, Plan, Reply, Request, TaskFacts
from fbgym.execution.store import Store
from fbgym.files import PathLike
from fbgym.loading import Loaded, forget_files, loaded_with
from fbgym.registry import agent_class, check_params, is_built_in

if TYPE_CHECKING:
    from fbgym.execution.remote import SpawnedWorkers

_ANY = AgentConfig("random")  # stands in where only the environment is to be checked


class Executor:
    """Where jobs run, and where their runs are kept. `workers=None` takes every core.

    With a scheduler, use it in a `with` block.
    """

    def __init__(
        self,
        workers: int | None = 1,
        store: PathLike | None = None,
        time_limit: float | None = None,
        scheduler: str | None = None,
    ) -> None:
        if workers is None:
            from joblib import cpu_count

            workers = cpu_count()
        self._n_workers = checks.count("workers", workers, most=4096)
        if time_limit is not None:
            checks.positive("time_limit", time_limit, below=1e9)
        self._time_limit = time_limit
        self._folder = None if store is None else checks.path("store", store)
        self._warned: set[str] = set()
        self._client: Any = None
        if scheduler is not None:
            from fbgym.execution.cluster import connect

            self._client = connect(scheduler)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._client is not None:
            self._client.close()

    def run(
        self,
        jobs: Sequence[Job],
        on_done: Callable[[Run | Failure], None] = lambda _: None,
        check: bool = False,
    ) -> list[Run | Failure]:
        """The outcomes, in the order of the jobs. Raises `FbgymError` for wrong settings or data.

        With `check`, each environment and built-in agent is made once before any run is played.
        """
        loaded, done = _loaded(jobs), dict[int, Run | Failure]()
        for modules, positions in _by_modules(loaded).items():
            if modules:
                modules.activate()
            own = [jobs[at] for at in positions], [loaded[at] for at in positions]
            done.update(zip(positions, self._run(*own, on_done, check), strict=True))
        return [done[position] for position in range(len(jobs))]

    def _run(
        self,
        jobs: Sequence[Job],
        loaded: Sequence[Job],
        on_done: Callable[[Run | Failure], None],
        check: bool,
    ) -> list[Run | Failure]:
        store = None if self._folder is None else Store(self._folder)
        identities, present = Identities(self._folder), Present()
        records_inputs = store is not None or self._client is not None
        orders = [identities.order(job) if records_inputs else Order(job) for job in loaded]
        plan = Plan(orders, self._time_limit, records_inputs)
        done: dict[int, Run | Failure] = {}
        with ExitStack() as stack:
            workers = stack.enter_context(closing(self._local_workers(plan)))
            facts = _facts_of_tasks(workers, jobs) if records_inputs or check else {}
            for position, (job, *_) in enumerate(orders):
                known = (
                    None if store is None or identities.why_unsure(job) else facts.get(id(job.task))
                )
                if store and known and (run := store.get(identities.key(job, known), present)):
                    done[position] = _as_given(replace(run, metric=known.metric), job)
                    on_done(done[position])
            to_do = [position for position in range(len(jobs)) if position not in done]
            if check:
                _check_built_in_agents(workers, jobs, to_do)
            if self._client is not None and to_do:
                from fbgym.execution.cluster import ClusterWorkers

                workers.close()
                workers = stack.enter_context(closing(ClusterWorkers(plan, self._client)))
            for position, reply in _replies(workers, to_do, "play"):
                job, outcome = orders[position].job, reply.outcome
                assert isinstance(outcome, Run | Failure)
                if isinstance(outcome, Run) and reply.facts and reply.inputs:
                    known = facts.setdefault(id(job.task), reply.facts)
                    _check_same_data(job, known, reply.facts)
                    if store:
                        inputs = present.as_held_here(reply.inputs)
                        inputs.unknown = inputs.unknown or identities.why_unsure(job)
                        self._warn_once(job, inputs.unknown)
                        outcome = store.put(identities.key(job, known), outcome, inputs)
                done[position] = _as_given(outcome, job) if isinstance(outcome, Run) else outcome
                on_done(done[position])
        return [done[position] for position in range(len(jobs))]

    def check(self, jobs: Sequence[Job]) -> None:
        """Make the checks of `run` alone, for jobs that are to be run much later."""
        _loaded(jobs)
        jobs = [job if is_built_in(job.config.agent) else replace(job, config=_ANY) for job in jobs]
        plan = Plan([Order(job) for job in _loaded(jobs)], self._time_limit, records_inputs=False)
        with closing(self._local_workers(plan)) as workers:
            _facts_of_tasks(workers, jobs)
            _check_built_in_agents(workers, jobs, range(len(jobs)))

    def _local_workers(self, plan: Plan) -> "ForkedWorkers | SpawnedWorkers":
        if sys.platform == "linux" and can_fork():  # macOS's own libraries crash in a fork
            return ForkedWorkers(plan, self._n_workers)
        from fbgym.execution.remote import SpawnedWorkers

        return SpawnedWorkers(plan, self._n_workers)

    def _warn_once(self, job: Job, reason: str | None) -> None:
        if reason and job.config.label not in self._warned:
            self._warned.add(job.config.label)
            logging.getLogger(__name__).warning(
                "A run of %s %s. It is stored, but will be played again next time.",
                job.config.label,
                reason,
            )


def split(outcomes: Sequence[Run | Failure]) -> tuple[list[Run], list[Failure]]:
    runs = [outcome for outcome in outcomes if isinstance(outcome, Run)]
    return runs, [outcome for outcome in outcomes if isinstance(outcome, Failure)]


def _loaded(jobs: Sequence[Job]) -> list[Job]:
    """With classes for names, so that all the runs get the same code whatever is edited later."""
    forget_files()
    configs = {id(job.config): job.config for job in jobs}
    for key, config in configs.items():
        check_params(config.agent, config.params)
        configs[key] = replace(config, agent=agent_class(config.agent))
    return [replace(job, config=configs[id(job.config)]) for job in jobs]


def _by_modules(jobs: Sequence[Job]) -> dict[Loaded | None, list[int]]:
    """The jobs' positions. Agents that have their own copies of modules take turns."""
    configs = {id(job.config): job.config for job in jobs}
    modules = {key: loaded_with(config.agent) for key, config in configs.items()}
    first = next(filter(None, modules.values()), None)
    groups: dict[Loaded | None, list[int]] = {first: []}
    for position, job in enumerate(jobs):
        groups.setdefault(modules[id(job.config)] or first, []).append(position)
    return groups


def _replies(
    workers: "ForkedWorkers | SpawnedWorkers", positions: Sequence[int], stage: Any
) -> Iterator[tuple[int, Reply]]:
    for request, reply in workers.replies(Request(position, stage) for position in positions):
        if isinstance(reply.outcome, FbgymError):
            raise reply.outcome
        yield request.position, reply


def _facts_of_tasks(
    workers: "ForkedWorkers | SpawnedWorkers", jobs: Sequence[Job]
) -> dict[int, TaskFacts]:
    """By each task's `id`. One that hangs or crashes is left out, to fail in each of its runs."""
    firsts = {id(jobs[position].task): position for position in reversed(range(len(jobs)))}
    replies = _replies(workers, list(firsts.values()), "make the environment")
    return {id(jobs[position].task): reply.facts for position, reply in replies if reply.facts}


def _check_built_in_agents(
    workers: "ForkedWorkers | SpawnedWorkers", jobs: Sequence[Job], to_do: Sequence[int]
) -> None:
    """Another's agent might take long to build, or hang, which must cost only its own runs."""
    firsts = {(id(jobs[at].task), id(jobs[at].config)): at for at in reversed(to_do)}
    built_in = sorted(at for at in firsts.values() if is_built_in(jobs[at].config.agent))
    for _, reply in _replies(workers, built_in, "build the agent"):
        if isinstance(reply.outcome, Failure) and reply.outcome.refused:
            raise SettingError(f"{reply.outcome.agent}: {reply.outcome.cause}")


def _check_same_data(job: Job, first: TaskFacts, later: TaskFacts) -> None:
    if first.fingerprint and not (
        later.fingerprint and later.fingerprint.matches(first.fingerprint)
    ):
        raise DataError(
            f"A worker got other rounds of {job.task.env_id} than the runs began with: its data "
            "differs from the data here or has changed, or the environment is drawn without a seed."
        )


def _as_given(run: Run, job: Job) -> Run:
    """Under the job's label, and with its settings as the objects that the caller gave."""
    objects = {name: value for name, value in job.config.params.items() if not _is_scalar(value)}
    params, env_kwargs = run.params | objects, dict(job.task.env_kwargs)
    return replace(run, agent=job.config.label, params=params, env_kwargs=env_kwargs)


def _is_scalar(value: object) -> bool:
    return value is None or isinstance(value, int | float | str)
