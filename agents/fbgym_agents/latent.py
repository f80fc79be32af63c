"""The agents that learn latent item factors: `FactorModel` over different tastes."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from fbgym import Observation, Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats
from fbgym_agents.factorucb import FactorModel
from fbgym_agents.tastes import Tastes
from fbgym_agents.tastes.factored import FactoredTastes
from fbgym_agents.tastes.graph import influence_tastes
from fbgym_agents.tastes.independent import IndependentTastes
from fbgym_agents.theory import Lemma, ProjectedTastes, check_item_bound, shrink_factors

_RIDGES = {"lambda_user": Range(0.01, 10.0, log=True), "lambda_item": Range(0.003, 3.0, log=True)}


@dataclass(eq=False, repr=False)
class FactorUCBNoGraph(FactorModel):
    """FactorUCB with W = I: the paper's "w/o W", also known as hLinUCB."""

    problem: Problem
    rng: np.random.Generator
    _: KW_ONLY
    latent_dim: int = 5
    alpha_user: float | Literal["theory"] = 0.15
    alpha_item: float | Literal["theory"] = 0.15
    lambda_user: float = 1.0
    lambda_item: float = 0.2
    initial_factors: ArrayLike | None = None
    user_bound: float | None = None  # S, to project onto ‖θ‖ ≤ S
    item_bound: float | None = None  # L, to project onto ‖(x, v)‖ ≤ L
    noise: float = 0.1  # σ, δ, c and q of the theoretical widths
    delta: float = 0.1
    als_scale: float = 0.1
    als_rate: float = 0.5

    search_space: ClassVar[SearchSpace] = {
        "alpha_user": Range(0.01, 1.0, log=True),
        "alpha_item": Range(0.01, 1.0, log=True),
        **_RIDGES,
    }

    def __post_init__(self) -> None:
        self._lemma = Lemma(self.noise, self.delta, self.als_scale, self.als_rate)
        if self.item_bound is not None:
            bound = checks.positive("item_bound", self.item_bound)
            check_item_bound(bound, self.problem.max_feature_norm or 0)
        ridge = checks.positive("lambda_user", self.lambda_user)
        tastes = self._tastes(_size(self.problem, self.latent_dim), ridge)
        if self.user_bound is not None:
            tastes = ProjectedTastes(tastes, checks.positive("user_bound", self.user_bound))
        checks.positive("lambda_item", self.lambda_item)  # before the lemma takes its root
        super().__init__(
            self.problem,
            self.rng,
            tastes,
            self._first_width(self.alpha_user, self.lambda_user, self.user_bound),
            self._first_width(self.alpha_item, self.lambda_item, self.item_bound),
            self.lambda_item,
            self.initial_factors,
        )
        self._has_theory = "theory" in (self.alpha_user, self.alpha_item)
        self._in_one_call &= not self._has_theory and self.item_bound is None
        self._n_updates, self._log_det_ratio = 0, 0.0

    def _tastes(self, size: int, ridge: float) -> Tastes:
        return IndependentTastes(range(self.problem.n_users), size, ridge)

    def _first_width(
        self, alpha: float | Literal["theory"], ridge: float, bound: float | None
    ) -> float:
        return self._lemma.confidence(0, ridge, bound) if alpha == "theory" else alpha

    def _learn(self, user: int, item: int, context: Floats, reward: float) -> None:
        if self._has_theory:  # det(A + g gᵀ) = det A · (1 + gᵀ A⁻¹ g)
            self._log_det_ratio += math.log1p(context @ self.tastes.belief(user)[:-1] @ context)
        super()._learn(user, item, context, reward)
        if self.item_bound is not None:
            features = context[: self.problem.n_features]
            shrink_factors(self.item_factors[item], features, self.item_bound)
        if self._has_theory:
            self._widen(item)

    def _widen(self, item: int) -> None:
        lemma, self._n_updates = self._lemma, self._n_updates + 1
        convergence = lemma.convergence(self._n_updates)
        if self.alpha_user == "theory":
            confidence = lemma.confidence(self._log_det_ratio, self.lambda_user, self.user_bound)
            self.user_width = confidence + convergence
        if self.alpha_item == "theory":
            if growth := convergence - lemma.convergence(self._n_updates - 1):
                self.item_widths += growth
            ratio = -np.linalg.slogdet(self.lambda_item * self.item_beliefs[item, :-1]).logabsdet
            confidence = lemma.confidence(ratio, self.lambda_item, self.item_bound)
            self.item_widths[item] = confidence + convergence


@dataclass(eq=False, repr=False, kw_only=True)
class FactorUCB(FactorUCBNoGraph):
    """The paper's agent, exact: on all users, or on groups of them when they are too many."""

    lambda_user: float = 0.25
    n_groups: int | None = None

    def _tastes(self, size: int, ridge: float) -> Tastes:
        tastes, self.chosen_params = influence_tastes(self.problem, size, ridge, self.n_groups)
        return tastes


@dataclass(eq=False, repr=False, kw_only=True)
class SparseFactorUCB(FactorUCBNoGraph):
    """FactorUCB on the whole graph at any size, without the covariances between users."""

    lambda_user: float = 0.25

    def _tastes(self, size: int, ridge: float) -> Tastes:
        return FactoredTastes(self.problem.influence, size, ridge)


class ALSEpsilonGreedy(FactorModel):
    """Alternating least squares with no graph and no bonus, and now and then a uniform pick."""

    search_space: ClassVar[SearchSpace] = {"epsilon": Range(0.001, 0.5, log=True), **_RIDGES}

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        latent_dim: int = 5,
        epsilon: float = 0.02,
        lambda_user: float = 1.0,
        lambda_item: float = 0.2,
        initial_factors: ArrayLike | None = None,
    ) -> None:
        self._epsilon = checks.number("epsilon", epsilon, most=1)
        ridge = checks.positive("lambda_user", lambda_user)
        tastes = IndependentTastes(range(problem.n_users), _size(problem, latent_dim), ridge)
        super().__init__(
            problem, rng, tastes, lambda_item=lambda_item, initial_factors=initial_factors
        )

    def act(self, obs: Observation) -> int:
        explores = self.chooser.uniform() < self._epsilon
        return self.chooser.any(obs) if explores else super().act(obs)


def _size(problem: Problem, latent_dim: int) -> int:
    return problem.n_features + checks.count("latent_dim", latent_dim, least=0, most=1000)
