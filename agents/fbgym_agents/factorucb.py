"""FactorUCB's model (Wang, Wu and Wang, AAAI 2017), of which the linear agents are special cases.

An item is z = (x, v): its observed features, and factors that are learned. A user's taste
φ = Θ w_u mixes the parameters of those who influence them. The expected reward is z · φ.
With g = w_u ⊗ z, start from A = λ₁I, b = 0 and, for each item, C = λ₂I, e = 0.

    score    z · φ + α_u √(gᵀ A⁻¹ g) + α_a √(φᵛᵀ C⁻¹ φᵛ)
    update   A += g gᵀ;   b += r g;   vec Θ = A⁻¹ b
             then, with the new φ:   C += φᵛ φᵛᵀ;   e += φᵛ (r − x · φˣ);   v = C⁻¹ e

The agents in `latent` and `linear` choose W and the number of factors.
"""

import operator

import numpy as np
from numpy.typing import ArrayLike

from fbgym import Observation, Problem, SettingError, checks
from fbgym.arrays import Floats
from fbgym_agents.beliefs import describe, learn_alone, prior_beliefs, refit_item, upper_bounds
from fbgym_agents.choice import Chooser
from fbgym_agents.feedback import finite
from fbgym_agents.tastes import Tastes
from fbgym_agents.tastes.independent import IndependentTastes

_INITIAL_SPREAD = 0.1


class FactorModel:
    """The model has as many latent factors as `tastes` has weights beyond the features."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        tastes: Tastes,
        alpha_user: float = 0.0,
        alpha_item: float = 0.0,
        lambda_item: float = 1.0,
        initial_factors: ArrayLike | None = None,
    ) -> None:
        shape = problem.n_items, tastes.size - problem.n_features
        item_ridge = checks.positive("lambda_item", lambda_item)
        self.tastes = tastes  # A and b
        self.item_beliefs = prior_beliefs(*shape, item_ridge)  # C and e
        self.item_factors = _initial_factors(initial_factors, shape, rng)  # v
        self.user_width = checks.number("alpha_user", alpha_user)
        self.item_widths = np.full(problem.n_items, checks.number("alpha_item", alpha_item))
        self.chooser = Chooser(rng)
        self._learns_factors = shape[1] > 0
        # With W = I, calls cost more than the work, so `learn_alone` does all of `_learn` in one.
        # A subclass that adds to `_learn` must clear this.
        self._in_one_call = type(tastes) is IndependentTastes
        self._context = np.empty(tastes.size)
        self._scores = np.empty(problem.n_candidates)

    def scores(self, obs: Observation) -> Floats:
        """Each slot's estimate z · φ, plus bonuses for what is unknown of the user and the item."""
        self._score_slots(obs)
        return self._scores.copy()

    def act(self, obs: Observation) -> int:
        best = self._score_slots(obs)
        return best if best >= 0 else self.chooser.best(self._scores, obs["mask"])

    def update(self, obs: Observation, action: int, reward: float) -> None:
        items, features, slot = obs["items"], obs["features"], operator.index(action)
        if self._in_one_call:
            belief, factors = self.tastes.belief(obs["user"]), self.item_factors
            learn_alone(items, features, slot, finite(reward), belief, self.item_beliefs, factors)
        elif (item := describe(items, features, self.item_factors, slot, self._context)) >= 0:
            self._learn(obs["user"], item, self._context, finite(reward))

    def _learn(self, user: int, item: int, context: Floats, reward: float) -> None:
        """One step of alternating least squares: the tastes first, and then the item."""
        taste = self.tastes.learn(user, context, reward)
        if self._learns_factors:
            refit_item(self.item_beliefs, self.item_factors, item, context, taste, reward)

    def _score_slots(self, obs: Observation) -> int:
        """Fill `_scores`, and give the best slot, or −1 if it may be tied."""
        return upper_bounds(
            obs["items"],
            obs["features"],
            obs["mask"],
            self.tastes.belief(obs["user"]),
            self.item_beliefs,
            self.item_factors,
            self.user_width,
            self.item_widths,
            self._scores,
        )


def _initial_factors(
    given: ArrayLike | None, shape: tuple[int, int], rng: np.random.Generator
) -> Floats:
    """Small and random. The paper starts them at 0, where they would stay for ever."""
    if given is None:
        return rng.normal(0, _INITIAL_SPREAD, shape)
    try:
        factors = np.array(given, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise SettingError(f"initial_factors must be an array of numbers: {error}") from None
    if factors.shape != shape or not np.isfinite(factors).all():
        raise SettingError(
            f"initial_factors must be finite and n_items × latent_dim, {shape}; "
            f"its shape is {factors.shape}"
        )
    return factors
