"""Simulated worlds, in which an item's expected reward is (x, v) · Θ w_u."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy import sparse

from fbgym import checks
from fbgym.arrays import Floats, Ints, Matrix
from fbgym.envs.rounds import Rounds, answered
from fbgym.envs.source import BLOCK, MAX_CANDIDATES, REGRET, Source, longest_row
from fbgym.envs.sources.graphs import adjacency_of, unit_columns
from fbgym.envs.sources.sampling import distinct_items
from fbgym.problem import Problem
from fbgym.seeding import stable_stream
from fbgym.tables.features import axis_signs, unit_rows

N_NEIGHBOURS = 10
_LARGEST_TABLE = 200_000  # of expected rewards; larger worlds work them out round by round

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
) -> Source:
    n_users = checks.count("n_users", n_users, most=1_000_000)
    n_items = checks.count("n_items", n_items, least=2, most=10_000_000)
    n_features = checks.count("n_features", n_features, least=0, most=10_000)
    n_latent = checks.count("n_latent", n_latent, least=0, most=10_000)
    size = checks.count("n_features + n_latent", n_features + n_latent)
    n_candidates = checks.count("n_candidates", n_candidates, most=min(n_items, MAX_CANDIDATES))
    noise = checks.number("noise", noise)
    checks.one_of("hidden", hidden, ("top", "bottom"))
    checks.count("horizon", horizon)
    if (n_bytes := 8 * size * (4 * n_items + 12 * n_users)) > 1e8:
        checks.fits_in_memory("This world", n_bytes, "Use fewer users, items or features.")

    factors = _items(stable_stream(world_seed, "items"), n_items, size)
    thetas, influence = population(stable_stream(world_seed, "users"), n_users, size)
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
        draw=partial(
            _draw,
            tastes,
            factors,
            tastes @ factors.T if n_users * n_items <= _LARGEST_TABLE else None,
            n_candidates,
            None if clicks else noise,
        ),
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
        # The best of a sample set a floor that few others pass, so little is left to sort.
        floor = np.partition(products[:, :4096], -n_nearest)[:, -n_nearest]
        rows, columns = np.divmod(np.flatnonzero(products >= floor[:, None]), len(thetas))
        order = np.lexsort((-products[rows, columns], rows))
        firsts = np.searchsorted(rows, np.arange(len(products)))
        nearest[start : start + 64] = columns[order[firsts[:, None] + np.arange(n_nearest)]]
    return nearest


def _draw(
    tastes: Floats,
    factors: Floats,
    table: Floats | None,
    n_candidates: int,
    noise: float | None,
    rng: np.random.RandomState,
) -> Iterator[Rounds]:
    """Endless rounds. A round's candidates share one draw of noise, or of luck for a click."""
    while True:
        users = rng.randint(len(tastes), size=BLOCK, dtype=np.int64)
        items = distinct_items(rng, BLOCK, n_candidates, len(factors))
        if table is None:
            means = np.einsum("bcd,bd->bc", factors.take(items, axis=0), tastes[users])
        else:
            means = table.take(users[:, None] * len(factors) + items)
        if noise is None:
            means = (1 + means) / 2
            rewards = (rng.random_sample((BLOCK, 1)) < means).astype(np.float64)
        else:
            rewards = means + noise * rng.standard_normal((BLOCK, 1))
        yield answered(users, items, rewards, means)
