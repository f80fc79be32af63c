"""Particle Thompson sampling for matrix factorization (Kawale et al. 2015).

Given a particle's item factors V, user u's posterior is Gaussian with precision
Λ = I/σ₀² + Σ V_j V_jᵀ/σ² over the user's history, and mean μ = Λ⁻¹ Σ r V_j/σ².

    score    draw a particle by weight, draw U_u from that posterior, and give U_u · V_j
    update   weigh each particle by N(r; V_j · μ, σ² + V_jᵀ Λ⁻¹ V_j), resample if the effective
             sample size is below half, and then redraw U_u and V_j in every particle
"""

from typing import ClassVar

import numpy as np

from fbgym import Observation, Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats
from fbgym_agents.base import ScoringAgent
from fbgym_agents.linalg import particles


class ParticleThompson(ScoringAgent):
    """Models a reward as N(U_u·V_j, noise²), and plays the best item of one posterior draw.

    A particle holds all of U and V. It reads no features and no graph.
    """

    search_space: ClassVar[SearchSpace] = {
        "latent_dim": Range(1, 10),
        "noise": Range(0.015, 0.5, log=True),
        "prior_scale": Range(0.015, 1.0, log=True),
    }

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        latent_dim: int = 10,
        n_particles: int = 10,
        noise: float = 0.1,
        prior_scale: float = 0.15,
        max_history: int = 1000,
    ) -> None:
        super().__init__(problem, rng)
        rank = checks.count("latent_dim", latent_dim, most=1000)
        n_particles = checks.count("n_particles", n_particles)
        self._noise = checks.number("noise", noise, 1e-3, 1e3)
        self._prior_scale = checks.number("prior_scale", prior_scale, 1e-3, 1e3)
        self._max_history = checks.count("max_history", max_history)
        n_rows = problem.n_users + problem.n_items
        checks.fits_in_memory(
            "pts", 8 * (n_rows + 3 * rank) * n_particles * rank, "Lower n_particles or latent_dim."
        )
        self._first_item = problem.n_users
        self._factors = rng.normal(0, prior_scale, (n_rows, n_particles, rank))
        # Resampling is recorded, not carried out: `linalg.particles` explains these three.
        self._born = np.zeros(n_rows, np.int32)
        self._lineage = np.arange(n_particles, dtype=np.int32)[None].repeat(2, axis=0)
        self._clock = np.zeros(2, np.int64)
        self._histories: list[Floats] = [np.empty((0, 3))] * n_rows
        self._normals = np.empty((n_particles, 2 * rank + 1))
        self.weights = np.full(n_particles, 1 / n_particles)

    def scores(self, obs: Observation) -> Floats:
        """Each slot's expected reward under a fresh draw from the posterior."""
        return particles.sample_scores(
            self._factors,
            self._born,
            self._lineage,
            self.weights,
            self._histories[self.user_of(obs)],
            self.items_of(obs),
            self._first_item,
            self._noise,
            self._prior_scale,
            self.chooser.uniform(),
            self.rng.standard_normal(self._factors.shape[2:]),
        )

    def update(self, obs: Observation, action: int, reward: float) -> None:
        if (item := self.shown_item(obs, action, reward)) < 0:
            return
        user, item = self.user_of(obs), self._first_item + item
        if self._clock[particles.NOW] + 1 == len(self._lineage):
            self._lineage = np.vstack([self._lineage, self._lineage])  # room for more generations
        self._histories[user], self._histories[item] = particles.learn(
            self._factors,
            self._born,
            self._lineage,
            self.weights,
            self._clock,
            user,
            item,
            self._histories[user],
            self._histories[item],
            float(reward),
            self._noise,
            self._prior_scale,
            self._max_history,
            self.chooser.uniform(),
            self.rng.standard_normal(out=self._normals),
        )

    def particle_factors(self) -> tuple[Floats, Floats]:
        """Copies of U and V, as (users, particles, rank) and (items, particles, rank)."""
        rows = np.arange(len(self._born))[:, None]
        factors = self._factors[rows, self._lineage[self._born]]
        return factors[: self._first_item], factors[self._first_item :]
