"""Simulated worlds, in which an item's expected reward is (x, v) · Θ w_u."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from typing import TypeAlias

import numpy as np
from scipy import sparse

from fbgym import checks
from fbgym.arrays import Floats, Ints, Matrix
from fbgym.envs.rounds import Rounds, answered
from fbgym.envs.source import BLOCK, MAX_CANDIDATES, MAX_HORIZON, REGRET, Source, longest_row
from fbgym.envs.sources.drift import Drift
from fbgym.envs.sources.graphs import adjacency_of, unit_columns
from fbgym.envs.sources.sampling import distinct_items
from fbgym.errors import SettingError
from fbgym.problem import Problem
from fbgym.seeding import stable_stream
from fbgym.tables.features import axis_signs, unit_rows

N_NEIGHBOURS = 10
_LARGEST_TABLE = 200_000  # of expected rewards; larger worlds work them out round by round
_MOST_GATHERED = 32_000  # numbers of candidates' factors at a time, so that they stay in cache
MOST_DIVERSE_USERS = 200_000  # their exact nearest neighbours take quadratic time
MOST_FACTORS = 4000  # the principal axes take cubic time

# Draws Θ, with a row for each user, and W.
Population: TypeAlias = Callable[[np.random.RandomState, int, int], tuple[Floats, Matrix]]


def _alike_users(rng: np.random.RandomState, n_users: int, size: int) -> tuple[Floats, Matrix]:
    checks.fits_in_memory(
        f"The dense graph of {n_users:,} users",
        3 * 8 * n_users**2,
        "Use fewer users, or SyntheticDiverse-v0, whose graph is sparse.",
    )
    thetas = unit_rows(rng.random_sample((n_users, size)))
    return thetas, thetas @ (thetas / (thetas @ thetas.sum(axis=0))[:, None]).T


def _diverse_users(rng: np.random.RandomState, n_users: int, size: int) -> tuple[Floats, Matrix]:
    if n_users > (most := int(MOST_DIVERSE_USERS * min(1, (25 / size) ** 0.5))):
        raise SettingError(
            f"n_users must be at most {most:,} in this world, not {n_users:,}: finding each "
            "user's neighbours compares all pairs of users"
        )
    thetas = unit_rows(rng.standard_normal((n_users, size)))
    neighbours = _nearest(thetas, min(N_NEIGHBOURS, n_users))
    weights = np.einsum("ud,ukd->uk", thetas, thetas[neighbours]).clip(min=0)
    starts = np.arange(n_users + 1) * neighbours.shape[1]
    graph = sparse.csc_array((weights.ravel(), neighbours.ravel(), starts), (n_users, n_users))
    return thetas, unit_columns(graph)


def _world(
    population: Population,
    clicks: bool,
    /,
    n_users: int = 100,
    n_items: int = 1000,
    n_features: int = 20,
    n_latent: int = 5,
    n_candidates: int = 10,
    noise: float = 0.1,
    hidden: str = "top",
    horizon: int = 20_000,
    world_seed: int = 0,
    drift: float = 0.0,
) -> Source:
    n_users = checks.count("n_users", n_users, most=1_000_000)
    n_items = checks.count("n_items", n_items, least=2, most=10_000_000)
    n_features = checks.count("n_features", n_features, least=0)
    n_latent = checks.count("n_latent", n_latent, least=0)
    size = checks.count("n_features + n_latent", n_features + n_latent, most=MOST_FACTORS)
    n_candidates = checks.count("n_candidates", n_candidates, most=min(n_items, MAX_CANDIDATES))
    noise = checks.number("noise", noise)
    checks.one_of("hidden", hidden, ("top", "bottom"))
    checks.count("horizon", horizon, most=MAX_HORIZON)
    drift = checks.number("drift", drift, most=1000)
    if (n_bytes := 8 * size * (4 * n_items + 12 * n_users)) > 1e8:
        checks.fits_in_memory("This world", n_bytes, "Use fewer users, items or features.")

    thetas, influence = population(stable_stream(world_seed, "users"), n_users, size)
    factors = _items(stable_stream(world_seed, "items"), n_items, size)
    tastes = np.asarray(influence.T @ thetas)
    observed = factors[:, n_latent:] if hidden == "top" else factors[:, :n_features]
    features = observed.astype(np.float32, order="C")
    return Source(
        problem=Problem(
            n_users=n_users,
            n_items=n_items,
            n_candidates=n_candidates,
            n_features=n_features,
            horizon=horizon,
            influence=influence,
            adjacency=adjacency_of(influence),
            clicks=clicks,
            max_feature_norm=longest_row(features),
        ),
        metric=REGRET,
        item_features=features,
        draw=_World(tastes, factors, n_candidates, None if clicks else noise, drift, world_seed),
        click_chances=None if clicks else _click_chances,
        evolves=drift > 0,
        arrivals=np.ones(n_users, dtype=np.int64),
    )


factor_world = partial(_world, _alike_users, False)
click_world = partial(_world, _alike_users, True)
diverse_world = partial(_world, _diverse_users, False)


def _items(rng: np.random.RandomState, n_items: int, size: int) -> Floats:
    """Unit rows, on principal axes from the most variance to the least."""
    raw = np.sqrt(rng.random_sample(size)) * rng.standard_normal((n_items, size))
    raw -= raw.mean(axis=0)
    axes = np.linalg.eigh(raw.T @ raw).eigenvectors.T[::-1]
    return unit_rows(raw @ axes.T * axis_signs(axes))


def _nearest(thetas: Floats, n_nearest: int) -> Ints:
    """For each row, the rows of largest dot product, without holding all pairs at once."""
    nearest = np.empty((len(thetas), n_nearest), dtype=np.int64)
    for start in range(0, len(thetas), 64):
        products = thetas[start : start + 64] @ thetas.T
        # The k-th largest of a sample is a lower bound that few others pass, so few are sorted.
        floor = np.partition(products[:, :4096], -n_nearest)[:, -n_nearest]
        rows, columns = np.divmod(np.flatnonzero(products >= floor[:, None]), len(thetas))
        order = np.lexsort((-products[rows, columns], rows))
        firsts = np.searchsorted(rows, np.arange(len(products)))
        nearest[start : start + 64] = columns[order[firsts[:, None] + np.arange(n_nearest)]]
    return nearest


def _click_chances(means: Floats) -> Floats:
    return ((1 + means) / 2).clip(0, 1)  # only a trend can take them past the ends


@dataclass(frozen=True, eq=False)
class _World:
    tastes: Floats  # (n_users, d + l): Θ w_u
    factors: Floats  # (n_items, d + l)
    n_candidates: int
    noise: float | None  # None for clicks
    drift: float
    world_seed: int

    def __call__(self, rng: np.random.RandomState) -> Iterator[Rounds]:
        """Endless rounds. A round's candidates share one draw of noise, or one for a click."""
        (n_users, size), n_items = self.tastes.shape, len(self.factors)
        drift = Drift(self.drift, size, self.world_seed) if self.drift else None
        for start in count(0, BLOCK):
            users = rng.randint(n_users, size=BLOCK, dtype=np.int64)
            items = distinct_items(rng, BLOCK, self.n_candidates, n_items)
            if drift is not None:
                means = self._means(drift.moved(self.tastes.take(users, axis=0), start), items)
            elif n_users * n_items <= _LARGEST_TABLE:
                means = self._table.take(users[:, None] * n_items + items)
            else:
                means = self._means(self.tastes[users], items)
            if self.noise is None:
                means = _click_chances(means)
                rewards = (rng.random_sample((BLOCK, 1)) < means).astype(np.float64)
            else:
                rewards = means + self.noise * rng.standard_normal((BLOCK, 1))
            yield answered(users, items, rewards, means)

    @cached_property
    def _table(self) -> Floats:
        return self.tastes @ self.factors.T

    def _means(self, tastes: Floats, items: Ints) -> Floats:
        means = np.empty(items.shape)
        n_rounds = max(1, _MOST_GATHERED // (items.shape[1] * tastes.shape[1]))
        for start in range(0, len(items), n_rounds):
            rows = slice(start, start + n_rounds)
            candidates = self.factors.take(items[rows], axis=0)
            means[rows] = np.einsum("bcd,bd->bc", candidates, tastes[rows])
        return means
