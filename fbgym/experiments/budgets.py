"""Tuned settings for a comparison: one budget for every agent, and notes that state it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fbgym.envs.catalog import CATALOG
from fbgym.errors import DataError, FbgymError, SettingError
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Task
from fbgym.experiments.progress import progress
from fbgym.experiments.tune import Tuning, budget, search_space, tune_all
from fbgym.experiments.tuned import tuning_record, untuned_arguments
from fbgym.registry import agent_class

# Built-in agents whose defaults took work that no tuning budget counts.
DEFAULTS_EFFORT = {"fusion": "thousands of runs"}
# And the data sets, by how their ids start, that an agent was designed on before they had halves.
_DESIGNED_ON = {"fusion": ("LastFM", "MovieLens")}


@dataclass(frozen=True)
class Chosen:
    """An agent's tuned settings for one task, and how they were found."""

    params: Mapping[str, Any] = field(default_factory=dict)
    runs: int = 0
    shipped: bool = False
    seed: int | None = None  # the first tuning seed
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)  # of the tuning task
    at_edge: Sequence[str] = ()
    failure: str = ""  # why tuning gave no settings


def shipped_choice(config: AgentConfig, env_id: str) -> Chosen | None:
    """None for an agent that has something to tune, and no settings that ship with fbgym."""
    if record := tuning_record(config.agent, env_id):
        arguments = record.get("env_kwargs", {})
        return Chosen(record["params"], record["runs"], True, record["seed"], arguments)
    return None if search_space(config) else Chosen(shipped=True)


def choose(
    task: Task, configs: Sequence[AgentConfig], executor: Executor, shown: bool = True
) -> dict[str, Chosen]:
    """By each config's label. Those without shipped settings are tuned now, on the budget that
    the shipped ones had, with their own settings held fixed."""
    shipped = {config.label: shipped_choice(config, task.env_id) for config in configs}
    to_tune = [config for config in configs if shipped[config.label] is None]
    with progress(budget() * len(to_tune), title=f"Tuning for {task.env_id}", shown=shown) as done:

        def tuned(together: Sequence[AgentConfig]) -> list[Chosen]:
            try:
                return list(map(_chosen, tune_all(task, together, executor, on_done=done)))
            except (SettingError, DataError):
                raise
            except FbgymError as error:  # an agent that always fails costs only its own runs
                if len(together) == 1:
                    return [Chosen(failure=str(error))]
                return [choice for config in together for choice in tuned([config])]

        found = iter(tuned(to_tune) if to_tune else ())
    return {label: choice or next(found) for label, choice in shipped.items()}


def with_choice(config: AgentConfig, choice: Chosen) -> AgentConfig:
    """The config's own settings override the tuned ones."""
    return replace(config, params={**choice.params, **config.params})


def budget_notes(
    configs: Sequence[AgentConfig],
    chosen: Mapping[str, Mapping[str, Chosen]],
    env_arguments: Sequence[str],
) -> Iterator[str]:
    """`chosen` is by env id and label. `env_arguments` name those that were given or swept."""
    agents_by_budget = defaultdict(list)
    for config in configs:
        tasks_by_budget = defaultdict(list)
        for env_id, choices in chosen.items():
            tasks_by_budget[_budget(config, choices[config.label])].append(env_id)
        parts = [f"{text} on {', '.join(ids)}" for text, ids in tasks_by_budget.items()]
        text = " and ".join(parts if len(parts) > 1 else tasks_by_budget)
        agents_by_budget[text].append(config.label)
    budgets = (f"{', '.join(agents)}: {text}" for text, agents in agents_by_budget.items())
    yield f"Tuning budgets, in runs a task. {'. '.join(budgets)}."
    others = untuned_arguments(env_arguments)
    if others and any(c.shipped and c.runs for own in chosen.values() for c in own.values()):
        yield f"The shipped settings were tuned for each task as it is, not for your {others}."
    for config in configs:
        edges = {name: 0 for own in chosen.values() for name in own[config.label].at_edge}
        if edges:
            yield f"{config.label} was tuned to the edge of its range of {', '.join(edges)}."


def defaults_notes(configs: Sequence[AgentConfig]) -> Iterator[str]:
    for agent, effort in DEFAULTS_EFFORT.items():
        if any(config.agent == agent for config in configs):
            yield f"Choosing the defaults of {agent} took {effort}, which no budget counts."


def saw_test_half(agent: object, env_id: str) -> bool:
    is_halved = env_id in CATALOG and "split" in CATALOG[env_id].arguments
    return is_halved and env_id.startswith(_DESIGNED_ON.get(str(agent), ()))


def exposure_notes(pairs: Iterable[tuple[object, str]]) -> Iterator[str]:
    """For the pairs of an agent and an id whose scores are shown."""
    seen = [pair for pair in pairs if saw_test_half(*pair)]
    for agent in dict.fromkeys(agent for agent, _ in seen):
        ids = ", ".join(dict.fromkeys(env_id for each, env_id in seen if each == agent))
        yield (
            f"The design of {agent} saw clicks that lie in the test half of {ids}, so its scores "
            "there are not held out as its rivals' are."
        )


def _chosen(tuning: Tuning) -> Chosen:
    return Chosen(tuning.params, tuning.runs, False, tuning.seed, tuning.env_kwargs, tuning.at_edge)


def _budget(config: AgentConfig, choice: Chosen) -> str:
    if choice.failure:
        return "tuning failed"
    if not choice.runs:
        if getattr(agent_class(config.agent), "search_space", None):
            return "0 (not tuned, since all its settings were given)"
        return "0 (not tuned: it declares no search_space, so it keeps its defaults)"
    if choice.shipped:
        by_hand = ", ".join(config.params)
        return f"{choice.runs} (shipped settings{by_hand and ', but for your '}{by_hand})"
    where = "the tuning half" if choice.env_kwargs.get("split") == "tune" else "other seeds"
    return f"{choice.runs} (tuned here, on {where})"
