"""Every environment id, and the source behind it."""

from dataclasses import dataclass

import gymnasium as gym


@dataclass(frozen=True)
class Listing:
    source: str  # `module:function` under fbgym.envs.sources; the function's arguments are the id's
    summary: str
    start: str | None = None  # "cold" or "warm"


_FAMILIES = {
    "SyntheticFactor": Listing("synthetic:factor_world", "The paper's simulator"),
    "SyntheticFactorClick": Listing("synthetic:click_world", "The paper's simulator, with clicks"),
    "SyntheticDiverse": Listing("synthetic:diverse_world", "A simulator whose users differ"),
    "LastFM": Listing("lastfm:planted", "Last.fm under the paper's protocol, which leaks"),
    "LastFMStrict": Listing("lastfm:dealt", "Last.fm with candidates that say nothing"),
    "MovieLens": Listing("movielens:dealt", "MovieLens latest-small, with genres and tags"),
    "Interactions": Listing("own_interactions:from_tables", "Your own table of interactions"),
    "OpenBanditReplay": Listing("open_bandit:replayed", "ZOZO's fashion click log, replayed"),
    "Replay": Listing("own_log:from_tables", "Your own click log, replayed"),
    "YahooReplay": Listing("yahoo:real", "Yahoo's news click log R6A, replayed"),
    "YahooReplaySim": Listing("yahoo:simulated", "A simulated news click log, replayed"),
}

_WITH_STARTS = (
    "Interactions",
    "SyntheticFactor",
    "SyntheticDiverse",
    "LastFM",
    "LastFMStrict",
    "YahooReplay",
    "YahooReplaySim",
)

CATALOG = {f"{family}-v0": listing for family, listing in _FAMILIES.items()} | {
    f"{family}{start.title()}-v0": Listing(
        _FAMILIES[family].source, f"{family}-v0 from a {start} start", start
    )
    for family in _WITH_STARTS
    for start in ("cold", "warm")
}


def register_environments() -> None:
    for env_id, listing in CATALOG.items():
        gym.register(
            env_id,
            entry_point="fbgym.envs.env:RecommendationEnv",
            vector_entry_point="fbgym.envs.vector:RecommendationVectorEnv",
            kwargs={"source": f"fbgym.envs.sources.{listing.source}", "start": listing.start},
            # The environment enforces order itself, and the tests run the full checker.
            order_enforce=False,
            disable_env_checker=True,
        )
