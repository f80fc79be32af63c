import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special

import fbgym
from fbgym.envs.sources.synthetic import diverse_world, factor_world
from fbgym_agents.fusion import Fusion
from fbgym_agents.fusion.coordinates import Coordinates
from fbgym_agents.fusion.graph import embedding, sources
from fbgym_agents.fusion.rounds import surprise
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
    distinct = features[np.unique(items[:90], return_index=True)[1]]
    features = (features - distinct.mean(axis=0)) / np.sqrt(distinct.var(axis=0).sum())
    z, y = np.c_[np.ones(97), features], np.c_[np.ones(97), agent.model.places[users]]
    near = problem.influence.toarray().T[users]
    near /= np.linalg.norm(near, axis=1, keepdims=True)
    similarities = [
        *(np.outer(trait, trait) for trait in y.T),
        near @ near.T,
        users[:, None] == users,
    ]
    kernel = (items[:, None] == items) * (y * agent.model.appeal_priors @ y.T)
    for similar, priors in zip(similarities, agent.model.taste_priors, strict=True):
        kernel += similar * (z * priors @ z.T)
    paid = np.array([rewards[0] for _, rewards, _ in rounds])
    dual = np.linalg.solve(kernel[:90, :90] + 0.5 * np.eye(90), (paid - paid.mean()) / paid.std())
    np.testing.assert_allclose(agent.scores(asked), kernel[90:, :90] @ dual, atol=2e-3)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from([0.0, 1.0]), st.floats(-2, 2), st.floats(0, 2))
def test_a_clicks_surprise_is_near_the_slope_of_its_integrated_chance(click, mean, variance):
    points, weights = np.polynomial.hermite_e.hermegauss(40)
    low, high = (
        np.log(weights @ special.expit((2 * click - 1) * (at + np.sqrt(variance) * points)))
        for at in (mean - 1e-4, mean + 1e-4)
    )
    assert surprise(click, mean, variance, 0.0)[0] == pytest.approx((high - low) / 2e-4, abs=0.03)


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


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_the_units_of_rewards_and_features_do_not_matter(factor):
    problem, rounds = world()
    scaled = [(obs | {"features": obs["features"] * factor}, *rest) for obs, *rest in rounds]
    plain = taught(fusion(problem, latent_dim=0), rounds)
    other = taught(fusion(problem, latent_dim=0), scaled, lambda reward: factor * (reward + 5))
    np.testing.assert_allclose(other.scores(scaled[0][0]), plain.scores(rounds[0][0]), atol=0.02)


def test_a_pickled_agent_carries_on_as_the_original():
    problem, rounds = world()
    agent = taught(fusion(problem), rounds[:100])
    copy = pickle.loads(pickle.dumps(agent))
    scores = [taught(one, rounds[100:]).scores(rounds[0][0]) for one in (agent, copy)]
    np.testing.assert_array_equal(*scores)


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
    assert agent.model.appeal_priors[0, 0] == pytest.approx(biases.var() / total, rel=0.15)
    assert agent._noise == pytest.approx(1 / total, rel=0.15)
    assert agent.model.taste_priors[-1].max() < 0.02


def test_with_no_graph_and_no_features_it_learns_hidden_factors():
    problem, rounds = world(4000, n_features=0, n_users=31)
    ours, of_random = regrets_of(fusion(without_graph(problem)), rounds)[2000:].sum(axis=0)
    assert ours < 0.1 * of_random


def test_without_noise_it_credits_the_features_and_not_only_the_items_that_had_them():
    sizes = {"n_items": 100, "n_features": 12, "n_latent": 3, "n_candidates": 25, "noise": 0}
    problem, rounds = world(3000, factor_world, **sizes)
    ours, of_random = regrets_of(fusion(problem), rounds).sum(axis=0)
    assert ours < 0.025 * of_random


def test_one_freak_reward_does_not_stop_it_learning():
    problem, rounds = world(3000)
    rounds[100][1][:] = 1000
    ours, of_random = regrets_of(fusion(problem), rounds)[1500:].sum(axis=0)
    assert ours < 0.05 * of_random


def test_one_reward_leaves_an_item_the_variance_that_bayes_rule_gives():
    problem, rounds = world(1)
    agent = fusion(without_graph(problem), latent_dim=0)
    agent.model.taste_priors[:] = 0
    prior = agent.model.appeal_priors.item()
    precision = taught(agent, rounds).model.appeals[rounds[0][0]["items"][0], 1, 0]
    assert 1 / (1 / prior + precision) == pytest.approx(prior * 0.5 / (prior + 0.5), rel=1e-5)


def test_gathering_is_the_transpose_of_spreading_and_forces_of_moves():
    problem, rounds = world(40)
    agent, rng = taught(fusion(problem), rounds), np.random.default_rng(4)
    users, items = user_side(agent.model, agent._users), item_side(agent.model, agent._items)

    def like(shape):
        return rng.standard_normal(shape, np.float32)

    way, force = like(users.means.shape), like((len(users.known), users.means.shape[1]))
    expected = np.vdot(users.loads.spread(way), force)
    assert np.vdot(way, users.loads.gather(force)) == pytest.approx(expected, rel=1e-4)

    shapes, n_rows = (users.means.shape, items.means.shape), len(items.known)
    contexts, yielding = like((n_rows, shapes[0][1])), like((n_rows, users.known.shape[1]))
    coordinates = Coordinates(*map(like, shapes), items.loads, contexts, yielding)
    flat, forces = like(users.means.size + items.means.size), [*map(like, shapes)]
    expected = sum(map(np.vdot, coordinates.to_moves(flat), forces))
    assert flat @ coordinates.from_forces(*forces) == pytest.approx(expected, rel=1e-4)


def test_the_work_of_refits_grows_far_slower_than_the_users(monkeypatch):
    def counted(model, appearances):
        side = user_side(model, appearances)
        work[-1] += len(side.rounds) + 25 * side.loads.n_distinct  # about a user's cost, in rounds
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
    starts, columns, loads = sources(form(weights), 4)
    heaviest = np.where(weights >= np.sort(weights, axis=0)[-4], weights, 0)
    near, own = np.split(sparse.csc_array((loads, columns, starts), (600, 300)).toarray(), 2)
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
        ({"features": np.zeros((7, 5), np.float32)}, 0, 1.0, "items do not fit"),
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
