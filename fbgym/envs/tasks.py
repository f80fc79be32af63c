"""The built-in tasks: one entry for each. A change to an id's rounds is a new version."""

from collections.abc import Callable
from typing import Any


def register_core_suite(register_env: Callable[..., None]) -> None:
    def core(env_id: str, source: str, summary: str, *measures: str, **more: Any) -> None:
        register_env(env_id, f"fbgym.{source}", summary, suite="core", measures=measures, **more)

    lastfm, kuairec = "datasets.lastfm:load_lastfm", "datasets.kuairec:load_kuairec"
    fresh_videos = {"split": "test", "candidates": "fresh", "n_candidates": 25, "pool_size": 1625}
    core(
        "SyntheticDiverse-v0",
        "envs.sources.synthetic:diverse_world",
        "A simulator whose users differ",
        "personalisation",
    )
    core(
        "LastFMStrict-v1",
        lastfm,
        "Half of Last.fm, with friends and tags, in hands of 10",
        "personalisation",
        "graph",
        "content",
        split="test",
        n_candidates=10,
        pool_size=500,
    )
    core(
        "MovieLens-v1",
        "datasets.movielens:load_movielens",
        "Half of MovieLens latest-small, with genres and tags, in hands of 10",
        "content",
        starts=False,
        split="test",
        n_candidates=10,
        pool_size=500,
    )
    core(
        "KuaiRec-v0",
        kuairec,
        "Half of KuaiRec, where nearly every user saw every video",
        "learning",
        starts=False,
        split="test",
        n_candidates=25,
        pool_size=1250,
    )
    core(
        "LastFMFresh-v0",
        lastfm,
        "Half of Last.fm, with artists that come and go",
        "exploration",
        "graph",
        split="test",
        candidates="fresh",
        n_candidates=25,
        pool_size=625,
    )
    core(
        "KuaiRecFresh-v0",
        kuairec,
        "Half of KuaiRec, with videos that come and go",
        "exploration",
        starts=False,
        **fresh_videos,
    )
    core(
        "KuaiRecFreshBatched-v0",
        kuairec,
        "KuaiRecFresh-v0 with rewards that come after each 200 rounds",
        "exploration",
        "late feedback",
        starts=False,
        batch_size=200,
        **fresh_videos,
    )
    core(
        "LastFMSlate-v0",
        lastfm,
        "Half of Last.fm, with slates of 5 from hands of 25",
        "ranking",
        split="test",
        n_candidates=25,
        pool_size=625,
        slate_size=5,
    )
    core(
        "SyntheticDrift-v0",
        "envs.sources.synthetic:diverse_world",
        "SyntheticDiverse-v0 with tastes and trends that move",
        "forgetting",
        drift=1.0,
        horizon=40_000,
    )


def register_other_tasks(register_env: Callable[..., None]) -> None:
    """The paper's track, and the ids for users' own tables."""

    def add(env_id: str, source: str, summary: str, starts: bool = False, **more: Any) -> None:
        register_env(env_id, f"fbgym.envs.sources.{source}", summary, starts=starts, **more)

    add("SyntheticFactor-v0", "synthetic:factor_world", "The paper's simulator", True)
    add("SyntheticFactorClick-v0", "synthetic:click_world", "The paper's simulator, with clicks")
    add("LastFM-v0", "lastfm:planted", "Last.fm under the paper's protocol, which leaks", True)
    add("LastFMStrict-v0", "lastfm:dealt", "Last.fm, candidates drawn blind to the labels", True)
    add("MovieLens-v0", "movielens:dealt", "MovieLens latest-small, with genres and tags")
    add("OpenBanditReplay-v0", "open_bandit:replayed", "ZOZO's fashion click log, replayed")
    add("YahooReplay-v0", "yahoo:real", "Yahoo's news click log R6A, replayed", True)
    add("YahooReplaySim-v0", "yahoo:simulated", "A simulated news click log, replayed", True)
    add("Interactions-v0", "own_interactions:from_tables", "Your own table of interactions", True)
    add("Replay-v0", "own_log:from_tables", "Your own click log, replayed")
