"""Other libraries' learners as fbgym agents, so that one loop runs and times them all.

Each is handed an item's description ready-made after its first appearance, so that little of
its time goes to conversion. They take a padded slot for one more item, so on a replay only their
speed means anything.
"""

from bisect import bisect
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import gittins
import numpy as np
from coba import LinUCBLearner
from vowpalwabbit import Workspace

from fbgym import Observation, Problem
from fbgym_agents.choice import Chooser


class Descriptions:
    """Each item in a library's own terms, made once from its index and features."""

    def __init__(self, describe: Callable[[int, list[float]], Any]) -> None:
        self._describe = describe
        self._known: dict[int, Any] = {}

    def offered(self, obs: Observation) -> list[Any]:
        items, known = obs["items"].tolist(), self._known
        try:
            return [known[item] for item in items]
        except KeyError:
            for item, features in zip(items, obs["features"], strict=True):
                if item not in known:
                    known[item] = self._describe(item, features.tolist())
            return self.offered(obs)


class BareVowpalWabbit:
    """Vowpal Wabbit at its fastest, which is the yardstick of speed: SquareCB on items alone.

    Unlike the agent `vw`, it ignores the user, checks nothing, and learns only from its last pick.
    """

    def __init__(self, problem: Problem, rng: np.random.Generator, learning_rate: float) -> None:
        self._model = Workspace(
            f"--cb_explore_adf --squarecb --gamma_scale 1000 --quiet -l {learning_rate}"
        )
        self._items, self._chooser = Descriptions(self._example), Chooser(rng)

    def act(self, obs: Observation) -> int:
        self._examples = self._items.offered(obs)
        self._chances = self._model.predict(self._examples)
        edges = list(accumulate(self._chances))
        return bisect(edges, self._chooser.uniform() * edges[-1])

    def update(self, obs: Observation, action: int, reward: float) -> None:
        # A label cannot be taken off again, so the labelled example is a new one.
        label = f"0:{-reward:.6f}:{self._chances[action]:.6g} "
        self._examples[action] = self._model.example(label + self._examples[action].text)
        self._model.learn(self._examples)

    def _example(self, item: int, features: list[float]) -> Any:
        text = f"|a i{item} " + " ".join(f"f{at}:{x:.7f}" for at, x in enumerate(features))
        example = self._model.example(text)
        example.text = text
        return example


class Gittins:
    """Epsilon-greedy on hashed features and ids. It crosses any context with all of them."""

    def __init__(
        self, problem: Problem, rng: np.random.Generator, personal: bool = False, **settings: float
    ) -> None:
        self._decide, self._learn = gittins.decide, gittins.learn
        self._state = gittins.create(horizon=1.0, **settings)
        self._salt = str(rng.integers(2**32))
        self._contexts = [{"u": str(user)} if personal else {} for user in range(problem.n_users)]
        self._items = Descriptions(
            lambda item, features: (str(item), {f"{at:02}": x for at, x in enumerate(features)})
        )

    def act(self, obs: Observation) -> int:
        context, candidates = self._contexts[obs["user"]], self._items.offered(obs)
        self._record = self._decide(self._state, context, candidates, 0.0, self._salt)
        slot: int = self._record.chosen
        return slot

    def update(self, obs: Observation, action: int, reward: float) -> None:
        self._learn(self._state, self._record.decision_id, reward, 0.0)


class Coba:
    """coba's LinUCB on the item's features: one learner for all, or with `personal` one a user."""

    def __init__(
        self, problem: Problem, rng: np.random.Generator, personal: bool = False, alpha: float = 1
    ) -> None:
        seeds = rng.integers(2**30, size=problem.n_users if personal else 1).tolist()
        self._learners = [LinUCBLearner(alpha, ["a"], seed) for seed in seeds]
        self._items = Descriptions(lambda _, features: tuple(features))

    def act(self, obs: Observation) -> int:
        self._learner = self._learners[obs["user"] % len(self._learners)]
        self._offered = self._items.offered(obs)
        chosen, self._chance = self._learner.predict(None, self._offered)
        return self._offered.index(chosen)

    def update(self, obs: Observation, action: int, reward: float) -> None:
        self._learner.learn(None, self._offered[action], reward, self._chance)
