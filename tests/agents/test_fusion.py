import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special

import fbgym
from fbgym.agent import rounds_of
from fbgym.envs.sources.synthetic import diverse_world, factor_world
from fbgym_agents.fusion import Fusion
from fbgym_agents.fusion.graph import embedding, neighbours
from fbgym_agents.fusion.online import likelihood_derivatives
from fbgym_agents.fusion.preconditioner import Preconditioner
from fbgym_agents.fusion.scaling import fitted_scaling
from fbgym_agents.fusion.sides import item_side, user_side

SMALL = {"n_users": 13, "n_items": 29, "n_features": 4, "n_latent": 2, "n_candidates": 7}


def world(horizon=300, kind=diverse_world, **sizes):
    """A problem, and its rounds as (observation, rewards, expected rewards)."""
    source = kind(**(SMALL | sizes), horizon=horizon, world_seed=1000)
    rounds = [
        (observation(user, items, source.features_of(items)), rewards, means)
        for block in source.episode(1000)
        for user, items, rewards, means in zip(
            block.users.tolist(), block.items, block.rewards, block.means, strict=True
        )
    ]
    return source.problem, rounds


def observation(user, items, features):
    mask = (items >= 0).astype(np.int8)
    return {"user": user, "items": items, "features": features, "mask": mask}


def fusion(problem, **params):
    return Fusion(problem, np.random.default_rng(0), **params)


def taught(agent, rounds, change=float):
    for obs, rewards, _ in rounds:
        agent.update(obs, 0, change(rewards[0]))
    return agent


def regrets_of(agent, rounds):
    """(rounds, 2): the agent's regret as it plays, and a random pick's."""
    regrets = []
    for obs, rewards, means in rounds:
        agent.update(obs, slot := agent.act(obs), rewards[slot])
        regrets.append((means.max() - means[slot], means.max() - means.mean()))
    return np.array(regrets)


def without_graph(problem):
    size = problem.n_users
    return replace(
        problem, influence=sparse.eye_array(size), adjacency=sparse.csc_array((size, size))
    )


@pytest.mark.parametrize(
    "params", [{}, {"latent_dim": 0, "graph_dim": 0, "n_neighbours": 0, "exploration": 0}]
)
def test_it_keeps_the_contract(params):
    fbgym.check_agent("fusion", **params)


def test_refits_converge_to_the_dense_gaussian_process():
    problem, rounds = world(90)
    agent = taught(fusion(problem, latent_dim=0, exploration=0, learn_variances=False), rounds)
    for _ in range(60):
        agent._refit()
    asked = rounds[-1][0]
    users = np.array([obs["user"] for obs, _, _ in rounds] + [asked["user"]] * 7)
    items = np.r_[[obs["items"][0] for obs, _, _ in rounds], asked["items"]]
    features = np.vstack([[obs["features"][0] for obs, _, _ in rounds], asked["features"]])
    centre, factor, _ = agent.model.item_scaling
    features = (features - centre) * factor
    z, y = np.c_[np.ones(97), features], np.c_[np.ones(97), agent.model.embedding[users]]
    near = problem.influence.toarray().T[users]
    near /= np.linalg.norm(near, axis=1, keepdims=True)
    similarities = [
        *(np.outer(covariate, covariate) for covariate in y.T),
        near @ near.T,
        users[:, None] == users,
    ]
    kernel = (items[:, None] == items) * (y * agent.model.item_priors @ y.T)
    for similar, priors in zip(similarities, agent.model.user_priors, strict=True):
        kernel += similar * (z * priors @ z.T)
    paid = np.array([rewards[0] for _, rewards, _ in rounds])
    dual = np.linalg.solve(kernel[:90, :90] + 0.5 * np.eye(90), (paid - paid.mean()) / paid.std())
    np.testing.assert_allclose(agent.scores(asked), kernel[90:, :90] @ dual, atol=2e-3)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from([0.0, 1.0]), st.floats(-2, 2), st.floats(0, 2))
def test_a_clicks_gradient_is_near_that_of_its_marginal_likelihood(click, mean, variance):
    points, weights = np.polynomial.hermite_e.hermegauss(40)
    low, high = (
        np.log(weights @ special.expit((2 * click - 1) * (at + np.sqrt(variance) * points)))
        for at in (mean - 1e-4, mean + 1e-4)
    )
    gradient, _ = likelihood_derivatives(click, mean, variance, 0.0)
    assert gradient == pytest.approx((high - low) / 2e-4, abs=0.03)


def test_offers_without_updates_change_nothing():
    problem, rounds = world()
    quiet, pestered = taught(fusion(problem), rounds), fusion(problem)
    for one in rounds:
        for obs, _, _ in rounds[:5]:
            pestered.act(obs)
        taught(pestered, [one])
    for obs, _, _ in rounds[:20]:
        np.testing.assert_array_equal(quiet.scores(obs), pestered.scores(obs))


def test_the_slots_that_were_not_updated_teach_nothing():
    problem, rounds = world()
    alone = [
        (observation(obs["user"], np.where(np.arange(7), -1, obs["items"]), obs["features"]), *rest)
        for obs, *rest in rounds
    ]
    one, other = taught(fusion(problem), rounds), taught(fusion(problem), alone)
    np.testing.assert_array_equal(one.scores(rounds[0][0]), other.scores(rounds[0][0]))
    assert np.isneginf(other.scores(alone[0][0])[1:]).all()


@pytest.mark.parametrize("units", [[1e-6] * 4, [1e6] * 4, [1000, 1, 1, 1], [1e-9, 1, 37, 1e12]])
def test_the_units_and_origins_of_rewards_and_of_each_feature_do_not_matter(units):
    problem, rounds = world()
    problem, units = replace(problem, n_user_features=4), np.float32(units)
    visits = np.random.default_rng(0).random((len(rounds), 4), np.float32)

    def scores(factors, shift):
        changed = [
            (obs | {"features": (obs["features"] + shift) * factors, "user_features": own}, *rest)
            for own, (obs, *rest) in zip((visits + shift) * factors, rounds, strict=True)
        ]
        agent = fusion(problem, latent_dim=0)
        return taught(agent, changed, lambda paid: factors[0] * (paid + shift)).scores(
            changed[0][0]
        )

    np.testing.assert_allclose(scores(units, 5), scores(np.ones(4, np.float32), 0), atol=0.02)


def test_scaling_recovers_the_relative_scales_of_an_embedding_of_unit_length():
    rng = np.random.default_rng(0)
    features = rng.normal(0.3, 1, (2000, 12)) * np.linspace(1, 0.4, 12)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    units = 10 ** rng.uniform(-3, 3, 12)
    factors = fitted_scaling(features * units)[1] * units
    assert factors.max() < 1.1 * factors.min()  # standardisation would give about 2.2


def test_no_kind_of_column_drowns_the_others():
    rng = np.random.default_rng(0)
    flag, rare = rng.random((2, 2000)) < [[0.5], [0.005]]
    price, year = rng.lognormal(5, 1, 2000), rng.integers(1950, 2020, 2000)
    features = np.c_[flag, rare, price, year, rng.normal(size=(2000, 3)), np.full(2000, 0.1)]
    centre, factor, _ = fitted_scaling(features.astype(np.float32))
    scaled = (features - centre) * factor
    assert scaled.var(axis=0).sum() == pytest.approx(1)
    assert scaled.var(axis=0).max() < 0.4
    assert np.ptp(scaled[:, 1]) < np.ptp(scaled[:, 0])
    assert factor[-1] == 0


def stacked(rounds):
    return {key: np.array([obs[key] for obs, *_ in rounds]) for key in rounds[0][0]}


def test_a_batch_leaves_exactly_the_posterior_of_its_rounds():
    problem, rounds = world()
    batched = fusion(problem)
    for part in rounds[:7], rounds[7:]:
        paid = [rewards[0] for _, rewards, _ in part]
        batched.update_batch(stacked(part), np.zeros(len(part), int), paid)
    single = taught(fusion(problem), rounds)
    np.testing.assert_allclose(batched.scores(rounds[0][0]), single.scores(rounds[0][0]), atol=1e-5)


def test_pending_picks_spread_a_batch_over_the_items_only_through_the_bonus():
    problem, rounds = world(3000, n_items=7)
    batch = stacked([rounds[0]] * 200)
    bold, greedy = (taught(fusion(problem, exploration=e), rounds[:5]) for e in (1, 0))
    before = bold.scores(rounds[0][0])
    picks = bold.act_batch(batch)
    assert before[picks[0]] == before.max()
    assert len(set(picks)) > 4
    np.testing.assert_array_equal(bold.scores(rounds[0][0]), before)
    taught(greedy, rounds[5:100])  # so that no two slots tie
    assert greedy.act_batch(batch).tolist() == [*map(greedy.act, rounds_of(batch))]


@pytest.mark.parametrize("n_features", [0, 4], ids=["items change", "features change"])
def test_it_forgets_when_rewards_reverse_and_not_while_they_stand_still(n_features):
    problem, rounds = world(6000, factor_world, n_features=n_features)
    reversed_rounds = [(obs, -rewards, -means) for obs, rewards, means in rounds[3000:]]
    forgetful, steady = fusion(problem), fusion(problem, learn_memory=False)
    for agent in forgetful, steady:
        regrets_of(agent, rounds[:3000])
        assert agent.memory == np.inf
    ours, of_steady = (regrets_of(one, reversed_rounds)[:, 0].sum() for one in (forgetful, steady))
    assert ours < 0.8 * of_steady


def test_the_bonus_is_gone_when_no_round_is_left():
    problem, rounds = world()
    bold, greedy = (taught(fusion(problem, exploration=e), rounds[:-1]) for e in (1, 0))
    obs = rounds[0][0]
    assert (bold.scores(obs) > greedy.scores(obs)).all()
    np.testing.assert_array_equal(*(taught(one, rounds[-1:]).scores(obs) for one in (bold, greedy)))


def test_it_finds_how_much_of_the_rewards_is_item_bias_and_how_much_is_noise():
    problem, rounds = world(6000, n_items=300)
    rng = np.random.default_rng(1)
    biases = rng.normal(0, 2, 300)
    biased = [(obs, biases[obs["items"]] + rng.normal(), None) for obs, _, _ in rounds]
    agent, total = taught(fusion(problem, latent_dim=0), biased), biases.var() + 1
    assert agent.model.item_priors[0, 0] == pytest.approx(biases.var() / total, rel=0.15)
    assert agent._noise == pytest.approx(1 / total, rel=0.15)
    assert agent.model.user_priors[-1].max() < 0.02


def test_with_no_graph_and_no_features_it_learns_hidden_factors():
    problem, rounds = world(4000, n_features=0, n_users=31)
    ours, of_random = regrets_of(fusion(without_graph(problem)), rounds)[2000:].sum(axis=0)
    assert ours < 0.1 * of_random


def test_without_noise_it_credits_the_features_and_not_only_the_items_that_had_them():
    sizes = {"n_items": 100, "n_features": 12, "n_latent": 3, "n_candidates": 25, "noise": 0}
    problem, rounds = world(3000, factor_world, **sizes)
    ours, of_random = regrets_of(fusion(problem), rounds).sum(axis=0)
    assert ours < 0.025 * of_random


def test_one_outlier_does_not_stop_it_learning():
    problem, rounds = world(3000)
    rounds[100][1][:] = 1000
    ours, of_random = regrets_of(fusion(problem), rounds)[1500:].sum(axis=0)
    assert ours < 0.05 * of_random


def test_one_reward_leaves_an_item_the_variance_that_bayes_rule_gives():
    problem, rounds = world(1)
    agent = fusion(without_graph(problem), latent_dim=0)
    agent.model.user_priors[:] = 0
    prior = agent.model.item_priors.item()
    precision = taught(agent, rounds).model.item_weights[rounds[0][0]["items"][0], 1, 0]
    assert 1 / (1 / prior + precision) == pytest.approx(prior * 0.5 / (prior + 0.5), rel=1e-5)


def test_each_rmatvec_is_the_transpose_of_its_matvec():
    problem, rounds = world(40)
    agent, rng = taught(fusion(problem), rounds), np.random.default_rng(4)
    users = user_side(agent.model, agent._users.since(0))
    items = item_side(agent.model, agent._items.since(0))

    def like(shape):
        return rng.standard_normal(shape, np.float32)

    right, left = like(users.means.shape), like((len(users.observed), users.means.shape[1]))
    expected = np.vdot(users.design.matvec(right), left)
    assert np.vdot(right, users.design.rmatvec(left)) == pytest.approx(expected, rel=1e-4)

    shapes, n_rows = (users.means.shape, items.means.shape), len(items.observed)
    contexts, coupling = like((n_rows, shapes[0][1])), like((n_rows, users.observed.shape[1]))
    basis = Preconditioner(*map(like, shapes), items.design, contexts, coupling)
    right, left = like(users.means.size + items.means.size), [*map(like, shapes)]
    expected = sum(map(np.vdot, basis.matvec(right), left))
    assert right @ basis.rmatvec(*left) == pytest.approx(expected, rel=1e-4)


def test_the_work_of_refits_grows_far_slower_than_the_users(monkeypatch):
    def counted(model, appearances):
        side = user_side(model, appearances)
        work[-1] += len(side.rounds) + 25 * side.n_distinct  # about a user's cost, in rounds
        return side

    monkeypatch.setattr("fbgym_agents.fusion.agent.user_side", counted)
    work = []
    for n_users in 200, 5000:
        problem, rounds = world(4000, n_users=n_users)
        work.append(0)
        taught(fusion(problem, graph_dim=2), rounds)
    assert 0 < work[1] < 2.5 * work[0]


def test_it_learns_clicks_from_the_features_of_each_visit():
    problem, rounds = world(3000, n_items=7)
    agent = fusion(replace(problem, clicks=True, n_user_features=3))
    rng, hits = np.random.default_rng(2), []
    for obs, _, _ in rounds:
        visit = obs | {"user_features": np.eye(3, dtype=np.float32)[wanted := rng.integers(3)]}
        hits.append(obs["items"][slot := agent.act(visit)] == wanted)
        agent.update(visit, slot, float(rng.random() < (0.6 if hits[-1] else 0.1)))
    assert np.mean(hits[2000:]) > 0.9


@pytest.mark.parametrize(("clicks", "reward"), [(True, 0.0), (True, 1.0), (False, 0.1)])
def test_rewards_that_never_vary_leave_the_scores_finite(clicks, reward):
    problem, rounds = world(1000)
    agent = taught(fusion(replace(problem, clicks=clicks)), rounds, lambda _: reward)
    assert np.isfinite(agent.scores(rounds[0][0])).all()


def test_the_first_coordinate_parts_two_communities():
    graph = np.kron(np.eye(2), np.ones((9, 9))) - np.eye(18)
    graph[0, 17] = graph[17, 0] = 1
    first = embedding(sparse.csc_array(graph), 3)[:, 0]
    assert (np.outer(first[:9], first[9:]) < -0.2).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_a_users_neighbours_are_the_heaviest_in_their_column(form):
    weights = np.random.default_rng(3).random((300, 300))
    starts, columns, mixing = neighbours(form(weights), 4)
    heaviest = np.where(weights >= np.sort(weights, axis=0)[-4], weights, 0)
    near, own = np.split(sparse.csc_array((mixing, columns, starts), (600, 300)).toarray(), 2)
    np.testing.assert_allclose(near, heaviest / np.linalg.norm(heaviest, axis=0), atol=1e-6)
    np.testing.assert_array_equal(own, np.eye(300))


@pytest.mark.parametrize(
    ("change", "action", "reward", "message"),
    [
        ({}, 0, np.nan, "reward must be"),
        ({}, 0, 3.0, "0 or 1"),
        ({}, 7, 1.0, "action"),
        ({"features": np.full((7, 4), np.nan, np.float32)}, 0, 1.0, "must be finite"),
        ({"user": 13}, 0, 1.0, "n_users"),
        ({"items": np.full(7, 29)}, 0, 1.0, "n_items"),
        ({"features": np.zeros((7, 5), np.float32)}, 0, 1.0, "features do not fit"),
    ],
)
def test_a_bad_update_is_refused_and_changes_nothing(change, action, reward, message):
    problem, rounds = world(1)
    agent = fusion(replace(problem, clicks=True))
    before = pickle.dumps(agent)
    with pytest.raises(ValueError, match=message):
        agent.update(rounds[0][0] | change, action, reward)
    assert pickle.dumps(agent) == before


@pytest.mark.parametrize("name", ["exploration", "prior_scale", "latent_dim", "refit_growth"])
def test_a_bad_setting_is_named(name):
    with pytest.raises(fbgym.SettingError, match=name):
        fusion(world(1)[0], **{name: -1})
