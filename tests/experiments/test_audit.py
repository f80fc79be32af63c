import numpy as np
import pandas as pd
import pytest

import fbgym
from fbgym.experiments import contests
from fbgym.experiments.audit import findings
from fbgym.experiments.probes import ORACLE, USER_BLIND
from fbgym.experiments.verdicts import BY_PREDICTORS
from tests.in_process import in_process  # noqa: F401


def audit(env_id, seeds, abilities=(), **kwargs):
    table = fbgym.audit(env_id, seeds, kwargs, abilities=abilities)
    return table.set_index("probe"), " ".join(findings(table))


def test_the_papers_simulator_cannot_measure_personalisation_and_the_diverse_one_can():
    (alike, said_of_alike), (diverse, said_of_diverse) = (
        audit(env_id, 2, "personalisation", horizon=5000, n_items=200)
        for env_id in ("SyntheticFactor-v0", "SyntheticDiverse-v0")
    )
    for table in (alike, diverse):
        blind = table[~table["reads_truth"]]
        assert not blind["leak"].any()
        assert (blind["score"] / blind["chance"]).tolist() == pytest.approx([1] * 5, abs=0.2)
        assert table["score"][ORACLE] == 0
    assert alike["score"][USER_BLIND] < 0.01 * alike["chance"].iloc[0]
    assert diverse["score"][USER_BLIND] > 0.6 * diverse["chance"].iloc[0]
    assert "cannot measure personalisation" in said_of_alike
    assert "rewards personalisation" in said_of_diverse


def test_the_papers_lastfm_protocol_leaks(lastfm_folder):
    table, said = audit("LastFM-v0", 1)
    assert table["score"]["most often offered"] == pytest.approx(9.7, abs=0.3)
    assert table["score"][ORACLE] == pytest.approx(25)
    assert table["leak"]["most often offered"]
    assert not table["leak"][["random", "first slot", "lowest item index"]].any()
    assert "The candidates leak" in said


def test_the_strict_lastfm_protocol_does_not(lastfm_folder):
    table, said = audit("LastFMStrict-v0", 1)
    assert table["score"][~table["reads_truth"]].tolist() == pytest.approx([1] * 5, abs=0.15)
    assert table["score"][ORACLE] == pytest.approx(18.1, abs=0.2)
    assert "No reward-blind probe beats chance" in said


def test_the_luck_of_a_numbering_is_not_called_a_leak():
    kwargs = {"n_items": 8, "n_candidates": 8, "n_users": 3, "horizon": 200}
    tables = [audit("SyntheticFactor-v0", 2, **kwargs, world_seed=seed)[0] for seed in range(6)]
    lucky = [table.loc["lowest item index"] for table in tables]
    assert any(row["score"] < 0.7 * row["chance"] for row in lucky)
    assert not any(row["leak"] for row in lucky)


def earned(env_id, abilities, **kwargs):
    verdicts = fbgym.audit(env_id, 1, kwargs, abilities=abilities).attrs["verdicts"]
    print(*verdicts.values())
    assert list(verdicts) == list(abilities)
    assert not any("no verdict" in verdict.sentence for verdict in verdicts.values())
    return {name for name, verdict in verdicts.items() if verdict.holds}


def two_camps(popularity, taste, true_features, true_graph, seed):
    """Users and items each fall in two camps. Features and friends follow them, or are random."""
    rng = np.random.default_rng(seed)
    users, items = np.arange(180), np.arange(120)
    chances = 0.08 + popularity * (rng.random(120) < 0.2) + taste * ((users[:, None] + items) % 2)
    likes = np.argwhere(rng.random(chances.shape) < chances)
    camps = items % 2 if true_features else rng.integers(2, size=120)
    friends = rng.integers(180, size=(900, 2))
    if true_graph:
        friends = friends[friends.sum(axis=1) % 2 == 0]
    return {
        "interactions": pd.DataFrame(likes, columns=["user", "item"]),
        "item_features": pd.DataFrame({"item": items, "camp": camps, "size": rng.random(120)}),
        "graph": pd.DataFrame(friends, columns=["source", "target"]),
        "n_candidates": 10,
    }


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("world", "expected"),
    [
        ((0, 0, True, True), set()),  # pure noise, which an oracle would still beat
        ((0.4, 0, False, True), {"learning"}),
        ((0, 0.3, False, False), {"learning", "personalisation"}),
        ((0, 0.3, True, False), {"learning", "personalisation", "content"}),
        ((0.2, 0.3, False, True), {"learning", "personalisation", "graph"}),
    ],
)
def test_a_table_earns_the_verdicts_of_what_was_planted_in_it(world, expected, seed):
    assert earned("Interactions-v0", BY_PREDICTORS, **two_camps(*world, seed)) == expected


def test_a_mistyped_ability_is_refused():
    with pytest.raises(fbgym.SettingError, match="exploration"):
        fbgym.audit("SyntheticFactor-v0", abilities=["exploraton"])


def hidden_gems(spread, seed=0):
    """One item in five is better by `spread`. Only a pick reveals which."""
    rng = np.random.default_rng(seed)
    chances = 0.1 + spread * (rng.random(60) < 0.2)
    likes = pd.DataFrame(np.argwhere(rng.random((300, 60)) < chances), columns=["user", "item"])
    return {"interactions": likes, "n_candidates": 12}


SMALL = {"n_users": 4, "n_items": 60, "n_candidates": 10, "horizon": 2000}


@pytest.mark.parametrize(
    ("ability", "env_id", "having", "lacking"),
    [
        (
            "exploration",
            "Interactions-v0",
            hidden_gems(0.6) | {"candidates": "fresh"},
            hidden_gems(0.6) | {"n_candidates": 2},  # dealing tries every item anyway
        ),
        (
            "late feedback",
            "Interactions-v0",
            hidden_gems(0.6) | {"candidates": "fresh", "batch_size": 150},
            hidden_gems(0.6) | {"batch_size": 2},
        ),
        (
            "ranking",
            "Interactions-v0",
            hidden_gems(0.6) | {"slate_size": 6},
            hidden_gems(0) | {"slate_size": 6},
        ),
        ("forgetting", "SyntheticDrift-v0", SMALL | {"drift": 40}, SMALL | {"drift": 0}),
    ],
)
@pytest.mark.usefixtures("in_process")
def test_a_contest_finds_an_ability_only_where_it_pays(
    ability, env_id, having, lacking, monkeypatch
):
    for name in "GREEDY", "EXPLORING", "REVERSED":  # the item agents are enough here, and quick
        monkeypatch.setattr(contests, name, getattr(contests, name)[:2])
    assert earned(env_id, [ability], **having) == {ability}
    assert earned(env_id, [ability], **lacking) == set()
