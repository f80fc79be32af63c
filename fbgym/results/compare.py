"""From agents and tasks to results, in one call."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from fbgym import checks
from fbgym.errors import SettingError
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import Failure, Task, checked_seeds
from fbgym.experiments import running
from fbgym.experiments.budgets import (
    budget_notes,
    choose,
    defaults_notes,
    exposure_notes,
    with_choice,
)
from fbgym.experiments.design import Agents, Sweep, agent_configs, env_ids, grid
from fbgym.experiments.progress import progress as progress_bar
from fbgym.experiments.summary import Summary, summarise
from fbgym.experiments.tune import FINAL_SEEDS, TUNING_SEED
from fbgym.files import PathLike
from fbgym.results.record import RUNS, FailedRun, write_record
from fbgym.results.results import Results


def compare(
    agents: Agents,
    tasks: str | Iterable[str],
    seeds: int | Iterable[int] = 10,
    *,
    tuned: bool = False,
    sweep: Sweep | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    store: PathLike | None = None,
    take: PathLike | None = None,
    workers: int | None = None,
    time_limit: float | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Results:
    """Play every agent on every task and seed, on every core.

    Args:
        agents: A list, or a dict from the names that tables show. Each is a name from
            `fbgym list`, `"file.py:Class"` or a class, or a pair of one and its settings.
        tasks: An id, a suite such as `"core"`, or a list of them.
        seeds: A count n, for the seeds 0 to n − 1, or the seeds themselves.
        tuned: Built-in agents take the settings that ship with fbgym. Any other agent with a
            `search_space` is first tuned on the same budget.
        sweep: The values to try for each `"env.NAME"`, `"AGENT.NAME"` or `"NAME"`, as a grid.
        env_kwargs: Arguments of every task.
        store: A folder that keeps the runs, so that the same call resumes, and the results,
            for `fbgym.load_results`.
        take: A folder of leaderboards, whose entries stand in for runs of built-in agents with
            the same task, seeds and settings.
        workers: The number of processes; by default, one a core.
        time_limit: In seconds a run.
        scheduler: The address of a Dask cluster.
        progress: Whether to show a progress bar.
    """
    if not all(isinstance(each or {}, Mapping) for each in (sweep, env_kwargs)):
        raise SettingError("sweep and env_kwargs must be dicts")
    checks.one_of("tuned", tuned, (False, True))
    configs, seeds = agent_configs(agents), checked_seeds(seeds)
    if tuned and (both := set(seeds) & set(range(TUNING_SEED, TUNING_SEED + FINAL_SEEDS + 1))):
        raise SettingError(
            f"Agents are tuned on seed {min(both)}, so tuned agents cannot be scored on it. "
            f"Use seeds below {TUNING_SEED}."
        )
    bases = [Task(env_id, env_kwargs or {}) for env_id in env_ids(tasks)]
    conditions = planned = grid(configs, bases, seeds, sweep or {})
    folder = None if store is None else checks.path("store", store)
    if folder and folder.is_file():
        raise SettingError(f"{folder} is a file, and results need a folder")
    notes, failures, summaries = list(defaults_notes(configs)), [], list[Summary]()
    notes += exposure_notes((each.config.agent, each.task.env_id) for each in planned)
    if take is not None:
        from fbgym.leaderboard.taking import BoardEntries

        entries = BoardEntries(checks.path("take", take))
    with Executor(workers, folder and folder / RUNS, time_limit, scheduler) as executor:
        if tuned:
            running.check(conditions, executor)
            chosen = {task.env_id: choose(task, configs, executor, progress) for task in bases}
            notes[:0] = budget_notes(configs, chosen, list(planned[0].task.env_kwargs))
            conditions = []
            for each in planned:
                choice = chosen[each.task.env_id][each.place["name"]]
                if choice.failure:
                    failed = (Failure(each.config.label, seed, choice.failure) for seed in seeds)
                    failures += [_placed(failure, each) for failure in failed]
                else:
                    conditions.append(replace(each, config=with_choice(each.config, choice)))
        if take is not None:
            conditions, summaries, remarks = entries.take(conditions)
            notes += remarks
        with progress_bar(running.count_runs(conditions), shown=progress) as advance:
            for played in running.play(conditions, executor, advance):
                summaries += [summarise(run, **played.condition.place) for run in played.runs]
                failures += [_placed(failure, played.condition) for failure in played.failures]
    results = Results(
        summaries,
        tasks=list(dict.fromkeys(each.place["task"] for each in planned)),
        agents=list(dict.fromkeys(each.config.label for each in planned)),
        seeds=seeds,
        failures=failures,
        remarks=notes,
    )
    if failures:
        message = "%d of the runs failed, and are gaps in the results. The first: %s"
        logging.getLogger("fbgym.notes").warning(message, len(failures), failures[0])
    if folder:
        try:
            write_record(results, folder)
        except OSError as error:  # the caller still gets the results
            logging.getLogger(__name__).warning("Could not save the results: %s", error)
    return results


def _placed(failure: Failure, condition: running.Condition) -> FailedRun:
    return FailedRun(**vars(failure), task=condition.place["task"])
