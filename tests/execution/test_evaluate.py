import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import fbgym
from fbgym.seeding import agent_stream
from tests.envs.playing import episode
from tests.execution.toys import WORLD, Fixed, Unlucky

ENV = "SyntheticDiverse-v0"
UNLUCKY_SEEDS = [seed for seed in range(4) if agent_stream(seed).random() < 0.5]


def by_hand(played, metric):
    kept = {key: part[played["scored"]] for key, part in played.items()}
    if metric == "cumulative regret":
        return kept["regret"].sum()
    return np.average(kept["reward"], weights=kept["weight"]) / kept["baseline"].mean()


@pytest.mark.parametrize(
    ("env_id", "kwargs", "metric"),
    [
        ("SyntheticDiverseWarm-v0", WORLD, "cumulative regret"),
        ("YahooReplaySimWarm-v0", {"horizon": 9000}, "click rate over random"),
    ],
)
def test_evaluate_and_record_score_both_give_the_score_by_hand(env_id, kwargs, metric):
    env = fbgym.RecordScore(gym.make(env_id, **kwargs, world_seed=3))
    expected = by_hand(episode(env.env, seed=3, policy=lambda obs: 2), metric)
    env.reset(seed=0)
    env.step(0)  # an abandoned episode leaves no trace
    env.reset(seed=3)
    *_, info = [env.step(2) for _ in range(kwargs["horizon"])][-1]
    [row] = fbgym.evaluate(Fixed, env_id, [3], {"slot": 2}, kwargs).to_dict("records")
    assert row["score"] == env.score == info["score"] == pytest.approx(expected)
    assert row["metric"] == env.metric == metric
    assert env.higher_is_better == (metric != "cumulative regret")
    assert (row["seed"], row["steps"], row["accepted"]) == (3, kwargs["horizon"], env.accepted)


def test_the_loop_of_the_docs_gives_the_score_of_evaluate():
    env = fbgym.RecordScore(gym.make(ENV, **WORLD, world_seed=5))
    agent = fbgym.make_agent("als-egreedy", env.unwrapped.problem, seed=5)
    (obs, _), over = env.reset(seed=5), False
    while not over:
        action = agent.act(obs)
        following, reward, _, over, _ = env.step(action)
        agent.update(obs, action, reward)
        obs = following
    assert fbgym.evaluate("als-egreedy", ENV, [5], env_kwargs=WORLD)["score"][0] == env.score


def test_update_is_called_for_accepted_events_only():
    class Counting(Fixed):
        def __init__(self, problem, rng):
            self.slot, self.chosen_params = 0, {"updates": 0}

        def update(self, obs, action, reward):
            self.chosen_params["updates"] += 1

    table = fbgym.evaluate(Counting, "YahooReplaySim-v0", [0], env_kwargs={"horizon": 2000})
    assert 50 < table["params"][0]["updates"] == table["accepted"][0] < 200


def test_scores_do_not_depend_on_the_number_of_workers():
    alone, shared = (
        fbgym.evaluate("factorucb", ENV, 3, env_kwargs=WORLD, workers=workers) for workers in (1, 2)
    )
    pd.testing.assert_frame_equal(alone.drop(columns="seconds"), shared.drop(columns="seconds"))
    assert alone["score"].nunique() == 3


@pytest.mark.parametrize(
    ("fault", "options", "cause"),
    [
        ("raise", {}, "round 7: KeyError: 'lost'"),
        ("bad action", {}, "round 7: InvalidActionError: .* not 99. Return the position"),
        ("die", {"workers": 2}, "died with exit status 9"),
        ("hang", {"workers": 2, "time_limit": 2}, "time limit of 2 s"),
    ],
)
def test_a_failure_names_its_seed_and_costs_only_its_own_run(fault, options, cause):
    assert 0 < len(UNLUCKY_SEEDS) < 4
    with pytest.raises(fbgym.RunError, match=f"seed {UNLUCKY_SEEDS[0]}\\b.*{cause}") as caught:
        fbgym.evaluate(Unlucky, ENV, 4, {"fault": fault}, WORLD, **options)
    assert [failure.seed for failure in caught.value.failures] == UNLUCKY_SEEDS
    assert set(caught.value.table["seed"]) == set(range(4)) - set(UNLUCKY_SEEDS)
    assert bool(caught.value.failures[0].traceback) == (fault == "raise")


def test_the_groups_that_an_agent_chose_are_recorded():
    kwargs = {"n_users": 260, "horizon": 5}
    assert fbgym.evaluate("factorucb", ENV, 1, env_kwargs=kwargs)["params"][0] == {"n_groups": 100}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("linucbb", ENV), "Did you mean 'linucb'"),
        (("LinUCB", ENV), "Did you mean 'linucb'"),
        ((Fixed, ENV, 1, "tuned"), 'prints yourself: params={"NAME"'),
        ((Fixed, "LastFM-v0", 1, {}, {"data_dir": 2024}), "data_dir must be a path"),
        ((Fixed, "YahooReplay-v0", 1, {}, {"data_dir": 2024}), "data_dir must be a path"),
        (("linucb", "SyntheticDiverce-v0"), f"Did you mean '{ENV}'"),
        (("linucb", "CartPole-v1"), "not an fbgym environment"),
        (("linucb", ENV, [1, 1]), "none twice"),
        (("linucb", ENV, range(10**9)), "at most 100,000 seeds"),
        (("linucb", ENV, 0), "seeds must be from 1"),
        (("linucb", ENV, 1, {"alpha_user": -1}), "alpha_user must be at least 0"),
        (("linucb", ENV, 1, "best"), 'a dict or "tuned"'),
        (("missing.py:Agent", ENV), "Cannot load missing.py"),
        (("tests.execution.toys:Fixd", ENV), "Did you mean 'Fixed'"),
        (("collections:Counter", ENV), "no act method"),
        ((Fixed, "Interactions-v0"), "needs the argument interactions="),
    ],
)
def test_wrong_settings_are_refused_by_name(arguments, cause):
    with pytest.raises(fbgym.SettingError, match=cause):
        fbgym.evaluate(*arguments)


def test_an_agents_generator_does_not_reveal_or_replay_the_seed():
    rng = agent_stream(7)
    assert 7 not in np.atleast_1d(rng.bit_generator.seed_seq.entropy)
    assert rng.random() != np.random.default_rng(7).random()
