"""The policy: predict, add a bonus for what a pick would teach, learn, and now and then refit."""

import math
from array import array
from typing import Any

import numpy as np

from fbgym import Observation, Problem, checks
from fbgym.agent import Batch, optional_method
from fbgym.arrays import Floats, Ints
from fbgym_agents.base import BatchAgent, Rounds
from fbgym_agents.fusion import online
from fbgym_agents.fusion.bonus import Bonus
from fbgym_agents.fusion.forgetting import next_memory
from fbgym_agents.fusion.history import Log
from fbgym_agents.fusion.priors import prior_model
from fbgym_agents.fusion.refit import refit
from fbgym_agents.fusion.scaling import fitted_scaling
from fbgym_agents.fusion.sides import item_side, user_side

_FEWEST_NEW = 16  # rewards between refits
_FIXED_COST, _USER_COST = 10_000, 80  # of a run's refits, and of each user in them, in rounds
_FIRST_NOISE, _LEAST_NOISE = 0.5, 0.01  # as shares of the rewards' variance
_SCALING_GROWTH = 0.4  # of the history, before the features' scales are estimated again
_WINDOW = 4  # a refit reads the last 4 × `memory` rounds, since older ones weigh under 2%
_EMPTY = np.zeros(0, np.float32)


class Fusion(BatchAgent):
    """A sum of Gaussian effects of users, items and the graph, whose variances it learns."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        exploration: float = 0.53,
        prior_scale: float = 1.0,
        latent_dim: int = 6,
        graph_dim: int = 48,
        n_neighbours: int = 32,
        refit_growth: float = 1.12,
        learn_variances: bool = True,
        learn_memory: bool = True,
    ) -> None:
        super().__init__(problem, rng)
        self._bonus = Bonus(problem, checks.number("exploration", exploration))
        self._growth = checks.number("refit_growth", refit_growth, least=1.01)
        self._learns_variances = checks.one_of("learn_variances", learn_variances, (True, False))
        self._learns_memory = checks.one_of("learn_memory", learn_memory, (True, False))
        model, self._user_variances, self._item_variances = prior_model(
            problem,
            checks.count("latent_dim", latent_dim, least=0, most=1000),
            checks.count("graph_dim", graph_dim, least=0, most=1000),
            checks.count("n_neighbours", n_neighbours, least=0),
            checks.number("prior_scale", prior_scale, least=0.01, most=100),
        )
        self._fields: tuple[Any, ...] = tuple(model)
        self.memory = math.inf  # the time constant of forgetting, in updates
        self._noise = 0.0 if problem.clicks else _FIRST_NOISE
        self._standardiser = 0.0, float(problem.clicks)  # of rewards: a centre and a factor
        self._users, self._items = Log(problem.n_user_features), Log(problem.n_features)
        self._rewards = array("d")
        self._next_refit, self._next_scaling = _FEWEST_NEW, 0.0
        self._refit_rng = np.random.default_rng(rng.integers(2**63))  # apart from `act`'s draws

    @property
    def model(self) -> online.Model:
        return online.Model(*self._fields)

    def scores(self, obs: Observation) -> Floats:
        """In logits for clicks, and otherwise in standard deviations of the rewards so far."""
        user, items, scores = self.user_of(obs), self.items_of(obs), np.empty(len(obs["items"]))
        shown = user, obs.get("user_features", _EMPTY), items, obs["features"]
        bonus = self._bonus.settings(len(self._rewards))
        online.score(self._fields, *shown, self._noise, *bonus, _EMPTY, scores)
        return scores

    def act_batch(self, obs: Batch) -> Ints:
        """Each pick lowers its item's bonus for the rest of the batch, as its reward would."""
        if optional_method(self, "act_batch") is None:
            return super().act_batch(obs)
        users, items, features = self.user_of(obs), self.items_of(obs), obs["features"]
        user_features = obs.get("user_features", np.zeros((len(users), 0), np.float32))
        if not (items.shape == obs["mask"].shape and len(users) == len(items) == len(features)):
            raise ValueError("The arrays of a batch must have the same rounds and slots")
        return online.pick_each(
            self._fields,
            (users, user_features[np.arange(len(users))], items, features),
            obs["mask"],
            self._noise,
            *self._bonus.settings(len(self._rewards)),
            self._bonus.pending_precision,
            self.rng.permutation(items.shape[1]),
        )

    def _learn(self, obs: Rounds, shown: Any, item: Any, reward: Any) -> None:
        features = np.asarray(obs["features"][shown], np.float32)
        if type(item) is int:
            user_features = np.asarray(obs.get("user_features", _EMPTY), np.float32)
            self._filter(online.learn, int(obs["user"]), user_features, item, features, reward)
            return
        user_features = np.asarray(obs.get("user_features", features[:, :0]), np.float32)
        rounds: tuple[Any, ...] = obs["user"], user_features, item, features, reward
        online.check_feedback(user_features, features, reward, self._noise)
        while len(rounds[0]):  # a refit falls where it would among single rounds
            count = self._next_refit - len(self._rewards)
            self._filter(online.learn_each, *(each[:count] for each in rounds))
            rounds = tuple(each[count:] for each in rounds)

    def _filter(
        self, learn: Any, user: Any, user_features: Floats, item: Any, features: Floats, reward: Any
    ) -> None:
        """Learn from one round or from several, log them, and refit if that is due."""
        shown = user, user_features, item, features
        learn(self._fields, *shown, reward, *self._standardiser, self._noise)
        self._users.add(user, user_features)
        self._items.add(item, features)
        self._rewards.extend((reward,) if type(item) is int else reward.tolist())
        if len(self._rewards) >= self._next_refit:
            self._refit()

    def _refit(self) -> None:
        model, n_rounds = self.model, len(self._rewards)
        start = int(max(n_rounds - _WINDOW * self.memory, 0))
        rewards = np.array(self._rewards[start:])
        weights = np.exp(np.arange(1 - len(rewards), 1) / self.memory).astype(np.float32)
        if not self.problem.clicks:
            rewards = _winsorised(rewards)
            scale = 1 / rewards.std() if np.ptp(rewards) else 0
            self._standardiser = float(rewards.mean()), float(scale)
        targets = (rewards - self._standardiser[0]) * self._standardiser[1]
        seen_users, seen_items = self._users.since(start), self._items.since(start)
        if n_rounds >= self._next_scaling:
            model.user_scaling[:] = fitted_scaling(seen_users.features)
            model.item_scaling[:] = fitted_scaling(seen_items.features)
            self._next_scaling = n_rounds + _SCALING_GROWTH * len(rewards)
        users, items = user_side(model, seen_users), item_side(model, seen_items)
        fit = refit(users, items, targets, weights, self._noise, self._refit_rng)
        users.save(forget_others=start > 0)
        items.save(forget_others=start > 0)
        precision = float(fit.curvatures.sum() / weights.sum())
        self._bonus.learn(seen_items, items.n_distinct, precision)
        if self._learns_memory:
            self.memory = next_memory(self.memory, (users, items), fit, weights)
        self._next_refit = n_rounds + self._refit_interval(n_rounds, users.n_distinct)
        if not self._learns_variances:
            return
        self._user_variances.learn(model.user_priors, users)
        self._item_variances.learn(model.item_priors, items)
        if not self.problem.clicks:
            # Σ residual² over the degrees of freedom, with the first guess counted as two rewards.
            squares = self._noise**2 * (fit.gradients @ (fit.gradients / weights))
            freedom = self._noise * fit.curvatures.sum()
            self._noise = max(float((squares + 2 * _FIRST_NOISE) / (freedom + 2)), _LEAST_NOISE)

    def _refit_interval(self, n_rounds: int, n_users: int) -> int:
        """Refits are rarer with many users, so that their cost per round does not grow."""
        cost = 1 + _USER_COST * n_users / (max(self.problem.horizon, n_rounds) + _FIXED_COST)
        span = min(n_rounds, (_WINDOW - 1) * self.memory)
        return max(_FEWEST_NEW, math.ceil((self._growth - 1) * cost * span))


def _winsorised(rewards: Floats) -> Floats:
    """Each is kept within two ranges of the bulk, so that an outlier cannot set the noise level."""
    n_outliers = 1 + len(rewards) // 1000
    low, high = np.sort(rewards)[[n_outliers, -1 - n_outliers]]
    return rewards.clip(3 * low - 2 * high, 3 * high - 2 * low) if high > low else rewards
