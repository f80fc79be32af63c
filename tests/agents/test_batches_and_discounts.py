"""The item and linear agents in batches and with a discount, against weighted least squares."""

import numpy as np
import pytest

import fbgym
from fbgym.agent import rounds_of
from fbgym_agents import LinUCB
from tests.agents import plain

SAMPLING = ["item-ts", "lints"]
NAMES = ["item-ucb", "item-greedy", "linucb", "linucb-shared", "linucb-disjoint", "greedy"]
PROBLEM = plain.problem(n_user_features=3)


def batch_of(count, seed=1):
    """A batch in which a tenth of the slots are padded, with actions and rewards."""
    rng = np.random.default_rng(seed)
    items = rng.integers(-3, plain.N_ITEMS, (count, plain.N_SLOTS)).clip(min=-1)
    items[:, 0] = items[:, 0].clip(min=0)
    features = np.random.default_rng(0).normal(0, 0.4, (plain.N_ITEMS, plain.N_FEATURES))
    batch = {
        "user": rng.integers(plain.N_USERS, size=count),
        "items": items,
        "features": features.astype(np.float32)[items],
        "mask": (items >= 0).astype(np.int8),
        "user_features": rng.random((count, 3), np.float32),
    }
    return batch, np.zeros(count, np.int64), rng.normal(0.5, 1, count)


@pytest.mark.parametrize("discount", [1, 0.97])
@pytest.mark.parametrize("name", NAMES + SAMPLING)
def test_a_batch_is_its_rounds_taken_one_by_one(name, discount):
    batched, single = (fbgym.make_agent(name, PROBLEM, discount=discount) for _ in range(2))
    for seed, size in enumerate([1, 40, 1100, 7]):
        batch, actions, rewards = batch_of(size, seed)
        if size == 40:
            actions += 2  # some of these are padded
        if name in NAMES:
            assert batched.act_batch(batch).tolist() == [*map(single.act, rounds_of(batch))]
        np.testing.assert_array_equal(
            batched.scores(batch), [*map(single.scores, rounds_of(batch))]
        )
        batched.update_batch(batch, actions, rewards)
        for step in zip(rounds_of(batch), actions, rewards, strict=True):
            single.update(*step)


def weighted_bounds(name, history, asked, discount):
    """The discounted upper bounds, at alpha = 0.2 and a ridge of 0.5, by a dense solve."""
    batch, _, rewards = history
    weights = discount ** np.arange(len(rewards))[::-1]
    bounds = []
    for item, features in zip(asked["items"], asked["features"], strict=True):
        own, past, x = {
            "linucb": (batch["user"] == asked["user"], batch["features"][:, 0], features),
            "linucb-shared": (True, batch["features"][:, 0], features),
            "linucb-disjoint": (
                batch["items"][:, 0] == item,
                batch["user_features"],
                asked["user_features"],
            ),
            "item-ucb": (batch["items"][:, 0] == item, np.ones((len(rewards), 1)), np.ones(1)),
        }[name]
        weighted = past.T * (weights * own)
        gain = np.linalg.solve(weighted @ past + 0.5 * np.eye(len(x)), x)
        bounds.append(gain @ weighted @ rewards + 0.2 * np.sqrt(gain @ x) if item >= 0 else -np.inf)
    return bounds


RIDGE_NAMES = {
    "item-ucb": "prior_picks",
    "linucb": "lambda_user",
    "linucb-shared": "lambda_user",
    "linucb-disjoint": "lambda_item",
}


@pytest.mark.parametrize("discount", [0.5, 0.999])
@pytest.mark.parametrize("name", RIDGE_NAMES)
def test_a_discount_gives_weighted_least_squares_after_a_million_rounds(name, discount):
    agent = fbgym.make_agent(name, PROBLEM, discount=discount, **{RIDGE_NAMES[name]: 0.5})
    history = batch_of(50_000)  # the weight of anything earlier is below 1e-21
    history[0]["features"][..., -1] = 0  # a direction with no data, where forgetting blows up
    for _ in range(20):
        agent.update_batch(*history)
    for asked in rounds_of(batch_of(2, seed=2)[0]):
        expected = weighted_bounds(name, history, asked, discount)
        np.testing.assert_allclose(agent.scores(asked), expected, atol=1e-8)


@pytest.mark.parametrize("discount", [0, -0.5, 1.01, "high"])
@pytest.mark.parametrize("name", ["item-ts", "linucb", "linucb-disjoint"])
def test_a_discount_outside_0_to_1_is_refused(name, discount):
    with pytest.raises(fbgym.SettingError, match="discount"):
        fbgym.make_agent(name, PROBLEM, discount=discount)


def test_batches_honour_overrides_that_are_written_for_one_round():
    class Contrary(LinUCB):
        def scores(self, obs):
            return [-score for score in super().scores(obs).tolist()]

        def update(self, obs, action, reward):
            super().update(obs, action, float(reward) + 1)

    batch, actions, rewards = batch_of(60)
    contrary, usual = fbgym.make_agent(Contrary, PROBLEM), fbgym.make_agent(LinUCB, PROBLEM)
    contrary.update_batch(batch, actions, rewards)
    usual.update_batch(batch, actions, rewards + 1)
    worst = np.where(batch["mask"], usual.scores(batch), np.inf).argmin(axis=1)
    rows = np.arange(60)
    assert (batch["items"][rows, contrary.act_batch(batch)] == batch["items"][rows, worst]).all()


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("user", -1, "n_users"),
        ("items", -2, "n_items"),
        ("features", np.nan, "finite"),
        ("actions", -1, "slot"),
        ("rewards", np.inf, "finite"),
    ],
)
@pytest.mark.parametrize("discount", [1, 0.9])
def test_a_batch_with_one_bad_round_is_refused_whole(key, value, cause, discount):
    agent = fbgym.make_agent("linucb", PROBLEM, discount=discount)
    batch, actions, rewards = batch_of(9)
    before = agent.scores(batch)
    (batch | {"actions": actions, "rewards": rewards})[key][-1] = value
    with pytest.raises(ValueError, match=cause):
        agent.update_batch(batch, actions, rewards)
    np.testing.assert_array_equal(agent.scores(batch_of(9)[0]), before)
