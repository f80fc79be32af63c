import pytest

import fbgym
from fbgym.experiments.audit import findings
from fbgym.experiments.probes import ORACLE, USER_BLIND


def audit(env_id, seeds, **kwargs):
    table = fbgym.audit(env_id, seeds, kwargs)
    return table.set_index("probe"), " ".join(findings(table))


def test_the_papers_simulator_cannot_measure_personalisation_and_the_diverse_one_can():
    (alike, said_of_alike), (diverse, said_of_diverse) = (
        audit(env_id, 2, horizon=5000, n_items=200)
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
