"""How often 95% intervals cover the truth, on simulated tables of users from a known population.

python -m benchmarks.studies.coverage
"""

import logging
from array import array

import gymnasium as gym
import numpy as np
import pandas as pd

import fbgym
from fbgym.arrays import Floats
from fbgym.envs.metrics import REWARD_RATIO
from fbgym.execution.loop import play
from fbgym.experiments.statistics import mean_estimate, pseudo_values

N_TABLES, N_USERS, N_ITEMS, N_TYPES, N_SEEDS = 400, 200, 100, 4, 5
POOL = 80  # fewer than the items, so that every table fills it
AGENTS = "item-ucb", "item-greedy"


def table_of_likes(population: Floats, rng: np.random.Generator) -> pd.DataFrame:
    """Each user has one of the population's types of taste, and an activity of their own."""
    chances = population[rng.integers(N_TYPES, size=N_USERS)] * rng.uniform(0.2, 1, (N_USERS, 1))
    users, items = np.nonzero(rng.random(chances.shape) < chances)
    return pd.DataFrame({"user": users, "item": items})


def sample(env: gym.Env[object, object], agent: str) -> Floats:
    """Pseudo-values by seed and group of users. Each row's mean is that seed's score."""
    rows = []
    for seed in range(N_SEEDS):
        player = fbgym.make_agent(agent, env.get_wrapper_attr("problem"), seed)
        tally = play(env, player, seed, array("H"))
        score = REWARD_RATIO.score(tally.checkpoints()[-1])
        rows.append(pseudo_values(REWARD_RATIO.score, tally.groups(), score))
    return np.array(rows)


def study(population: Floats, rng: np.random.Generator) -> None:
    tables = []
    for _ in range(N_TABLES):
        likes = table_of_likes(population, rng)
        env = gym.make("Interactions-v0", interactions=likes, n_candidates=10, pool_size=POOL)
        tables.append([sample(env, agent) for agent in AGENTS])
    first, second = np.swapaxes(tables, 0, 1)
    for name, samples in {AGENTS[0]: first, " minus ".join(AGENTS): first - second}.items():
        truth = samples.mean()  # over all the tables, so its own error is 20 times smaller
        for covered, own in {"seeds and users": samples, "seeds alone": samples.mean(2)}.items():
            share = np.mean([each.low < truth < each.high for each in map(mean_estimate, own)])
            print(f"{name}, intervals over {covered}: {share:.1%}")
    print(f"{AGENTS[0]} scores {first.mean():.2f} times random")


def main() -> None:
    logging.getLogger("fbgym.notes").disabled = True
    rng = np.random.default_rng(0)
    tastes, popularity = (
        rng.beta(0.5, 3, (N_TYPES, N_ITEMS)),
        0.9 / np.arange(1, N_ITEMS + 1) ** 0.8,
    )
    populations = {"a few hits": (popularity + tastes / 5).clip(max=1), "no hits": tastes}
    for name, population in populations.items():
        print(f"\nA population with {name}")
        study(population, rng)


if __name__ == "__main__":
    main()
