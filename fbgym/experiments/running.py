"""Playing agents on tasks. Comparisons, submissions, reruns and the reproduction all come here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Failure, Job, Run, Task


@dataclass(frozen=True, eq=False)
class Condition:
    """One agent with its settings, on one task: a cell of a table."""

    task: Task
    config: AgentConfig
    seeds: Sequence[int]
    # Where it stands in a comparison: the fields `task`, `name` and `swept` of a `Summary`.
    place: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Played:
    condition: Condition
    runs: list[Run]  # in the order of the seeds
    failures: list[Failure]


def play(
    conditions: Sequence[Condition],
    executor: Executor,
    on_done: Callable[[Run | Failure], None] = lambda _: None,
) -> list[Played]:
    """Wrong settings are refused before any run is played."""
    played = {condition: Played(condition, [], []) for condition in conditions}
    pairs = list(_in_order(conditions))
    jobs = [Job(condition.task, condition.config, seed) for condition, seed in pairs]
    for (condition, _), outcome in zip(pairs, executor.run(jobs, on_done, check=True), strict=True):
        if isinstance(outcome, Run):
            played[condition].runs.append(outcome)
        else:
            played[condition].failures.append(outcome)
    return list(played.values())


def check(conditions: Sequence[Condition], executor: Executor) -> None:
    """Refuse wrong settings of tasks and of built-in agents, and play nothing."""
    executor.check([Job(each.task, each.config, each.seeds[0]) for each in conditions])


def count_runs(conditions: Iterable[Condition]) -> int:
    return sum(len(condition.seeds) for condition in conditions)


def _in_order(conditions: Sequence[Condition]) -> Iterable[tuple[Condition, int]]:
    """Task by task and seed by seed, so that agents share each environment that is made."""
    for _, together in groupby(conditions, key=lambda condition: id(condition.task)):
        turns = [(turn, each, seed) for each in together for turn, seed in enumerate(each.seeds)]
        yield from ((each, seed) for _, each, seed in sorted(turns, key=lambda row: row[0]))
