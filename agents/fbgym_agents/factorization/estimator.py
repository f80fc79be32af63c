"""The model as a scikit-learn estimator on tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from fbgym import checks
from fbgym.arrays import Floats, Ints
from fbgym.errors import DataError, SettingError
from fbgym.jit import kernel
from fbgym_agents.factorization import columns
from fbgym_agents.factorization.als import fit_als
from fbgym_agents.factorization.design import Attributes, Biases, touched_items
from fbgym_agents.factorization.ratings import Ratings
from fbgym_agents.factorization.sgd import Parameters, fit_sgd

Switch: TypeAlias = bool | Literal["auto"]

_SGD_ONLY = ("implicit", "attributes", "temporal")


@dataclass(eq=False, repr=False, kw_only=True)
class MatrixFactorization(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Koren, Bell and Volinsky's model of ratings, on tables with `user`, `item` and `rating`.

        r̂ = μ + b_u(t) + b_i(t) + q_i · (p_u(t) + |N(u)|^(-1/2) Σ x_j + Σ y_a)

    A switch left at "auto" is on where the solver fits that term and the table has its column,
    `time` or `confidence`. Ratings are standardised, so no setting depends on their scale.
    docs/matrix-factorization.md describes each parameter.
    """

    n_factors: int = 64
    biases: bool = True
    implicit: Switch = "auto"
    attributes: Sequence[str] = ()
    temporal: Switch = "auto"
    confidence: Switch = "auto"
    unseen_confidence: float = 0.0
    solver: Literal["sgd", "als"] = "sgd"
    n_epochs: int = 30
    learning_rate: float = 0.04
    regularization: float = 15.0
    bias_regularization: float = 5.0
    trait_regularization: float = 15.0
    time_regularization: float = 30.0
    n_time_bins: int = 30
    clip: bool = True
    random_state: int | None = 0

    def fit(self, table: pd.DataFrame, y: ArrayLike | None = None) -> Self:
        """Fit to the table's rows. `y`, if given, stands in for its `rating` column."""
        self._check_settings()
        users, user_ids = columns.numbered_ids(table, "user")
        items, item_ids = columns.numbered_ids(table, "item")
        if not len(table):
            raise DataError("The table has no rows to fit")
        terms = self._terms(table)
        values = _ratings(table, y)
        confidences = columns.confidences(table) if "confidence" in terms else np.ones(len(table))
        ratings, mean, spread = Ratings(
            len(user_ids), len(item_ids), users, items, values, confidences, self.unseen_confidence
        ).standardized()
        days = columns.days(table) if "temporal" in terms else None
        biases = Biases(ratings, terms, days, self.n_time_bins)
        attributes = Attributes(table, self.attributes)
        traits = attributes.held(table, users, ratings.n_users)
        if "implicit" in terms:
            traits = sparse.hstack([traits, touched_items(ratings)], format="csr")
        checks.fits_in_memory(
            f"A model with n_factors={self.n_factors}",
            16 * self.n_factors * (2 * len(user_ids) + 2 * len(item_ids) + self.n_factors),
            "Use fewer factors.",
        )

        rng = np.random.default_rng(self.random_state)
        if self.solver == "als":
            fitted = self._fit_als(ratings, rng)
        else:
            fitted = fit_sgd(
                ratings,
                biases.inputs(users, items, days),
                traits,
                self._penalties(ratings, biases, traits.shape[1], days is not None),
                rng,
                n_factors=self.n_factors,
                n_epochs=self.n_epochs,
                learning_rate=self.learning_rate,
            )
        if not all(np.abs(part).max(initial=0) < 1e4 for part in fitted):  # false for NaN too
            way_out = "Lower learning_rate" if self.solver == "sgd" else "Raise regularization"
            raise SettingError(f"The fit diverged: its parameters grew without bound. {way_out}.")

        self.terms_, self.mean_, self.spread_ = terms, mean, spread
        self.users_, self.items_ = user_ids, item_ids
        self.user_factors_ = fitted.users + traits @ fitted.traits
        self.item_factors_ = fitted.items
        self._biases, self._attributes, self._fitted = biases, attributes, fitted
        self._bounds = (-np.inf, np.inf) if self.unseen_confidence else (values.min(), values.max())
        return self

    def predict(self, table: pd.DataFrame) -> Floats:
        """A rating for each row. Without a `time` column the terms in time are left out."""
        check_is_fitted(self)
        users = columns.known_ids(table, "user", self.users_)
        items = columns.known_ids(table, "item", self.items_)
        days = columns.days(table) if "temporal" in self.terms_ and "time" in table else None
        rows = self._biases.inputs(users, items, days)
        standard = (rows.inputs * self._fitted.biases[rows.slots]).sum(axis=1, dtype=np.float64)
        standard += _products(self.user_factors_, users, self.item_factors_, items)
        if days is not None:
            slopes = _products(self._fitted.drifts, users, self.item_factors_, items)
            standard += rows.drift * slopes
        if "attributes" in self.terms_ and (new := users < 0).any():
            owners = np.arange(new.sum())
            held = self._attributes.held(table[new], owners, len(owners))
            tastes = held @ self._fitted.traits[: self._attributes.size]
            standard[new] += _products(tastes, owners, self.item_factors_, items[new])
        predicted: Floats = self.mean_ + self.spread_ * standard
        return predicted.clip(*self._bounds) if self.clip else predicted

    def score(
        self,
        table: pd.DataFrame,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """R² against `y`, or else the table's ratings."""
        return float(super().score(table, _ratings(table, y), sample_weight))

    def _check_settings(self) -> None:
        checks.one_of("solver", self.solver, ("sgd", "als"))
        for name in ("biases", "clip"):
            checks.one_of(name, getattr(self, name), (True, False))
        for name in ("implicit", "temporal", "confidence"):
            checks.one_of(name, getattr(self, name), (True, False, "auto"))
        checks.count("n_factors", self.n_factors, least=0)
        checks.count("n_epochs", self.n_epochs)
        checks.count("n_time_bins", self.n_time_bins, most=100_000)
        checks.positive("learning_rate", self.learning_rate, below=1)
        for kind in ("", "bias_", "trait_", "time_"):
            checks.positive(f"{kind}regularization", getattr(self, f"{kind}regularization"))
        if self.random_state is not None:
            checks.count("random_state", self.random_state, least=0)
        if not isinstance(self.attributes, list | tuple):
            raise SettingError(f"attributes must be a list of columns, not {self.attributes!r}")
        if checks.number("unseen_confidence", self.unseen_confidence) and self.solver != "als":
            raise SettingError("Only ALS can count every unseen pair: set solver='als'")

    def _terms(self, table: pd.DataFrame) -> tuple[str, ...]:
        by_sgd = self.solver == "sgd"
        automatic = {
            "biases": True,
            "implicit": by_sgd,
            "attributes": False,
            "temporal": by_sgd and "time" in table,
            "confidence": "confidence" in table,
        }
        terms = tuple(
            term
            for term, default in automatic.items()
            if (default if getattr(self, term) == "auto" else getattr(self, term))
        )
        for term in terms:
            if term in _SGD_ONLY and not by_sgd:
                raise SettingError(
                    f"ALS fits biases, factors and confidences, but not {term}: set solver='sgd'. "
                    "To count unseen pairs in ALS, set unseen_confidence."
                )
        return terms

    def _penalties(
        self, ratings: Ratings, biases: Biases, n_traits: int, timed: bool
    ) -> Parameters:
        by_kind = [
            self.time_regularization if kind == "item period" else self.bias_regularization
            for kind in biases.sizes
        ]
        return Parameters(
            biases=np.repeat(by_kind, list(biases.sizes.values())) if by_kind else np.zeros(0),
            users=np.full(ratings.n_users, self.regularization),
            items=np.full(ratings.n_items, self.regularization),
            drifts=np.full(ratings.n_users * timed, self.time_regularization),
            traits=np.full(n_traits, self.trait_regularization),
        )

    def _fit_als(self, ratings: Ratings, rng: np.random.Generator) -> Parameters:
        users, items = fit_als(
            ratings,
            rng,
            n_factors=self.n_factors,
            n_sweeps=self.n_epochs,
            regularization=self.regularization,
            bias_regularization=self.bias_regularization if self.biases else None,
        )
        none = np.zeros((0, self.n_factors))
        biases = np.append(users.biases, items.biases)
        return Parameters(biases, users.factors, items.factors, drifts=none, traits=none)


def _ratings(table: pd.DataFrame, y: ArrayLike | None) -> Floats:
    if y is None:
        return columns.numbers(table, "rating")
    if np.shape(y) != (len(table),):
        raise DataError(f"y must hold a rating for each of {len(table):,} rows, not {np.shape(y)}")
    return columns.numbers(pd.DataFrame({"y": np.asarray(y)}), "y")


@kernel
def _products(user_factors: Floats, users: Ints, item_factors: Floats, items: Ints) -> Floats:
    """Each pair's dot product, or 0 where either is unseen, with no rows × factors copy."""
    products = np.zeros(len(users))
    for row in range(len(users)):
        if users[row] >= 0 and items[row] >= 0:
            for f in range(user_factors.shape[1]):
                products[row] += user_factors[users[row], f] * item_factors[items[row], f]
    return products
