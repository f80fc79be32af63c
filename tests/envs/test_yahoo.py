import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from benchmarks.r6a import ODD_ARTICLE, simulate_day
from fbgym.envs.fingerprint import Fingerprint, fingerprint, source_of
from tests.envs.playing import rounds_of

DAYS = [simulate_day(1, 5000), simulate_day(2, 3000)]

# A change here breaks an id's promise. It needs a new version, and not a new pin.
PINS = {
    "YahooReplay-v0": (
        "abd61c68c26af23d4a06403ca223805a",
        (-0.110133, 0.006919, -0.0232, -0.017033, 0.263919, 0.033831, -0.011601),
    ),
    "YahooReplayCold-v0": (
        "9980bff8dcd08de056a9db05d90c9980",
        (-0.110133, 0.006919, -0.0232, 0.036859, 0.818666, 0.029092, 0.071064),
    ),
    "YahooReplayWarm-v0": (
        "2451b97ae45f9943808acbc7d1d1137b",
        (-0.110133, 0.006919, -0.0232, -0.017033, 0.263919, 0.033831, -0.011601),
    ),
    "YahooReplaySim-v0": (
        "e5369bf13552093a594b1b550c18df2b",
        (-0.02349, 0.01162, -0.019627, 0.00678, -0.630583, 0.071369, -0.014326, -0.299151),
    ),
    "YahooReplaySimCold-v0": (
        "e2821f712c40c3d004c7ab48525ca0c1",
        (-0.02349, 0.01162, -0.019627, -0.026309, 1.37475, 0.095325, -0.008615, -0.068122),
    ),
    "YahooReplaySimWarm-v0": (
        "3c950687c2855af92afc19984ddc7bac",
        (-0.02349, 0.01162, -0.019627, 0.00678, -0.630583, 0.071369, -0.014326, -0.299151),
    ),
}


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    folder = tmp_path_factory.mktemp("r6a")
    for day in DAYS:
        day.write(folder, level=1)

    def make(env_id, maker=gym.make, **arguments):
        return maker(env_id, **arguments, **({} if "Sim" in env_id else {"data_dir": folder}))

    return make


@pytest.mark.parametrize("env_id", PINS)
def test_an_id_keeps_its_rounds(make, env_id):
    assert fingerprint(make(env_id)).matches(Fingerprint(*PINS[env_id]))


@pytest.mark.parametrize("env_id", PINS)
def test_gymnasiums_checker_finds_no_fault(make, env_id):
    with warnings.catch_warnings(action="error"):
        check_env(make(env_id, horizon=900, n_groups=7).unwrapped, skip_render_check=True)


@pytest.mark.parametrize("family", ["YahooReplay", "YahooReplaySim"])
class TestBothLogs:
    def test_the_groups_are_part_of_the_digest(self, make, family):
        sources = [source_of(make(f"{family}-v0", horizon=9, n_groups=n)) for n in (7, 8)]
        assert [source.problem.n_users for source in sources] == [7, 8]
        assert sources[0].digest != sources[1].digest

    def test_influence_has_a_rank_of_at_most_six(self, make, family):
        problem = source_of(make(f"{family}-v0", horizon=9)).problem
        assert (problem.n_users, problem.n_features, problem.n_user_features) == (160, 6, 6)
        assert 5 <= np.linalg.matrix_rank(problem.influence) <= 6

    def test_a_warm_start_scores_exactly_the_cold_rounds_in_their_places(self, make, family):
        whole, cold, warm = (
            rounds_of(make(f"{family}{start}-v0", horizon=6100, n_groups=7))
            for start in ("", "Cold", "Warm")
        )
        np.testing.assert_array_equal(warm.items, whole.items)
        assert 0 < len(cold) < len(warm)
        for name, field in vars(warm[warm.scored]).items():
            np.testing.assert_array_equal(field, getattr(cold, name))

    def test_a_pickle_holds_no_events_and_resumes_in_mid_episode(self, make, family):
        env = make(f"{family}-v0", n_groups=7)
        assert len(pickle.dumps(source_of(env))) < 150_000
        env.reset(seed=2)
        for _ in range(4990):
            env.step(0)
        copy = pickle.loads(pickle.dumps(env))
        for _ in range(20):
            assert data_equivalence(copy.step(3), env.step(3), exact=True)

    def test_the_vector_environment_plays_the_same_rounds(self, make, family):
        many = make(f"{family}-v0", gym.make_vec, num_envs=3, horizon=50, n_groups=7)
        one = make(f"{family}-v0", horizon=50, n_groups=7)
        many.reset(seed=4)
        one.reset(seed=6)
        for _ in range(40):
            batch, single = many.step(np.ones(3, dtype=int)), one.step(1)
            for key, value in single[0].items():
                np.testing.assert_array_equal(batch[0][key][2], value)
            assert batch[4]["weight"][2] == single[4]["weight"]


def test_every_line_is_a_round_even_where_article_109528_was_shown(make):
    env = make("YahooReplay-v0")
    rounds = rounds_of(env)
    shown = env.unwrapped.item_ids[rounds.items[rounds.accepted]]
    assert ODD_ARTICLE in shown
    np.testing.assert_array_equal(shown, np.concatenate([day.shown for day in DAYS]))
    sizes = [len(day.pools[pool]) for day in DAYS for pool in day.pool_of_event]
    np.testing.assert_array_equal(rounds.weights[rounds.accepted], sizes)
    clicks = np.concatenate([day.clicks for day in DAYS])
    np.testing.assert_array_equal(rounds.rewards.sum(axis=1), clicks)
    assert rounds.means is None


def test_a_shorter_simulated_log_is_the_start_of_a_longer_one(make):
    short, long = (rounds_of(make("YahooReplaySim-v0", horizon=n)) for n in (17_000, 40_000))
    for name, field in vars(short).items():
        np.testing.assert_array_equal(field, getattr(long[:17_000], name))
    other = rounds_of(make("YahooReplaySim-v0", horizon=17_000, world_seed=1))
    assert (other.baselines != short.baselines).any()


def test_the_simulated_log_is_shaped_like_the_real_one_and_rewards_personalisation(make):
    clicks = best = blind = 0
    sizes = set()
    for rounds in source_of(make("YahooReplaySim-v0")).episode(0):
        clicks += rounds.baselines.sum()
        sizes.update(np.count_nonzero(rounds.items >= 0, axis=1).tolist())
        best += rounds.means.max(axis=1).sum()
        blind += np.bincount(rounds.items.ravel() + 1, rounds.means.ravel()).max()
    assert clicks / 1_000_000 == pytest.approx(0.03, rel=0.03)
    assert {19, 20, 21} <= sizes <= set(range(19, 26))
    assert 1.3 * clicks < blind < best / 1.2
