import zipfile

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

import fbgym
from fbgym.envs.fingerprint import Fingerprint, fingerprint
from fbgym.errors import DataError, SettingError
from tests.envs.playing import rounds_of

# Two users and three items: the chance of a click, and a logger that favours the worst item.
TRUTH = np.array([[0.1, 0.3, 0.8], [0.6, 0.4, 0.05]])
SKEWED = np.array([[0.6, 0.25, 0.15], [0.15, 0.25, 0.6]])
UNIFORM = np.full((2, 3), 1 / 3)


def simulated_log(n_events, policy=UNIFORM, seed=0):
    rng = np.random.RandomState(seed)
    users = rng.randint(2, size=n_events)
    items = (rng.rand(n_events, 1) > policy[users].cumsum(axis=1)).sum(axis=1)
    clicks = (rng.rand(n_events) < TRUTH[users, items]).astype(int)
    return pd.DataFrame(
        {"user": users, "item": items, "click": clicks, "propensity": policy[users, items]}
    )


@pytest.fixture(scope="module")
def full_log():
    rng = np.random.RandomState(1)
    log = simulated_log(700, SKEWED).drop(columns="user")
    return log.assign(
        time=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.randint(90, size=700), "h"),
        user_age=rng.randint(18, 80, 700) / 2,
        user_country=rng.choice(["fr", "jp", "br", None], 700),
        candidates=rng.choice(["0|1|2", "2|0|1"], 700),
    )


def make(log, **arguments):
    return gym.make("Replay-v0", log=log, **arguments).unwrapped


def shown_in(env):
    rounds = rounds_of(env)
    return env.item_ids[rounds.items[rounds.accepted]].tolist()


def test_the_environment_passes_the_checker_and_is_pinned(full_log):
    env = make(full_log, n_groups=6)
    check_env(env)
    assert (env.problem.n_users, env.problem.n_user_features) == (6, 4)
    pin = Fingerprint(
        "e4197026a34e3f0e7b066dea83e4c52a",
        (0.0, 0.103154, -0.044903, -0.112656, -1.516949, 0.725187, 0.137678),
    )
    assert fingerprint(env).matches(pin)


def test_item_and_click_are_enough():
    env = make(simulated_log(300)[["item", "click"]])
    check_env(env)
    assert (env.problem.n_users, env.problem.n_candidates, env.problem.horizon) == (1, 3, 300)


def test_neither_the_order_of_timed_rows_nor_the_format_matters(full_log, tmp_path):
    by_outcome = full_log.sort_values(["click", "item"]).iloc[:, ::-1]
    by_outcome.to_csv(tmp_path / "log.csv.gz", sep=";", decimal=",")
    assert fingerprint(make(tmp_path / "log.csv.gz")) == fingerprint(make(full_log))


def test_events_are_replayed_in_time_order_or_else_in_the_files():
    log = pd.DataFrame({"item": list("abcd"), "click": [1, 0, 0, 1]})
    assert shown_in(make(log)) == list("abcd")
    assert shown_in(make(log.assign(Timestamp=[100, 9, 10, 2]))) == list("dbca")


def test_events_of_one_time_are_not_sorted_by_their_outcome():
    log = simulated_log(2000).sort_values("click").assign(time=0)
    clicks = rounds_of(make(log)).rewards.sum(axis=1)
    assert abs(clicks[:1000].mean() - clicks[1000:].mean()) < 0.07


@pytest.mark.parametrize(
    "candidates",
    [
        ["a|b", "c|b|a|a", "b"],
        ["a b", "c b a", "b"],
        ["['a', 'b']", "['c', 'b', 'a']", "['b']"],
        [["a", "b"], ["c", "b", "a"], ["b"]],
    ],
)
def test_each_event_offers_its_own_candidates(candidates):
    env = make(pd.DataFrame({"item": list("aba"), "click": 1, "candidates": candidates}))
    offered = [sorted(env.item_ids[row[row >= 0]]) for row in rounds_of(env).items]
    assert offered == [["a", "b"], ["a", "b", "c"]]
    assert env.source.notes == ("Rows dropped for an item that is not among its candidates: 1",)


def test_incomplete_rows_are_dropped_and_counted():
    rows = [(1, "u", "a", 1), (2, "u", "b", 0), (3, "u", None, 1), (4, "u", "c", None)]
    rows += [(None, "u", "a", 1), (6, None, "a", 1)]
    env = make(pd.DataFrame(rows, columns=["time", "user", "item", "click"]))
    assert shown_in(env) == ["a", "b"]
    assert [note.split(": ")[1] for note in env.source.notes] == ["1"] * 4


def test_columns_that_could_give_the_click_away_are_not_features_unless_named():
    log = simulated_log(200).assign(age=np.arange(200), dwell=lambda log: log["click"] * 30)
    env = make(log.assign(user_clicked=log["click"]))
    assert env.problem.n_user_features == 0
    assert "'age', 'dwell', 'user_clicked'" in env.source.notes[0]
    assert make(log, user_feature_columns="age").problem.n_user_features == 1


@pytest.mark.parametrize(
    ("column", "value"),
    [*(("propensity", p) for p in (0, -0.1, 1.5, np.nan, np.inf)), ("click", 2), ("click", 0.5)],
)
def test_a_value_out_of_range_is_refused(column, value):
    log = simulated_log(20).astype({column: float})
    log.loc[6, column] = value
    with pytest.raises(DataError, match=f"data row 7: .* is not a {column}"):
        make(log)


def biased_logs():
    rng = np.random.default_rng(0)
    plain = simulated_log(3000).drop(columns="propensity")
    skewed = simulated_log(3000, SKEWED).drop(columns="propensity")
    balanced = simulated_log(3000, np.array([[0.6, 1 / 3, 1 / 15], [1 / 15, 1 / 3, 0.6]]))
    personal = balanced.drop(columns="propensity")
    users = rng.integers(1000, size=3000)
    yield skewed.query("user == 0").drop(columns="user"), "not uniform: over the whole log"
    yield personal, "not uniform: for one user"
    yield personal.rename(columns={"user": "user_kind"}), "not uniform: for one user"
    yield personal.assign(user_kind=personal["user"], user=range(3000)), "like features"
    yield personal.rename(columns={"user": "position"}), "in one position"
    yield plain.assign(user=users, item=(users + rng.integers(3, size=3000)) % 50), "for one user"
    yield plain.sort_values("item"), "If the rows were sorted"
    yield plain.sort_values("click"), "sorted by click"
    yield plain.assign(propensity=1.0, item=plain["user"]), "does not agree with its propensities"
    wide = pd.DataFrame({"item": rng.integers(600, size=90_000), "click": 1, "time": 0})
    yield wide[(wide["item"] != 7) | (rng.random(90_000) < 0.05)], "item '7' is shown"
    yield plain.assign(candidates="0|1|2|3", propensity=1 / 3), "item '3' is shown 0 times"


@pytest.mark.parametrize(("log", "reason"), list(biased_logs()))
def test_a_log_whose_replay_would_be_biased_is_refused_with_the_reason(log, reason):
    with pytest.raises(DataError, match=reason):
        make(log)
    assert "may be biased" in make(log, allow_bias=True).source.notes[0]


@pytest.mark.parametrize(
    ("n_events", "n_users", "n_items"), [(12, 3, 2), (400, 2, 3), (900, 700, 500), (9000, 60, 20)]
)
def test_uniform_logs_are_not_refused(n_events, n_users, n_items):
    for seed in range(10):
        users, items = (
            np.random.default_rng(seed).integers([n_users, n_items], size=(n_events, 2)).T
        )
        assert make(pd.DataFrame({"user": users, "item": items, "click": 1})).source.notes == ()


@pytest.mark.parametrize("choices", [(2, 0), (0, 2), (1, 1)])
def test_a_fixed_agent_gets_its_true_score_under_varying_propensities(choices):
    log = simulated_log(40_000, SKEWED)
    env = make(log)

    class Fixed:
        def __init__(self, problem, rng):
            pass

        def act(self, obs):
            return int(np.argmax(env.item_ids[obs["items"]] == choices[env.user_ids[obs["user"]]]))

        def update(self, obs, action, reward):
            pass

    assert "keeps 45% of the events" in env.source.notes[0]
    score = fbgym.evaluate(Fixed, "Replay-v0", 1, env_kwargs={"log": log})["score"][0]
    assert score == pytest.approx(TRUTH[[0, 1], choices].mean() / TRUTH.mean(), abs=0.05)


class Learner:
    """Greedy on counts that both users share, so it is misled if they are accepted unevenly."""

    def __init__(self):
        self.clicks, self.tries = np.ones(3), np.ones(3)

    def choice(self):
        return np.argmax(self.clicks / self.tries)

    def learn(self, item, click):
        self.clicks[item] += click
        self.tries[item] += 1


def test_a_learning_agent_earns_in_replay_what_it_would_earn_live():
    n_lives, n_steps = 250, 40
    env, rng = make(simulated_log(80_000, SKEWED)), np.random.default_rng(0)
    rounds = rounds_of(env)
    events = zip(env.item_ids[rounds.items], rounds.accepted, rounds.rewards, strict=True)
    live, replayed = [], []
    for _ in range(n_lives):
        online, offline = Learner(), Learner()
        for user in rng.integers(2, size=n_steps):
            item = online.choice()
            online.learn(item, rng.random() < TRUTH[user, item])
        while offline.tries.sum() < n_steps + 3:
            items, accepted, rewards = next(events)
            slot = np.argmax(items == offline.choice())
            if accepted[slot]:
                offline.learn(items[slot], rewards[slot])
        live.append([*online.tries, online.clicks.sum()])
        replayed.append([*offline.tries, offline.clicks.sum()])
    error = np.sqrt((np.var(live, axis=0) + np.var(replayed, axis=0)) / n_lives)
    assert (np.abs(np.mean(live, axis=0) - np.mean(replayed, axis=0)) < 3 * error).all()


def test_a_graph_gives_a_log_cold_and_warm_starts():
    graph = pd.DataFrame({"user": [0], "friend": [1]})
    env = make(simulated_log(200), graph=graph, start="warm")
    rounds = rounds_of(env)
    np.testing.assert_array_equal(rounds.scored, rounds.users == env.testing_users[0])


OPEN_BANDIT_PINS = {
    "all": Fingerprint(
        "3adcefe00c2d9229f60ee4360ae31c19",
        (0.081343, 0.088489, -0.00362, -0.001239, 1.461113, 0.012548, 0.001709),
    ),
    "men": Fingerprint(
        "f7c732616a11b1b011c04e9b0fd760d5",
        (0.007265, 0.035004, -0.058465, -0.008376, -6.942307, 0.056629, -0.043634),
    ),
    "women": Fingerprint(
        "cbf8b945bb1549e410ae8aef75565f2d",
        (-0.040892, 0.059734, -0.029917, -0.003085, -0.358896, -0.035745, 0.089022),
    ),
}


@pytest.mark.parametrize(("campaign", "pin"), OPEN_BANDIT_PINS.items())
def test_open_bandit_is_pinned_and_replays_the_files_rows(public_data, campaign, pin):
    folder = public_data("open_bandit_dataset")
    rows = pd.read_csv(
        folder / "random" / campaign / f"{campaign}.csv", usecols=["item_id", "click"]
    )
    if len(rows) != 10_000:
        pytest.skip("the pins are those of the 10,000-row sample")
    env = gym.make("OpenBanditReplay-v0", campaign=campaign, data_dir=folder).unwrapped
    check_env(env)
    assert fingerprint(env).matches(pin)
    assert sorted(shown_in(env)) == sorted(rows["item_id"])
    assert rounds_of(env).rewards.sum() == rows["click"].sum()
    assert [note[:24] for note in env.source.notes] == ["This is a sample: 10,000"]


def test_open_bandit_is_read_from_its_archive_and_by_position(tmp_path):
    log = simulated_log(600).rename(columns={"item": "item_id", "propensity": "propensity_score"})
    log = log.assign(position=np.arange(600) % 3 + 1, timestamp=np.arange(600) // 3)
    log = log.assign(**{f"user_feature_{n}": "kind" + log["user"].astype(str) for n in range(4)})
    items = pd.DataFrame({"item_id": range(3), "item_feature_0": [0.5, -1, 2]})
    with zipfile.ZipFile(tmp_path / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("open_bandit_dataset/random/men/men.csv", log.to_csv())
        archive.writestr("open_bandit_dataset/random/men/item_context.csv", items.to_csv())
    arguments = {"campaign": "men", "data_dir": tmp_path / "data.zip"}
    env = gym.make("OpenBanditReplay-v0", **arguments, position=2).unwrapped
    assert shown_in(env) == log.query("position == 2")["item_id"].tolist()
    assert (env.problem.n_users, env.problem.n_features) == (2, 1)
    with pytest.raises(SettingError, match="Known: 1, 2, 3"):
        gym.make("OpenBanditReplay-v0", **arguments, position=4)


def test_a_log_targeted_on_a_column_that_is_left_out_is_refused():
    targeted = simulated_log(3000, SKEWED).drop(columns="propensity")
    with pytest.raises(DataError, match="for one value of 'segment'"):
        make(targeted.rename(columns={"user": "segment"}).query("item != 1"))
    uniform = simulated_log(3000).drop(columns="propensity").rename(columns={"user": "segment"})
    harmless = uniform.assign(colour=uniform["item"] % 2, seconds=uniform["click"] * 30)
    assert make(harmless).problem.horizon == 3000


def test_a_timestamp_orders_the_log_rather_than_a_duration_called_time():
    log = simulated_log(600).assign(timestamp=np.arange(600))
    assert fingerprint(make(log.assign(time=log["click"] * 30))) == fingerprint(make(log))


def test_a_time_beside_a_date_needs_a_choice():
    log = pd.DataFrame({"item": list("ab"), "click": 1, "date": [20240101, 20240102]})
    with pytest.raises(DataError, match=r"could be 'time' or 'date'.*time_column="):
        make(log.assign(time=[2300, 800]))
    assert shown_in(make(log.assign(time=[2300, 800]), time_column="date")) == ["a", "b"]


def test_a_log_without_any_item_is_refused_with_the_cause():
    with pytest.raises(DataError, match="missing item: 20"):
        make(simulated_log(20).assign(item=None))


def test_features_join_on_the_column_that_the_log_uses():
    log = simulated_log(600).rename(columns={"item": "track_id"})
    features = pd.DataFrame({"track_id": [0, 1, 2], "artist_id": [2, 0, 1], "size": [1.0, 5, 9]})
    joined, expected = (
        make(log, item_features=table, feature_columns="size").source.item_features
        for table in (features, features.drop(columns="artist_id"))
    )
    np.testing.assert_array_equal(joined, expected)


@pytest.mark.parametrize("name", ["logging_prob", "Selection Probability", "est_propensity"])
def test_a_column_that_may_hold_the_propensities_is_not_passed_over(name):
    log = simulated_log(300).rename(columns={"propensity": name})
    with pytest.raises(DataError, match="may hold the propensities"):
        make(log)
    for choice in name, False:
        assert make(log, propensity_column=choice).problem.horizon == 300
