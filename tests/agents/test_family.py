"""FactorUCB and its special cases, against dense solves and the authors' own scores."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse, stats

import fbgym
from fbgym_agents.linalg.groups import spectral_groups
from tests.agents import plain
from tests.agents.plain import N_FEATURES, N_ITEMS, N_LATENT, N_USERS, DenseFactorUCB

USER_SIDE = {"alpha_user": 0.3, "lambda_user": 0.7}
BOTH_SIDES = USER_SIDE | {
    "alpha_item": 0.2,
    "lambda_item": 0.4,
    "initial_factors": np.random.default_rng(2).normal(0, 0.3, (N_ITEMS, N_LATENT)),
}


def latent_agent(name, problem, **params):
    return fbgym.make_agent(name, problem, latent_dim=N_LATENT, **(BOTH_SIDES | params))


@pytest.mark.parametrize("name", ["factorucb", "factorucb-no-graph", "colin", "goblin", "linucb"])
def test_scores_and_actions_match_the_authors_implementation(name):
    if not os.environ.get("FBGYM_TRACES"):
        pytest.skip("needs $FBGYM_TRACES, a file of the scores that the authors' BanditLib gives")
    traces = json.loads(Path(os.environ["FBGYM_TRACES"]).read_text())
    features, trace = np.array(traces["item_features"]), traces["agents"][name]
    problem = fbgym.Problem(7, 31, 5, 4, 200, traces["influence"], traces["adjacency"])
    params = traces["settings"] | {"initial_factors": traces["initial_factors"]}
    if not name.startswith("factorucb"):
        params = {key: params[key] for key in USER_SIDE}
    agent = fbgym.make_agent(name, problem, **params)
    for t, (user, items) in enumerate(zip(traces["users"], traces["candidates"], strict=True)):
        obs = plain.observation(user, items, features)
        np.testing.assert_allclose(agent.scores(obs), trace["scores"][t], rtol=0, atol=1e-6)
        assert agent.act(obs) == trace["actions"][t]
        agent.update(obs, trace["actions"][t], trace["rewards"][t])


@pytest.mark.parametrize(
    ("n_users", "rank", "n_rounds"),
    [(12, 1, 60), (12, 3, 60), (12, 12, 60), (21, 21, 140), (40, 19, 200), (400, 19, 200)],
    ids=[
        "rank 1",
        "low rank",
        "full rank",
        "full rank, batched",
        "low rank, batched",
        "many users",
    ],
)
def test_factorucb_matches_a_dense_solve(n_users, rank, n_rounds):
    weights = plain.influence(rank, n_users)
    # The model depends on W only through WᵀW, so 400 users can be checked on a thin W.
    thin = linalg.orth(weights).T @ weights if n_users > 100 else weights
    plain.assert_same_scores(
        latent_agent("factorucb", plain.problem(weights)),
        DenseFactorUCB(thin, **BOTH_SIDES),
        plain.rounds(n_rounds, n_users),
    )


def test_a_graph_of_several_components_matches_a_dense_solve():
    components = np.array([0, 1, 0, 0, 2, 1, 0, 3, 1, 0, 0, 1])
    weights = plain.influence(N_USERS) * (components[:, None] == components)
    problem = plain.problem(weights / weights.sum(axis=0))
    dense = DenseFactorUCB(problem.influence, **BOTH_SIDES)
    plain.assert_same_scores(latent_agent("factorucb", problem), dense, plain.rounds(80))


@pytest.mark.parametrize(("n_linked", "chosen"), [(2, {}), (1000, {"n_groups": 100})])
def test_users_with_no_edge_are_never_grouped(n_linked, chosen):
    chain = sparse.diags_array(np.arange(1999) < n_linked - 1, offsets=1, dtype=float)
    links = chain + chain.T + sparse.eye_array(2000)
    problem = fbgym.Problem(2000, N_ITEMS, 5, 8, 9, links / links.sum(axis=0), chain + chain.T)
    colin, linucb = (fbgym.make_agent(name, problem, **USER_SIDE) for name in ("colin", "linucb"))
    loners = [
        (obs | {"user": 1997 + t % 3}, *rest)
        for t, (obs, *rest) in enumerate(plain.rounds(20, n_features=8))
    ]
    plain.assert_same_scores(colin, linucb, loners)
    assert colin.chosen_params == chosen


def test_rounding_in_blas_does_not_break_a_tie():
    problem = fbgym.Problem(1, N_ITEMS, 25, 25, 9, np.eye(1), np.zeros((1, 1)))
    agent = fbgym.make_agent("linucb", problem)
    features = np.random.default_rng(0).normal(size=(N_ITEMS, 25))
    for item in range(25):
        agent.update(plain.observation(0, range(25), features), np.array(item), item / 7)
    equal = [plain.observation(0, [item] * 25, features) for item in range(N_ITEMS)]
    assert stats.chisquare(np.bincount([agent.act(obs) for obs in equal * 100])).pvalue > 1e-4


def test_the_linear_agents_are_the_model_with_their_own_mixing_matrix():
    problem = plain.problem()
    laplacian = np.diag(problem.adjacency.sum(axis=0)) - problem.adjacency
    smoothing = linalg.inv(linalg.sqrtm(np.eye(N_USERS) + 2.5 * laplacian))
    for name, mixing, params in [
        ("linucb", np.eye(N_USERS), USER_SIDE),
        ("linucb-shared", np.ones((1, N_USERS)), USER_SIDE),
        ("greedy", np.eye(N_USERS), {"lambda_user": 0.7}),
        ("colin", problem.influence, USER_SIDE),
        ("goblin", smoothing, USER_SIDE),
    ]:
        gamma = {"gamma": 2.5} if name == "goblin" else {}
        agent = fbgym.make_agent(name, problem, **params, **gamma)
        plain.assert_same_scores(agent, DenseFactorUCB(mixing, **params), plain.rounds(80))


@given(
    rank=st.integers(1, N_USERS),
    n_features=st.integers(0, 5),
    ridge=st.floats(0.01, 10),
    seed=st.integers(0, 99),
    as_sparse=st.booleans(),
)
def test_any_graph_and_shape_matches_a_dense_solve(rank, n_features, ridge, seed, as_sparse):
    weights = plain.influence(rank, seed=seed)
    problem = plain.problem(weights, n_features)
    if as_sparse:
        matrices = sparse.csr_matrix(weights), sparse.coo_array(problem.adjacency)
        problem = fbgym.Problem(N_USERS, N_ITEMS, plain.N_SLOTS, n_features, 10, *matrices)
    plain.assert_same_scores(
        latent_agent("factorucb", problem, lambda_user=ridge),
        DenseFactorUCB(weights, n_features, **(BOTH_SIDES | {"lambda_user": ridge})),
        plain.rounds(15, n_features=n_features, seed=seed),
    )


@pytest.mark.parametrize("rank", [None, 2, 18, 36], ids=["W = I", "small", "low", "full"])
def test_scores_match_a_direct_solve_after_many_nearly_collinear_updates(rank):
    n_users, n_features, n_updates = 36, 8, 50_000
    weights = np.eye(n_users) if rank is None else plain.influence(rank, n_users)
    rng = np.random.default_rng(3)
    features = (rng.normal(size=n_features) + 1e-4 * rng.normal(size=(N_ITEMS, n_features))) / 3
    users, items = rng.integers(n_users, size=n_updates), rng.integers(N_ITEMS, size=n_updates)
    rewards = rng.normal(0.5, 0.1, n_updates)
    agent = fbgym.make_agent("colin", plain.problem(weights, n_features), **USER_SIDE)
    offers = [plain.observation(0, [item, -1, -1, -1, -1], features) for item in range(N_ITEMS)]
    for user, item, reward in zip(users.tolist(), items.tolist(), rewards.tolist(), strict=True):
        agent.update(offers[item] | {"user": user}, 0, reward)

    direct = DenseFactorUCB(weights, n_features, **USER_SIDE)
    design = np.kron(weights.T, features.astype(np.float32))  # a row for each (user, item)
    pairs = users * N_ITEMS + items
    direct.a += design.T * np.bincount(pairs) @ design
    direct.b += np.bincount(pairs, rewards) @ design
    plain.assert_same_scores(agent, direct, plain.rounds(3, n_users, n_features))


@pytest.mark.parametrize(
    ("name", "rank"), [("factorucb", 3), ("factorucb", 12), ("factorucb-no-graph", 0)]
)
def test_projection_matches_the_plain_statement_and_changes_the_scores(name, rank):
    weights = plain.influence(rank) if rank else np.eye(N_USERS)
    bounds = {"user_bound": 0.1, "item_bound": 1.0}
    played = [
        (obs | {"features": obs["features"] * np.float32(0.6)}, action, 30 * reward)
        for obs, action, reward in plain.rounds(80)
    ]
    agent = latent_agent(name, plain.problem(weights), **bounds)
    plain.assert_same_scores(agent, DenseFactorUCB(weights, **BOTH_SIDES, **bounds), played)
    for one_bound in bounds:
        with pytest.raises(AssertionError):
            plain.assert_same_scores(
                latent_agent(name, plain.problem(weights), **{one_bound: bounds[one_bound]}),
                DenseFactorUCB(weights, **BOTH_SIDES, **bounds),
                played,
            )


def test_an_item_bound_alone_takes_effect_without_a_graph():
    played = [(obs, action, 30 * reward) for obs, action, reward in plain.rounds(80)]
    agent = latent_agent("factorucb-no-graph", plain.problem(), item_bound=2.0)
    dense = DenseFactorUCB(np.eye(N_USERS), **BOTH_SIDES, item_bound=2.0)
    plain.assert_same_scores(agent, dense, played)


@pytest.mark.parametrize("name", ["factorucb", "factorucb-no-graph"])
def test_theoretical_widths_follow_the_lemma(name):
    class WithLemma(DenseFactorUCB):
        t = 0

        def widths(self, item):
            return [
                0.2 * np.sqrt(np.log(np.linalg.det(matrix / ridge)) + 2 * np.log(1 / 0.05))
                + np.sqrt(ridge)
                + 0.3 * 0.9 * (1 - 0.9**self.t) / (1 - 0.9)
                for matrix, ridge in [(self.a, 0.7), (self.c[item], 0.4)]
            ]

        def update(self, *step):
            super().update(*step)
            self.t += 1

    lemma = {"noise": 0.2, "delta": 0.05, "als_scale": 0.3, "als_rate": 0.9}
    problem = plain.problem()
    mixing = problem.influence if name == "factorucb" else np.eye(N_USERS)
    agent = latent_agent(name, problem, alpha_user="theory", alpha_item="theory", **lemma)
    plain.assert_same_scores(agent, WithLemma(mixing, **BOTH_SIDES), plain.rounds(80))


def test_factors_that_start_at_zero_make_factorucb_the_same_as_colin():
    problem = plain.problem()
    agent = latent_agent("factorucb", problem, initial_factors=np.zeros((N_ITEMS, N_LATENT)))
    colin = fbgym.make_agent("colin", problem, **USER_SIDE)
    plain.assert_same_scores(agent, colin, plain.rounds(50))


def test_grouped_users_are_the_model_on_the_groups_graph():
    planted = np.arange(N_USERS) % 3
    adjacency = np.where(planted[:, None] == planted, 1.0, 0.02) * (1 - np.eye(N_USERS))
    problem = plain.problem()
    problem = fbgym.Problem(**vars(problem) | {"adjacency": adjacency})
    groups = spectral_groups(adjacency, 3)
    assert np.array_equal(groups[:, None] == groups, planted[:, None] == planted)

    members = np.eye(3)[groups]
    between = members.T @ (adjacency + np.eye(N_USERS)) @ members
    agent = latent_agent("factorucb", problem, n_groups=3)
    reference = DenseFactorUCB((between / between.sum(axis=0))[:, groups], **BOTH_SIDES)
    plain.assert_same_scores(agent, reference, plain.rounds(60))
    assert agent.chosen_params == {"n_groups": 3}


def test_the_sparse_agent_matches_its_plain_statement():
    weights = plain.influence(N_USERS) * (np.random.default_rng(5).random((N_USERS,) * 2) < 0.4)
    weights = (weights + np.eye(N_USERS)) / (weights + np.eye(N_USERS)).sum(axis=0)
    size = N_FEATURES + N_LATENT
    thetas, covariances = np.zeros((N_USERS, size)), np.array([np.eye(size) / 0.7] * N_USERS)
    v = BOTH_SIDES["initial_factors"].copy()
    c, e = [0.4 * np.eye(N_LATENT)] * N_ITEMS, [0] * N_ITEMS
    agent = latent_agent("factorucb-sparse", plain.problem(weights))
    for obs, action, reward in plain.rounds(150):
        w, zs = weights[:, obs["user"]], np.hstack([obs["features"], v[obs["items"]]])
        variances = np.einsum("j,ca,jab,cb->c", w**2, zs, covariances, zs)
        latent = (w @ thetas)[N_FEATURES:]
        item_bonuses = np.sqrt([latent @ np.linalg.solve(c[i], latent) for i in obs["items"]])
        expected = zs @ (w @ thetas) + 0.3 * np.sqrt(variances) + 0.2 * item_bonuses
        np.testing.assert_allclose(agent.scores(obs), expected, atol=1e-9)
        agent.update(obs, action, reward)

        z, item, s = zs[action], obs["items"][action], 1 + variances[action]
        gains = w[:, None] * (covariances @ z)
        thetas += gains * (reward - z @ (w @ thetas)) / s
        covariances -= gains[:, :, None] * gains[:, None, :] / s
        observed, latent = np.split(w @ thetas, [N_FEATURES])
        c[item] = c[item] + np.outer(latent, latent)
        e[item] = e[item] + latent * (reward - z[:N_FEATURES] @ observed)
        v[item] = np.linalg.solve(c[item], e[item])


def test_als_egreedy_has_no_bonus_and_strays_as_often_as_epsilon_says():
    params = {key: value for key, value in BOTH_SIDES.items() if "alpha" not in key}
    agent = fbgym.make_agent("als-egreedy", plain.problem(), latent_dim=3, epsilon=0.25, **params)
    plain.assert_same_scores(agent, DenseFactorUCB(np.eye(N_USERS), **params), plain.rounds(80))
    obs, *_ = next(plain.rounds(1))
    strayed = np.mean([agent.act(obs) != agent.scores(obs).argmax() for _ in range(10_000)])
    assert strayed == pytest.approx(0.25 * (1 - 1 / plain.N_SLOTS), abs=0.015)
    best = np.arange(plain.N_SLOTS) == agent.scores(obs).argmax()
    assert agent.probabilities(obs) == pytest.approx(0.05 + 0.75 * best)


def test_lints_picks_each_slot_as_often_as_the_posterior_makes_it_best():
    params = {"alpha_user": 1.5, "lambda_user": 0.7}
    agent = fbgym.make_agent("lints", plain.problem(np.ones((1, 1))), **params)
    dense = DenseFactorUCB(np.ones((1, 1)), **params)
    for obs, action, reward in plain.rounds(12, n_users=1):
        agent.update(obs, action, reward)
        dense.update(obs, action, reward)
    covariance = 1.5**2 * np.linalg.inv(dense.a)
    draws = np.random.default_rng(0).multivariate_normal(dense.taste(0), covariance, 100_000)
    expected = np.bincount((draws @ obs["features"].T).argmax(axis=1)) / len(draws)
    picked = np.bincount([agent.act(obs) for _ in range(20_000)]) / 20_000
    np.testing.assert_allclose(picked, expected, atol=0.012)


@pytest.mark.parametrize(
    ("name", "params", "cause"),
    [
        ("factorucb", {"latent_dims": 3}, "Did you mean 'latent_dim'"),
        ("factorucb", {"latent_dim": -1}, "latent_dim must be from 0"),
        ("factorucb", {"latent_dim": 2.5}, "latent_dim must be a whole number"),
        ("factorucb", {"lambda_user": 0}, "lambda_user must be above 0"),
        ("factorucb", {"lambda_item": -1}, "lambda_item must be above 0"),
        ("factorucb", {"alpha_user": np.nan}, "alpha_user must be a finite number"),
        ("factorucb", {"alpha_item": "high"}, "alpha_item must be a finite number"),
        ("factorucb", {"initial_factors": np.zeros((N_ITEMS, 4))}, "n_items × latent_dim"),
        ("factorucb", {"item_bound": 1.2}, "above the longest feature vector"),
        ("factorucb", {"delta": 1}, "delta must be above 0 and below 1"),
        ("factorucb", {"n_groups": 0}, "n_groups must be at least 1"),
        ("linucb", {"latent_dim": 3}, "Unknown linucb parameter"),
        ("als-egreedy", {"epsilon": 1.5}, "epsilon must be from 0 to 1"),
    ],
)
def test_wrong_parameters_are_refused_by_name(name, params, cause):
    with pytest.raises(fbgym.SettingError, match=cause):
        fbgym.make_agent(name, plain.problem(max_feature_norm=1.2), **params)


@pytest.mark.parametrize("name", ["factorucb", "colin", "goblin"])
def test_a_state_too_large_for_memory_is_refused_with_the_way_out(name):
    n_users = 200_000
    ring = sparse.eye_array(n_users, k=1) + sparse.eye_array(n_users, k=1 - n_users)
    problem = fbgym.Problem(n_users, 9, 3, 25, 10, ring, ring + ring.T)
    with pytest.raises(fbgym.SettingError, match=r"GB.*factorucb-sparse"):
        fbgym.make_agent(name, problem, n_groups=n_users)


@pytest.mark.parametrize(
    "change", [{"items": np.arange(5) + N_ITEMS}, {"features": np.zeros((5, 9), np.float32)}]
)
def test_an_observation_from_another_problem_is_refused(change):
    agent, (obs, *_) = fbgym.make_agent("factorucb", plain.problem()), next(plain.rounds(1))
    with pytest.raises(ValueError, match="Problem"):
        agent.act(obs | change)
    with pytest.raises(ValueError, match="Problem"):
        agent.update(obs | change, 0, 1.0)
