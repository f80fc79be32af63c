"""The model as a scikit-learn estimator on tables."""

# ruff: noqa: N803 - scikit-learn calls the table X

import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from inspect import currentframe, signature
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from fbgym import checks
from fbgym.arrays import Floats, Ints
from fbgym.errors import DataError, SettingError
from fbgym.jit import kernel
from fbgym_agents.factorization import columns
from fbgym_agents.factorization.als import fit_als
from fbgym_agents.factorization.design import Attributes, Biases, implicit_feedback
from fbgym_agents.factorization.ratings import Ratings
from fbgym_agents.factorization.sgd import Parameters, fit_sgd

Switch: TypeAlias = bool | Literal["auto"]
Rows: TypeAlias = pd.DataFrame | ArrayLike
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None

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
    random_state: Seed = 0

    def fit(
        self, X: Rows, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """`y` stands in for the `rating` column. `sample_weight` multiplies the confidences."""
        self._check_settings()
        if y is None:
            _refuse_scorers_that_need_y()
        table = columns.as_table(X, n_columns=(3,) if y is None else (2,))
        terms, values = self._terms(table), _ratings(table, y)
        confidences: Floats = np.ones(len(table))
        if "confidence" in terms:
            confidences = columns.finite(table, "confidence", least=0)
        if sample_weight is not None:  # as in scikit-learn, a weight of 0 removes the row
            weights = _for_each_row(table, "sample_weight", sample_weight, least=0)
            table, values = table[weights > 0], values[weights > 0]
            confidences = (confidences * weights)[weights > 0]
        if not confidences.any():
            raise DataError("The table has no rows to fit, or none with a weight above 0")
        users, user_ids = columns.numbered_ids(table, "user")
        items, item_ids = columns.numbered_ids(table, "item")
        ratings, mean, scale = Ratings(
            len(user_ids), len(item_ids), users, items, values, confidences, self.unseen_confidence
        ).standardized()
        days = columns.days(table) if "temporal" in terms else None
        biases = Biases(ratings, terms, days, self.n_time_bins)
        attributes = Attributes(table, self.attributes)
        traits = attributes.held(table, users, ratings.n_users)
        if "implicit" in terms:
            traits = sparse.hstack([traits, implicit_feedback(ratings)], format="csr")
        checks.fits_in_memory(
            f"A model with n_factors={self.n_factors}",
            16 * self.n_factors * (2 * len(user_ids) + 2 * len(item_ids) + self.n_factors),
            "Use fewer factors.",
        )

        rng = _generator(self.random_state)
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

        self.terms_, self.mean_, self.scale_ = terms, mean, scale
        self.users_, self.items_ = pd.Index(user_ids), pd.Index(item_ids)
        self.n_features_in_, self.n_iter_ = np.shape(X)[1], self.n_epochs
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = X.columns.to_numpy(object)
        self.user_factors_ = fitted.users + traits @ fitted.traits
        self.item_factors_ = fitted.items
        self._biases, self._attributes, self._fitted = biases, attributes, fitted
        self._bounds = (-np.inf, np.inf) if self.unseen_confidence else (values.min(), values.max())
        return self

    def predict(self, X: Rows) -> Floats:
        """A rating for each row. Without a `time` column the terms in time are left out."""
        check_is_fitted(self)
        table = columns.as_table(X)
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
            factors = held @ self._fitted.traits[: self._attributes.size]
            standard[new] += _products(factors, owners, self.item_factors_, items[new])
        predicted: Floats = self.mean_ + self.scale_ * standard
        return predicted.clip(*self._bounds) if self.clip else predicted

    def score(
        self, X: Rows, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """R² against `y`, or else the table's ratings."""
        return float(super().score(X, _ratings(columns.as_table(X), y), sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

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
        if not isinstance(self.attributes, list | tuple | np.ndarray | pd.Index):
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
        chosen = {term: getattr(self, term) for term in automatic}
        chosen["attributes"] = len(self.attributes) > 0
        terms = tuple(t for t, on in chosen.items() if (automatic[t] if on == "auto" else on))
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
    return columns.finite(table, "rating") if y is None else _for_each_row(table, "y", y)


def _for_each_row(table: pd.DataFrame, name: str, given: Any, least: float = -np.inf) -> Floats:
    values = np.full(len(table), given) if np.isscalar(given) else np.asarray(given)
    if values.shape not in ((len(table),), (len(table), 1)):
        raise DataError(f"{name} has the shape {values.shape}, but X has {len(table):,} rows")
    return columns.finite(pd.DataFrame({name: values.ravel()}), name, least)


def _generator(random_state: Seed) -> np.random.Generator:
    """As in scikit-learn, `None` draws on NumPy's global state."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = check_random_state(random_state).randint(2**31 - 1)
    elif not isinstance(random_state, np.random.Generator):
        checks.count("random_state", random_state, least=0)
    return np.random.default_rng(random_state)


def _refuse_scorers_that_need_y() -> None:
    """Without `y`, scikit-learn scores every fold NaN, and a search then keeps its first setting.

    It neither asks the estimator for the targets nor passes it the scorer, so the scorer is looked
    for among the callers.
    """
    for frame, _ in traceback.walk_stack(currentframe()):
        if frame.f_code.co_name == "_fit_and_score":
            scorer = frame.f_locals.get("scorer")
            scorers = getattr(scorer, "_scorers", {"": scorer}).values()
            if any(each and "y_true" in signature(each).parameters for each in scorers):
                raise SettingError(
                    "scoring= needs the ratings as y. Pass them after the table: "
                    'cross_val_score(model, table, table["rating"], scoring=...)'
                )


@kernel
def _products(user_factors: Floats, users: Ints, item_factors: Floats, items: Ints) -> Floats:
    """Each pair's dot product, or 0 where either is unseen, with no rows × factors copy."""
    products = np.zeros(len(users))
    for row in range(len(users)):
        if users[row] >= 0 and items[row] >= 0:
            for f in range(user_factors.shape[1]):
                products[row] += user_factors[users[row], f] * item_factors[items[row], f]
    return products
