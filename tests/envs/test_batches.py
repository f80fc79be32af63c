"""Batches: the same rounds, with late rewards."""

import pickle

import gymnasium as gym
import numpy as np
import pytest

import fbgym
from tests.envs.playing import Spy, episode, likes, run

WORLDS = {
    "simulator": ("SyntheticDiverse-v0", {"horizon": 2300}),
    "warm drift": ("SyntheticDriftWarm-v0", {"horizon": 2300}),
    "replay": ("YahooReplaySim-v0", {"horizon": 2300}),
    "fresh half": (
        "Interactions-v0",
        {"interactions": likes(), "candidates": "fresh", "split": "tune", "n_candidates": 3},
    ),
}


@pytest.mark.parametrize("size", [7, 200, 1500, 5000])
@pytest.mark.parametrize("world", WORLDS)
def test_the_rounds_and_outcomes_are_those_of_single_steps(world, size):
    env_id, arguments = WORLDS[world]
    single = episode(gym.make(env_id, **arguments), 3, lambda obs: obs["user"] % 3)
    env = gym.make(env_id, batch_size=size, **arguments)
    batched, n = episode(env, 3, lambda obs: obs["user"] % 3), env.unwrapped.problem.horizon
    assert len(batched["reward"]) == -(-n // size) == env.spec.max_episode_steps
    np.testing.assert_allclose(batched.pop("reward"), batched["rewards"].sum(axis=1))
    single["rewards"] = single.pop("reward")
    for key, steps in batched.items():
        rounds = np.concatenate(steps)
        np.testing.assert_array_equal(rounds[:n], single[key], err_msg=key)
        assert (rounds[n:] == (-1 if key == "items" else 0)).all(), key


def test_no_reward_arrives_before_its_batch_is_over():
    spy = Spy()
    run(gym.make("SyntheticDiverse-v0", horizon=7, batch_size=3), spy)
    assert "".join(call[0][0] for call in spy.calls) == "aaauuu" + "aaauuu" + "au"


@pytest.mark.parametrize("name", ["item-ts", "linucb", "random"])
@pytest.mark.parametrize("more", [{}, {"slate_size": 2}], ids=str)
def test_batches_of_one_give_the_run_without_batches(name, more):
    plain, batched = (
        run(gym.make("SyntheticFactorClick-v0", horizon=300, batch_size=size, **more), name)
        for size in (None, 1)
    )
    np.testing.assert_array_equal(plain[0], batched[0])
    np.testing.assert_array_equal(plain[1].checkpoints(), batched[1].checkpoints())


class BatchSpy(Spy):
    def act_batch(self, obs):
        self.calls.append(("act_batch", len(obs["user"])))
        return np.zeros(len(obs["user"]), dtype=int)

    def update_batch(self, obs, actions, rewards):
        rows = zip(obs["user"], obs["items"], actions, rewards, strict=True)
        self.calls += [("update", user, items[slot], paid) for user, items, slot, paid in rows]


@pytest.mark.parametrize(
    ("env_id", "more"), [("YahooReplaySim-v0", {}), ("SyntheticFactorClick-v0", {"slate_size": 3})]
)
@pytest.mark.parametrize("kind", [Spy, BatchSpy])
def test_a_batch_teaches_what_its_rounds_would_have(env_id, more, kind):
    single, batched = Spy(), kind()
    run(gym.make(env_id, horizon=650, **more), single)
    run(gym.make(env_id, horizon=650, batch_size=200, **more), batched)
    assert batched.updates == single.updates != []
    if kind is BatchSpy and not more:
        assert [call[1] for call in batched.calls if call[0] == "act_batch"] == [200, 200, 200, 50]


def test_a_short_last_batch_takes_a_short_action():
    env = gym.make("SyntheticDiverse-v0", horizon=5, batch_size=3)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="3 slots from 0 to 9"):
        env.step([1, 2])
    env.step([1, 2, 3])
    assert env.step([1, 2])[4]["scored"].tolist() == [True, True, False]
    with pytest.raises(gym.error.ResetNeeded):
        env.step([1, 2, 3])


@pytest.mark.parametrize("method", ["act", "update"])
def test_a_failure_names_its_round(method):
    class Fails(Spy):
        def __init__(self, problem, rng):
            super().__init__()
            works, calls = getattr(self, method), iter(range(56, -1, -1))
            setattr(self, method, lambda *given: works(*given) if next(calls) else 1 / 0)

    arguments = {"horizon": 99, "batch_size": 20}
    with pytest.raises(fbgym.RunError, match="round 57: ZeroDivisionError"):
        fbgym.evaluate(Fails, "SyntheticDiverse-v0", 1, env_kwargs=arguments)


@pytest.mark.parametrize("more", [{"batch_size": 300}, {"slate_size": 3}], ids=str)
def test_a_pickle_from_mid_episode_plays_and_scores_on_the_same(more):
    env = fbgym.RecordScore(gym.make("SyntheticDrift-v0", horizon=2000, **more))
    env.reset(seed=1)
    action = env.action_space.sample()
    for _ in range(4 if "batch_size" in more else 1990):
        env.step(action)
    twin, over = pickle.loads(pickle.dumps(env)), False
    while not over:
        np.testing.assert_equal(step := twin.step(action), env.step(action))
        over = step[3]
    assert twin.score == env.score > 0


@pytest.mark.parametrize(
    "more", [{"batch_size": 90}, {"slate_size": 3}, {"batch_size": 90, "slate_size": 3}], ids=str
)
def test_the_vector_environment_equals_gymnasiums(more):
    arguments = {"horizon": 400 if "batch_size" in more else 4, **more}
    native = gym.make_vec("SyntheticDrift-v0", 2, **arguments)
    theirs = gym.make_vec("SyntheticDrift-v0", 2, vectorization_mode="sync", **arguments)
    np.testing.assert_equal(native.reset(seed=7), theirs.reset(seed=7))
    for _ in range(8):
        actions = native.action_space.sample()
        np.testing.assert_equal(native.step(actions), theirs.step(actions))


@pytest.mark.parametrize("size", [0, -1, 2.5, "200", True, 10**9])
def test_a_bad_batch_size_is_refused(size):
    with pytest.raises(fbgym.SettingError, match="batch_size"):
        gym.make("SyntheticDiverse-v0", batch_size=size)


def test_a_key_that_a_wrapper_adds_for_the_whole_batch_reaches_each_round():
    class Clock(Spy):
        def act(self, obs):
            self.calls.append(("act", obs["time"].item()))
            return 0

    env, agent = gym.make("SyntheticDiverse-v0", horizon=7, batch_size=3), Clock()
    run(gym.wrappers.TimeAwareObservation(env, flatten=False), agent)
    assert [call[1] for call in agent.calls if call[0] == "act"] == [0, 0, 0, 1, 1, 1, 2]
