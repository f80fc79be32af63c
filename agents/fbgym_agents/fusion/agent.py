"""The policy: predict, add the value of what a pick would teach, learn, and now and then refit."""

from array import array
from typing import Any

import numpy as np

from fbgym import Observation, Problem, checks
from fbgym.arrays import Floats
from fbgym_agents.base import ScoringAgent
from fbgym_agents.fusion.history import Appearances
from fbgym_agents.fusion.priors import prior_model
from fbgym_agents.fusion.refit import refit
from fbgym_agents.fusion.rounds import Model, learn, score
from fbgym_agents.fusion.sides import item_side, user_side

_FEWEST_NEW = 16  # rewards between refits
_FIXED_COST, _USER_COST = 10_000, 80  # of a run's refits, and of each user in them, in rounds
_FIRST_NOISE, _LEAST_NOISE = 0.5, 0.01  # as shares of the rewards' variance
_WILDEST = 6.0  # standard deviations: the most that a reward counts for until the next refit
# The bonus grows with the share of items on offer: among fixed rivals, none can wait for weak ones.
_RIVALRY = 1.7
_NO_FEATURES = np.zeros(0, np.float32)


class Fusion(ScoringAgent):
    """A sum of Gaussian effects of users, items and the graph, whose sizes it learns."""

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
    ) -> None:
        super().__init__(problem, rng)
        on_offer = min(problem.n_candidates / problem.n_items, 1)
        self._exploration = checks.number("exploration", exploration) * (1 + _RIVALRY * on_offer)
        self._growth = checks.number("refit_growth", refit_growth, least=1.01)
        self._learns_variances = checks.one_of("learn_variances", learn_variances, (True, False))
        model, self._taste_variances, self._appeal_variances = prior_model(
            problem,
            checks.count("latent_dim", latent_dim, least=0, most=1000),
            checks.count("graph_dim", graph_dim, least=0, most=1000),
            checks.count("n_neighbours", n_neighbours, least=0),
            checks.number("prior_scale", prior_scale, least=0.01, most=100),
        )
        self._fields: tuple[Any, ...] = tuple(model)
        self._clicks, self._horizon = problem.clicks, problem.horizon
        self._noise = 0.0 if problem.clicks else _FIRST_NOISE
        self._centre, self._scale = 0.0, float(problem.clicks)  # these standardise a reward
        self._precision_per_round = 1.0  # that an item gains, if picks are spread evenly
        self._users, self._items, self._rewards = Appearances(), Appearances(), array("d")
        self._next_refit = float(_FEWEST_NEW)
        self._rng = np.random.default_rng(rng.integers(2**63))  # apart from the draws of `act`

    @property
    def model(self) -> Model:
        return Model(*self._fields)

    def scores(self, obs: Observation) -> Floats:
        """In logits for clicks, and otherwise in standard deviations of the rewards so far."""
        rounds_left = max(self._horizon - len(self._rewards), 0)
        return score(
            self._fields,
            self.user_of(obs),
            obs.get("user_features", _NO_FEATURES),
            self.items_of(obs),
            obs["features"],
            self._clicks,
            self._exploration,
            rounds_left * self._precision_per_round,
        )

    def update(self, obs: Observation, action: int, reward: float) -> None:
        if (item := self.shown_item(obs, action, reward)) < 0:
            return
        if self._clicks and not 0 <= reward <= 1:
            raise ValueError(f"The reward must be 0 or 1, as the Problem has clicks, not {reward}")
        user = int(obs["user"])
        traits = np.asarray(obs.get("user_features", _NO_FEATURES), np.float32)
        features = np.asarray(obs["features"][action], np.float32)
        target = min(max((float(reward) - self._centre) * self._scale, -_WILDEST), _WILDEST)
        learn(self._fields, user, traits, item, features, target, self._noise)
        self._users.add(user, traits)
        self._items.add(item, features)
        self._rewards.append(reward)
        if len(self._rewards) >= self._next_refit:
            self._refit()

    def _refit(self) -> None:
        model, rewards = self.model, np.array(self._rewards)
        if not self._clicks:
            rewards = _tamed(rewards)
            self._centre = float(rewards.mean())
            self._scale = float(1 / rewards.std()) if np.ptp(rewards) else 0.0
        users, items = user_side(model, self._users), item_side(model, self._items)
        targets = (rewards - self._centre) * self._scale
        slopes, curvatures = refit(users, items, targets, self._noise, self._rng)
        users.save()
        items.save()
        self._next_refit = self._refit_after(len(rewards), users.loads.n_distinct)
        self._precision_per_round = float(curvatures.mean()) / items.loads.n_distinct
        if not self._learns_variances:
            return
        self._taste_variances.learn(model.taste_priors, users)
        self._appeal_variances.learn(model.appeal_priors, items)
        if not self._clicks:
            # Σ residual² over the degrees of freedom, with the first guess counted as two rewards.
            squares, freedom = self._noise**2 * (slopes @ slopes), self._noise * curvatures.sum()
            self._noise = max(float((squares + 2 * _FIRST_NOISE) / (freedom + 2)), _LEAST_NOISE)

    def _refit_after(self, n_rounds: int, n_users: int) -> float:
        """Many users make a refit dearer, and so rarer: a round's share of the cost stays level."""
        dearness = 1 + _USER_COST * n_users / (max(self._horizon, n_rounds) + _FIXED_COST)
        return n_rounds + max(_FEWEST_NEW, (self._growth - 1) * dearness * n_rounds)


def _tamed(rewards: Floats) -> Floats:
    """Each is kept within two ranges of the bulk, so that a freak cannot pass for all the noise."""
    n_freaks = 1 + len(rewards) // 1000
    low, high = np.sort(rewards)[[n_freaks, -1 - n_freaks]]
    return rewards.clip(3 * low - 2 * high, 3 * high - 2 * low) if high > low else rewards
