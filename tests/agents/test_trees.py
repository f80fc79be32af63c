from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import fbgym
from fbgym_agents.trees import counters
from fbgym_agents.trees.model import Model
from fbgym_agents.trees.pairs import PairSums
from tests.agents import plain


@pytest.mark.parametrize("clicks", [True, False])
def test_the_kernel_predicts_what_scikit_learn_does(clicks):
    rng = np.random.default_rng(0)
    rows = rng.normal(1, 2, (700, counters.N_COUNTERS + 3)).astype(np.float32)
    rewards = rows[:, 0] + rows[:, -1] * rows[:, 1] + rng.normal(size=len(rows))
    model = Model(clicks, n_trees=7, n_leaves=6, learning_rate=0.3, tree_share=0.7)
    model.fit(rows[:500], (rewards > 2 if clicks else rewards)[:500].astype(np.float32), seed=0)
    method = "decision_function" if clicks else "predict"
    scaled = model.scaler.transform(rows[:, : counters.N_COUNTERS].astype(float))
    raw = 0.7 * getattr(model.trees, method)(rows) + 0.3 * getattr(model.linear, method)(scaled)
    np.testing.assert_allclose(model.predict(rows), expit(raw) if clicks else raw, atol=1e-6)


def test_the_counters_match_a_hand_calculation():
    influence = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 2]]) / 2  # users 0 and 1 are neighbours
    table = counters.Counters(plain.problem(influence, n_features=1), 1, prior_picks=3)

    def row(user):
        return table.describe(user, np.ones(1), np.array([5]), np.full((1, 1), 2.0))[0]

    table.add(0, 5, row(0), excess=0.7)
    ridge = 2 * (2 * 0.7) / (3 + 2 * 2)
    of_item = {
        counters.ITEM_LIFT: 0.7 / 4,
        counters.ITEM_NOVELTY: 0.5**0.5,
        counters.CONTENT: ridge,
        counters.CONTENT_PRODUCTS: 0.7 * 21 / (3 + 21),  # the terms are 1, 2 and 4
    }
    of_users = [
        {
            counters.USER_LIFT: 0.7 / 4,
            counters.USER_NOVELTY: 0.5**0.5,
            counters.PAIR_LIFT: 0.7 / 2,
            counters.CONTENT_BY_USER: ridge,
        },
        {
            counters.NEIGHBOURS_LIFT: 0.7 / 3,
            counters.NEIGHBOURS_PICKS: np.log(2),
            counters.CONTENT_BY_NEIGHBOURS: ridge,
        },
        {},
    ]
    for user, of_user in enumerate(of_users):
        values = {counters.USER_NOVELTY: 1} | of_item | of_user
        expected = [values.get(column, 0) for column in range(counters.N_COUNTERS)]
        np.testing.assert_allclose(row(user), [*expected, 2, 1], rtol=1e-6)


def test_a_reward_does_not_reach_the_row_that_it_labels():
    agents = [fbgym.make_agent("trees", plain.problem()) for _ in range(2)]
    *earlier, (last, slot, _) = plain.rounds(40)
    for agent, final_reward in zip(agents, (0.0, 9.0), strict=True):
        for step in [*earlier, (last, slot, final_reward)]:
            agent.update(*step)
    first, second = (agent.history.array for agent in agents)
    assert np.argwhere(first != second).tolist() == [[39, first.shape[1] - 1]]


@pytest.mark.parametrize("n_clicks", [0, 1])
def test_it_plays_on_where_clicks_are_very_rare(n_clicks):
    agent = fbgym.make_agent("trees", plain.problem(clicks=True))
    for count, (obs, action, _) in enumerate(plain.rounds(300)):
        agent.update(obs, action, float(count < n_clicks))
    assert agent.model.is_fitted == bool(n_clicks)
    assert np.isfinite(agent.scores(obs)).all()


additions = st.tuples(st.sets(st.integers(0, 99)), st.integers(0, 6), st.integers(-9, 9))


@given(st.lists(additions, max_size=12))
def test_the_table_of_pairs_agrees_with_a_dict(steps):
    table, expected = PairSums(n_items=7), defaultdict(lambda: np.zeros(2))
    for users, item, value in steps:
        table.add(np.array(sorted(users), np.int64), item, float(value))
        for user in users:
            expected[user, item] += 1, value
    for user in range(100):
        found = table.of(user, np.arange(-1, 7))
        assert np.array_equal(found, [expected[user, item] for item in range(-1, 7)])
