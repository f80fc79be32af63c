"""What is to be run, and what comes of it."""

import hashlib
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np

from fbgym import checks
from fbgym.arrays import Floats, Ints
from fbgym.envs.base import source_arguments
from fbgym.envs.catalog import CATALOG
from fbgym.envs.source import Metric
from fbgym.errors import SettingError
from fbgym.execution.score import Totals, score_of
from fbgym.registry import AgentSpec, agent_name


@dataclass(frozen=True)
class Task:
    """An environment id with its arguments."""

    env_id: str
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)
    # Lets a worker see that it has made this environment already, without comparing tables.
    token: str = field(default_factory=lambda: uuid.uuid4().hex, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "env_id", self.env_id.removeprefix("fbgym:"))
        if ":" not in self.env_id and self.env_id not in gym.registry:
            checks.known("environment", self.env_id, CATALOG)

    def world(self, seed: int) -> dict[str, Any]:
        """A simulated world follows the seed, unless the arguments fix it."""
        source = gym.spec(self.env_id).kwargs.get("source") if ":" not in self.env_id else None
        follows = source and "world_seed" in source_arguments(source)
        return {"world_seed": seed} if follows and "world_seed" not in self.env_kwargs else {}

    def make(self, seed: int) -> gym.Env[Any, Any]:
        return gym.make(self.env_id, **self.env_kwargs, **self.world(seed))


@dataclass(frozen=True)
class AgentConfig:
    """An agent with its parameters, under the label that tables show."""

    agent: AgentSpec
    params: Mapping[str, Any] = field(default_factory=dict)
    label: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", self.label or agent_name(self.agent))


@dataclass(frozen=True)
class Job:
    task: Task
    config: AgentConfig
    seed: int
    code: str | None = None  # the digest that the agent's code must have where it runs


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    """One finished episode: what was done, and the totals that scores derive from."""

    env_id: str
    agent: str  # the config's label
    seed: int
    params: dict[str, Any]  # those given, and those that the agent chose for itself
    metric: Metric
    seconds: float  # building the agent and playing; not making the environment
    actions: Ints
    marks: Floats  # rows of `Totals` at evenly spaced scored rounds
    windows: Floats  # and after each window of accepted events
    real_log: bool
    notes: tuple[str, ...]

    @property
    def score(self) -> float:
        return float(score_of(self.metric, self.marks[-1]))

    @property
    def totals(self) -> Totals:
        return Totals(*self.marks[-1].tolist())

    @property
    def steps(self) -> int:
        return len(self.actions)

    def curve(self, windowed: bool = False) -> tuple[Floats, Floats]:
        """The score so far against scored rounds, or each window's against accepted events."""
        if windowed:
            totals = np.diff(self.windows, axis=0, prepend=0)
            return Totals(*self.windows.T).accepted, score_of(self.metric, totals)
        return Totals(*self.marks.T).rounds, score_of(self.metric, self.marks)

    def actions_digest(self) -> str:
        return hashlib.sha256(np.asarray(self.actions, "<u2").tobytes()).hexdigest()[:16]


@dataclass(frozen=True)
class Failure:
    agent: str
    seed: int
    cause: str
    round: int | None = None  # counted from 1
    traceback: str = ""
    refused: bool = False  # the agent would not take its settings

    def __str__(self) -> str:
        where = "" if self.round is None else f", round {self.round}"
        return f"{self.agent} failed on seed {self.seed}{where}: {self.cause}"


def checked_seeds(seeds: int | Iterable[int]) -> list[int]:
    """A count n stands for the seeds 0 to n − 1."""
    if isinstance(seeds, Integral) or not isinstance(seeds, Iterable):
        seeds = range(checks.count("seeds", seeds, most=100_000))
    listed = [checks.count("a seed", seed, least=0) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise SettingError(f"Give at least one seed, and none twice, not {listed}")
    return listed
