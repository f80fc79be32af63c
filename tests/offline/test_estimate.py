import copy
import pickle
import tracemalloc
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fbgym
from fbgym.cli.app import app
from fbgym.errors import DataError, SettingError
from fbgym.offline.reward_model import CrossFitted, folds_of
from fbgym.tables.own_log import load_log
from tests.offline.logs import ITEMS, LOGGING, RATES, Prefers, Shows, simulated_log

ESTIMATORS = ["ips", "snips", "dm", "dr", "dr-shrunk"]
UNBIASED = ["ips", "snips", "dr"]


@pytest.fixture(scope="module")
def log():
    return simulated_log(6000)


def covers(table, truth, prefix=""):
    return ((table[f"{prefix}low"] <= truth) & (truth <= table[f"{prefix}high"])).all()


def trained(name, env, n_steps=None, **params):
    agent = fbgym.make_agent(name, env.unwrapped.problem, **params)
    obs, _ = env.reset(seed=0)
    for _ in range(n_steps or env.unwrapped.problem.horizon):
        action = agent.act(obs)
        following, reward, _, _, info = env.step(action)
        if info["accepted"]:
            agent.update(obs, action, reward)
        obs = following
    return agent


def test_ips_and_snips_are_those_of_a_hand_calculation(log):
    target = pd.Series([0.05, 0.1, 0.15, 0.3, 0.4], ITEMS)
    weights = target[log["item"]].to_numpy() / log["propensity"]
    table = fbgym.estimate(Prefers(*target), log)
    assert list(table.index) == [*ESTIMATORS, "logging"]
    expected = [(weights * log["click"]).mean(), np.average(log["click"], weights=weights)]
    np.testing.assert_allclose(table["value"][["ips", "snips"]], expected, rtol=1e-12)
    assert table["value"]["logging"] == pytest.approx(log["click"].mean())
    assert table["ess"]["dr"] == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert table["max_weight"]["dr"] == pytest.approx(4)
    assert covers(table[:5], RATES.mean(axis=0) @ target)
    assert covers(table[:5], RATES.mean(axis=0) @ (target - LOGGING), "difference_")


def test_a_policy_that_only_acts_is_the_same_as_its_probabilities(log):
    tables = (fbgym.estimate(each, log) for each in (Shows("eel"), Prefers(0, 0, 0, 0, 1)))
    pd.testing.assert_frame_equal(*tables)


def test_the_reward_model_learns_each_users_tastes():
    personal = Shows(lambda obs: "ant" if obs["user_id"] % 2 else "eel")
    table = fbgym.estimate(personal, simulated_log(20_000, n_users=20))
    assert table["value"]["dm"] == pytest.approx(0.55, abs=0.03)  # by item alone, 0.375


def test_the_reward_model_uses_the_features_of_users():
    rng = np.random.default_rng(0)
    ages, items = rng.random(8000), rng.integers(4, size=8000)
    log = pd.DataFrame({"user": range(8000), "user_age": ages, "item": items})
    log["reward"] = np.where(items == 0, ages, 1 - ages) + 0.1 * rng.normal(size=8000)
    by_age = Shows(lambda obs: 0 if ages[obs["user_id"]] > 0.5 else 1)
    assert fbgym.estimate(by_age, log)["value"]["dm"] == pytest.approx(0.75, abs=0.02)


def test_the_reward_model_uses_the_features_of_items():
    rng = np.random.default_rng(0)
    sizes, pools = rng.random(8000), rng.permutation(8000).reshape(-1, 4)  # no item comes twice
    log = pd.DataFrame({"item": pools[:, 0], "candidates": pools.tolist()})
    log["reward"] = sizes[log["item"]]
    largest = Shows(lambda obs: max(obs["item_ids"], key=sizes.item))
    features = pd.DataFrame({"item": range(8000), "size": sizes})
    table = fbgym.estimate(largest, log, item_features=features)
    assert table["value"]["dm"] == pytest.approx(0.8, abs=0.02)


def test_candidates_that_vary_and_positions_are_allowed_for():
    rng, n_rows = np.random.default_rng(0), 9000
    sizes, positions = rng.choice([2, 5], n_rows), rng.integers(1, 3, size=n_rows)
    items = rng.integers(sizes)
    log = pd.DataFrame({"item": ITEMS[items], "position": positions})
    log["click"] = rng.random(n_rows) < RATES[0, items] / positions
    log["candidates"] = ["|".join(ITEMS[:size]) for size in sizes]
    last = Prefers(1e-12, 1e-6, 0, 0, 1)
    assert covers(fbgym.estimate(last, log)[:5], (0.2 + 0.6) / 2 * 0.75)
    assert covers(fbgym.estimate(last, log, position=2)[:5], (0.2 + 0.6) / 2 * 0.5)
    by_position = Shows(lambda obs: ITEMS[2 - obs["position"]])
    assert covers(fbgym.estimate(by_position, log)[:5], (0.2 + 0.1 / 2) / 2)


def test_paired_intervals_tell_apart_policies_whose_own_intervals_overlap():
    log = simulated_log(6000, n_users=2000)
    policies = {"old": Prefers(1, 1, 1, 1, 1), "new": Prefers(1, 1, 1, 0.9, 1.1)}
    table = fbgym.estimate(policies, log)
    old, new = table.loc["old"].loc[UNBIASED], table.loc["new"].loc[UNBIASED]
    assert (new["low"] < old["value"]).all()
    assert (new["difference_low"] > 0).all()
    assert covers(new, 0.02 * (0.45 - 0.25), "difference_")
    assert old["difference"].isna().all()
    from_logging = fbgym.estimate(policies, log, baseline="logging")
    pd.testing.assert_frame_equal(from_logging.loc["new"], fbgym.estimate(policies["new"], log))


class Memoriser:
    """Recalls any click of a user, which pays only if it is judged on what it has learned."""

    def __init__(self, problem, rng):
        self.clicked = {}

    def act(self, obs):
        return int(np.argmax(obs["items"] == self.clicked.get(obs["user"], 0)))

    def update(self, obs, action, reward):
        if reward:
            self.clicked[obs["user"]] = obs["items"][action]


def test_an_agent_is_not_judged_on_what_it_was_fitted_to():
    rng = np.random.default_rng(0)
    items, clicks = rng.integers(4, size=3000), rng.random(3000) < 0.2
    noise = pd.DataFrame({"user": range(3000), "item": items, "click": clicks})
    assert covers(fbgym.estimate(Memoriser, noise), 0.2)


def test_the_reward_model_is_not_judged_on_what_it_was_fitted_to(log):
    (events,) = load_log(log).blocks

    def predictions(clicks):
        folds = folds_of(events, events.propensities, has_user_ids=True)
        model = CrossFitted(replace(events, clicks=clicks), folds, 60, np.zeros((5, 0)))
        return model.predict(0, events, events.shown[:, None])[:, 0]

    for row in 0, 1234, len(events) - 1:
        flipped = events.clicks ^ (np.arange(len(events)) == row)
        changed = predictions(flipped) != predictions(events.clicks)
        assert not changed[row]
        assert changed.mean() == pytest.approx(0.8, abs=0.01)  # the other four folds


def test_a_users_repeated_rows_are_worth_no_more_than_one():
    once = simulated_log(1500).assign(user=range(1500))
    often = once.loc[once.index.repeat(8)].sample(frac=1, random_state=0)
    with pytest.raises(DataError, match="as in an A/B test"):
        gym.make("Replay-v0", log=often)
    one, eight = (fbgym.estimate(Shows("eel"), each).loc[UNBIASED] for each in (once, often))
    np.testing.assert_allclose(eight["high"] - eight["low"], one["high"] - one["low"], rtol=0.1)
    np.testing.assert_allclose(eight["value"], one["value"], atol=0.01)


def test_an_agent_that_is_still_to_be_trained_learns_from_the_log(log):
    table = fbgym.estimate("item-ucb", log, params={"alpha": 0.01}, skip=2000)
    assert covers(table[:5], 0.45)
    assert table["value"]["logging"] == pytest.approx(log["click"][2000:].mean())
    assert fbgym.estimate("item-ucb alpha=0.01", log, skip=2000).equals(table)


@pytest.mark.parametrize("name", ["als-egreedy", "item-ts", "linucb-disjoint"])
def test_a_trained_agent_is_left_unchanged(log, name):
    agent = trained(name, gym.make("Replay-v0", log=log), 200)
    before = pickle.dumps(agent)
    assert fbgym.estimate(agent, log[:600]).equals(fbgym.estimate(agent, log[:600]))
    assert pickle.dumps(agent) == before


def test_a_trained_agent_sees_another_log_in_the_numbering_that_it_learned(log):
    agent = trained("item-ucb", gym.make("Replay-v0", log=log), alpha=0.6)
    other = simulated_log(3000, seed=1, n_users=70).replace({"item": {"bee": "fox"}})
    table = fbgym.estimate(agent, other)
    expected = fbgym.estimate(Shows("eel"), other[other["user"] < 60])
    assert table["value"]["ips"] == pytest.approx(expected["value"]["ips"])
    assert "never picks: 1" in table.attrs["notes"][-2]
    assert table.attrs["notes"][-1].endswith(f"not know: {(other['user'] >= 60).sum()}")


def test_an_agent_trained_on_a_task_has_its_true_value_on_a_log_of_that_task():
    task = "SyntheticDiverse-v0"
    env = gym.make(task, horizon=4000)
    agent = trained("linucb", env)
    log = fbgym.record_log("random", task, env_kwargs={"horizon": 4000, "world_seed": 0}, seed=1)
    obs, _ = env.reset(seed=1)
    frozen, rewards = copy.deepcopy(agent), []
    for _ in range(4000):
        obs, reward, *_ = env.step(frozen.act(obs))
        rewards.append(reward)
    table = fbgym.estimate(agent, log)
    assert covers(table[:5], np.mean(rewards))
    assert table["difference_low"]["dr"] > 0
    restored = pickle.loads(pickle.dumps(agent))
    with pytest.raises(SettingError, match="trained on as env="):
        fbgym.estimate(restored, log)
    log.attrs = {}  # as after a round trip through CSV
    with pytest.raises(SettingError, match="another world for each seed"):
        fbgym.estimate(restored, log, env=task)
    assert fbgym.estimate(restored, log, env=task, seed=0)["value"]["ips"] == table["value"]["ips"]


def test_user_features_of_another_logs_encoding_are_not_given_to_an_agent(log):
    described = log.assign(user_age=log["user"] % 7)
    agent = trained("linucb-disjoint", gym.make("Replay-v0", log=described, horizon=500))
    assert fbgym.estimate(agent, described, skip=500)["low"].notna().all()
    with pytest.raises(SettingError, match=r"reads user features.*skip=N"):
        fbgym.estimate(agent, described[500:])


def test_a_policy_that_picks_what_the_log_never_shows_gets_no_number():
    log = simulated_log(3000, logging=np.array([0.4, 0.3, 0.2, 0.1, 0]))
    log["candidates"] = "|".join(ITEMS)
    table = fbgym.estimate({"in": Prefers(1, 1, 1, 1, 0), "out": Prefers(6, 6, 6, 6, 1)}, log)
    assert covers(table.loc["in"][:5], RATES[:, :4].mean())
    assert table.loc["out"][:5][["value", "low", "high", "difference"]].isna().all(axis=None)
    assert "4% of the policy's picks are items that the log never" in table["note"]["out", "dr"]
    # A tiny gap only widens the interval, by the most that it could be worth.
    without, tiny = (fbgym.estimate(Prefers(1, 0, 0, 0, gap), log) for gap in (0, 0.005 / 0.995))
    assert tiny["high"]["ips"] == pytest.approx(0.995 * without["high"]["ips"] + 0.005)


def test_a_gap_for_some_users_only_is_found_too():
    log = simulated_log(6000, logging=np.full(5, 0.2))
    log = log[(log["user"] % 2 == 0) | (log["item"] != "eel")]
    log = log.assign(propensity=np.where(log["user"] % 2, 0.25, 0.2))
    assert fbgym.estimate(Shows("eel"), log)["value"][:5].isna().all()
    assert covers(fbgym.estimate(Shows("cat"), log)[:5], 0.25)


@pytest.mark.parametrize(
    ("thin", "lack"),
    [
        (simulated_log(150), r"size is \d+, and 30"),
        (simulated_log(3000).assign(click=np.arange(3000) % 200 == 0), r"1\.\d rows with a"),
        (simulated_log(3000).assign(click=1), "0.0 rows without a click"),
        (simulated_log(1).assign(click=1, item="eel", propensity=1), "size is 1,"),
    ],
)
def test_a_thin_log_gets_no_interval(thin, lack):
    table = fbgym.estimate(Shows("eel"), thin)[:5]
    assert table["value"].notna().all()
    assert table[["low", "high", "difference_low"]].isna().all(axis=None)
    assert table["note"].str.contains(f"too thin.*{lack}").all()


def test_a_log_that_is_not_uniform_or_belies_its_propensities_is_refused(log):
    with pytest.raises(DataError, match="no propensities and is not uniform"):
        fbgym.estimate("random", log.drop(columns="propensity"))
    with pytest.raises(DataError, match="does not agree with its propensities"):
        fbgym.estimate("random", log.assign(propensity=0.2))
    table = fbgym.estimate(Shows("ant"), log.assign(propensity=0.2), allow_bias=True)
    assert "propensities are too small" in table["note"]["ips"]


class Returns:
    def __init__(self, method, value):
        setattr(self, method, lambda obs: value)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (Returns("probabilities", [0.5, 0.5]), "each of the 5 slots"),
        (Returns("probabilities", [0.3] * 5), "sum to 1"),
        (Returns("probabilities", [1.5, -0.5, 0, 0, 0]), "0 or more"),
        (Returns("probabilities", [np.nan] * 5), "sum to 1"),
        (Returns("probabilities", pd.Series(LOGGING, ITEMS)), "not labelled by item"),
        (Returns("act", 5), "picked 5, which is not a slot"),
        (Returns("act", -1), "picked -1"),
        (Returns("act", "eel"), "picked 'eel'"),
        (Returns("act", None), "picked None"),
        (np.ones((5, 5)), "estimate_arrays"),
        ([Shows("ant"), Shows("bee")], "Two policies are called 'Shows'"),
        (lambda obs: 0, "a class or an object with probabilities"),
        ("item-ubc", "Did you mean 'item-ucb'"),
    ],
)
def test_a_faulty_policy_is_named(policy, message):
    with pytest.raises(SettingError, match=message):
        fbgym.estimate(policy, simulated_log(50))


def test_a_fixed_policy_may_be_a_class_or_an_object_in_a_file(log, tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Mine:\n"
        "    def __init__(self, item='ant'): self.item = item\n"
        "    def probabilities(self, obs): return obs['item_ids'] == self.item\n"
        "ready = Mine('eel')\n"
    )
    expected = fbgym.estimate(Shows("eel"), log)
    for name in "Mine item=eel", "ready":
        assert fbgym.estimate(f"{tmp_path}/mine.py:{name}", log).equals(expected)
    assert fbgym.estimate(Shows, log, params={"item": "eel"}).equals(expected)


def test_rounded_uniform_propensities_are_not_taken_for_a_gap():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"item": rng.integers(34, size=900), "click": rng.integers(2, size=900)})
    assert fbgym.estimate("random", log.assign(propensity=0.03)).equals(
        fbgym.estimate("random", log)
    )


def test_what_may_be_a_mistake_is_noted(log):
    assert (
        "favours the same slots"
        in fbgym.estimate(Returns("probabilities", LOGGING), log).attrs["notes"][0]
    )
    assert "pass that environment" in fbgym.estimate(Memoriser(None, None), log).attrs["notes"][0]
    assert fbgym.estimate(["random", Shows("eel")], log).attrs["notes"] == ()


def test_a_log_that_kept_few_of_its_misses_gets_no_interval():
    log = simulated_log(20_000, n_users=2000)
    sampled = log[(log["click"] == 1) | (log.index % 5 == 0)]
    row = fbgym.estimate(Shows("eel"), sampled, allow_bias=True).loc["dr"]
    assert np.isnan(row["low"])
    assert "sampled by outcome" in row["note"]


def test_memory_does_not_grow_as_rows_times_items():
    rng, n_rows, n_items = np.random.default_rng(0), 20_000, 500
    log = pd.DataFrame({"item": rng.integers(n_items, size=n_rows), "click": 1})
    fbgym.estimate(Returns("act", 0), log[:50])
    tracemalloc.start()
    fbgym.estimate(Returns("act", 0), log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * n_rows * n_items


def test_the_command_prints_and_writes_the_same_table(log, tmp_path):
    log.rename(columns={"item": "shown"}).to_csv(tmp_path / "log.csv", sep=";")
    words = ["estimate", tmp_path / "log.csv", "--agent", "random", "--agent", "item-ucb alpha=0.1"]
    words += ["--env-param", "item_column=shown", "--out", tmp_path / "table.csv"]
    printed = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output
    table = fbgym.estimate(["random", "item-ucb alpha=0.1"], log)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "table.csv")["high"], table["high"])
    for text in f"{table['difference'].iloc[9]:.4g}", "Minus random", "effective sample size":
        assert text in printed


def test_the_command_does_not_overwrite_its_log(log, tmp_path):
    log.to_csv(path := tmp_path / "log.csv")
    with pytest.raises(SettingError, match="would overwrite"):
        CliRunner().invoke(
            app,
            ["estimate", str(path), "--agent", "random", "--out", str(path)],
            catch_exceptions=False,
        )
