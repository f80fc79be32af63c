"""Batches, slates and forgetting, through the run loop."""

from array import array
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from benchmarks.common import SCALES, SIZES, Timed, require_agent, require_env, version_of
from benchmarks.workloads import Work, world_size
from fbgym import make_agent

version = version_of("protocols", "workloads")

BATCH_SIZE, SLATE_SIZE = 200, 5

_PROTOCOLS = {
    "single": {},
    "batches": {"batch_size": BATCH_SIZE},
    "slates": {"slate_size": SLATE_SIZE},
    "batches of slates": {"batch_size": BATCH_SIZE, "slate_size": SLATE_SIZE},
}
_ITEM_AND_LINEAR = ["item-ucb", "item-ts", "linucb", "linucb-disjoint", "linucb-shared", "lints"]


def looping(
    name: str, env_id: str, params: Mapping[str, Any] | None = None, **env_kwargs: Any
) -> Work:
    """Building an agent, and an episode in the loop that `fbgym.evaluate` runs."""
    from fbgym.execution.loop import play  # asv also loads this module for commits that lack it

    env = gym.make(env_id, **env_kwargs)
    problem = env.get_wrapper_attr("problem")
    return lambda: play(env, make_agent(name, problem, **params or {}), 0, array("i"))


class Loop(Timed):
    """4,000 rounds of clicks. `fusion` stands for the agents that take a batch round by round."""

    param_names = ("agent", "protocol", "size")
    params = ([*_ITEM_AND_LINEAR, "fusion"], list(_PROTOCOLS), SIZES)

    def setup(self, agent: str, protocol: str, size: str) -> None:
        require_agent(agent)
        require_env("LastFMSlate-v0")  # which came with batches and slates
        scale = SCALES[size]
        arguments = {"horizon": 4000 * scale, **world_size(scale), **_PROTOCOLS[protocol]}
        self.play = looping(agent, "SyntheticFactorClick-v0", **arguments)

    def time_loop(self, *_: str) -> None:
        self.play()


class Discount(Timed):
    """2,000 rounds of the drifting world, with a discount."""

    param_names = ("agent", "size")
    params = (_ITEM_AND_LINEAR, SIZES)

    def setup(self, agent: str, size: str) -> None:
        require_env("SyntheticDrift-v0")
        arguments = {"horizon": 2000 * SCALES[size], **world_size(SCALES[size])}
        self.play = looping(agent, "SyntheticDrift-v0", {"discount": 0.999}, **arguments)

    def time_loop(self, *_: str) -> None:
        self.play()
