from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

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
        stretches=[events],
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
    assert rewards[accepted].mean() > 1.1 * exact.mean()  # unweighted, small pools count too much
    np.testing.assert_allclose(picked(rounds.means, slots), exact)


def test_the_baseline_is_a_random_policys_click_rate(replayed):
    exact = np.mean([RATES[:, pool[pool >= 0]].mean() for pool in POOLS])
    assert replayed[1].baselines.mean() == pytest.approx(exact, rel=0.01)


def test_every_candidate_of_a_pool_is_accepted_equally_often(replayed):
    _, rounds = replayed
    large = rounds[(rounds.items >= 0).all(axis=1)]
    counts = np.unique(large.items[large.accepted], return_counts=True)[1]
    np.testing.assert_allclose(counts, np.full(5, counts.mean()), rtol=0.04)


def test_uniform_propensities_change_nothing():
    log = make_log(900)
    (events,) = log.stretches
    stated = replace(events, propensities=1 / np.array([2, 3, 5])[events.pools])
    plain, other = (rounds_of(replay_source(replace(log, stretches=[e]))) for e in (events, stated))
    for name in ("accepted", "weights", "baselines"):
        np.testing.assert_allclose(getattr(other, name), getattr(plain, name))


def test_a_tiny_propensity_gets_a_note():
    log = make_log(900, SKEWED)
    assert not replay_source(log).notes
    log.stretches[0].propensities[log.stretches[0].pools == 0] = 0.001
    assert "only 0.002 times the accepted events" in replay_source(log).notes[0]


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
    assert accepted == pytest.approx(20_000 * (1 / 2 + 1 / 3 + 1 / 5) / 3, rel=0.05)
    assert fewer < accepted


def test_a_step_pays_only_for_the_item_that_was_shown():
    log = make_log(60)
    (events,) = log.stretches
    env = RecommendationEnv(lambda: replay_source(log))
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
    events = replace(
        log.stretches[0], pools=np.arange(30), shown=pools[:, 2], user_features=described
    )
    log = replace(log, pools=pools, stretches=[events[:11], events[11:]])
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
    log.stretches[0].clicks[-1] ^= 1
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
