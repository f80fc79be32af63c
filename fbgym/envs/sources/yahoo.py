"""The replay of Yahoo's Today Module log, and of a simulated log in its shape."""

from fbgym import checks
from fbgym.datasets.yahoo.files import Days
from fbgym.datasets.yahoo.r6a import load_yahoo
from fbgym.datasets.yahoo.simulated import simulate_log
from fbgym.envs.source import Source
from fbgym.envs.sources.replay import replay_source
from fbgym.files import PathLike
from fbgym.tables.groups import N_GROUPS


def real(
    data_dir: PathLike | None = None,
    days: Days = None,
    horizon: int | None = None,
    n_groups: int = N_GROUPS,
) -> Source:
    if horizon is not None:  # before minutes of preparing
        checks.count("horizon", horizon)
    return replay_source(load_yahoo(data_dir, days, n_groups), horizon, published=True)


def simulated(world_seed: int = 0, horizon: int | None = None, n_groups: int = N_GROUPS) -> Source:
    return replay_source(simulate_log(world_seed, n_groups), horizon, published=True)
