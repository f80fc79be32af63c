import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

import fbgym
from fbgym.envs.fingerprint import Fingerprint, fingerprint
from fbgym.errors import DataError, SettingError
from tests.envs.playing import rounds_of

N_USERS, N_ITEMS = 40, 75
PINS = {
    "Interactions-v0": Fingerprint(
        "4ae7c8c76dec9d7cc7a086ebebf5e9bf",
        (-0.088206, 0.18123, -1.142682, -0.118921, 0.397646, -0.025003, -0.118921),
    ),
    "InteractionsCold-v0": Fingerprint(
        "b5b33503ab8f818e326c71d4bb93d780",
        (-0.088206, 0.18123, -1.142682, 0.048, 0.134491, -0.077049, 0.048),
    ),
    "InteractionsWarm-v0": Fingerprint(
        "89202052a8472024889d4c1d710a50de",
        (-0.088206, 0.18123, -1.142682, 0.064617, 0.397646, 0.009764, 0.064617),
    ),
}


@pytest.fixture(scope="module")
def tables():
    rng = np.random.RandomState(0)
    users = np.array([f"{number:03}" for number in range(N_USERS)])
    items = np.append(np.arange(N_ITEMS), (N_ITEMS * rng.rand(825) ** 3).astype(int))
    return {
        "interactions": pd.DataFrame(
            {"userId": rng.choice(users, 900), "movieId": items, "rating": rng.randint(1, 6, 900)}
        ),
        "graph": pd.DataFrame(
            {"user": rng.choice(users, 90), "friend": rng.choice(users, 90), "weight": rng.rand(90)}
        ),
        "item_features": pd.DataFrame(
            {
                "item": rng.randint(N_ITEMS, size=130),
                "price": rng.lognormal(5, 2, 130),
                "tags": rng.choice(["rock|pop", "jazz", "pop", None], 130),
            }
        ),
    }


def make(rows=None, env_id="Interactions-v0", **arguments):
    if rows is not None:
        arguments["interactions"] = pd.DataFrame(rows, columns=["user", "item", "rating"])
    return gym.make(env_id, **arguments).unwrapped


def clicks_of(env):
    rounds = rounds_of(env)
    rows, slots = np.nonzero(rounds.rewards)
    users, items = env.user_ids[rounds.users[rows]], env.item_ids[rounds.items[rows, slots]]
    return sorted(zip(users, items, strict=True))


@pytest.mark.parametrize("start", ["", "Cold", "Warm"])
def test_the_environment_passes_the_checker(tables, start):
    check_env(make(env_id=f"Interactions{start}-v0", **tables, threshold=4))


@pytest.mark.parametrize(("env_id", "pin"), PINS.items())
def test_the_rounds_are_pinned(tables, env_id, pin):
    assert fingerprint(make(env_id=env_id, **tables, threshold=4)).matches(pin)


def test_rewards_are_the_tables_clicks_under_its_own_ids(tables):
    liked = tables["interactions"].query("rating >= 4")
    expected = sorted(set(zip(liked["userId"], liked["movieId"], strict=True)))
    assert clicks_of(make(**tables, threshold=4)) == expected


def test_neither_the_order_of_rows_nor_the_format_matters(tables, tmp_path):
    for name, table in tables.items():
        table.sample(frac=1, random_state=1).to_csv(tmp_path / name, sep=";", decimal=",")
    files = {name: tmp_path / name for name in tables}
    assert fingerprint(make(**files, threshold=4)) == fingerprint(make(**tables, threshold=4))


def test_what_an_agent_sees_does_not_depend_on_who_clicked_what(tables):
    swapped = tables["interactions"].replace({"userId": {"001": "002", "002": "001"}})
    one, other = (
        make(**tables, threshold=4),
        make(**tables | {"interactions": swapped}, threshold=4),
    )
    assert clicks_of(one) != clicks_of(other)
    np.testing.assert_array_equal(rounds_of(one).users, rounds_of(other).users)
    np.testing.assert_array_equal(rounds_of(one).items, rounds_of(other).items)
    np.testing.assert_array_equal(one.source.item_features, other.source.item_features)


def test_ratings_need_a_threshold_unless_they_are_zeros_and_ones():
    with pytest.raises(SettingError, match=r"runs from 1 to 5.*threshold="):
        make([("a", "x", 1), ("a", "y", 5)])
    assert clicks_of(make([("a", "x", 0), ("a", "y", 1)])) == [("a", "y")]
    with pytest.raises(DataError, match="No rating reaches threshold=6"):
        make([("a", "x", 1), ("a", "y", 5)], threshold=6)
    with pytest.raises(SettingError, match="no rating column"):
        make(interactions=pd.DataFrame({"user": [1, 2], "item": [3, 4]}), threshold=4)


def test_repeats_and_gaps_have_one_outcome_and_are_counted(caplog):
    rows = [("a", "x", 5), ("a", "x", 1), ("b", "y", 2), (None, "z", 5), ("c", "x", np.nan)]
    env = make(rows, threshold=4)
    assert clicks_of(env) == [("a", "x")]
    assert (sorted(env.user_ids), sorted(env.item_ids)) == (["a", "b"], ["x", "y"])
    assert "missing user, item or rating: 2" in caplog.text
    assert "any of its rows is: 1" in caplog.text


@pytest.mark.parametrize(
    ("directed", "weights"),
    [(True, [[0, 3, 0], [0, 0, 1], [0, 0, 0]]), (False, [[0, 3, 0], [3, 0, 1], [0, 1, 0]])],
)
def test_the_source_of_an_edge_influences_its_target(directed, weights):
    edges = [
        ("a", "b", 3),
        ("a", "b", 2),
        ("b", "c", 1),
        ("c", "c", 1),
        ("a", "z", 1),
        ("a", "c", 0),
    ]
    graph = pd.DataFrame(edges, columns=["source", "target", "weight"])
    env = make([("a", 1, 1), ("b", 2, 1), ("c", 2, 1)], graph=graph, directed=directed)
    order, expected = np.argsort(env.user_ids), np.array(weights) / 2 + np.eye(3)
    influence = env.problem.influence.toarray()[np.ix_(order, order)]
    np.testing.assert_allclose(influence, expected / expected.sum(axis=0))
    assert [note.split(": ")[1] for note in env.source.notes] == ["1"] * 4


@pytest.mark.parametrize(("edge", "cause"), [(("a", "b", -1), "negative"), ((1, 2, 1), "no edge")])
def test_a_graph_that_cannot_be_meant_is_refused(edge, cause):
    graph = pd.DataFrame([edge], columns=["from", "to", "weight"])
    with pytest.raises(DataError, match=cause):
        make([("a", 1, 1), ("b", 2, 1)], graph=graph)


@pytest.mark.parametrize("candidates", ["dealt", "planted"])
@pytest.mark.parametrize("agent", ["item-ucb", "linucb", "factorucb"])
def test_agents_run_on_a_small_table_with_no_graph_and_no_features(agent, candidates):
    table = pd.DataFrame({"user": np.arange(30) % 11, "item": np.arange(30) % 7})
    arguments = {"interactions": table, "candidates": candidates}
    assert np.isfinite(
        fbgym.evaluate(agent, "Interactions-v0", 1, env_kwargs=arguments)["score"][0]
    )
    np.testing.assert_array_equal(make(**arguments).problem.influence.toarray(), np.eye(11))


def test_items_left_out_of_the_pool_are_counted(tables):
    notes = make(**tables, threshold=4, pool_size=60).source.notes
    assert "Only the 50 most-clicked of 75 items" in notes[-1]


def test_a_warm_start_ends_with_the_rounds_of_the_cold_one(tables):
    cold = rounds_of(make(env_id="InteractionsCold-v0", **tables, threshold=4))
    warm = rounds_of(make(env_id="InteractionsWarm-v0", **tables, threshold=4))
    assert 0 < len(cold) < len(warm)
    np.testing.assert_array_equal(warm[warm.scored].items, cold.items)


def test_movielens_is_pinned_and_passes_the_checker(public_data):
    env = make(env_id="MovieLens-v0", data_dir=public_data("ml-latest-small.zip"))
    check_env(env)
    assert env.source.notes == ()
    assert env.source.item_names[env.item_ids == 1] == ["Toy Story (1995)"]
    pin = Fingerprint(
        "a168aebca2c582f1333e0120b47ccc97",
        (0.26621, 7.795585, 0.0, 0.062686, -0.642425, -0.019619, 0.062686),
    )
    assert fingerprint(env).matches(pin)


def test_movielens_clicks_are_ratings_of_four_or_more_and_another_edition_is_noted(tmp_path):
    ratings = pd.DataFrame({"userId": 1, "movieId": range(25), "rating": [4, 5] + [3.5] * 23})
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    (tmp_path / "movies.csv").write_text('movieId,title,genres\n0,"A, The",Drama\n1,B,War\n')
    (tmp_path / "tags.csv").write_text("userId,movieId,tag\n1,0,slow\n")
    env = make(env_id="MovieLens-v0", data_dir=tmp_path)
    assert clicks_of(env) == [(1, 0), (1, 1)]
    assert env.problem.n_features == 3
    assert "published scores do not apply" in env.source.notes[0]


def test_a_title_of_two_lines_does_not_shift_the_other_films_titles(tmp_path):
    ratings = pd.DataFrame({"userId": 1, "movieId": range(25), "rating": 4})
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    (tmp_path / "movies.csv").write_text('movieId,title,genres\n0,"A\nB",Drama\n1,C,War\n')
    (tmp_path / "tags.csv").write_text("userId,movieId,tag\n1,0,slow\n")
    env = make(env_id="MovieLens-v0", data_dir=tmp_path)
    assert env.source.item_names[np.argsort(env.item_ids)[:2]].tolist() == ["A B", "C"]
