"""Tasks that users register. `docs/extending.md` runs them through `compare`."""

from dataclasses import replace
from importlib import metadata

import gymnasium as gym
import numpy as np
import pytest

import fbgym
from fbgym.envs import catalog
from fbgym.envs.building import default_world
from fbgym.envs.env import RecommendationEnv
from tests.envs.playing import Spy, rounds_of, score


def table(n_users=4):
    return fbgym.Interactions(
        user_ids=list("abcdefgh")[:n_users],
        item_ids=[10, 20, 30, 40],
        click_users=[0, 1, 1, 1, 3],
        click_items=[0, 2, 2, 3, 0],  # one pair comes twice
        item_features=[[1], [2], [3], [4]],
        graph=np.ones((n_users, n_users)),
    )


def log(**changes):
    events = {"users": [0, 1, 0], "pools": [0, 0, 1], "shown": [0, 1, 2], "clicks": [1, 0, 1]}
    return fbgym.ClickLog(
        blocks=[fbgym.Events(**events | changes)],
        n_events=3,
        pools=[[0, 1], [2, 1]],
        user_ids=[7, 8],
        item_ids=[4, 5, 6],
        item_features=np.zeros((3, 0)),
    )


def simulator(users=(0, 1), items=((0, 1), (2, -1)), rewards=((1, 0), (0, 9)), **changes):
    sizes = {"n_users": 2, "item_features": np.eye(3), "n_candidates": 2, "horizon": 2}
    return fbgym.Source.simulator(
        lambda rng: iter([fbgym.Rounds.of(users, items, rewards)]), **sizes | changes
    )


def test_a_table_in_plain_lists_takes_its_own_and_the_protocols_arguments():
    fbgym.register_env("mine/Table-v3", table, n_candidates=2)
    env = gym.make("mine/Table-v3", n_users=5, candidates="planted").unwrapped
    rounds = rounds_of(env)
    clicked = zip(
        env.user_ids[rounds.users], env.item_ids[rounds.items[rounds.rewards > 0]], strict=True
    )
    assert sorted(clicked) == [("a", 10), ("b", 30), ("b", 40), ("d", 10)]
    assert env.arguments.items() >= {"n_users": 5, "n_candidates": 2, "pool_size": 1250}.items()
    assert len(gym.make("mine/TableCold-v3").unwrapped.testing_users) == 2
    with pytest.raises(fbgym.SettingError, match="Did you mean 'n_users'"):
        gym.make("mine/Table-v3", n_user=5)


def test_a_world_seed_of_none_counts_as_not_given():
    assert gym.make("SyntheticDiverse-v0", world_seed=None).unwrapped.arguments["world_seed"] == 0
    with default_world(7):
        env = gym.make("SyntheticDiverse-v0", world_seed=None)
    assert env.unwrapped.arguments["world_seed"] == 7


def test_a_metric_of_your_own_scores_any_id():
    mean = fbgym.Metric("mean reward of mine", True, lambda totals: totals.reward / totals.rounds)
    assert score(RecommendationEnv(simulator, metric=mean), Spy()) == 0.5
    with pytest.raises(fbgym.SettingError, match="built-in metric"):
        fbgym.Metric("cumulative regret", True, lambda totals: totals.reward)
    with pytest.raises(fbgym.SettingError, match=r"must be a fbgym\.Metric"):
        gym.make("SyntheticDiverse-v0", metric="clicks")


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (
            lambda: replace(table(), click_items=[10, 30, 30, 40, 10]),
            "click_items must be given by",
        ),
        (lambda: replace(table(), click_users=[0]), "lists of one length"),
        (lambda: replace(table(), item_features=[[1], [2]]), "a row of finite numbers for each"),
        (lambda: replace(table(), graph=np.eye(3)), "graph must be 4 × 4"),
        (lambda: log(shown=[0, 2, 2]), "must be in its pool"),
        (lambda: log(clicks=[1, 0]), "differ in length"),
        (lambda: log(propensities=[0.5, 0, 1]), "propensity must be above 0"),
        (lambda: replace(log(), n_events=9), "the blocks hold 3"),
        (lambda: simulator(users=(0, 2)), "user must be given by index"),
        (lambda: simulator(items=((0, 3), (1, 2))), "from -1 to 2"),
        (lambda: simulator(rewards=(1, 0)), "shape of items"),
        (lambda: simulator(rewards=((np.nan, 0), (0, 0))), "a finite reward"),
        (lambda: simulator(rewards=((2, 0), (0, 0)), clicks=True), "must be 0 or 1"),
        (lambda: simulator(n_candidates=3), "has 2 slots"),
        (lambda: simulator(horizon=5), "ran out after 2 of its 5 rounds"),
        (dict, "must return a fbgym.Source"),
    ],
)
def test_a_mistake_in_the_data_is_named(build, cause):
    with pytest.raises(fbgym.FbgymError, match=cause):
        rounds_of(RecommendationEnv(lambda: build()))


@pytest.mark.parametrize(
    ("env_id", "source", "cause"),
    [
        ("KuaiRec-v0", table, "one of fbgym's own ids"),
        ("My task", table, "An id looks like"),
        ("Mine-v0", table(), "must be a function"),
    ],
)
def test_a_bad_registration_is_refused(env_id, source, cause):
    with pytest.raises(fbgym.SettingError, match=cause):
        fbgym.register_env(env_id, source)


def test_a_package_registers_tasks_by_entry_points(tmp_path, monkeypatch):
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    points = f"[fbgym.envs]\nTheirs-v0 = {__name__}:log\nKuaiRec-v0 = theirs:build\n"
    (info / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    assert metadata.entry_points(group="fbgym.envs")
    with pytest.warns(UserWarning, match="Skipped the entry point theirs:build"):
        catalog.register_entry_points()
    assert gym.make("Theirs-v0").unwrapped.problem.horizon == 3
    assert gym.make("TheirsWarm-v0").unwrapped.testing_users.tolist() == [1]


def test_an_id_with_its_module_is_tuned_on_the_tuning_half():
    fbgym.register_env("mine/Halved-v0", table, split="test", tuning={"n_users": 6})
    found = catalog.tuning_arguments("my.tasks:mine/Halved-v0", {})
    assert found == {"split": "tune", "n_users": 6}


def test_a_builder_that_takes_any_keyword_does_not_swallow_the_split():
    users, items = np.divmod(np.arange(32), 4)
    full = replace(table(8), click_users=users, click_items=items)
    test, tune = (RecommendationEnv(lambda **_: full, split=split) for split in ("test", "tune"))
    assert sorted([*test.user_ids, *tune.user_ids]) == list("abcdefgh")


def test_a_builders_argument_that_every_id_takes_is_refused():
    with pytest.raises(fbgym.SettingError, match="Every id takes batch_size="):
        RecommendationEnv(lambda batch_size=256: simulator(), batch_size=2)


def test_a_padded_pick_has_the_regret_of_the_worst_candidate_if_all_rewards_are_negative():
    env = RecommendationEnv(
        lambda: simulator([0], [[0, 1, -1]], [[-1, -4, 9]], n_candidates=3, horizon=1)
    )
    env.reset(seed=0)
    _, reward, _, _, info = env.step(2)
    assert (reward, info["regret"], info["baseline"]) == (0, 3, -2.5)


def test_click_probabilities_outside_0_and_1_are_refused():
    doubled = RecommendationEnv(lambda: simulator(click_chances=lambda m: 2 * m), slate_size=2)
    with pytest.raises(fbgym.DataError, match="click_chances must be a probability"):
        doubled.reset(seed=0)
    rounds = fbgym.Rounds.of([0], [[0, 1]], [[0, 1]], [[-0.5, 0.5]])
    sizes = {"n_users": 1, "item_features": np.eye(2), "n_candidates": 2, "horizon": 1}
    source = fbgym.Source.simulator(lambda rng: iter([rounds]), clicks=True, **sizes)
    with pytest.raises(fbgym.DataError, match="every mean must be a probability"):
        next(source.episode(0))


def random_arrivals(n_blocks=1, n_coming=2, evolves=False):
    def draw(rng):
        for _ in range(n_blocks):
            yield fbgym.Rounds.of(rng.randint(n_coming, size=50), [[0, 1]] * 50, rng.rand(50, 2))

    sizes = {"n_users": 2, "item_features": np.eye(2), "n_candidates": 2, "horizon": 50}
    return fbgym.Source.simulator(draw, evolves=evolves, **sizes)


@pytest.mark.parametrize("seed", range(5))
def test_a_simulator_that_stops_at_its_horizon_has_cold_and_warm_starts(seed):
    cold, warm = (
        rounds_of(RecommendationEnv(random_arrivals, start=start), seed)
        for start in ("cold", "warm")
    )
    assert warm.users.tolist() == [0] * 25 + [1] * 25
    np.testing.assert_array_equal(warm.rewards[warm.scored], cold.rewards)


@pytest.mark.parametrize("start", ["cold", "warm"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "how often each user comes"),
        ({"evolves": True, "n_blocks": 10**9}, "how often each user comes"),
        ({"evolves": True}, "cannot start again"),
    ],
)
def test_a_start_whose_testing_group_never_comes_is_refused(start, arguments, message):
    with pytest.raises(fbgym.DataError, match=message):
        rounds_of(RecommendationEnv(random_arrivals, start=start, n_coming=1, **arguments))


@pytest.mark.parametrize(
    "wrong",
    [
        {"arrivals": [0.5, 0.5]},
        {"arrivals": [1]},
        {"arrivals": [0, 0]},
        {"graph": [[0, -1], [1, 0]]},
        {"graph": [[0, np.nan], [1, 0]]},
    ],
)
def test_wrong_arrivals_and_graphs_are_refused(wrong):
    with pytest.raises(fbgym.DataError, match=f"{next(iter(wrong))} must be"):
        simulator(**wrong)


def test_arrivals_in_a_plain_list_set_the_share_of_a_cold_start():
    env = RecommendationEnv(lambda: simulator(arrivals=[1, 3], horizon=100), start="cold")
    assert env.problem.horizon == 75
