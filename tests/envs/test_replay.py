from dataclasses import replace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fbgym
from fbgym.envs.env import RecommendationEnv
from fbgym.envs.rounds import combine
from fbgym.envs.sources.replay import replay_source
from fbgym.errors import DataError, SettingError
from fbgym.execution.score import RecordScore
from fbgym.tables.log import ClickLog, Events

# The small pool clicks far more than the large one, so that a wrong weight shows.
POOLS = np.array([[0, 1, -1, -1, -1], [1, -1, 2, 3, -1], [2, 3, 4, 5, 6]])
RATES = np.outer([1.0, 0.5, 0.8, 0.3], [0.9, 0.6, 0.3, 0.1, 0.2, 0.05, 0.15])  # users × items
UNIFORM = np.ones(7)
SKEWED = np.array([1.0, 3, 1, 2, 4, 1, 1])


def truth(events, items):
    return RATES[events.users[:, None], items]


def make_log(n_events, preferences=UNIFORM, **fields):
    """A log whose policy showed each item of the pool in proportion to `preferences`."""
    rng = np.random.RandomState(0)
    users, pools = rng.randint(4, size=n_events), rng.randint(3, size=n_events)
    chances = preferences[POOLS] * (POOLS >= 0)
    chances /= chances.sum(axis=1, keepdims=True)
    slots = (rng.random_sample((n_events, 1)) > chances.cumsum(axis=1)[pools, :-1]).sum(axis=1)
    shown = POOLS[pools, slots]
    events = Events(
        users=users,
        pools=pools,
        shown=shown,
        clicks=(rng.random_sample(n_events) < RATES[users, shown]).astype(int),
        propensities=None if preferences is UNIFORM else chances[pools, slots],
    )
    return ClickLog(
        blocks=[events],
        n_events=n_events,
        pools=POOLS,
        user_ids=np.arange(4),
        item_ids=np.arange(7),
        item_features=np.arange(14.0).reshape(7, 2),
        truth=truth,
        **fields,
    )


def rounds_of(source, seed=0):
    return combine(list(source.episode(seed)), np.concatenate)


def picked(table, slots):
    return table[np.arange(len(slots)), slots]


POLICIES = {
    "best": lambda rounds, noise: rounds.means,
    "lowest index": lambda rounds, noise: -rounds.items,
    "first slot": lambda rounds, noise: np.zeros(noise.shape),
    "random": lambda rounds, noise: noise,
    "leaning": lambda rounds, noise: rounds.means + noise,
}


@pytest.fixture(scope="module", params=[UNIFORM, SKEWED], ids=["uniform", "propensities"])
def replayed(request):
    source = replay_source(make_log(300_000, request.param))
    return source, rounds_of(source)


@pytest.mark.parametrize("policy", POLICIES)
def test_the_estimate_agrees_with_the_known_truth(replayed, policy):
    source, rounds = replayed
    scores = POLICIES[policy](rounds, np.random.RandomState(1).random_sample(rounds.items.shape))
    slots = np.where(rounds.items >= 0, scores, -np.inf).argmax(axis=1)
    exact = RATES[source.user_ids[rounds.users], source.item_ids[picked(rounds.items, slots)]]
    rewards, accepted = picked(rounds.rewards, slots), picked(rounds.accepted, slots)
    estimate = np.average(rewards, weights=picked(rounds.weights, slots))
    assert estimate == pytest.approx(exact.mean(), rel=0.025)
    assert rewards[accepted].mean() == pytest.approx(exact.mean(), rel=0.025)  # what is learned
    np.testing.assert_allclose(picked(rounds.means, slots), exact)


def test_the_baseline_is_a_random_policys_click_rate(replayed):
    exact = np.mean([RATES[:, pool[pool >= 0]].mean() for pool in POOLS])
    assert replayed[1].baselines.mean() == pytest.approx(exact, rel=0.01)


def test_every_candidate_of_every_pool_is_accepted_equally_often(replayed):
    _, rounds = replayed
    sizes = (rounds.items >= 0).sum(axis=1)
    rates = [
        (rounds.accepted & (rounds.items == item))[sizes == size].sum() / np.sum(sizes == size)
        for size in (2, 3, 5)
        for item in np.unique(rounds.items[sizes == size, :size])
    ]
    np.testing.assert_allclose(rates, np.full(10, 1 / rounds.weights.max()), rtol=0.04)


def test_the_published_protocol_accepts_every_match_and_weighs_it_by_its_pool():
    rounds = rounds_of(replay_source(make_log(900), published=True))
    np.testing.assert_array_equal(rounds.weights[rounds.accepted], (rounds.items >= 0).sum(axis=1))


def two_pools(n_events, rng):
    """Half of the visits have 2 candidates and half 20. Items 0 and 1 are liked only as a pair."""
    pools = np.array([[0, 1, *[-1] * 18], range(20)])
    rates = np.array([[0.6, 0.6, *[0] * 18], [0, 0, *[0.45] * 18]])
    kinds = rng.randint(2, size=n_events)
    shown = (rng.random_sample(n_events) * np.array([2, 20])[kinds]).astype(int)
    clicks = (rng.random_sample(n_events) < rates[kinds, shown]).astype(int)
    return pools, rates, Events(users=0 * kinds, pools=kinds, shown=shown, clicks=clicks)


@pytest.mark.parametrize(
    ("name", "params"), [("item-ucb", {"alpha": 0.3}), ("linucb-disjoint", {"alpha_item": 0.5})]
)
def test_a_learning_agent_earns_its_live_click_rate_when_pools_differ_in_size(name, params):
    rng = np.random.RandomState(0)
    pools, rates, events = two_pools(60_000, rng)
    log = ClickLog(
        blocks=[events],
        n_events=len(events),
        pools=pools,
        user_ids=np.arange(1),
        item_ids=np.arange(20),
        item_features=np.ones((20, 1)),
    )

    def replayed_rate(published):
        env = RecordScore(RecommendationEnv(lambda: replay_source(log, published=published)))
        agent = fbgym.make_agent(name, env.unwrapped.problem, **params)
        obs, _ = env.reset(seed=0)
        for _ in range(len(events)):
            action = agent.act(obs)
            following, reward, _, _, info = env.step(action)
            if info["accepted"]:
                agent.update(obs, action, reward)
            obs = following
        return env.score * events.clicks.mean()

    agent, live = fbgym.make_agent(name, replay_source(log).problem, **params), []
    for kind in rng.randint(2, size=len(events) // 20):
        mask = (pools[kind] >= 0).astype(np.int8)
        obs = {"user": 0, "items": pools[kind], "features": np.float32(mask[:, None]), "mask": mask}
        action = agent.act(obs)
        agent.update(obs, action, float(rng.random_sample() < rates[kind, action]))
        live.append(rates[kind, action])
    assert replayed_rate(published=False) == pytest.approx(np.mean(live), abs=0.04)
    assert replayed_rate(published=True) < np.mean(live) - 0.1  # it learns from the small pool


def test_rewards_that_are_not_clicks_are_paid_as_they_are():
    log = make_log(50)
    rewards = np.linspace(-1, 3, 50)
    log = replace(log, blocks=[replace(log.blocks[0], clicks=rewards)])
    source = replay_source(log, published=True)
    assert not source.problem.clicks
    np.testing.assert_array_equal(rounds_of(source).rewards.sum(axis=1), rewards)


def test_rewards_that_are_not_clicks_are_scored_by_their_mean():
    items = np.random.default_rng(0).integers(2, size=400)
    log = pd.DataFrame({"item": items, "reward": np.array([-1.5, -0.5])[items]})
    table = fbgym.evaluate("item-ucb", "Replay-v0", 1, env_kwargs={"log": log})
    assert table["score"][0] == pytest.approx(-0.5, abs=0.02)


def test_uniform_propensities_change_nothing():
    log = make_log(900)
    (events,) = log.blocks
    stated = replace(events, propensities=1 / np.array([2, 3, 5])[events.pools])
    plain, other = (rounds_of(replay_source(replace(log, blocks=[e]))) for e in (events, stated))
    for name in ("accepted", "weights", "baselines"):
        np.testing.assert_allclose(getattr(other, name), getattr(plain, name))


def test_a_note_says_how_much_of_the_log_is_kept():
    log = make_log(30_000)
    assert not replay_source(log, published=True).notes
    kept = f"candidates vary, so a replay keeps {100 * (2 + 3 + 5) / 15:.0f}% of the events"
    assert kept in replay_source(log).notes[0]


def play(env, choose):
    env = RecordScore(env)
    obs, _ = env.reset(seed=0)
    for _ in range(env.unwrapped.problem.horizon):
        obs, *_ = env.step(int(choose(obs)))
    return env.score, env.accepted


def test_abstaining_through_padded_slots_gains_nothing():
    log = make_log(20_000)
    env = RecommendationEnv(lambda: replay_source(log))
    score, accepted = play(env, lambda obs: 0)
    # Skipping the middle pool forfeits its clicks; it does not take it out of the average.
    choosy, fewer = play(env, lambda obs: 4 if obs["mask"].sum() == 3 else 0)
    assert score == pytest.approx(1, abs=0.05)
    means = [RATES[:, pool[pool >= 0]].mean() for pool in POOLS]
    assert choosy == pytest.approx(1 - means[1] / sum(means), abs=0.05)
    assert accepted == pytest.approx(20_000 / 5, rel=0.05)
    assert fewer < accepted


def test_a_step_pays_only_for_the_item_that_was_shown():
    log = make_log(60)
    (events,) = log.blocks
    env = RecommendationEnv(lambda: replay_source(log, published=True))
    obs, _ = env.reset(seed=3)
    for user, pool, shown, click in zip(*list(vars(events).values())[:4], strict=True):
        offered = env.item_ids[obs["items"][obs["mask"] == 1]]
        assert env.user_ids[obs["user"]] == user
        assert sorted(offered) == [item for item in POOLS[pool] if item >= 0]
        np.testing.assert_array_equal(obs["features"][: len(offered)], log.item_features[offered])
        obs, reward, _, _, info = env.step(0)
        match = offered[0] == shown
        assert (reward, info["accepted"]) == (click * match, match)
        assert (info["weight"], info["baseline"]) == (len(offered) * match, click)


def test_the_seed_shuffles_slots_and_the_horizon_only_cuts():
    log = make_log(2500, SKEWED)
    short = replay_source(log, horizon=1100)
    whole, other = rounds_of(replay_source(log))[:1100], rounds_of(short, seed=1)
    for name, field in vars(rounds_of(short)).items():
        np.testing.assert_array_equal(field, getattr(whole, name))
    np.testing.assert_array_equal(np.sort(other.items), np.sort(whole.items))
    assert (other.items != whole.items).any()
    np.testing.assert_array_equal(short.arrivals, np.bincount(whole.users))


def test_each_event_may_have_its_own_pool_and_user_features():
    rng = np.random.RandomState(0)
    pools = np.argsort(rng.random_sample((30, 7)))[:, :3]
    log = make_log(30)
    described = 9 * rng.standard_normal((30, 6))
    events = replace(log.blocks[0], pools=np.arange(30), shown=pools[:, 2], user_features=described)
    log = replace(log, pools=pools, blocks=[events[:11], events[11:]])
    env = RecommendationEnv(lambda: replay_source(log))
    obs, _ = env.reset(seed=0)
    for pool, features in zip(pools, described, strict=True):
        assert obs in env.observation_space
        assert set(env.item_ids[obs["items"]]) == set(pool)
        np.testing.assert_allclose(obs["user_features"], features, rtol=1e-6)
        obs, *_ = env.step(0)


def test_the_graph_follows_the_users_to_their_new_numbers():
    graph = sparse.csc_array(([3.0], ([0], [2])), shape=(4, 4))
    by_hand = np.eye(4)
    by_hand[[0, 2], 2] = 0.75, 0.25
    for fields in ({"graph": graph}, {"influence": by_hand}):
        source = replay_source(make_log(9, **fields))
        order = source.user_ids
        assert order.tolist() != [0, 1, 2, 3]
        np.testing.assert_allclose(source.problem.influence @ np.eye(4), by_hand[order][:, order])


def test_the_digest_covers_the_last_event():
    log = make_log(50)
    before = replay_source(log, horizon=5).digest
    log.blocks[0].clicks[-1] ^= 1
    assert replay_source(log, horizon=5).digest != before


def test_an_empty_log_or_a_horizon_past_its_end_is_refused():
    with pytest.raises(DataError, match="no usable event"):
        replay_source(make_log(0))
    with pytest.raises(SettingError, match="horizon must be from 1 to 9"):
        replay_source(make_log(9), horizon=10)


@pytest.mark.parametrize("policy", POLICIES)
def test_the_simulated_logs_estimate_agrees_with_its_truth(simulated_picks, policy):
    rewards, weights, means = simulated_picks[policy]
    error = np.sqrt(np.sum((weights * (rewards - means.mean())) ** 2)) / weights.sum()
    assert np.average(rewards, weights=weights) == pytest.approx(means.mean(), abs=3 * error)
    assert error < 0.03 * means.mean()


@pytest.fixture(scope="module")
def simulated_picks():
    rng, picks = np.random.RandomState(1), {policy: [] for policy in POLICIES}
    for rounds in gym.make("fbgym:YahooReplaySim-v0").unwrapped.source.episode(0):
        noise = 0.05 * rng.random_sample(rounds.items.shape)
        for name, policy in POLICIES.items():
            slots = np.where(rounds.items >= 0, policy(rounds, noise), -np.inf).argmax(axis=1)
            tables = rounds.rewards, rounds.weights, rounds.means
            picks[name].append([picked(table, slots) for table in tables])
    return {name: np.hstack(parts) for name, parts in picks.items()}
