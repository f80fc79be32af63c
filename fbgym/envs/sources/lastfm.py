"""The two Last.fm protocols."""

from fbgym.datasets.lastfm import load_lastfm
from fbgym.envs.source import Source
from fbgym.envs.sources.interactions import interaction_source
from fbgym.files import PathLike


def planted(data_dir: PathLike | None = None, horizon: int | None = None) -> Source:
    return interaction_source(load_lastfm(data_dir), "planted", horizon=horizon)


def dealt(data_dir: PathLike | None = None, horizon: int | None = None) -> Source:
    return interaction_source(load_lastfm(data_dir), "dealt", horizon=horizon)
