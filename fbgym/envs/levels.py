"""An episode's chance level and the bounds of its score, which depend on no agent."""

from typing import NamedTuple

import numpy as np

from fbgym.envs.metrics import Totals
from fbgym.envs.source import Source


class Levels(NamedTuple):
    rounds: int  # those that are scored
    baseline: float  # their total
    chance: float  # a random policy's expected score
    lowest: float  # no policy's score is outside these two
    highest: float


def chance_score(source: Source, seed: int) -> float:
    chance = source.metric.chance
    return score_levels(source, seed).chance if chance is None else float(chance)


def score_levels(source: Source, seed: int) -> Levels:
    """From the totals of the worst, a random and the best pick of every round."""
    rounds, baseline, reward, regret = 0, 0.0, np.zeros(3), np.zeros(3)
    for whole in source.episode(seed):
        block = whole[whole.scored]
        rounds, baseline = rounds + len(block), baseline + float(block.baselines.sum())
        # On a replay, at best every accepted event is a click.
        most = len(block) if source.in_log_order else block.rewards.max(axis=1).sum()
        reward += block.rewards.min(axis=1).sum(), block.baselines.sum(), most
        if (regrets := block.regrets()) is None:
            regret += np.nan
        elif block.best_slates is not None:  # no slate earns less than 0
            regret[:2] += block.best_slates.sum(), (block.best_slates - block.baselines).sum()
        else:
            regret[:2] += regrets.max(axis=1).sum(), regrets.mean(1, where=block.items >= 0).sum()
    metric, each = source.metric, np.full(3, rounds)
    totals = Totals(each, each, reward, reward, each, np.full(3, baseline), regret)
    worst, chance, best = metric.score(np.stack(totals, axis=1)).tolist()
    chance = chance if metric.chance is None else metric.chance
    return Levels(rounds, baseline, chance, metric.bounds[0], max(worst, best))
