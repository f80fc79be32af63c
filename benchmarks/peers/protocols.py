"""The speed of batches and slates, each beside its yardstick in the same run."""

import argparse
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from mabwiser.mab import MAB, LearningPolicy
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.clock import least_seconds
from benchmarks.protocols import BATCH_SIZE, SLATE_SIZE, looping
from benchmarks.workloads import WORLDS, Work, stepping
from fbgym import Problem, SettingError, make_agent
from fbgym.arrays import Ints

_N_USERS, _N_ARMS, _N_FEATURES, _ALPHA = 100, 25, 25, 0.2


class Batches:
    """Simulated batches that MABWiser can play too: the same arms always, and a user's features."""

    def __init__(self, n_rounds: int) -> None:
        rng, shape = np.random.default_rng(0), (n_rounds // BATCH_SIZE, BATCH_SIZE)
        arms = rng.normal(0, _N_FEATURES**-0.5, (_N_ARMS, _N_FEATURES)).astype(np.float32)
        contexts = rng.normal(0, _N_FEATURES**-0.5, (*shape, _N_FEATURES)).astype(np.float32)
        offer = {
            "items": np.tile(np.arange(_N_ARMS), (BATCH_SIZE, 1)),
            "features": np.tile(arms, (BATCH_SIZE, 1, 1)),
            "mask": np.ones((BATCH_SIZE, _N_ARMS), np.int8),
        }
        self._batches = [
            {**offer, "user": users, "user_features": rows}
            for users, rows in zip(rng.integers(_N_USERS, size=shape), contexts, strict=True)
        ]
        self._rewards = contexts @ arms.T + rng.normal(0, 0.1, (*shape, _N_ARMS))
        graphs = sparse.csc_array(np.eye(_N_USERS)), sparse.csc_array((_N_USERS, _N_USERS))
        sizes = _N_USERS, _N_ARMS, _N_ARMS, _N_FEATURES, n_rounds
        self._problem = Problem(*sizes, *graphs, n_user_features=_N_FEATURES)

    def ours(self, name: str, **params: Any) -> list[Ints]:
        agent: Any = make_agent(name, self._problem, **params)
        picks: list[Ints] = [
            np.arange(BATCH_SIZE) % _N_ARMS
        ]  # MABWiser must be fitted before it picks
        for at, batch in enumerate(self._batches):
            if at:
                picks.append(agent.act_batch(batch))
            agent.update_batch(batch, picks[at], self._rewards[at, range(BATCH_SIZE), picks[at]])
        return picks

    def mabwisers(self) -> list[Ints]:
        model = MAB(list(range(_N_ARMS)), LearningPolicy.LinUCB(alpha=_ALPHA))
        picks: list[Ints] = [np.arange(BATCH_SIZE) % _N_ARMS]
        for at, batch in enumerate(self._batches):
            contexts = batch["user_features"].astype(np.float64)
            if at:
                picks.append(np.array(model.predict(contexts)))
            model.partial_fit(picks[at], self._rewards[at, range(BATCH_SIZE), picks[at]], contexts)
        return picks


def print_table(title: str, works: Mapping[str, Work], n_rounds: int, repeats: int) -> None:
    """The first work is the yardstick."""
    for work in works.values():
        work()  # compiles
    seconds, yardstick = least_seconds(repeats, works), next(iter(works))
    print(f"| {title} | Rounds a second | Over the first row |\n|---|--:|--:|")
    for name, taken in seconds.items():
        print(f"| {name} | {n_rounds / taken:,.0f} | {seconds[yardstick] / taken:.2f} |")
    print(flush=True)


def environments(n_rounds: int) -> dict[str, Work]:
    works = {"Gymnasium's `CartPole-v1`": stepping(gym.make("CartPole-v1"), n_rounds)}
    for env_id in WORLDS["diverse"], "SyntheticDrift-v0", "KuaiRecFresh-v0":
        try:
            single, batched = (gym.make(env_id, batch_size=size) for size in (None, BATCH_SIZE))
        except SettingError as error:
            print(f"{env_id} is left out. {error}")
            continue
        works[f"`{env_id}`"] = stepping(single, n_rounds)
        works[f"`{env_id}`, in batches of {BATCH_SIZE}"] = stepping(batched, n_rounds)
    return works


def learners(n_rounds: int) -> dict[str, Work]:
    batches = Batches(n_rounds)
    return {
        "MABWiser's LinUCB": batches.mabwisers,
        "`linucb-disjoint`": partial(batches.ours, "linucb-disjoint", alpha_item=_ALPHA),
        "`linucb`": partial(batches.ours, "linucb"),
        "`linucb-shared`": partial(batches.ours, "linucb-shared"),
    }


def slates(agent: str, n_rounds: int) -> dict[str, Work]:
    play = partial(looping, agent, "SyntheticFactorClick-v0", horizon=n_rounds)
    return {"A single pick": play(), f"A slate of {SLATE_SIZE}": play(slate_size=SLATE_SIZE)}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.peers.protocols", description=__doc__)
    parser.add_argument("--batches", type=int, default=100, help=f"of {BATCH_SIZE} rounds")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args(arguments)
    n_rounds = options.batches * BATCH_SIZE
    table = partial(print_table, n_rounds=n_rounds, repeats=options.repeats)
    with threadpool_limits(1):
        table("Environment", environments(n_rounds))
        table(f"Learner, in batches of {BATCH_SIZE}", learners(n_rounds))
        for agent in "item-ucb", "linucb":
            table(f"`{agent}` in the run loop", slates(agent, n_rounds))


if __name__ == "__main__":
    main()
