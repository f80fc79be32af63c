"""A cluster plays what the caller holds, or says why it cannot. The workers are on loopback."""

import importlib
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import psutil
import pytest

import fbgym
from fbgym.execution import remote
from tests.execution import toys
from tests.execution.toys import ENV, WORLD, Fixed, agent_text, run_of, starts, wait_until

distributed = pytest.importorskip("distributed")
OPTIONS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(n_workers=1, **OPTIONS) as cluster:
        yield cluster


@pytest.fixture
def there(cluster):
    return {"scheduler": cluster.scheduler_address, "store": "runs"}


@pytest.fixture
def elsewhere(monkeypatch, tmp_path):
    """The worker is as on another machine: it has a working folder of its own, and none of ours."""
    folder, pack = tmp_path.with_name(f"{tmp_path.name}-worker"), remote.pack
    folder.mkdir()

    def packed(*arguments):
        bundle = pack(*arguments)
        path = [each for each in bundle.search_path if each != str(tmp_path)]
        return remote.replace(bundle, folder=folder, search_path=path)

    monkeypatch.setattr(remote, "pack", packed)
    return folder


def test_a_worker_gets_the_callers_code_state_variables_and_spec(
    project, there, elsewhere, monkeypatch
):
    slot = "self.COLUMN + importlib.import_module('parts.late').W + int(os.getenv('MY_' + NAME, 0))"
    project({"held.py": agent_text(slot, "NAME = 'SLOT'"), "parts/late.py": "W = 0"})
    held = importlib.import_module("held")
    gym.register("Inner-v0", lambda: gym.make(ENV, **WORLD))
    gym.register("Outer-v0", lambda: gym.Wrapper(gym.make("Inner-v0")))
    task = {"env_id": "Outer-v0", "env_kwargs": {}, "seed": 2}
    held.Mine.COLUMN = 2
    monkeypatch.setenv("MY_SLOT", "1")
    project({"parts/late.py": "W = 1"})
    run = run_of(held.Mine, **task, **there)
    assert run.score == run_of(Fixed, {"slot": 4}, seed=2).score
    assert run_of(held.Mine, **task, **there).seconds == run.seconds


def test_a_worker_keeps_no_old_module(project, there):
    for slot in (1, 2):
        project({"edited.py": agent_text(str(slot))})
        assert set(run_of("edited:Mine", **there).actions) == {slot}


def test_a_worker_with_other_data_under_the_same_name_is_refused(project, there, elsewhere):
    rng = np.random.default_rng(0)
    for folder in (Path(), elsewhere):
        table = pd.DataFrame(rng.integers(30, size=(200, 2)), columns=["user", "item"])
        table.to_csv(folder / "data.csv", index=False)
    with pytest.raises(fbgym.RunError, match=r"the worker's file data\.csv differs"):
        fbgym.evaluate(Fixed, "Interactions-v0", 1, {}, {"interactions": "data.csv"}, **there)
    assert not Path("runs").exists()


def test_an_interrupt_ends_the_run_on_the_worker_and_a_lost_worker_is_made_up_for(project, cluster):
    Path("hold-0").touch()
    command = [sys.executable, "-m", "fbgym", "compare", ENV, "--env-param=horizon=50", "--seeds=2"]
    command += [f"--agent={toys.__file__}:Logged", "--param=folder=."]
    with subprocess.Popen(
        [*command, f"--scheduler={cluster.scheduler_address}"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as caller:
        wait_until(lambda: starts("."))
        caller.send_signal(signal.SIGINT)
    wait_until(lambda: toys.is_gone(starts(".")[0][0]))
    assert len(starts(".")) == 1

    params = {"folder": os.fspath(Path.cwd())}
    with ThreadPoolExecutor() as thread:
        running = thread.submit(run_of, toys.Logged, params, scheduler=cluster.scheduler_address)
        wait_until(lambda: running.done() or len(starts(".")) == 2)
        psutil.Process(next(iter(cluster.workers.values())).pid).kill()
        wait_until(lambda: running.done() or len(starts(".")) == 3)
        Path("hold-0").unlink()
        assert running.result().score == run_of(toys.Logged, params).score
    assert toys.is_gone(starts(".")[1][0])


def test_a_scheduler_with_no_workers_says_so(caplog):
    with (
        distributed.LocalCluster(n_workers=0, processes=False, protocol="tcp", **OPTIONS) as empty,
        ThreadPoolExecutor() as thread,
    ):
        running = thread.submit(run_of, Fixed, scheduler=empty.scheduler_address)
        wait_until(lambda: running.done() or "has no workers" in caplog.text)
        empty.scale(1)
        assert running.result().score == run_of(Fixed).score
