"""FactorUCB (Wang, Wu and Wang, AAAI 2017).

An item is z = (x, v): its observed features, and latent factors that are learned. A user's
preference vector φ = Θ w_u mixes the parameters of those who influence them, and the expected
reward is z · φ. With g = w_u ⊗ z, start from A = λ₁I, b = 0 and, for each item, C = λ₂I, e = 0.

    score    z · φ + α_u √(gᵀ A⁻¹ g) + α_a √(φᵛᵀ C⁻¹ φᵛ)
    update   A += g gᵀ;   b += r g;   vec Θ = A⁻¹ b
             then, with the new φ:   C += φᵛ φᵛᵀ;   e += φᵛ (r − x · φˣ);   v = C⁻¹ e
"""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from fbgym import Observation, Problem, Range, SearchSpace, SettingError, checks
from fbgym.arrays import Floats
from fbgym_agents.base import ScoringAgent
from fbgym_agents.linalg import UserPosterior
from fbgym_agents.linalg.factored import FactoredPosterior
from fbgym_agents.linalg.graph import influence_posterior
from fbgym_agents.linalg.independent import IndependentPosterior
from fbgym_agents.linalg.kernels import concatenate, factor_bounds, refit_item
from fbgym_agents.linalg.ridge import prior_posteriors
from fbgym_agents.theory import Lemma, ProjectedPosterior, check_item_bound, shrink_factors

LAMBDAS = {"lambda_user": Range(0.003, 50.0, log=True), "lambda_item": Range(0.001, 10.0, log=True)}


class FactorModel(ScoringAgent):
    """The algorithm above, for any mixing matrix W and any number of latent factors.

    Both come with `users`, which holds A and b: its size is that of z.
    """

    draws_only_on_ties: ClassVar[bool] = True

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        users: UserPosterior,
        alpha_user: float = 0.0,
        alpha_item: float = 0.0,
        lambda_item: float = 1.0,
        initial_factors: ArrayLike | None = None,
    ) -> None:
        super().__init__(problem, rng)
        shape = problem.n_items, users.size - problem.n_features
        self.users = users
        self.item_posteriors = prior_posteriors(*shape, checks.positive("lambda_item", lambda_item))
        self.item_factors = _initial_factors(initial_factors, shape, rng)
        self.user_width = checks.number("alpha_user", alpha_user)
        self.item_widths = np.full(problem.n_items, checks.number("alpha_item", alpha_item))
        self._z, self._has_factors = np.empty(users.size), shape[1] > 0

    def scores(self, obs: Observation) -> Floats:
        """z · φ + α_u √(gᵀ A⁻¹ g) + α_a √(φᵛᵀ C⁻¹ φᵛ)."""
        scores = np.empty(len(obs["items"]))
        factor_bounds(
            obs["items"],
            obs["features"],
            self.users.of(self.user_of(obs)),  # φ, and its covariance
            self.item_posteriors,  # C⁻¹
            self.item_factors,  # v
            self.user_width,  # α_u
            self.item_widths,  # α_a
            scores,
        )
        return scores

    def update(self, obs: Observation, action: int, reward: float) -> None:
        if (item := self.shown_item(obs, action, reward)) >= 0:
            concatenate(obs["features"][action], self.item_factors, item, self._z)
            self._learn(int(obs["user"]), item, self._z, float(reward))

    def _learn(self, user: int, item: int, z: Floats, reward: float) -> None:
        """One step of alternating least squares: Θ first, and then the item's v."""
        phi = self.users.learn(user, z, reward)
        if self._has_factors:
            refit_item(self.item_posteriors, self.item_factors, item, z, phi, reward)


@dataclass(eq=False, repr=False)
class FactorUCB(FactorModel):
    """The paper's agent, exact: on all users, or on groups of them when they are too many."""

    problem: Problem
    rng: np.random.Generator
    _: KW_ONLY
    latent_dim: int = 5
    alpha_user: float | Literal["theory"] = 0.15
    alpha_item: float | Literal["theory"] = 0.15
    lambda_user: float = 0.25
    lambda_item: float = 0.2
    initial_factors: ArrayLike | None = None
    user_bound: float | None = None  # S, to project onto ‖θ‖ ≤ S
    item_bound: float | None = None  # L, to project onto ‖(x, v)‖ ≤ L
    noise: float = 0.1  # σ, δ, c and q of the theoretical widths
    delta: float = 0.1
    als_scale: float = 0.1
    als_rate: float = 0.5
    n_groups: int | None = None

    search_space: ClassVar[SearchSpace] = {
        "alpha_user": Range(0.005, 3.0, log=True),
        "alpha_item": Range(0.002, 2.0, log=True),
        **LAMBDAS,
    }

    def __post_init__(self) -> None:
        self._lemma = Lemma(self.noise, self.delta, self.als_scale, self.als_rate)
        if self.item_bound is not None:
            bound = checks.positive("item_bound", self.item_bound)
            check_item_bound(bound, self.problem.max_feature_norm or 0)
        ridge = checks.positive("lambda_user", self.lambda_user)
        users = self._user_posterior(context_size(self.problem, self.latent_dim), ridge)
        if self.user_bound is not None:
            users = ProjectedPosterior(users, checks.positive("user_bound", self.user_bound))
        item_ridge = checks.positive("lambda_item", self.lambda_item)
        alpha_user = self._lemma.first_width(self.alpha_user, ridge, self.user_bound)
        alpha_item = self._lemma.first_width(self.alpha_item, item_ridge, self.item_bound)
        super().__init__(
            self.problem, self.rng, users, alpha_user, alpha_item, item_ridge, self.initial_factors
        )
        self._has_theory = "theory" in (self.alpha_user, self.alpha_item)
        self._n_updates, self._log_det_ratio = 0, 0.0

    def _user_posterior(self, size: int, ridge: float) -> UserPosterior:
        users, self.chosen_params = influence_posterior(self.problem, size, ridge, self.n_groups)
        return users

    def _learn(self, user: int, item: int, z: Floats, reward: float) -> None:
        if self._has_theory:  # det(A + g gᵀ) = det A · (1 + gᵀ A⁻¹ g)
            self._log_det_ratio += math.log1p(z @ self.users.of(user)[:-1] @ z)
        FactorModel._learn(self, user, item, z, reward)
        if self.item_bound is not None:
            shrink_factors(self.item_factors[item], z[: self.problem.n_features], self.item_bound)
        if self._has_theory:
            self._update_theoretical_widths(item)

    def _update_theoretical_widths(self, item: int) -> None:
        lemma, self._n_updates = self._lemma, self._n_updates + 1
        convergence = lemma.convergence(self._n_updates)
        if self.alpha_user == "theory":
            confidence = lemma.confidence(self._log_det_ratio, self.lambda_user, self.user_bound)
            self.user_width = confidence + convergence
        if self.alpha_item == "theory":
            if growth := convergence - lemma.convergence(self._n_updates - 1):
                self.item_widths += growth
            ratio = -np.linalg.slogdet(self.lambda_item * self.item_posteriors[item, :-1]).logabsdet
            confidence = lemma.confidence(ratio, self.lambda_item, self.item_bound)
            self.item_widths[item] = confidence + convergence


@dataclass(eq=False, repr=False, kw_only=True)
class FactorUCBNoGraph(FactorUCB):
    """FactorUCB with W = I: the paper's "w/o W", also known as hLinUCB."""

    lambda_user: float = 1.0
    n_groups: None = field(default=None, init=False)

    def _user_posterior(self, size: int, ridge: float) -> UserPosterior:
        return IndependentPosterior(self.problem.n_users, size, ridge)


@dataclass(eq=False, repr=False, kw_only=True)
class SparseFactorUCB(FactorUCB):
    """FactorUCB on the whole graph at any size, without the covariances between users."""

    n_groups: None = field(default=None, init=False)

    def _user_posterior(self, size: int, ridge: float) -> UserPosterior:
        return FactoredPosterior(self.problem.influence, size, ridge)


def context_size(problem: Problem, latent_dim: int) -> int:
    """The length of z."""
    return problem.n_features + checks.count("latent_dim", latent_dim, least=0, most=1000)


def _initial_factors(
    given: ArrayLike | None, shape: tuple[int, int], rng: np.random.Generator
) -> Floats:
    """Small and random. The paper starts them at 0, where they would stay for ever."""
    if given is None:
        return rng.normal(0, 0.1, shape)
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
