"""What holds for every built-in agent."""

import pickle
from contextlib import nullcontext

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import fbgym
from fbgym.registry import built_in_agents
from tests.agents import plain

pytestmark = pytest.mark.parametrize("name", built_in_agents())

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


def test_it_plays_on_unchanged_after_pickling(name):
    env = gym.make("SyntheticFactor-v0", **SMALL)
    agents, (obs, _) = [fbgym.make_agent(name, env.unwrapped.problem)], env.reset(seed=0)
    for t in range(120):
        if t == 50:
            agents.append(pickle.loads(pickle.dumps(agents[0])))
        [action] = {agent.act(obs) for agent in agents}
        following, reward, *_ = env.step(action)
        for agent in agents:
            agent.update(obs, action, reward)
        obs = following


def test_only_the_random_agent_fails_to_learn(name):
    kwargs = SMALL | {"horizon": 2000}
    regret, chance = (
        fbgym.evaluate(agent, "SyntheticFactor-v0", [3], env_kwargs=kwargs)["score"][0]
        for agent in (name, "random")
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
    table = fbgym.evaluate(name, env_id, [0], env_kwargs=kwargs | {"horizon": 500})
    assert table["steps"][0] == 500
    assert np.isfinite(table["score"][0])
