"""The audit's policies: those that read no reward, and those that read the truth.

One of the first kind that beats chance shows that the candidates leak.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from fbgym.agent import Agent, Observation
from fbgym.arrays import Floats, Ints
from fbgym.envs.rounds import Rounds
from fbgym.envs.source import Source
from fbgym.problem import Problem
from fbgym.registry import AgentClass
from fbgym.seeding import agent_stream

USER_BLIND = "best that ignores the user"
ORACLE = "oracle"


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
        return int(obs["mask"].argmax())


class LowestIndex(_RewardBlind):
    def act(self, obs: Observation) -> int:
        return int(np.where(obs["mask"], obs["items"], len(self._offers)).argmin())


class MostOffered(_RewardBlind):
    def scores(self, obs: Observation) -> Floats:
        self._offers[obs["items"]] += 1
        return np.asarray((self._offers[obs["items"]] * self._counted(obs) + 1) * obs["mask"])

    def act(self, obs: Observation) -> int:
        return int(self.scores(obs).argmax())

    def _counted(self, obs: Observation) -> bool | list[bool]:
        return True


class MostOfferedNewToUser(MostOffered):
    def _counted(self, obs: Observation) -> list[bool]:
        items, seen = obs["items"].tolist(), self._seen[obs["user"]]
        is_new = [item not in seen for item in items]
        seen.update(items)
        return is_new


REWARD_BLIND: dict[str, AgentClass] = {
    "random": Uniform,
    "first slot": FirstSlot,
    "lowest item index": LowestIndex,
    "most often offered": MostOffered,
    "most often offered, new to the user": MostOfferedNewToUser,
}


class _Scripted:
    """Plays the slots that a rule picks from the truth, which no agent may see."""

    def __init__(self, source: Source, seed: int, values: Callable[[Rounds], Any]) -> None:
        size = source.problem.slate_size
        losses = (np.where(b.items >= 0, -values(b), np.inf) for b in source.episode(seed))
        best = (
            each.argsort(kind="stable")[:, :size] if size else each.argmin(1) for each in losses
        )
        self._actions = chain.from_iterable(each.tolist() for each in best)

    def act(self, obs: Observation) -> Any:
        return next(self._actions)

    def update(self, obs: Observation, action: int, reward: float) -> None:
        pass


def probes_for(source: Source, seed: int) -> Iterator[tuple[str, Agent]]:
    """Each probe by its name, ready for this seed's episode."""
    for name, probe in REWARD_BLIND.items():
        yield name, probe(source.problem, agent_stream(seed))
    if next(source.episode(seed)).means is not None:
        yield USER_BLIND, by_item(_item_means(source, seed), source, seed)
        yield ORACLE, _Scripted(source, seed, lambda block: block.means)


def by_item(values: Floats | Ints, source: Source, seed: int) -> Agent:
    """Picks the item of the highest value, whoever the user is."""
    return _Scripted(source, seed, lambda block: values[block.items])


def _item_means(source: Source, seed: int) -> Floats:
    """Each item's expected reward over all who are offered it in the episode."""
    totals, offers = np.zeros((2, source.problem.n_items + 1))
    for block in source.episode(seed):
        np.add.at(totals, block.items, np.asarray(block.means))
        np.add.at(offers, block.items, 1)
    means: Floats = totals / offers.clip(min=1)
    return means
