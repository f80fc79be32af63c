"""The replay of Yahoo's Today Module log, and of a simulated log in its shape."""

from fbgym.datasets.groups import N_GROUPS
from fbgym.datasets.simulated_log import simulate_log
from fbgym.envs.replay import replay_source
from fbgym.envs.source import Source


def simulated(world_seed: int = 0, horizon: int | None = None, n_groups: int = N_GROUPS) -> Source:
    return replay_source(simulate_log(world_seed, n_groups), horizon)
