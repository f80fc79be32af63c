"""Whether an ability pays on a task: the best built-in agent that has it against the best without.

Each side's best is chosen on a tuning seed, and on the tuning half if there is one. The two then
play the task itself.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fbgym.agent import Observation
from fbgym.arrays import Floats
from fbgym.envs.catalog import tuning_arguments
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Failure, Job, Run, Task
from fbgym.experiments.ranking import Sample
from fbgym.experiments.statistics import Estimate, mean_estimate
from fbgym.experiments.summary import summarise
from fbgym.experiments.tune import TUNING_SEED, loss
from fbgym.problem import Problem
from fbgym.registry import agent_class


def _config(agent: str, **params: float) -> AgentConfig:
    label = " ".join([agent, *(f"{name}={value:g}" for name, value in params.items())])
    return AgentConfig(agent, params, label)


# Each family plays on both sides: by items, linear, and with latent factors and the graph.
GREEDY = (
    _config("item-greedy"),
    _config("item-greedy", prior_picks=30),
    _config("greedy"),
    _config("linucb-shared", alpha_user=0),
    _config("fusion", exploration=0),
)
EXPLORING = (
    _config("item-ucb"),
    _config("item-ts"),
    _config("linucb"),
    _config("linucb-shared"),
    _config("fusion"),
)
REMEMBERING = _config("item-ucb"), _config("linucb"), _config("linucb-shared")


def forgetting(horizon: int) -> list[AgentConfig]:
    """With memories of about a third and a fifteenth of the episode."""
    discounts = [1 - float(f"{min(parts / horizon, 0.5):.1g}") for parts in (3, 15)]
    return [_config(str(each.agent), discount=rate) for each in REMEMBERING for rate in discounts]


class Reversed:
    """Shows the items of another agent's slate, with its best item last."""

    def __init__(self, problem: Problem, rng: np.random.Generator, agent: str) -> None:
        self._agent: Any = agent_class(agent)(problem, rng)
        self._size = problem.slate_size

    def scores(self, obs: Observation) -> Floats:
        slate = (-self._agent.scores(obs)).argsort(kind="stable")[: self._size]
        scores = np.where(obs["mask"], -1.0, -np.inf)
        scores[slate] += np.arange(1, len(slate) + 1)
        return scores

    def act(self, obs: Observation) -> int:
        return int(self.scores(obs).argmax())

    def update(self, obs: Observation, action: int, reward: float) -> None:
        self._agent.update(obs, action, reward)


REVERSED = [
    AgentConfig(Reversed, {"agent": each.agent}, f"{each.label} in reverse order")
    for each in EXPLORING
]


class Side(NamedTuple):
    configs: Sequence[AgentConfig]
    env_kwargs: tuple[tuple[str, Any], ...] = ()  # in place of the task's own


@dataclass(frozen=True)
class Contest:
    """`first` has the ability, and `second` lacks it."""

    first: Sample
    second: Sample

    @property
    def lead(self) -> Estimate:
        """Of the first over the second, paired, with higher as better."""
        if not (self.first.enough_evidence and self.second.enough_evidence):
            return Estimate(math.nan)
        sign = 1 if self.first.runs[0].higher_is_better else -1
        return mean_estimate(sign * self.first.minus(self.second))


class Referee:
    """Holds contests on one task, and plays no run twice."""

    def __init__(self, task: Task, seeds: Sequence[int], executor: Executor) -> None:
        self._task, self._seeds, self._executor = task, seeds, executor
        self._outcomes: dict[tuple[Any, ...], Run | Failure] = {}

    def contest(self, first: Side, second: Side) -> Contest | Failure:
        samples = []
        for side in first, second:
            trials = self._play(side, [TUNING_SEED], tuning=True)
            best, _ = min(zip(side.configs, trials, strict=True), key=lambda pair: loss(pair[1]))
            runs = []
            for outcome in self._play(side._replace(configs=[best]), self._seeds):
                if isinstance(outcome, Failure):
                    return outcome
                runs.append(summarise(outcome))
            samples.append(Sample(runs))
        return Contest(*samples)

    def _play(self, side: Side, seeds: Sequence[int], tuning: bool = False) -> list[Run | Failure]:
        arguments = {**self._task.env_kwargs, **dict(side.env_kwargs)}
        if tuning:
            arguments = tuning_arguments(self._task.env_id, arguments)
        task = replace(self._task, env_kwargs=arguments)
        jobs = {
            (side.env_kwargs, tuning, config.label, seed): Job(task, config, seed)
            for seed in seeds
            for config in side.configs
        }
        new = [key for key in jobs if key not in self._outcomes]
        self._outcomes.update(zip(new, self._executor.run([jobs[key] for key in new]), strict=True))
        return [self._outcomes[key] for key in jobs]
