"""What pools of 19 to 25 articles do to a learning agent's score on YahooReplaySim-v0.

A uniform log accepts any pick from a pool of K with probability 1/K. So each protocol is played
here on just the visits that it accepts, and scored by the true click probabilities of the picks,
which leaves out the noise of the clicks.
"""

from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

import fbgym
from fbgym.arrays import Floats
from fbgym.envs.fingerprint import source_of
from fbgym.envs.rounds import Rounds, combine
from fbgym.envs.source import Source

ENV_ID = "YahooReplaySim-v0"
AGENTS: dict[str, dict[str, Any]] = {  # tuned on this task, and fixed so that the figures repeat
    "item-ucb": {"alpha": 0.1857, "prior_picks": 0.1917},
    "linucb-disjoint": {"alpha_item": 0.2, "lambda_item": 1.0},
    "factorucb": {
        "alpha_item": 0.4825,
        "alpha_user": 0.02926,
        "lambda_item": 0.5064,
        "lambda_user": 0.04181,
    },
}
N_WORLDS = 60


def true_score(name: str, source: Source, rounds: Rounds, luck: Floats, weights: Floats) -> float:
    agent = fbgym.make_agent(name, source.problem, **AGENTS[name])
    assert rounds.means is not None
    assert rounds.user_features is not None
    features, masks = source.features_of(rounds.items), (rounds.items >= 0).view(np.int8)
    earned = np.empty(len(rounds))
    for row, user in enumerate(rounds.users.tolist()):
        obs: fbgym.Observation = {
            "user": user,
            "items": rounds.items[row],
            "features": features[row],
            "mask": masks[row],
            "user_features": rounds.user_features[row],
        }
        slot = agent.act(obs)
        earned[row] = rounds.means[row, slot]
        agent.update(obs, slot, float(luck[row] < earned[row]))
    return float(weights @ earned / (weights @ (rounds.means.sum(axis=1) / masks.sum(axis=1))))


def measure(world_seed: int) -> pd.DataFrame:
    source = source_of(gym.make(ENV_ID, world_seed=world_seed))
    rounds = combine(list(source.episode(world_seed)), np.concatenate)
    sizes = np.count_nonzero(rounds.items >= 0, axis=1)
    draws, luck = np.random.default_rng(world_seed).random((2, len(rounds)))
    acceptance = {"published": 1 / sizes, "live": np.full(len(rounds), np.mean(1 / sizes))}
    scores = {}
    for protocol, rates in acceptance.items():
        kept = draws < rates
        played = rounds[kept], luck[kept], 1 / rates[kept]
        scores[protocol] = {name: true_score(name, source, *played) for name in AGENTS}
    return pd.DataFrame(scores)


if __name__ == "__main__":
    results = pd.concat(map(measure, range(N_WORLDS)))
    results["difference"] = results["published"] - results["live"]
    by_agent = results.groupby(level=0, sort=False)
    print(by_agent.mean().assign(standard_error=by_agent["difference"].sem()).round(3).to_string())
