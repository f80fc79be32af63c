"""One agent, one environment, many seeds."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from fbgym.errors import FbgymError, SettingError
from fbgym.execution.executor import Executor, split
from fbgym.execution.jobs import AgentConfig, Failure, Job, Run, Task, checked_seeds
from fbgym.experiments.tuned import tuned_params, untuned_arguments
from fbgym.files import PathLike
from fbgym.registry import AgentSpec


class RunError(FbgymError, RuntimeError):
    """Some runs failed. `table` holds those that finished."""

    def __init__(self, failures: Sequence[Failure], table: pd.DataFrame) -> None:
        super().__init__("\n".join(map(str, failures)))
        if failures[0].traceback:
            self.add_note(failures[0].traceback)
        self.failures = failures
        self.table = table

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.failures, self.table)


def evaluate(
    agent: AgentSpec,
    env_id: str,
    seeds: int | Iterable[int] = 10,
    params: Mapping[str, Any] | Literal["tuned"] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    *,
    workers: int | None = 1,
    store: PathLike | None = None,
    time_limit: float | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Play one episode for each seed, and give a row for each.

    A seed fixes the simulated world, the rounds and the agent's generator. `workers=None` takes
    every core; `store` is a folder in which runs are kept and found again; `time_limit` is in
    seconds a run; `scheduler` is the address of a Dask cluster.
    """
    task = Task(env_id, env_kwargs or {})
    if isinstance(params, str):
        if params != "tuned":
            raise SettingError(f'params must be a dict or "tuned", not {params!r}')
        params = tuned_params(agent, task.env_id)
        if others := untuned_arguments(task.env_kwargs):
            logging.getLogger(__name__).warning(
                "These settings were tuned for %s as it is, not for your %s.", task.env_id, others
            )
    config = AgentConfig(agent, params or {})
    jobs = [Job(task, config, seed) for seed in checked_seeds(seeds)]
    with Executor(workers, store, time_limit, scheduler) as executor:
        runs, failures = split(executor.run(jobs, _stop_if_refused))
    for note in dict.fromkeys(note for run in runs for note in run.notes):
        logging.getLogger("fbgym.notes").warning(note)
    if failures:
        raise RunError(failures, run_table(runs))
    return run_table(runs)


def _stop_if_refused(outcome: Run | Failure) -> None:
    if isinstance(outcome, Failure) and outcome.refused:
        raise SettingError(outcome.cause)


def run_table(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run. `accepted`, `reward` and `regret` are sums over the scored rounds."""
    return pd.DataFrame(
        {
            "env": [run.env_id for run in runs],
            "agent": [run.agent for run in runs],
            "seed": [run.seed for run in runs],
            "score": [run.score for run in runs],
            "metric": [run.metric.name for run in runs],
            "steps": [run.steps for run in runs],
            "accepted": [int(run.totals.accepted) for run in runs],
            "reward": [run.totals.reward for run in runs],
            "regret": [run.totals.regret for run in runs],
            "seconds": [run.seconds for run in runs],
            "params": [run.params for run in runs],
            "agent_settings": [run.agent_settings for run in runs],
            "env_settings": [run.env_settings for run in runs],
        }
    )
