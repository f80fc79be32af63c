"""The replay of the Open Bandit Dataset."""

from fbgym.datasets.open_bandit import load_open_bandit
from fbgym.envs.source import Source
from fbgym.envs.sources.replay import replay_source
from fbgym.files import PathLike
from fbgym.tables.groups import N_GROUPS


def replayed(
    campaign: str = "all",
    position: int | None = None,
    n_groups: int = N_GROUPS,
    data_dir: PathLike | None = None,
    horizon: int | None = None,
) -> Source:
    return replay_source(load_open_bandit(data_dir, campaign, position, n_groups), horizon)
