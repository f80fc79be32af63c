"""Runs that last."""

import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbgym
from fbgym.execution import store
from fbgym.execution.code import agent_code
from tests.execution import toys
from tests.execution.toys import WORLD, Fixed, starts, wait_until

ENV = "SyntheticDiverse-v0"


def scores(*arguments, **options):
    return fbgym.evaluate(*arguments, env_kwargs=WORLD, **options)["score"].tolist()


def test_a_killed_comparison_resumes_and_repeats_only_the_run_in_flight(tmp_path):
    settings = [f"--env-param={name}={value}" for name, value in WORLD.items()]
    command = [sys.executable, "-m", "fbgym", "compare", ENV, "--seeds=5", "--workers=1", *settings]
    command += [f"--agent={toys.__file__}:Logged", f"--param=folder={tmp_path}", "--param=free=2"]
    (tmp_path / "hold-2").touch()
    with subprocess.Popen(command, cwd=tmp_path) as first:
        wait_until(lambda: len(starts(tmp_path)) == 3)
        wait_until(lambda: len(list(tmp_path.glob("results/runs/*.npz"))) == 2)
        first.kill()
    wait_until(lambda: all(map(toys.is_gone, starts(tmp_path)[-1])))
    (tmp_path / "hold-2").unlink()
    subprocess.run(command, cwd=tmp_path, check=True)
    assert len(starts(tmp_path)) == 5 + 1
    expected = scores(toys.Logged, ENV, 5, {"folder": tmp_path})
    assert pd.read_csv(tmp_path / "results/runs.csv")["score"].tolist() == pytest.approx(expected)


def test_an_unchanged_run_is_served_and_any_other_seed_setting_or_task_is_played(tmp_path):
    def path(agent="linucb", params=None, env_id=ENV, seed=0, **changes):
        run = toys.run_of(agent, params, env_id, WORLD | changes, seed, store=tmp_path)
        return run.path, run.seconds

    paths = [path(), path(seed=1), path("greedy"), path(noise=0.2), path(world_seed=0)]
    paths += [path(env_id="SyntheticFactor-v0"), path(params={"alpha_user": 1})]
    assert len({file for file, _ in paths}) == len(paths)
    assert path() == paths[0]


def test_a_run_records_every_setting_that_took_effect(tmp_path):
    run = fbgym.read_run(toys.run_of("linucb", {"alpha_user": 1}, seed=4, store=tmp_path).path)
    assert (run.params, run.env_kwargs) == ({"alpha_user": 1}, WORLD)
    assert run.agent_settings.items() >= {"alpha_user": 1, "lambda_user": 0.3}.items()
    assert run.env_settings.items() >= (WORLD | {"world_seed": 4, "noise": 0.1}).items()


def test_the_digest_of_an_agents_code_ignores_line_ends(tmp_path):
    digests = set()
    for name, end in ("unix", "\n"), ("windows", "\r\n"):
        (tmp_path / f"{name}.py").write_text(toys.agent_text("1"), newline=end)
        digests.add(agent_code(f"{tmp_path / name}.py:Mine").digest)
    assert len(digests) == 1
    assert agent_code("factorucb").libraries["numpy"] == np.__version__
    assert agent_code("factorucb").digest != agent_code("factorucb-sparse").digest


def test_a_full_disk_or_a_damaged_file_costs_one_stored_run(tmp_path, monkeypatch, caplog):
    def fill_once(descriptor):
        monkeypatch.undo()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(store.os, "fsync", fill_once)
    expected = scores(Fixed, ENV, 3)
    assert scores(Fixed, ENV, 3, store=tmp_path) == expected
    assert "No space left" in caplog.text
    damaged, _ = tmp_path.iterdir()
    damaged.write_bytes(damaged.read_bytes()[:200])
    assert scores(Fixed, ENV, 3, store=tmp_path) == expected
    assert sorted(fbgym.read_run(path).score for path in tmp_path.iterdir()) == sorted(expected)


def test_a_run_stored_in_format_1_opens_whole():
    run = fbgym.read_run(Path(__file__).with_name("run-format-1.npz"))
    assert (run.agent, run.env_id, run.seed, run.params) == ("Fixed", ENV, 2, {"slot": 3})
    assert run.actions.tolist() == [3] * 300
    assert run.score == run.curve()[1][-1] == pytest.approx(scores(Fixed, ENV, [2], run.params)[0])


def test_a_stored_run_is_never_unpickled(tmp_path):
    header = np.frombuffer(json.dumps({"format": 1}).encode(), np.uint8)
    np.savez(tmp_path / "run.npz", header=header, actions=np.array([object()]))
    with pytest.raises(fbgym.DataError, match="allow_pickle=False"):
        fbgym.read_run(tmp_path / "run.npz")


def test_a_run_is_not_served_under_a_file_that_changed_while_it_ran(tmp_path):
    slot = tmp_path / "slot.txt"
    slot.write_text("1")
    for expected in (1, 2):
        mine = scores(toys.Overtaken, ENV, 1, {"path": slot}, store=tmp_path / "runs")
        assert mine == scores(Fixed, ENV, 1, {"slot": expected})


def test_unreadable_data_is_not_taken_for_a_damaged_run(tmp_path, caplog):
    (tmp_path / "clicks.csv").write_text("")
    arguments = {"interactions": tmp_path / "clicks.csv"}
    with pytest.raises(fbgym.DataError):
        fbgym.evaluate(Fixed, "Interactions-v0", 1, env_kwargs=arguments, store=tmp_path)
    assert "run again" not in caplog.text
