"""The nine core tasks: their sizes, their rounds and what is held out."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import fbgym
from fbgym.envs.catalog import CATALOG, suites, tuning_arguments
from fbgym.envs.fingerprint import Fingerprint
from tests.envs.playing import rounds_of, score

# Users, items, slots and rounds of the test half.
SIZES = {
    "SyntheticDiverse-v0": (100, 1000, 10, 20_000),
    "LastFMStrict-v1": (946, 500, 10, 47_300),
    "MovieLens-v1": (305, 500, 10, 15_250),
    "KuaiRec-v0": (705, 1250, 25, 35_250),
    "LastFMFresh-v0": (946, 625, 25, 22_704),
    "KuaiRecFresh-v0": (705, 1625, 25, 45_120),
    "KuaiRecFreshBatched-v0": (705, 1625, 25, 45_120),
    "LastFMSlate-v0": (946, 625, 25, 23_650),
    "SyntheticDrift-v0": (100, 1000, 10, 40_000),
}
DATA = {"LastFM": "hetrec2011-lastfm-2k", "MovieLens": "ml-latest-small.zip", "KuaiRec": "kuairec"}
PINNED = json.loads(Path(__file__).with_name("core_fingerprints.json").read_text())


@pytest.fixture
def make(public_data):
    def make(env_id, **arguments):
        for family, name in DATA.items():
            if env_id.startswith(family):
                public_data(name)
        return gym.make(env_id, **arguments).unwrapped

    return make


def test_the_suite_is_these_nine():
    assert suites()["core"] == list(SIZES) == list(PINNED)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", SIZES)
def test_a_task_keeps_its_sizes_and_rounds_and_passes_the_checker(env_id, make):
    env = make(env_id)
    problem = env.problem
    assert (problem.n_users, problem.n_items, problem.n_candidates, problem.horizon) == SIZES[
        env_id
    ]
    check_env(env, skip_render_check=True)
    for split, pinned in PINNED[env_id].items():
        half = env if split == "test" else make(env_id, **tuning_arguments(env_id, {}))
        assert fbgym.fingerprint(half).matches(Fingerprint(*pinned)), split


@pytest.mark.parametrize("family", DATA)
def test_no_tuning_half_shares_a_user_or_an_item_with_any_test_half(family, make):
    ids = [env_id for env_id in SIZES if env_id.startswith(family)]
    for kind in ("user_ids", "item_ids"):
        test, tune = (
            {each for env_id in ids for each in getattr(make(env_id, split=split), kind)}
            for split in ("test", "tune")
        )
        assert len(test) > 300
        assert test.isdisjoint(tune)


class Carrier:
    """Ranks by the labels of another episode, which it keeps by id or by index."""

    def __init__(self, source_env, env, by_id):
        def keys(env):
            if by_id:
                return env.user_ids, env.item_ids
            return np.arange(env.problem.n_users), np.arange(env.problem.n_items)

        rounds = rounds_of(source_env, 1000)
        known = np.zeros((source_env.problem.n_users + 1, source_env.problem.n_items + 1))
        known[rounds.users[:, None], rounds.items] = rounds.rewards
        known += known.mean(axis=0)  # the last row and column are for strangers
        users, items = (
            [places.get(key, -1) for key in ours.tolist()]
            for theirs, ours in zip(keys(source_env), keys(env), strict=True)
            for places in [{key: place for place, key in enumerate(theirs.tolist())}]
        )
        self.values = known[np.ix_(users, items)]

    def act(self, obs):
        return int(self.values[obs["user"], obs["items"]].argmax())

    def update(self, obs, action, reward):
        pass


@pytest.mark.parametrize("env_id", ["LastFMFresh-v0", "MovieLens-v1", "KuaiRec-v0"])
def test_knowing_every_label_of_the_tuning_half_gains_nothing(env_id, make):
    tune, test = make(env_id, split="tune"), make(env_id, horizon=15_000)
    assert score(test, Carrier(make(env_id), test, by_id=True)) > 5  # so the carrier does work
    assert score(test, Carrier(tune, test, by_id=True)) == pytest.approx(1, abs=0.1)
    # By index it plays a fixed, arbitrary order of items, whose luck varies more.
    assert score(test, Carrier(tune, test, by_id=False)) < 1.25


def test_kuairecs_rewards_are_the_likes_in_its_file(make, public_data):
    env = make("KuaiRecFresh-v0", horizon=2000)
    likes = json.loads((public_data("kuairec") / "review_dict_test.json").read_text())
    rounds = rounds_of(env)
    expected = [
        np.isin(env.item_ids[items], likes[str(env.user_ids[user])])
        for user, items in zip(rounds.users, rounds.items, strict=True)
    ]
    np.testing.assert_array_equal(rounds.rewards, expected)


def test_a_start_is_tuned_as_its_parent_is():
    assert CATALOG["LastFMStrictCold-v1"].parent == "LastFMStrict-v1"
    assert tuning_arguments("LastFMStrictCold-v1", {}) == {"split": "tune"}
    assert tuning_arguments("Interactions-v0", {"split": "test"}) == {"split": "tune"}
    assert tuning_arguments("LastFMStrict-v0", {}) == {}
