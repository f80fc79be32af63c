"""The kernels of particle Thompson sampling.

Users and items alike are rows of `factors`, (rows, particles, rank). Resampling copies none of
them. It starts a new generation instead: a row last drawn in generation g = `born[row]` holds
particle p's vector in column `lineage[g, p]`.

A row's history is a table of (partner's row, count, sum of rewards), the latest last.
"""

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel

PARTNER, COUNT, TOTAL = range(3)
# `clock` holds the present generation, and the first in which particles have different ancestors.
NOW, FIRST_SPLIT = range(2)
_BATCH = 4  # entries of a history that are summed in one pass
_LANES = 4  # loops are padded to whole SIMD vectors


@kernel
def sample_scores(
    factors: Floats,
    born: Ints,
    lineage: Ints,
    weights: Floats,
    history: Floats,
    items: Ints,
    first_item: int,
    noise: float,
    scale: float,
    uniform: float,
    normals: Floats,
) -> Floats:
    """Draw a particle, then the user's vector given that particle's items, and score each slot."""
    rank = factors.shape[2]
    particle = 0
    while particle < len(weights) - 1 and uniform >= weights[particle]:
        uniform -= weights[particle]
        particle += 1
    diagonals = _grams(factors, born, lineage, history, particle, 1, noise)
    system = np.empty((rank + 1, rank, 1))
    for j in range(rank):
        for d in range(rank + 1 - j):
            system[j + d, j, 0] = diagonals[d, j]
    _factorize(system, scale)
    for k in range(rank):
        system[rank, k, 0] += normals[k]
    _solve_backwards(system)
    scores = np.full(len(items), -np.inf)
    for slot in range(len(items)):
        if items[slot] >= 0:
            row = first_item + items[slot]
            column = lineage[born[row], particle]
            scores[slot] = 0
            for k in range(rank):
                scores[slot] += system[rank, k, 0] * factors[row, column, k]
    return scores


@kernel
def learn(
    factors: Floats,
    born: Ints,
    lineage: Ints,
    weights: Floats,
    clock: Ints,
    user: int,
    item: int,
    user_history: Floats,
    item_history: Floats,
    reward: float,
    noise: float,
    scale: float,
    max_history: int,
    uniform: float,
    normals: Floats,
) -> tuple[Floats, Floats]:
    """Reweigh, resample if need be, and redraw the user and the item. Returns their histories."""
    _, n_particles, rank = factors.shape

    # With Λ = LLᵀ, the last two rows become L⁻¹(Λμ) and L⁻¹v, and Lᵀu is a standard normal.
    systems = _systems(factors, born, lineage, clock, user_history, noise, rank + 2)
    for p in range(n_particles):
        for k in range(rank):
            systems[rank + 1, k, p] = factors[item, lineage[born[item], p], k]
    _factorize(systems, scale)
    variances = np.full(n_particles, noise**2)
    for p in range(n_particles):
        error = reward
        for k in range(rank):
            error -= systems[rank, k, p] * systems[rank + 1, k, p]
            variances[p] += systems[rank + 1, k, p] ** 2
        weights[p] = np.log(weights[p]) - (error**2 / variances[p] + np.log(variances[p])) / 2
    _normalize_logs(weights)
    if (weights**2).sum() > 2 / n_particles:
        ancestors = _resample(lineage, weights, clock, uniform)
        systems, variances = _inherit(systems, ancestors), variances[ancestors]

    # A draw from before the reward, corrected by Matheron's rule, spares a second factorization.
    for p in range(n_particles):
        error = reward + noise * normals[p, 2 * rank]
        for k in range(rank):
            systems[rank, k, p] += normals[p, k]
            error -= systems[rank, k, p] * systems[rank + 1, k, p]
        for k in range(rank):
            systems[rank, k, p] += systems[rank + 1, k, p] * error / variances[p]
    _store(systems, factors, born, clock, user)

    item_history = _remember(item_history, user, reward, max_history)
    systems = _systems(factors, born, lineage, clock, item_history, noise, rank + 1)
    _factorize(systems, scale)
    for p in range(n_particles):
        for k in range(rank):
            systems[rank, k, p] += normals[p, rank + k]
    _store(systems, factors, born, clock, item)
    return _remember(user_history, item, reward, max_history), item_history


@kernel
def _grams(
    factors: Floats, born: Ints, lineage: Ints, history: Floats, first: int, n: int, noise: float
) -> Floats:
    """Σ z zᵀ/σ² over the history, z = (partner's vector, reward), for n particles from `first`.

    Entry (j + d, j) of particle p is at [d, j n + p]. By diagonals, the loops are long enough to
    vectorise, which for ten particles is twice as fast as BLAS.
    """
    rank = factors.shape[2]
    width = (rank + 1) * n
    diagonals = np.zeros((rank + 1, width + _LANES))
    z = np.zeros((_BATCH, width + _LANES))
    for start in range(0, len(history), _BATCH):
        for b in range(_BATCH):
            entry = min(start + b, len(history) - 1)
            partner, count = int(history[entry, PARTNER]), history[entry, COUNT]
            weight = np.sqrt(count) / noise if entry == start + b else 0.0
            generation, target = born[partner], weight * history[entry, TOTAL] / count
            for p in range(n):
                column = lineage[generation, first + p]
                for k in range(rank):
                    z[b, np.uint64(k * n + p)] = weight * factors[partner, column, k]
                z[b, rank * n + p] = target
        for d in range(rank + 1):
            shift = np.uint64(d * n)
            for m in range(np.uint64(-(-(width - d * n) // _LANES) * _LANES)):
                total = diagonals[d, m]
                for b in range(_BATCH):
                    total += z[b, m] * z[b, m + shift]
                diagonals[d, m] = total
    return diagonals


@kernel
def _systems(
    factors: Floats,
    born: Ints,
    lineage: Ints,
    clock: Ints,
    history: Floats,
    noise: float,
    n_rows: int,
) -> Floats:
    """Every particle's Σ v vᵀ/σ², and below it Σ r v/σ², as (n_rows, rank, particles).

    The particles agree on a partner that was last drawn before their ancestry splits. Most
    partners are that old, and are summed once for all.
    """
    _, n_particles, rank = factors.shape
    sorted_history = np.empty_like(history)
    n_shared, end = 0, len(history)
    for entry in range(len(history)):
        shared = born[int(history[entry, PARTNER])] < clock[FIRST_SPLIT]
        place = n_shared if shared else end - 1
        n_shared += shared
        end -= not shared
        for field in range(3):
            sorted_history[place, field] = history[entry, field]
    common = _grams(factors, born, lineage, sorted_history[:n_shared], 0, 1, noise)
    own = _grams(factors, born, lineage, sorted_history[n_shared:], 0, n_particles, noise)
    systems = np.empty((n_rows, rank, n_particles))
    for j in range(rank):
        for d in range(rank + 1 - j):
            for p in range(n_particles):
                systems[j + d, j, p] = common[d, j] + own[d, j * n_particles + p]
    return systems


@kernel
def _factorize(systems: Floats, scale: float) -> None:
    """Add the prior's precision and factorize in place as LLᵀ. A row x below becomes L⁻¹x."""
    n_rows, rank, n_particles = systems.shape
    prior = scale**-2.0
    for j in range(rank):
        for i in range(j, n_rows):
            for k in range(j):
                for p in range(n_particles):
                    systems[i, j, p] -= systems[i, k, p] * systems[j, k, p]
        for p in range(n_particles):
            pivot = np.sqrt(max(systems[j, j, p], 0.0) + prior)
            systems[j, j, p] = pivot
            for i in range(j + 1, n_rows):
                systems[i, j, p] /= pivot


@kernel
def _solve_backwards(systems: Floats) -> None:
    """Replace the row x under each L by L⁻ᵀx."""
    _, rank, n_particles = systems.shape
    for i in range(rank - 1, -1, -1):
        for p in range(n_particles):
            solved = systems[rank, i, p] / systems[i, i, p]
            systems[rank, i, p] = solved
            for j in range(i):
                systems[rank, j, p] -= solved * systems[i, j, p]


@kernel
def _store(systems: Floats, factors: Floats, born: Ints, clock: Ints, row: int) -> None:
    _, n_particles, rank = factors.shape
    _solve_backwards(systems)
    for p in range(n_particles):
        for k in range(rank):
            factors[row, p, k] = systems[rank, k, p]
    born[row] = clock[NOW]


@kernel
def _normalize_logs(weights: Floats) -> None:
    largest = weights.max()
    for p in range(len(weights)):
        weights[p] = np.exp(weights[p] - largest)
    weights /= weights.sum()


@kernel
def _resample(lineage: Ints, weights: Floats, clock: Ints, uniform: float) -> Ints:
    """Resample systematically, start a generation, and return each new particle's ancestor."""
    n_particles = len(weights)
    ancestors = np.empty(n_particles, np.int64)
    ancestor, reached = 0, weights[0]
    for p in range(n_particles):
        while ancestor < n_particles - 1 and reached * n_particles <= p + uniform:
            ancestor += 1
            reached += weights[ancestor]
        ancestors[p] = ancestor
    weights[:] = 1 / n_particles

    columns = np.empty(n_particles, lineage.dtype)
    for generation in range(clock[FIRST_SPLIT], clock[NOW] + 1):
        for p in range(n_particles):
            columns[p] = lineage[generation, ancestors[p]]
        for p in range(n_particles):
            lineage[generation, p] = columns[p]
        if columns[0] == columns[-1]:  # they are sorted, so all are equal
            clock[FIRST_SPLIT] = generation + 1
    clock[NOW] += 1
    for p in range(n_particles):
        lineage[clock[NOW], p] = p
    return ancestors


@kernel
def _inherit(systems: Floats, ancestors: Ints) -> Floats:
    inherited = np.empty_like(systems)
    for i in range(systems.shape[0]):
        for j in range(systems.shape[1]):
            for p in range(len(ancestors)):
                inherited[i, j, p] = systems[i, j, ancestors[p]]
    return inherited


@kernel
def _remember(history: Floats, partner: int, reward: float, max_history: int) -> Floats:
    """The history with this partner last, less its stalest partner if it has grown too long."""
    found = len(history) - 1
    while found >= 0 and history[found, PARTNER] != partner:
        found -= 1
    count, total = (history[found, COUNT], history[found, TOTAL]) if found >= 0 else (0.0, 0.0)
    if found < 0 and len(history) < max_history:
        history = np.concatenate((history, np.empty((1, 3))))
    else:
        for entry in range(max(found, 0), len(history) - 1):
            for field in range(3):
                history[entry, field] = history[entry + 1, field]
    history[-1, PARTNER] = partner
    history[-1, COUNT] = count + 1
    history[-1, TOTAL] = total + reward
    return history
