"""Policies that read no reward. One that beats random shows that the candidates leak."""

from collections import defaultdict

import numpy as np

from fbgym.agent import Observation
from fbgym.problem import Problem
from fbgym.registry import AgentClass


class _RewardBlind:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self._rng = rng
        self._offers = np.zeros(problem.n_items + 1)  # the last counts padding
        self._seen: defaultdict[int, set[int]] = defaultdict(set)

    def update(self, obs: Observation, action: int, reward: float) -> None:
        pass


class Uniform(_RewardBlind):
    def act(self, obs: Observation) -> int:
        offered = obs["mask"].nonzero()[0]
        return int(offered[int(self._rng.random() * len(offered))])


class FirstSlot(_RewardBlind):
    def act(self, obs: Observation) -> int:
        return 0


class LowestIndex(_RewardBlind):
    def act(self, obs: Observation) -> int:
        return int(obs["items"].view(np.uint64).argmin())  # unsigned, padding is the largest


class MostOffered(_RewardBlind):
    def act(self, obs: Observation) -> int:
        self._offers[obs["items"]] += 1
        return int((self._offers[obs["items"]] * obs["mask"]).argmax())


class MostOfferedNewToUser(_RewardBlind):
    def act(self, obs: Observation) -> int:
        items, seen = obs["items"].tolist(), self._seen[obs["user"]]
        self._offers[obs["items"]] += 1
        is_new = [item not in seen for item in items]
        seen.update(items)
        return int(((self._offers[obs["items"]] * is_new + 1) * obs["mask"]).argmax())


REWARD_BLIND: dict[str, AgentClass] = {
    "random": Uniform,
    "first slot": FirstSlot,
    "lowest item index": LowestIndex,
    "most often offered": MostOffered,
    "most often offered, new to the user": MostOfferedNewToUser,
}
