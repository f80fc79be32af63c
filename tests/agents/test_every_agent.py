"""What holds for every built-in agent."""

import io
import pickle
from contextlib import nullcontext
from copy import deepcopy

import gymnasium as gym
import joblib
import numpy as np
import pytest
from scipy import stats

import fbgym
import fbgym_agents
from fbgym.registry import agent_class, built_in_agents
from tests.agents import plain

pytestmark = pytest.mark.parametrize("name", built_in_agents())

IGNORE = {  # the agents that do not read this part of an observation
    "user": {"item-ucb", "item-greedy", "item-ts", "linucb-disjoint"},
    "items": {"linucb", "linucb-shared", "greedy", "lints"},
}
SMALL = {"n_users": 11, "n_items": 47, "n_features": 6, "n_latent": 2, "n_candidates": 5}


def test_it_keeps_the_contract(name):
    fbgym.check_agent(name)


def test_no_slot_is_favoured_among_equal_candidates(name):
    agent = fbgym.make_agent(name, plain.problem())
    obs = plain.observation(3, [7, 7, -1, 7, 7], np.full((plain.N_ITEMS, plain.N_FEATURES), 0.5))
    picks = np.bincount([agent.act(obs) for _ in range(2000)], minlength=5)
    assert picks[2] == 0
    assert stats.chisquare(picks[[0, 1, 3, 4]]).pvalue > 1e-4


def test_an_update_on_a_padded_slot_teaches_nothing(name):
    taught, untouched = (fbgym.make_agent(name, plain.problem()) for _ in range(2))
    padded = plain.observation(3, [7, 8, -1, 9, 2], np.ones((plain.N_ITEMS, plain.N_FEATURES)))
    taught.update(padded, 2, 1.0)
    for obs, *_ in plain.rounds(30):
        assert taught.act(obs) == untouched.act(obs)


def test_a_reward_that_is_not_finite_is_refused_by_any_agent_that_learns(name):
    agent, (obs, *_) = fbgym.make_agent(name, plain.problem()), next(plain.rounds(1))
    with nullcontext() if name == "random" else pytest.raises(ValueError, match="finite"):
        agent.update(obs, 0, np.nan)


@pytest.mark.parametrize(
    ("change", "action"),
    [
        ({"user": -1}, 0),
        ({"user": plain.N_USERS}, 0),
        ({"user": 1.5}, 0),
        ({"items": np.full(5, -2)}, 0),
        ({"items": np.full(5, plain.N_ITEMS)}, 0),
        ({}, -1),
        ({}, plain.N_SLOTS),
    ],
    ids=str,
)
def test_an_index_out_of_range_is_refused_and_never_wraps_round(name, change, action):
    if name == "random":
        return
    agent, (obs, *_) = fbgym.make_agent(name, plain.problem()), next(plain.rounds(1))
    with pytest.raises(ValueError, match=r"n_users|n_items|must be a slot"):
        agent.update(obs | change, action, 1.0)
    if change and name not in IGNORE[next(iter(change))]:
        with pytest.raises(ValueError, match=r"n_users|n_items"):
            agent.act(obs | change)


def test_features_that_are_not_finite_are_refused_by_the_agents_that_learn_from_them(name):
    if name in ("linucb", "lints", "colin", "club", "factorucb", "als-egreedy", "fusion"):
        agent, (obs, *_) = fbgym.make_agent(name, plain.problem()), next(plain.rounds(1))
        obs["features"][0, 1] = np.nan
        with pytest.raises(ValueError, match="finite"):
            agent.update(obs, 0, 1.0)


def through_joblib(agent):
    joblib.dump(agent, file := io.BytesIO())
    return joblib.load(io.BytesIO(file.getvalue()))


def test_it_plays_on_unchanged_after_pickle_joblib_and_deepcopy(name):
    env = gym.make("SyntheticDiverse-v0", **SMALL)
    agents, (obs, _) = [fbgym.make_agent(name, env.unwrapped.problem)], env.reset(seed=0)
    for t in range(150):
        [action] = {agent.act(obs) for agent in agents}
        if t == 50:  # between act and update, when an agent has the most to remember
            first = agents[0]
            agents += [pickle.loads(pickle.dumps(first)), through_joblib(first), deepcopy(first)]
        following, reward, *_ = env.step(action)
        for agent in agents:
            agent.update(obs, action, reward)
        obs = following
    if hasattr(agents[0], "scores"):
        assert len({agent.scores(obs).tobytes() for agent in agents}) == 1


def test_overriding_any_public_method_changes_its_play(name):
    parent = agent_class(name)

    def scores(self, obs):
        return -parent.scores(self, obs)

    def act(self, obs):
        return (parent.act(self, obs) + 1) % plain.N_SLOTS

    def update(self, obs, action, reward):
        parent.update(self, obs, action, -reward)

    def probabilities(self, obs):
        return np.eye(plain.N_SLOTS)[0]

    def actions(kind):
        agent, picks = fbgym.make_agent(kind, plain.problem()), []
        for obs, *_ in plain.rounds(150):
            picks.append(agent.act(obs))
            agent.update(obs, picks[-1], 0.3 + float(obs["features"][picks[-1], 0]))
        return np.array(picks)

    usual = actions(parent)
    for method in [scores, act, probabilities] + [update] * (name != "random"):
        if hasattr(parent, method.__name__):
            changed = actions(type("Changed", (parent,), {method.__name__: method}))
            assert (changed != usual).mean() > 0.1, method.__name__


def test_it_is_exported_by_the_package(name):
    assert getattr(fbgym_agents, agent_class(name).__name__) is agent_class(name)


def played(name, env_id, **kwargs):
    """The total regret and the number of rounds."""
    env = gym.make(env_id, **kwargs)
    agent, (obs, _) = fbgym.make_agent(name, env.unwrapped.problem), env.reset(seed=3)
    regret, n_rounds, over = 0.0, 0, False
    while not over:
        following, reward, _, over, info = env.step(action := agent.act(obs))
        if info["accepted"]:
            agent.update(obs, action, reward)
        obs, regret, n_rounds = following, regret + info.get("regret", 0), n_rounds + 1
    return regret, n_rounds


def test_only_the_random_agent_fails_to_learn(name):
    regret, chance = (
        played(agent, "SyntheticFactor-v0", **SMALL, horizon=2000)[0] for agent in (name, "random")
    )
    assert (regret < 0.75 * chance) == (name != "random")


@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        ("SyntheticDiverseWarm-v0", SMALL),
        ("SyntheticFactorClick-v0", SMALL | {"n_features": 0}),
        ("SyntheticDiverse-v0", SMALL | {"n_users": 1, "n_candidates": 1}),
        ("YahooReplaySim-v0", {"n_groups": 14}),
    ],
    ids=["warm start", "no features", "one user and one slot", "replay"],
)
def test_it_runs_on_every_kind_of_environment(name, env_id, kwargs):
    assert played(name, env_id, **kwargs, horizon=500)[1] == 500
