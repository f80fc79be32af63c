"""Particle Thompson sampling against a plain statement of it, and against the exact posterior."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fbgym
from fbgym_agents.choice import Chooser
from fbgym_agents.pts import ParticleThompson

N_USERS, N_ITEMS = 4, 7


def make(seed=0, n_users=N_USERS, n_items=N_ITEMS, **params):
    graph = np.eye(n_users), np.zeros((n_users, n_users))
    problem = fbgym.Problem(n_users, n_items, n_items, 0, 1000, *graph)
    return ParticleThompson(problem, np.random.default_rng(seed), **params)


def offer(user, n_items=N_ITEMS):
    return {"user": user, "items": np.arange(n_items), "mask": np.ones(n_items, np.int8)}


class PlainPTS:
    """Whole copies and dense solves over the raw log, from the same random numbers."""

    def __init__(self, seed, latent_dim, n_particles, noise, prior_scale, max_history):
        self.rng = np.random.default_rng(seed)
        self.factors = self.rng.normal(0, prior_scale, (N_USERS + N_ITEMS, n_particles, latent_dim))
        self.uniform = Chooser(self.rng).uniform
        self.weights = np.full(n_particles, 1 / n_particles)
        self.noise, self.prior = noise, np.eye(latent_dim) / prior_scale**2
        self.logs = [[] for _ in self.factors]
        self.max_history = max_history

    def posterior(self, row, p, normals):
        """The mean, the covariance and a draw."""
        precision, moment = self.prior.copy(), np.zeros(len(self.prior))
        for partner, reward in self.logs[row]:
            precision += np.outer(*[self.factors[partner, p]] * 2) / self.noise**2
            moment += reward * self.factors[partner, p] / self.noise**2
        mean = np.linalg.solve(precision, moment)
        draw = mean + np.linalg.solve(np.linalg.cholesky(precision).T, normals)
        return mean, np.linalg.inv(precision), draw

    def remember(self, row, partner, reward):
        log = [*self.logs[row], (partner, reward)]
        latest = list(dict.fromkeys(other for other, _ in reversed(log)))[: self.max_history]
        self.logs[row] = [entry for entry in log if entry[0] in latest]

    def scores(self, user):
        p = np.searchsorted(self.weights.cumsum(), self.uniform())
        *_, draw = self.posterior(user, p, self.rng.standard_normal(len(self.prior)))
        return self.factors[N_USERS:, p] @ draw

    def update(self, user, item, reward):
        _, n, rank = self.factors.shape
        uniform, normals = self.uniform(), self.rng.standard_normal((n, 2 * rank + 1))
        for p, v in enumerate(self.factors[item]):
            mean, covariance, _ = self.posterior(user, p, np.zeros(rank))
            spread = np.sqrt(self.noise**2 + v @ covariance @ v)
            self.weights[p] *= stats.norm.pdf(reward, v @ mean, spread)
        self.weights /= self.weights.sum()
        if 1 / (self.weights**2).sum() < n / 2:
            ancestors = np.searchsorted(self.weights.cumsum(), (np.arange(n) + uniform) / n)
            self.factors, self.weights = self.factors[:, ancestors], np.full(n, 1 / n)
        self.remember(item, user, reward)
        for p, v in enumerate(self.factors[item]):
            _, covariance, draw = self.posterior(user, p, normals[p, :rank])
            gain = covariance @ v / (self.noise**2 + v @ covariance @ v)
            self.factors[user, p] = draw + gain * (reward + self.noise * normals[p, -1] - v @ draw)
            self.factors[item, p] = self.posterior(item, p, normals[p, rank:-1])[2]
        self.remember(user, item, reward)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.sampled_from([1, 3]), st.sampled_from([1, 5, 9]), st.booleans())
def test_it_matches_a_plain_statement_that_copies_its_particles(seed, rank, n_particles, forgets):
    params = {"latent_dim": rank, "n_particles": n_particles, "noise": 0.4, "prior_scale": 0.8}
    params["max_history"] = 3 if forgets else 1000
    agent, plain = make(seed, **params), PlainPTS(seed, **params)
    rng = np.random.default_rng(seed + 1)
    for _ in range(70):
        user, item, reward = rng.integers(N_USERS), rng.integers(N_ITEMS), rng.normal()
        np.testing.assert_allclose(agent.scores(offer(user)), plain.scores(user), atol=1e-7)
        agent.update(offer(user), item, reward)
        plain.update(user, N_USERS + item, reward)
    np.testing.assert_allclose(np.vstack(agent.particle_factors()), plain.factors, atol=1e-7)
    np.testing.assert_allclose(agent.weights, plain.weights, atol=1e-7)


def test_its_draws_agree_with_the_exact_posterior():
    noise, scale = 0.4, 0.9
    log = [(0, 0, 1.2), (1, 0, -0.9), (0, 1, 0.8), (0, 0, 1.6), (1, 2, 1.1), (1, 0, -1.4)]
    agent = make(
        n_users=2, n_items=3, latent_dim=1, n_particles=20_000, noise=noise, prior_scale=scale
    )
    for user, item, reward in log:
        agent.update(offer(user, 3), item, reward)

    # On a grid of the two users' factors, each item's factor is Gaussian and integrates out.
    grid = np.stack(np.meshgrid(*[np.linspace(-5, 5, 301)] * 2))
    log_density = -(grid**2).sum(axis=0) / (2 * scale**2)
    means, variances = [], []
    for item in range(3):
        seen = [(grid[user], reward) for user, shown, reward in log if shown == item]
        precision = scale**-2 + sum(u * u for u, _ in seen) / noise**2
        means.append(sum(u * reward for u, reward in seen) / noise**2 / precision)
        variances.append(1 / precision)
        log_density += (means[-1] ** 2 * precision - np.log(precision)) / 2
    density = np.exp(log_density) / np.exp(log_density).sum()
    for user in range(2):
        mean = (density * grid[user] * means).sum(axis=(1, 2))
        square = (density * grid[user] ** 2 * (np.square(means) + variances)).sum(axis=(1, 2))
        draws = np.array([agent.scores(offer(user, 3)) for _ in range(8000)])
        np.testing.assert_allclose(draws.mean(axis=0), mean, atol=0.03)
        np.testing.assert_allclose(draws.std(axis=0), np.sqrt(square - mean**2), rtol=0.06)


def test_particles_that_share_an_ancestor_are_distinct_again_after_the_update():
    agent, rng = make(), np.random.default_rng(1)
    n_resamplings = 0
    for _ in range(200):
        user, item = rng.integers(N_USERS), rng.integers(N_ITEMS)
        agent.update(offer(user), item, rng.normal())
        n_resamplings += np.ptp(agent.weights) == 0
        users, items = agent.particle_factors()
        assert len(np.unique(users[user], axis=0)) == len(np.unique(items[item], axis=0)) == 10
    assert n_resamplings > 20


def test_a_padded_slot_is_never_picked_and_teaches_nothing():
    agent, obs = make(), offer(0)
    obs["items"][3:], obs["mask"][3:] = -1, 0
    before = np.vstack(agent.particle_factors())
    agent.update(obs, 5, 0.0)
    np.testing.assert_array_equal(np.vstack(agent.particle_factors()), before)
    assert {agent.act(obs) for _ in range(100)} == {0, 1, 2}


@pytest.mark.parametrize(
    "params", [{"noise": 0}, {"n_particles": 0}, {"n_particles": 10**12}, {"latent_dim": 1.5}]
)
def test_a_bad_setting_is_named(params):
    with pytest.raises(fbgym.SettingError, match=next(iter(params))):
        make(**params)
