"""The MovieLens protocol."""

from fbgym.datasets.movielens import load_movielens
from fbgym.envs.source import Source
from fbgym.envs.sources.interactions import interaction_source
from fbgym.files import PathLike


def dealt(data_dir: PathLike | None = None, horizon: int | None = None) -> Source:
    return interaction_source(load_movielens(data_dir), "dealt", horizon=horizon)
