"""Runs every asv benchmark once, found as asv finds it, at its usual size or a smaller one."""

import itertools
import math
import os
from pathlib import Path

import pandas as pd
import pytest

from benchmarks import common, environments, large, regret, startup, workloads
from benchmarks.clock import least_seconds
from benchmarks.inputs import Inputs
from fbgym.envs.catalog import CATALOG
from fbgym.registry import built_in_agents

discovery = pytest.importorskip("asv_runner.discovery", reason="needs the extra `bench`")

FOLDER = Path(common.__file__).parent


def usual_cases():
    for found in discovery.disc_benchmarks(str(FOLDER)):
        for index, values in enumerate(itertools.product(*found.params)):
            plain = [value.strip("'") for value in values]
            named = dict(zip(found.param_names, plain, strict=True))
            # The agents have tests of their own, so one stands for all in most benchmarks.
            is_run = named.get("agent", "linucb") == "linucb" or found.name.endswith("time_act")
            # A peak of memory repeats the timed work, so one environment stands for all there.
            is_run &= "peak" not in found.name or named.get("env", "LastFM-v0") == "LastFM-v0"
            if is_run and "tenfold" not in plain and "10,000 users" not in plain:
                yield pytest.param(found, index, id="-".join([found.name, *plain]))


@pytest.fixture(scope="module")
def caches():
    return {}


@pytest.mark.parametrize(("case", "index"), list(usual_cases()))
def test_a_benchmark_runs_and_gives_a_number(case, index, caches, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FBGYM_CACHE", os.environ["FBGYM_CACHE"])  # so that it is put back
    monkeypatch.setattr(environments, "SCALES", {"usual": 1})
    monkeypatch.setattr(startup, "HORIZON", 10)
    monkeypatch.setattr(workloads, "N_RECORDED", 20)
    for name in ("N_ROWS", "N_USERS", "N_ITEMS", "N_EDGES", "N_TAGS", "N_EVENTS"):
        monkeypatch.setattr(large, name, getattr(large, name) // 1000)
    if case.setup_cache_key not in caches:
        caches[case.setup_cache_key] = case.do_setup_cache()
    cache = caches[case.setup_cache_key]
    suite = case.func.__self__
    values = list(itertools.product(*getattr(suite, "params", ())))[index]
    arguments = values if cache is None else (cache, *values)
    try:
        getattr(suite, "setup", lambda *_: None)(*arguments)
    except NotImplementedError as reason:
        pytest.skip(str(reason))
    result = case.func(*arguments)
    if ".timeraw_" in case.name:
        startup.run_python(*reversed(result))
    elif case.type == "track":
        assert 0 < result < math.inf


def test_discovery_loads_no_study_peer_or_pytest_file():
    found = {module.__name__ for module in discovery.disc_modules("benchmarks")}
    assert found == {"benchmarks", *(f"benchmarks.{p.stem}" for p in FOLDER.glob("[!_]*.py"))}


def test_every_agent_and_every_family_of_environments_is_covered():
    assert built_in_agents() == common.AGENTS
    assert {(CATALOG[env_id].source) for env_id in environments.ENV_IDS} == {
        listing.source for listing in CATALOG.values()
    }
    assert {CATALOG[env_id].start for env_id in environments.ENV_IDS} == {None, "cold", "warm"}


def test_one_seed_with_a_nan_regret_fails_the_track(monkeypatch):
    runs = pd.DataFrame({"regret": [1.0, math.nan]})
    monkeypatch.setattr(regret, "evaluate", lambda *_, **__: runs)
    with pytest.raises(ArithmeticError, match="nan"):
        regret.Exploration().track_regret("linucb")


def test_a_regret_track_gives_the_same_value_twice():
    track = regret.Exploration().track_regret
    assert track("lints") == track("lints")


def test_the_exploration_track_punishes_an_agent_that_never_explores():
    track = regret.Exploration().track_regret
    assert track("greedy") > 2 * track("linucb")


def test_absent_data_and_an_absent_agent_are_skipped_with_their_names(tmp_path):
    with pytest.raises(NotImplementedError, match=r"Last\.fm is absent"):
        Inputs(tmp_path, {"LastFM": None}).arguments("LastFMStrict-v0")
    with pytest.raises(NotImplementedError, match="no agent newcomer"):
        common.require_agent("newcomer")


def test_peak_memory_counts_an_array_that_is_freed_again():
    assert common.peak_bytes(lambda: len(bytearray(3_000_000))) == pytest.approx(3e6, rel=0.01)


def test_the_version_follows_a_shared_workload_but_not_its_comments(tmp_path, monkeypatch):
    monkeypatch.setattr(common, "_HERE", tmp_path)
    (tmp_path / "common.py").touch()
    versions = []
    for text in ("rounds = 1", "rounds = 1  # few", "rounds = 2"):
        (tmp_path / "shared.py").write_text(text)
        versions.append(common.version_of("shared"))
    assert versions[0] == versions[1] != versions[2]


def test_works_take_turns_and_each_keeps_its_least_time(monkeypatch):
    now, durations = [0], iter([5, 9, 7, 2])
    monkeypatch.setattr("time.process_time", lambda: now[-1])
    works = dict.fromkeys("ab", lambda: now.append(now[-1] + next(durations)))
    assert least_seconds(2, works) == {"a": 5, "b": 2}
