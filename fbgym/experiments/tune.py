"""Choosing an agent's settings, with the same budget for everyone.

The best of many single runs is mostly the luckiest. So a search on one seed only picks finalists,
which then meet the agent's defaults on further seeds.
"""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from fbgym import checks
from fbgym.envs.catalog import tuning_arguments
from fbgym.errors import FbgymError
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Failure, Job, Run, Task
from fbgym.experiments.search import RANDOM_TRIALS, Search
from fbgym.experiments.search import search_space as search_space
from fbgym.experiments.tuned import tuning_task
from fbgym.files import PathLike
from fbgym.registry import AgentSpec, agent_class

TRIALS = 18  # settings, of one run each
FINALISTS = 4  # the defaults and the best three others
FINAL_SEEDS = 3  # on which each finalist plays again
TUNING_SEED = 1000  # scores are reported on the seeds below it


@dataclass(frozen=True)
class Tuning:
    params: dict[str, Any]
    score: float  # their mean on the tuning seeds, which flatters them since they won there
    default_score: float | None  # that of the defaults on the same seeds; None if they failed
    trials: int  # the settings that were tried
    runs: int
    failed: int  # of the runs
    seed: int  # the first of the tuning seeds
    at_edge: list[str]  # parameters at an end of their range, which should perhaps be wider
    env_kwargs: dict[str, Any]  # of the task that was played


def budget(trials: int = TRIALS) -> int:
    """The runs that tuning one agent takes at most."""
    return trials + min(FINALISTS, trials) * FINAL_SEEDS


def tune(
    agent: AgentSpec,
    env_id: str,
    trials: int = TRIALS,
    params: Mapping[str, Any] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    *,
    seed: int = TUNING_SEED,
    workers: int | None = None,
    store: PathLike | None = None,
    time_limit: float | None = None,
    scheduler: str | None = None,
) -> Tuning:
    """Search the agent's `search_space`, on tuning seeds and on the tuning half if there is one.

    `params` are held fixed. With a `store`, the same call resumes or repeats without playing.
    """
    task, config = Task(env_id, env_kwargs or {}), AgentConfig(agent, params or {})
    with Executor(workers, store, time_limit, scheduler) as executor:
        return tune_all(task, [config], executor, trials, seed)[0]


def tune_all(
    task: Task,
    configs: Sequence[AgentConfig],
    executor: Executor,
    trials: int = TRIALS,
    seed: int = TUNING_SEED,
    on_done: Callable[[Run | Failure], None] = lambda _: None,
) -> list[Tuning]:
    """Tune each agent for the task that it is to be scored on.

    A search depends only on its earlier results, so with a store it resumes by replaying them.
    """
    if not configs:
        return []
    checks.count("trials", trials, most=10_000)
    checks.count("The tuning seed", seed, least=TUNING_SEED)
    # A file that is edited meanwhile must not change the agent halfway.
    configs = [replace(config, agent=agent_class(config.agent)) for config in configs]
    searches = [Search(config, seed) for config in configs]
    task = _held_out(task, executor, seed)
    tried: list[list[_Candidate]] = [[] for _ in configs]

    def play(candidates: Sequence[_Candidate], seeds: Sequence[int]) -> None:
        pairs = [(candidate, each) for each in seeds for candidate in candidates]
        jobs = [Job(task, candidate.config, each) for candidate, each in pairs]
        for (candidate, _), outcome in zip(pairs, executor.run(jobs, on_done), strict=True):
            candidate.outcomes.append(outcome)

    n_random = min(trials, RANDOM_TRIALS)  # these need not wait for one another
    for size in [n_random] + [1] * (trials - n_random):
        for config, search, own in zip(configs, searches, tried, strict=True):
            own += [
                _Candidate(replace(config, params={**config.params, **search.ask()}))
                for _ in range(size)
            ]
        play([candidate for own in tried for candidate in own[-size:]], [seed])
        for search, own in zip(searches, tried, strict=True):
            for number in range(len(own) - size, len(own)):
                search.tell(number, own[number].loss)
    _warn_of_fixed_world(task, tried[0][0].outcomes[0], seed)
    finalists = list(map(_finalists, tried))
    play([each for own in finalists for each in own], range(seed + 1, seed + 1 + FINAL_SEEDS))
    return [_result(*each, task, seed) for each in zip(searches, tried, finalists, strict=True)]


@dataclass(frozen=True, eq=False)
class _Candidate:
    config: AgentConfig
    outcomes: list[Run | Failure] = field(default_factory=list)

    @property
    def loss(self) -> float:
        return fmean(map(loss, self.outcomes))

    @property
    def score(self) -> float:
        return fmean(each.score for each in self.outcomes if isinstance(each, Run))


def loss(outcome: Run | Failure) -> float:
    """Lower is better, and no score is worst."""
    if isinstance(outcome, Failure) or not math.isfinite(outcome.score):
        return math.inf
    return -outcome.metric.sign * outcome.score


def _held_out(task: Task, executor: Executor, seed: int) -> Task:
    """The task to tune on. A user's wrapper hides its halves, so the environment is asked."""
    env_id = tuning_task(task.env_id)
    task = Task(env_id, tuning_arguments(env_id, task.env_kwargs))
    if task.spec.kwargs.get("source") is None:
        [run] = executor.run([Job(task, AgentConfig("random"), seed)])
        if isinstance(run, Run) and run.env_settings.get("split") == "test":
            return Task(env_id, {**task.env_kwargs, "split": "tune"})
    return task


def _warn_of_fixed_world(task: Task, outcome: Run | Failure, seed: int) -> None:
    world = outcome.env_settings.get("world_seed", seed) if isinstance(outcome, Run) else seed
    if world != seed:
        logging.getLogger(__name__).warning(
            f"{task.env_id} plays world {world} on every seed, so these settings are tuned on the "
            "world that they will be scored on."
        )


def _finalists(tried: Sequence[_Candidate]) -> list[_Candidate]:
    chosen: dict[str, _Candidate] = {}
    for candidate in tried[0], *sorted(tried[1:], key=lambda candidate: candidate.loss):
        if math.isfinite(candidate.loss):
            chosen.setdefault(repr(sorted(candidate.config.params.items())), candidate)
    return list(chosen.values())[:FINALISTS]


def _result(
    search: Search,
    tried: Sequence[_Candidate],
    finalists: Sequence[_Candidate],
    task: Task,
    seed: int,
) -> Tuning:
    best, defaults = min(finalists or tried, key=lambda candidate: candidate.loss), tried[0]
    if math.isinf(best.loss):
        failures = (each for each in best.outcomes if isinstance(each, Failure))
        cause = next(failures, "No event was accepted.")
        raise FbgymError(f"No setting of {best.config.label} gave a score on every seed. {cause}")
    outcomes = [outcome for candidate in tried for outcome in candidate.outcomes]
    return Tuning(
        params=dict(best.config.params),
        score=best.score,
        default_score=defaults.score if math.isfinite(defaults.loss) else None,
        trials=len(tried),
        runs=len(outcomes),
        failed=sum(math.isinf(loss(outcome)) for outcome in outcomes),
        seed=seed,
        at_edge=search.at_edge(best.config.params),
        env_kwargs=dict(task.env_kwargs),
    )
