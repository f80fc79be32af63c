"""Runs that last."""

import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import fbgym
from fbgym.execution import store
from fbgym.execution.code import agent_code
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Job, Task
from tests.execution import toys
from tests.execution.toys import WORLD, Fixed, starts, wait_until

ENV = "SyntheticDiverse-v0"
AGENT = """
class Mine:
    def __init__(self, problem, rng):
        from my_parts.choice import SLOT
        self.slot = SLOT
    def act(self, obs): return self.slot
    def update(self, obs, action, reward): pass
"""


def write_agent(folder, slot):
    (folder / "my_parts").mkdir(exist_ok=True)
    (folder / "my_parts" / "choice.py").write_text("from .deep import SLOT")
    (folder / "my_parts" / "deep.py").write_text(f"SLOT = {slot}" + "\n" * slot)
    (folder / "mine.py").write_text(AGENT)
    return f"{folder / 'mine.py'}:Mine"


def scores(*arguments, **options):
    return fbgym.evaluate(*arguments, env_kwargs=WORLD, **options)["score"].tolist()


@pytest.fixture(autouse=True)
def _forget_added_paths(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


def test_a_killed_comparison_resumes_and_repeats_only_the_run_in_flight(tmp_path):
    settings = [f"--env-param={name}={value}" for name, value in WORLD.items()]
    command = [sys.executable, "-m", "fbgym", "compare", ENV, "--seeds=5", "--workers=1", *settings]
    command += [f"--agent={toys.__file__}:Logged", f"--param=folder={tmp_path}", "--param=free=2"]
    (tmp_path / "hold").touch()
    with subprocess.Popen(command, cwd=tmp_path) as first:
        wait_until(lambda: len(starts(tmp_path)) == 3)
        wait_until(lambda: len(list(tmp_path.glob("results/runs/*.npz"))) == 2)
        orphan = psutil.Process(starts(tmp_path)[-1][0])
        first.kill()
    wait_until(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)
    (tmp_path / "hold").unlink()
    subprocess.run(command, cwd=tmp_path, check=True)
    assert len(starts(tmp_path)) == 5 + 1
    expected = scores(toys.Logged, ENV, 5, {"folder": tmp_path})
    assert pd.read_csv(tmp_path / "results/runs.csv")["score"].tolist() == pytest.approx(expected)


def test_an_edit_to_a_file_that_the_agent_imports_is_never_served_stale(tmp_path):
    for slot in (1, 2):
        mine = scores(write_agent(tmp_path, slot), ENV, 1, store=tmp_path / "runs")
        assert mine == scores(Fixed, ENV, 1, {"slot": slot})


def test_a_worker_that_outlives_an_edit_runs_the_new_code(tmp_path):
    with Executor(store=tmp_path / "runs") as executor:
        for slot in (1, 3):
            [run] = executor.run(
                [Job(Task(ENV, WORLD), AgentConfig(write_agent(tmp_path, slot)), 0)]
            )
            assert set(run.actions) == {slot}


def test_the_key_covers_seed_parameters_arguments_and_the_files_that_they_name(tmp_path):
    def key(seed=0, code="a", params=None, env_id=ENV, **changes):
        job = Job(Task(env_id, WORLD | changes), AgentConfig(Fixed, params or {}), seed, code)
        return store.Store(tmp_path).path_of(job)

    weights = tmp_path / "weights.txt"
    keys = [key(), key(seed=1), key(code="b"), key(noise=0.2), key(world_seed=0)]
    keys += [key(env_id="SyntheticFactor-v0"), *(key(params={"w": np.eye(2) * n}) for n in (1, 2))]
    for text in "12":
        weights.write_text(text)
        keys.append(key(params={"path": str(weights)}))
    assert len(set(keys)) == len(keys)
    assert key() == keys[0]


def test_a_built_in_agents_code_includes_its_kernels_and_libraries():
    code = agent_code("factorucb")
    assert {"latent.py", "beliefs.py", "coupled.py"} <= {path.name for path in code.files}
    assert code.libraries["numpy"] == np.__version__
    assert code.digest != agent_code("factorucb-sparse").digest


def test_a_class_whose_edits_cannot_be_seen_is_not_stored(tmp_path):
    class Local(Fixed):
        pass

    with pytest.raises(fbgym.SettingError, match="top level of a file"):
        scores(Local, ENV, 1, store=tmp_path)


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


def test_a_cluster_runs_a_local_file_and_survives_the_loss_of_a_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    from concurrent.futures import ThreadPoolExecutor

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    params = {"folder": str(tmp_path), "free": 1}
    (tmp_path / "hold").touch()
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        ThreadPoolExecutor() as thread,
    ):
        there = {"scheduler": cluster.scheduler_address, "store": tmp_path / "runs"}
        running = thread.submit(scores, f"{toys.__file__}:Logged", ENV, 4, params, **there)
        wait_until(lambda: running.done() or len(starts(tmp_path)) == 3)
        assert len({parent for _, parent in starts(tmp_path)}) == 2
        psutil.Process(starts(tmp_path)[-1][1]).kill()
        (tmp_path / "hold").unlink()
        assert running.result() == scores(toys.Logged, ENV, 4, params)
        mine = scores(write_agent(tmp_path, 4), ENV, 1, **there)
        assert mine == scores(Fixed, ENV, 1, {"slot": 4})


def test_a_run_is_not_stored_under_a_file_that_changed_while_it_ran(tmp_path):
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
