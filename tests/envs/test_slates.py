"""Slates under the cascade model."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fbgym
from fbgym.envs.cascade import random_and_best, top_slots
from fbgym.envs.env import RecommendationEnv
from fbgym.envs.rounds import Rounds
from fbgym.envs.source import Source
from fbgym.execution.slates import SlateChooser
from tests.envs.playing import Spy, episode, likes, rounds_of, run, score


def world(chances, size, items=(0, 1, 2, 3), horizon=20_000, clicks=True):
    """One round over and over, in which all slots share one draw, as in the click simulator."""

    def draw(rng):
        means = np.tile(chances, (horizon, 1))
        rewards = rng.random_sample((horizon, 1)) < means
        yield Rounds.of(np.zeros(horizon, int), np.tile(items, (horizon, 1)), rewards, means)

    sizes = {"n_users": 1, "n_candidates": 4, "horizon": horizon, "clicks": clicks}
    source = Source.simulator(draw, item_features=np.zeros((4, 0)), **sizes)
    return RecommendationEnv(lambda: source, slate_size=size)


def expected_click(chances):
    return (
        0 if not len(chances) else chances[0] + (1 - chances[0]) * 0.8 * expected_click(chances[1:])
    )


def test_the_cascade_matches_a_hand_calculation():
    played = episode(world([0.5, 0.25, 0.1, 0.0], 3), policy=lambda obs: [1, 0, 2])
    # Clicks by position: 0.25; 0.75 · 0.8 · 0.5 = 0.3; 0.6 · 0.5 · 0.8 · 0.1 = 0.024.
    clicks = np.bincount(played["n_read"], played["reward"])[1:] / 20_000
    assert clicks == pytest.approx([0.25, 0.3, 0.024], abs=0.01)
    # Reading stops at 1 with 0.25 + 0.75 · 0.2, and reaches 3 with 0.6 · 0.5 · 0.8.
    assert np.bincount(played["n_read"])[1:] / 20_000 == pytest.approx([0.4, 0.36, 0.24], abs=0.01)
    # The best slate earns 0.5 + 0.4 · 0.25 + 0.4 · 0.6 · 0.1 = 0.624.
    assert played["regret"] == pytest.approx(0.624 - 0.574)


@given(st.lists(st.sampled_from([None, 0, 0.1, 0.45, 1]), min_size=1, max_size=6), st.data())
def test_the_random_and_the_best_slate_equal_an_enumeration(slots, data):
    size = data.draw(st.integers(1, len(slots)))
    on_offer = [each for each in slots if each is not None]
    slates = itertools.permutations(on_offer, min(size, len(on_offer)))
    values = list(map(expected_click, slates))
    chances = np.array([[each or 0.0 for each in slots]], dtype=float)
    found = random_and_best(chances, np.array([[each is not None for each in slots]]), size)
    assert np.ravel(found) == pytest.approx([np.mean(values), max(values)])


@given(st.lists(st.sampled_from([-np.inf, -2, 0, 0.5, 3, np.inf]), min_size=3), st.data())
def test_ranking_is_a_stable_sort_with_padding_last(scores, data):
    mask = data.draw(st.lists(st.booleans(), min_size=len(scores), max_size=len(scores)))
    ranked = sorted(range(len(scores)), key=lambda i: -scores[i] if mask[i] else np.inf)
    ranked.sort(key=lambda slot: not mask[slot])
    assert top_slots(np.array(scores, float), np.array(mask, np.int8), 3).tolist() == ranked[:3]


def test_repeating_a_slot_gains_nothing():
    env = world([0.5, 0.0, 0.0, 0.0], 3, horizon=500)
    repeated, once = (episode(env, 0, lambda obs, s=slate: s) for slate in ([0, 0, 0], [0, 1, 2]))
    for key in ("reward", "regret", "n_read"):
        np.testing.assert_array_equal(repeated[key], once[key])


@pytest.mark.parametrize(
    ("env_id", "arguments"),
    [
        ("SyntheticDrift-v0", {"horizon": 4000}),
        ("Interactions-v0", {"interactions": likes(400), "n_candidates": 6}),
    ],
)
def test_a_random_agent_scores_1_on_the_rounds_of_single_picks(env_id, arguments):
    slates, picks = gym.make(env_id, slate_size=3, **arguments), gym.make(env_id, **arguments)
    assert score(slates, "random") == pytest.approx(1, abs=0.03)
    np.testing.assert_array_equal(rounds_of(slates).items, rounds_of(picks).items)


class Scores(Spy):
    def scores(self, obs):
        return np.array([1.0, 3.0, 0.0, 2.0])


class Whole(Scores):
    def act(self, obs):
        return [2, 0, 3]


@pytest.mark.parametrize(
    ("kind", "slate"), [(Spy, [0, 1, 2]), (Scores, [1, 3, 0]), (Whole, [2, 0, 3])]
)
def test_an_agent_is_updated_once_for_each_position_read(kind, slate):
    env, agent = world([0.2, 0.3, 0.1, 0.4], 3, horizon=60), kind()
    actions, tally = run(env, agent)
    assert actions.tolist() == [slate] * 60
    played = episode(env, policy=lambda obs: slate)
    assert agent.updates == [
        (0, slot, click if position == n_read else 0)
        for n_read, click in zip(played["n_read"], played["reward"], strict=True)
        for position, slot in enumerate(slate[:n_read], 1)
    ]
    sums = [played[key].sum() for key in ("reward", "baseline", "regret")]
    assert [tally.totals()[field] for field in (2, 5, 6)] == pytest.approx(sums)
    if kind is Spy:
        assert [call[1] for call in agent.calls[:3]] == [[1, 1, 1, 1], [0, 1, 1, 1], [0, 0, 1, 1]]


@pytest.mark.parametrize("kind", [Spy, Scores])
def test_padding_fills_a_slate_last_and_teaches_nothing(kind):
    agent = kind()
    actions, _ = run(world([0, 0, 0, 0], 3, items=(0, -1, 2, -1), horizon=30), agent)
    assert actions.tolist() == [[0, 2, 1]] * 30
    assert {item for _, item, _ in agent.updates} == {0, 2}


def test_a_repeated_slot_in_the_run_loop_names_the_agent_and_the_round():
    class Repeats(Spy):
        def act(self, obs):
            self.calls.append(("act",))
            return [0, 1] if self.calls.count(("act",)) < 4 else [1, 1]

    with pytest.raises(fbgym.RunError, match=r"Repeats.* round 4.*\[1, 1\] repeats a slot"):
        fbgym.evaluate(Repeats, "SyntheticFactorClick-v0", 1, env_kwargs={"slate_size": 2})


def test_an_agent_that_ignores_the_mask_or_has_other_scores_still_ranks():
    class Careless:
        def scores(self, features):
            return -1 - features[:, 0] ** 2  # so padding, which is all zeros, looks best

        def act(self, obs):
            return self.scores(obs["features"]).argmax()

    env = gym.make("SyntheticFactorClick-v0", slate_size=4, n_items=50, horizon=5)
    chooser = SlateChooser(Careless(), env.unwrapped.problem)
    for seed in range(3):
        obs, _ = env.reset(seed=seed)
        assert chooser.choose(obs).tolist() == abs(obs["features"][:, 0]).argsort()[:4].tolist()


def test_a_history_of_slates_counts_the_positions_read():
    env, agent = gym.make("Interactions-v0", interactions=likes(), slate_size=4).unwrapped, Spy()
    actions, tally = run(env, agent)
    history = fbgym.history_of_actions(env, 0, actions)
    assert (len(history.rewards), history.rewards.sum()) == (46, tally.totals().reward)
    table = fbgym.item_measures(history).sort_values("item")
    _, items, clicks = np.array(agent.updates, dtype=int).T
    np.testing.assert_array_equal(table["picks"], np.bincount(items, minlength=61))
    np.testing.assert_array_equal(table["hits"], np.bincount(items, clicks, minlength=61))


def test_a_slate_that_cannot_work_is_refused_with_the_reason():
    with pytest.raises(fbgym.SettingError, match="replayed log has one only"):
        gym.make("YahooReplaySim-v0", slate_size=2)
    with pytest.raises(fbgym.SettingError, match="rewards are real numbers"):
        world([0, 1, 2, 3], 2, clicks=False)
    with pytest.raises(fbgym.SettingError, match="slate_size must be from 1 to 10"):
        gym.make("SyntheticDiverse-v0", slate_size=11)
