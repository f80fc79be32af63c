import pytest

from benchmarks.clock import best_of
from benchmarks.studies import targets
from benchmarks.studies.effort import at_least, under


def test_timers_take_turns_and_each_keeps_its_least_result():
    results = iter([5, 9, 7, 2])
    assert best_of(2, dict.fromkeys("ab", lambda: next(results))) == {"a": 5, "b": 2}


def test_a_near_miss_is_not_rounded_into_a_pass():
    assert at_least("speed", 2.99999, 3).endswith("MISSED")
    assert at_least("speed", 3, 3).endswith("met")
    assert under("time", 0.5, 0.5).endswith("MISSED")
    assert under("time", 0.4, 0.5).endswith("met")


def test_only_the_named_targets_run_and_absent_data_is_said_to_be(capsys, monkeypatch, tmp_path):
    monkeypatch.delenv("FBGYM_DATA", raising=False)
    monkeypatch.setenv("FBGYM_CACHE", str(tmp_path))
    targets.main(["max-cut", "linucb", "--scale", "0.001", "--repeats", "1"])
    trial, linucb, cut = capsys.readouterr().out.splitlines()
    assert trial.startswith("A trial")
    assert linucb.startswith("linucb on SyntheticFactor-v0")
    assert cut.startswith("max-cut: skipped, because HetRec 2011 Last.fm is absent")


def test_a_mistyped_target_is_refused_with_the_right_name(capsys):
    with pytest.raises(SystemExit):
        targets.main(["vectr"])
    assert "vector" in capsys.readouterr().err.splitlines()[-1]
