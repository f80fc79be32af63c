"""The leaderboards: each freezes an environment id, its arguments, the seeds and a metric."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from fbgym import checks
from fbgym.envs.catalog import CATALOG
from fbgym.envs.metrics import CLICK_RATE_RATIO, REGRET, REWARD_RATIO, Metric
from fbgym.errors import SettingError
from fbgym.execution.jobs import Task

SEEDS = tuple(range(10))
MAINTAINERS = "fbgym maintainers"  # the author of the built-in agents' entries


@dataclass(frozen=True)
class WholeLog:
    """What is published about a real log that the maintainers do not have."""

    rounds: range
    n_items: range
    needs: str


@dataclass(frozen=True)
class Board:
    env_id: str
    metric: Metric
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)
    whole_log: WholeLog | None = None
    probe_seeds: int = len(SEEDS)  # the reference rows are means over the first so many

    @property
    def summary(self) -> str:
        return CATALOG[self.env_id].summary

    @property
    def is_core(self) -> bool:
        """The other boards are the paper's track."""
        return CATALOG[self.env_id].suite == "core"

    @property
    def abilities(self) -> tuple[str, ...]:
        """What its audit must find that it rewards."""
        return CATALOG[self.env_id].measures or ("personalisation",)

    def task(self) -> Task:
        return Task(self.env_id, self.env_kwargs)


# R6A has 45,811,883 lines and 271 articles; nine of its ten days hold over 85% of the lines.
_R6A = WholeLog(range(39_000_000, 45_811_884), range(150, 273), "all ten days of R6A")
# The campaign has 1,374,327 rows, and the reader may drop a damaged few.
_OPEN_BANDIT = WholeLog(range(1_370_000, 1_374_328), range(80, 81), "the whole Open Bandit Dataset")

BOARDS = {
    board.env_id: board
    for board in [
        Board("SyntheticDiverse-v0", REGRET),
        Board("LastFMStrict-v1", REWARD_RATIO),
        Board("MovieLens-v1", REWARD_RATIO),
        Board("KuaiRec-v0", REWARD_RATIO),
        Board("LastFMFresh-v0", REWARD_RATIO),
        Board("KuaiRecFresh-v0", REWARD_RATIO),
        Board("KuaiRecFreshBatched-v0", REWARD_RATIO),
        Board("LastFMSlate-v0", REWARD_RATIO),
        Board("SyntheticDrift-v0", REGRET),
        Board("SyntheticFactor-v0", REGRET),
        Board("SyntheticFactorClick-v0", REGRET),
        Board("SyntheticDiverseCold-v0", REGRET),
        Board("SyntheticDiverseWarm-v0", REGRET),
        Board("LastFM-v0", REWARD_RATIO),
        Board("LastFMCold-v0", REWARD_RATIO),
        Board("LastFMWarm-v0", REWARD_RATIO),
        Board("LastFMStrict-v0", REWARD_RATIO),
        Board("MovieLens-v0", REWARD_RATIO),
        Board("YahooReplaySim-v0", CLICK_RATE_RATIO, probe_seeds=1),
        # The first day is for tuning.
        Board("YahooReplay-v0", CLICK_RATE_RATIO, {"days": list(range(2, 11))}, _R6A, 1),
        Board("OpenBanditReplay-v0", CLICK_RATE_RATIO, {}, _OPEN_BANDIT, 1),
    ]
}


def board_of(env_id: str) -> Board:
    return BOARDS[checks.known("leaderboard", env_id.removeprefix("fbgym:"), BOARDS)]


def boards_named(names: str | Iterable[str]) -> list[Board]:
    """The word "core" stands for all the core boards."""
    ids = []
    for name in [names] if isinstance(names, str) else names:
        ids += core_ids() if str(name).lower() == "core" else [board_of(str(name)).env_id]
    if not ids:
        raise SettingError("Give at least one board")
    return [BOARDS[env_id] for env_id in dict.fromkeys(ids)]


def core_ids() -> list[str]:
    return [env_id for env_id, board in BOARDS.items() if board.is_core]
