"""What is to be run, and what comes of it."""

import hashlib
import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from fbgym import checks
from fbgym.arrays import Floats, Ints
from fbgym.envs.building import default_world
from fbgym.envs.catalog import CATALOG
from fbgym.envs.metrics import Totals
from fbgym.envs.source import Metric
from fbgym.errors import SettingError
from fbgym.loading import load_module
from fbgym.registry import AgentSpec, agent_name

MOST_SEEDS = 100_000


@dataclass(frozen=True)
class Task:
    """An environment id with its arguments. An id may be written `module:Name-v0`."""

    env_id: str
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)
    spec: EnvSpec = field(init=False, compare=False, repr=False)  # as it is registered now

    def __post_init__(self) -> None:
        if not isinstance(self.env_id, str):
            raise SettingError(f"An environment is given by its id, not as {self.env_id!r}")
        object.__setattr__(self, "env_id", self.env_id.removeprefix("fbgym:"))
        module, _, name = self.env_id.rpartition(":")
        if module:
            load_module(module, shared=True)
        if name not in gym.registry:
            checks.known("environment", name, CATALOG)
        object.__setattr__(self, "spec", gym.spec(name))

    def make(self, seed: int) -> gym.Env[Any, Any]:
        return self.make_world(seed)[0]

    def make_world(self, seed: int) -> tuple[gym.Env[Any, Any], bool]:
        """The environment, and whether it is a simulated world that follows the seed. It does,
        through any wrapper, unless the arguments or the registration fix `world_seed`."""
        arguments = dict(self.env_kwargs)
        fixed = {**getattr(self.spec.entry_point, "keywords", {}), **self.spec.kwargs, **arguments}
        passed = "world_seed" in self.entry_parameters() and fixed.get("world_seed") is None
        if passed:
            arguments["world_seed"] = seed
        with default_world(seed) as built:
            env = gym.make(self.spec, **arguments)
        return env, passed or any(built)

    def entry_parameters(self) -> Mapping[str, inspect.Parameter]:
        entry = self.spec.entry_point
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        return inspect.signature(creator).parameters if callable(creator) else {}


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

    def failure(self, cause: str, **details: Any) -> "Failure":
        return Failure(self.config.label, self.seed, cause, **details)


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
    checkpoints: Floats  # rows of `Totals` at evenly spaced scored rounds
    windows: Floats  # and after each window of accepted events
    real_log: bool
    notes: tuple[str, ...]
    # The totals of each fixed group of a table's users. Simulators, replays and format 1 have none.
    groups: Floats = field(default_factory=lambda: np.zeros((0, len(Totals._fields))))
    env_kwargs: dict[str, Any] = field(default_factory=dict)  # those given
    # All that took effect, defaults included. Runs of format 1 have neither these nor `env_kwargs`.
    env_settings: dict[str, Any] = field(default_factory=dict)
    agent_settings: dict[str, Any] = field(default_factory=dict)
    path: Path | None = None  # where it is stored

    @property
    def score(self) -> float:
        return float(self.metric.score(self.checkpoints[-1]))

    @property
    def totals(self) -> Totals:
        return Totals(*self.checkpoints[-1].tolist())

    @property
    def steps(self) -> int:
        return len(self.actions)

    def curve(self, windowed: bool = False) -> tuple[Floats, Floats]:
        """The score so far against scored rounds, or each window's against accepted events."""
        if windowed:
            totals = np.diff(self.windows, axis=0, prepend=0)
            return Totals(*self.windows.T).accepted, self.metric.score(totals)
        return Totals(*self.checkpoints.T).rounds, self.metric.score(self.checkpoints)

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
        seeds = range(checks.count("seeds", seeds, most=MOST_SEEDS))
    listed = [checks.count("a seed", seed, 0, 2**63) for seed in islice(seeds, MOST_SEEDS + 1)]
    if len(listed) > MOST_SEEDS:
        raise SettingError(f"Give at most {MOST_SEEDS:,} seeds")
    if not listed or len(set(listed)) < len(listed):
        raise SettingError(f"Give at least one seed, and none twice, not {listed[:20]}")
    return listed
