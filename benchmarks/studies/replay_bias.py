"""Replay's estimate for fixed policies on YahooReplaySim-v0, beside the log's known truth."""

from collections.abc import Callable

import gymnasium as gym
import numpy as np
import pandas as pd

from fbgym.arrays import Floats, Ints
from fbgym.envs.fingerprint import source_of

N_WORLDS = 10


def by_average(items: Ints, means: Floats) -> Floats:
    """Each candidate's average chance over the block's visitors."""
    totals, counts = np.bincount(items.ravel() + 1, means.ravel()), np.bincount(items.ravel() + 1)
    averages: Floats = totals[items + 1] / counts[items + 1]
    return averages


def measure(world_seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(world_seed)
    policies: dict[str, Callable[[Ints, Floats], Floats]] = {
        "random": lambda items, means: rng.random(items.shape),
        "lowest index": lambda items, means: -1.0 * items,
        "best that ignores the user": by_average,
        "oracle with noise": lambda items, means: means + 0.1 * rng.random(items.shape),
        "oracle": lambda items, means: means,
    }
    sums = {name: np.zeros(4) for name in policies}
    clicks = chances = 0.0
    source = source_of(gym.make("YahooReplaySim-v0", world_seed=world_seed))
    for rounds in source.episode(world_seed):
        assert rounds.means is not None
        offered = rounds.items >= 0
        clicks += rounds.baselines.sum()
        chances += np.sum(rounds.means.sum(axis=1) / offered.sum(axis=1))
        tables = rounds.rewards * rounds.weights, rounds.weights, rounds.means, rounds.accepted
        for name, policy in policies.items():
            slots = np.where(offered, policy(rounds.items, rounds.means), -np.inf).argmax(axis=1)
            sums[name] += [table[np.arange(len(slots)), slots].sum() for table in tables]
    click_rate = clicks / source.problem.horizon
    return pd.DataFrame(
        [
            (name, expected / chances, weighted / weight / click_rate, accepted)
            for name, (weighted, weight, expected, accepted) in sums.items()
        ],
        columns=["policy", "truth", "replay", "accepted"],
    )


if __name__ == "__main__":
    results = pd.concat(map(measure, range(N_WORLDS)))
    results["error"] = results["replay"] - results["truth"]
    by_policy = results.groupby("policy", sort=False)
    print(by_policy.mean().assign(standard_error=by_policy["error"].sem()).round(3).to_string())
