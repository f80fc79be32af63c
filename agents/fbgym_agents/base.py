"""What the built-in agents share: `act` maximises `scores`, and bad input is refused."""

from abc import ABC, abstractmethod
from math import isfinite
from typing import Any, ClassVar, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fbgym import Observation, Problem, checks
from fbgym.agent import Batch, optional_method, rounds_of
from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel
from fbgym_agents.choice import Chooser

Rounds: TypeAlias = Any  # an Observation, or a Batch of them

# The values that tuning tries. A reward is forgotten after about 1 / (1 − discount) updates.
DISCOUNTS = (1.0, 0.99997, 0.9999, 0.9997, 0.999, 0.997)


class BaseAgent:
    """Holds the problem and the random numbers, and checks observations against the problem."""

    draws_only_on_ties: ClassVar[bool] = False  # see `Chooser`

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self.chooser = Chooser(rng, self.draws_only_on_ties)
        self._n_users, self._n_items = problem.n_users, problem.n_items

    def __init_subclass__(cls) -> None:
        """A subclass that gives `probabilities`, but neither `act` nor `scores`, plays by them."""
        super().__init_subclass__()
        if "probabilities" in vars(cls) and not {"act", "scores"} & set(vars(cls)):
            cls.act = _act_by_probabilities  # type: ignore[attr-defined]

    def user_of(self, obs: Rounds) -> Any:
        """The user of a round, or the users of a batch, checked to be the problem's."""
        user = obs["user"]
        if type(user) is int and 0 <= user < self._n_users:
            return user
        users = np.asarray(user)
        if users.dtype.kind not in "iu" or ((users < 0) | (users >= self._n_users)).any():
            _refuse("user", user, self._n_users)
        return users if users.ndim else int(users)

    def items_of(self, obs: Rounds) -> Ints:
        """The items on offer, checked to be the problem's. −1 stands for a padded slot."""
        items: Ints = obs["items"]
        if not _in_range(items, self._n_items):
            _refuse("item", items[(items < -1) | (items >= self._n_items)][0], self._n_items)
        return items

    def shown_item(self, obs: Observation, action: int, reward: float) -> int:
        """Check the arguments of `update`, and give the item in the slot, or −1 if it is padded."""
        user, items = obs["user"], obs["items"]
        if not (type(user) is int and 0 <= user < self._n_users):
            self.user_of(obs)
        if not 0 <= action < len(items):
            raise ValueError(f"The action must be a slot from 0 to {len(items) - 1}, not {action}")
        if not -1 <= (item := items.item(action)) < self._n_items:
            _refuse("item", item, self._n_items)
        if not isfinite(reward):  # one NaN would spoil a model for good
            raise ValueError(f"The reward must be a finite number, not {reward}")
        return item


class ScoringAgent(BaseAgent, ABC):
    """An agent that shows the slot of highest score, so a subclass need only change `scores`."""

    @abstractmethod
    def scores(self, obs: Observation) -> Floats:
        """A number for each slot: an estimate with a bonus, or a draw from a posterior."""

    def act(self, obs: Observation) -> int:
        return self.chooser.best(self.scores(obs), obs["mask"])

    @abstractmethod
    def update(self, obs: Observation, action: int, reward: float) -> None:
        """Learn from the reward of any slot."""


class BatchAgent(ScoringAgent):
    """An agent whose `scores` and `_learn` take one round or a whole batch, by the same code.

    A class that defines such a `scores` says so by `act_batch = BatchAgent.act_batch`. Any other
    override of `scores`, `act` or `update` is called for one round at a time.
    """

    def act_batch(self, obs: Batch) -> Ints:
        if optional_method(self, "act_batch") is None:
            return np.array([self.act(each) for each in rounds_of(obs)])
        rounds: Rounds = obs
        return self.chooser.best_of_each(self.scores(rounds), obs["mask"])

    def update(self, obs: Observation, action: int, reward: float) -> None:
        if (item := self.shown_item(obs, action, reward)) >= 0:
            self._learn(obs, int(action), item, float(reward))

    def update_batch(self, obs: Batch, actions: ArrayLike, rewards: ArrayLike) -> None:
        users, items = self.user_of(obs), self.items_of(obs)
        slots, paid = np.asarray(actions), np.asarray(rewards, dtype=np.float64)
        if not users.shape == slots.shape == paid.shape:
            raise ValueError(f"A batch of {len(users)} rounds needs as many actions and rewards")
        if not (np.isfinite(paid) & (slots >= 0) & (slots < items.shape[1])).all():
            for step in zip(rounds_of(obs), slots, paid, strict=True):
                self.shown_item(*step)  # raises at the first bad round
        rows = np.arange(len(slots))
        shown = items[rows, slots]
        if shown.min(initial=0) >= 0 and optional_method(self, "update_batch"):
            self._learn(obs, (rows, slots), shown, paid)
        else:
            for step in zip(rounds_of(obs), slots.tolist(), paid.tolist(), strict=True):
                self.update(*step)

    @abstractmethod
    def _learn(self, obs: Rounds, shown: Any, item: Any, reward: Any) -> None:
        """Learn from checked rounds, in order. `obs["features"][shown]` is what was shown."""


def _act_by_probabilities(agent: Any, obs: Observation) -> int:
    edges = np.cumsum(agent.probabilities(obs))
    return int(edges.searchsorted(agent.chooser.uniform() * edges[-1], side="right"))


def checked_discount(discount: float) -> float:
    checks.positive("discount", discount)
    return checks.number("discount", discount, most=1)


def _refuse(kind: str, value: object, count: int) -> NoReturn:
    raise ValueError(
        f"The observation's {kind} must be a whole number below the Problem's n_{kind}s, "
        f"from 0 to {count - 1}, not {value}"
    )


@kernel
def _in_range(items: Ints, n_items: int) -> bool:
    outside = False
    for item in items.flat:
        outside |= bool((item < -1) | (item >= n_items))
    return not outside
