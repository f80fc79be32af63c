"""The agent that refits a matrix factorization and exploits it."""

import numpy as np
import pytest

import fbgym
from fbgym_agents import mf

N_USERS, N_ITEMS = 12, 9


def make(**params):
    graph = np.eye(N_USERS), np.zeros((N_USERS, N_USERS))
    problem = fbgym.Problem(N_USERS, N_ITEMS, N_ITEMS, 0, 5000, *graph)
    return mf.RefittedMF(problem, np.random.default_rng(0), **params)


def offer(user):
    return {"user": user, "items": np.arange(N_ITEMS), "mask": np.ones(N_ITEMS, np.int8)}


def teach(agent, truth, n_rounds):
    rng = np.random.default_rng(1)
    for _ in range(n_rounds):
        user, item = rng.integers(N_USERS), rng.integers(N_ITEMS)
        agent.update(offer(user), item, truth[user, item] + rng.normal(0, 0.1))
    return agent


@pytest.fixture
def truth():
    """Three kinds of user, each with its own best item among the first three."""
    return 1.0 * (np.arange(N_USERS)[:, None] % 3 == np.arange(N_ITEMS))


def test_it_learns_each_users_best_item_from_actions_that_it_did_not_choose(truth):
    agent = teach(make(), truth, 2000)
    assert [agent.act(offer(user)) for user in range(N_USERS)] == list(truth.argmax(axis=1))


def test_a_user_it_has_not_met_is_shown_the_best_item_overall():
    agent = make()
    for item in list(range(N_ITEMS)) * 5:
        agent.update(offer(0), item, float(item == 4))
    assert agent.act(offer(7)) == 4


def test_it_picks_at_random_among_the_real_slots_before_it_knows_anything():
    agent, obs = make(), offer(0)
    obs["items"][6:], obs["mask"][6:] = -1, 0
    assert {agent.act(obs) for _ in range(200)} == set(range(6))


def test_all_its_fits_together_read_a_fixed_multiple_of_the_log(truth, monkeypatch):
    sizes, fit_als = [], mf.fit_als

    def counting(ratings, *args, **kwargs):
        sizes.append(len(ratings.values))
        return fit_als(ratings, *args, **kwargs)

    monkeypatch.setattr(mf, "fit_als", counting)
    teach(make(growth=1.5), truth, 3000)
    assert sizes[:6] == [1, 2, 3, 5, 8, 12]
    assert sizes[-1] > 3000 / 1.5
    assert sum(sizes) < 3 * 3000


@pytest.mark.parametrize("params", [{"growth": 1}, {"regularization": 0}, {"latent_dim": -1}])
def test_a_bad_setting_is_named(params):
    with pytest.raises(fbgym.SettingError, match=next(iter(params))):
        make(**params)
