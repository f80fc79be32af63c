"""Ranks on one board, and over all of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fbgym.arrays import Floats
from fbgym.experiments.statistics import Estimate, interval_over_time, mean_estimate
from fbgym.experiments.tuned import tuning_task
from fbgym.leaderboard.boards import BOARDS
from fbgym.leaderboard.folder import Filed
from fbgym.leaderboard.submission import Submission


@dataclass(frozen=True)
class Place:
    filed: Filed
    rank: int
    score: Estimate
    wins: float  # the share of its rivals that it beats, with a tie as half; NaN without rivals


@dataclass(frozen=True)
class Overall:
    name: str
    author: str
    rank: int | None  # only for those who entered every board that counts
    wins: float
    ranks: Mapping[str, int]  # on each board that counts and that it entered

    @property
    def first_places(self) -> int:
        return sum(rank == 1 for rank in self.ranks.values())


def estimate(submission: Submission, minus: Submission | None = None) -> Estimate:
    """The mean score, or the paired difference: over seeds, or over a real log's time."""
    over_seeds = mean_estimate(submission.scores - (minus.scores if minus else 0))
    if not submission.stretches:
        return over_seeds
    metric = BOARDS[submission.environment.id].metric
    low, high = interval_over_time(metric, _marks(submission), _marks(minus) if minus else None)
    return Estimate(over_seeds.mean, low, high)


def places(entries: Sequence[Filed]) -> list[Place]:
    """Best first. An entry shares the rank above it unless that rank's leader clearly beats it."""
    if not entries:
        return []
    sign = -1 if BOARDS[entries[0].submission.environment.id].metric.higher_is_better else 1
    order = sorted(
        entries, key=lambda each: (sign * each.submission.scores.mean(), each.submission.entry.key)
    )
    beats = np.zeros((len(order), len(order)), dtype=bool)
    for better, worse in zip(*np.triu_indices(len(order), 1), strict=True):
        gap = estimate(order[better].submission, minus=order[worse].submission)
        beats[better, worse] = gap.excludes_zero
    margins = (beats.sum(axis=1) - beats.sum(axis=0)).tolist()
    leader, ranked = 0, []
    for index, filed in enumerate(order):
        leader = index if beats[leader, index] else leader
        wins = 0.5 + margins[index] / (2 * (len(order) - 1)) if len(order) > 1 else np.nan
        ranked.append(Place(filed, leader + 1, estimate(filed.submission), wins))
    return ranked


def counted_boards(boards: Mapping[str, Sequence[Place]]) -> list[str]:
    """Those with a contest, on data that everybody has."""
    return [
        env_id
        for env_id, board in BOARDS.items()
        if len(boards.get(env_id, ())) > 1 and not board.whole_log
    ]


def overall(boards: Mapping[str, Sequence[Place]]) -> list[Overall]:
    """Skipping a board neither counts as a loss nor buys a rank: such entries follow, unranked."""
    counted = counted_boards(boards)
    entered: dict[tuple[str, str], dict[str, Place]] = defaultdict(dict)
    for env_id in counted:
        for place in boards[env_id]:
            entered[place.filed.submission.entry.key][env_id] = place
    wins = {key: _mean_wins(own) for key, own in entered.items()}
    complete = {key for key, own in entered.items() if len(own) == len(counted)}
    return [
        Overall(
            *key,
            1 + sum(wins[other] > wins[key] for other in complete) if key in complete else None,
            wins[key],
            {env_id: place.rank for env_id, place in entered[key].items()},
        )
        for key in sorted(entered, key=lambda key: (-len(entered[key]), -wins[key], key))
    ]


def _mean_wins(own: Mapping[str, Place]) -> float:
    """Cold and warm starts share one vote with their parent."""
    families = defaultdict(list)
    for env_id, place in own.items():
        families[tuning_task(env_id)].append(place.wins)
    return round(float(np.mean([np.mean(wins) for wins in families.values()])), 9)


def _marks(submission: Submission) -> Floats:
    """Its stretches as rows of `Totals`. A real log has no regret."""
    return np.pad(np.array(submission.stretches), [(0, 0), (0, 1)], constant_values=np.nan)
