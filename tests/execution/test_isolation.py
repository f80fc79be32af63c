"""No run can touch another, and each has the very agent and environment that the caller holds."""

import importlib
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import ClassVar

import gymnasium as gym
import numpy as np
import pytest
import scipy.linalg
from gymnasium.envs.registration import WrapperSpec

import fbgym
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Job, Task
from tests.execution import toys
from tests.execution.toys import ENV, WORLD, Fixed, agent_text, run_of

ONE_WORLD = WORLD | {"world_seed": 0}
LIKED = Counter()


class Remembers(Fixed):
    """Its tables are in its class body and in its module."""

    liked: ClassVar = Counter()

    def act(self, obs):
        return np.argmax([self.liked[item] + LIKED[item] for item in obs["items"].tolist()])

    def update(self, obs, action, reward):
        self.liked[obs["items"][action]] += reward
        LIKED[obs["items"][action]] += reward


class DrawsGlobally(Fixed):
    def act(self, obs):
        return (np.random.randint(5) + random.randrange(5)) % 5  # noqa: NPY002


class Overwrites(Fixed):
    def __init__(self, problem, rng):
        scipy.linalg.inv(problem.influence.T, overwrite_a=True)
        self.slot = 0


class Counts(gym.ActionWrapper):
    """Its counter outlives `reset`."""

    steps = 0

    def action(self, action):
        self.steps += 1
        return self.steps // 350 % 5


def scores(*arguments, **options):
    return fbgym.evaluate(*arguments, **options)["score"].tolist()


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("agent", [Remembers, DrawsGlobally, Fixed])
def test_a_seed_scores_among_others_what_it_scores_alone(agent, workers):
    gym.register("Counting-v0", lambda **given: Counts(gym.make(ENV, **given)))
    env_id = "Counting-v0" if agent is Fixed else ENV
    together = scores(agent, env_id, 3, env_kwargs=ONE_WORLD, workers=workers)
    assert together == [scores(agent, env_id, [seed], env_kwargs=ONE_WORLD)[0] for seed in range(3)]
    assert not LIKED


def test_an_agent_that_overwrites_the_graph_spoils_it_for_no_other():
    task = Task("SyntheticFactor-v0", ONE_WORLD | {"n_users": 6})
    jobs = [Job(task, AgentConfig(agent), 0) for agent in ("colin", Overwrites, "colin")]
    before, _, after = Executor().run(jobs)
    assert before.score == after.score
    problem = task.make(0).unwrapped.problem
    fbgym.make_agent(Overwrites, problem)
    np.testing.assert_allclose(problem.influence.sum(axis=0), 1)


@pytest.mark.parametrize("how", ["forked", "stored", "spawned"])
def test_a_run_gets_the_class_as_the_caller_holds_it(project, request, how):
    if how == "spawned":
        request.getfixturevalue("no_forks")
    late = "importlib.import_module('kno' + 'bs').LATE"
    top = "import threading\nLOCK, SHIFT = threading.Lock(), 0"
    project({"held.py": agent_text(f"LOCK.locked() + self.COLUMN + SHIFT + {late}", top)})
    project({"knobs.py": "LATE = 0"})
    held, knobs = importlib.import_module("held"), importlib.import_module("knobs")
    held.Mine.COLUMN, held.SHIFT, knobs.LATE = 2, 1, 1
    assert set(run_of(held.Mine, store="runs" if how == "stored" else None).actions) == {4}


def test_without_forks_each_run_has_an_interpreter_of_its_own(project, no_forks):
    project(
        {"jax.py": "", "mine.py": agent_text("next(COUNT)", "import jax\nCOUNT = iter([1, 2])")}
    )
    task, config = Task(ENV, ONE_WORLD), AgentConfig("mine.py:Mine")
    runs = Executor(time_limit=60).run([Job(task, config, seed) for seed in range(2)])
    assert [run.actions[0] for run in runs] == [1, 1]


def own_default(world_seed=0, **given):
    return gym.make(ENV, world_seed=world_seed, **given)


WRAPPED = {
    "by a function": {"entry_point": lambda **given: gym.Wrapper(gym.make(ENV, **given))},
    "with a default of its own": {"entry_point": own_default},
    "by its spec": {
        "entry_point": gym.spec(ENV).entry_point,
        "kwargs": gym.spec(ENV).kwargs,
        "additional_wrappers": (
            WrapperSpec("Stats", "gymnasium.wrappers:RecordEpisodeStatistics", {}),
        ),
    },
}


@pytest.mark.parametrize("how", WRAPPED)
def test_each_seed_has_its_own_world_through_a_wrapper_unless_one_is_registered(how):
    gym.register("Wrapped-v0", **WRAPPED[how])
    fixed = WRAPPED[how] | {"kwargs": WRAPPED[how].get("kwargs", {}) | {"world_seed": 7}}
    gym.register("Pinned-v0", **fixed)
    for env_id, given in ("Wrapped-v0", {}), ("Pinned-v0", {"world_seed": 7}):
        table = fbgym.evaluate(Fixed, env_id, 3, env_kwargs=WORLD, workers=2)
        assert table["score"].tolist() == scores(Fixed, ENV, 3, env_kwargs=WORLD | given)
        worlds = [settings["world_seed"] for settings in table["env_settings"]]
        assert worlds == ([7] * 3 if given else [0, 1, 2])


def test_an_id_that_names_its_module_follows_the_seed(project):
    text = f"import gymnasium as gym\ngym.register('Mine-v0', lambda: gym.make({ENV!r}, **{WORLD}))"
    project({"my_worlds.py": text})
    assert scores(Fixed, "my_worlds:Mine-v0", 3) == scores(Fixed, ENV, 3, env_kwargs=WORLD)


@pytest.mark.parametrize(
    ("then", "cause"), [("hangs", "time limit of 2 s"), ("dies", "exit status 3"), ("ends", None)]
)
def test_an_agents_pool_ends_with_its_run(tmp_path, then, cause):
    config = AgentConfig(toys.OwnsAPool, {"folder": tmp_path, "then": then})
    limit = 2 if then == "hangs" else None
    [outcome] = Executor(time_limit=limit).run([Job(Task(ENV, WORLD), config, 0)])
    assert cause in outcome.cause if cause else outcome.steps == WORLD["horizon"]
    toys.wait_until(lambda: toys.is_gone(int((tmp_path / "child").read_text())))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: time.sleep(600), "passed the time limit of 2 s"),
        (lambda: os._exit(5), "died with exit status 5"),
        (lambda: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_a_world_that_cannot_be_made_costs_only_its_seed(fault, cause):
    def make(world_seed=0):
        return fault() if world_seed == 1 else gym.make(ENV, **WORLD, world_seed=world_seed)

    gym.register("Fragile-v0", make)
    with pytest.raises(fbgym.RunError, match=f"seed 1: making the environment {cause}") as caught:
        fbgym.evaluate(Fixed, "Fragile-v0", 3, time_limit=2)
    assert caught.value.table["seed"].tolist() == [0, 2]


def test_a_file_that_exits_on_import_is_refused_by_name(project):
    project({"script.py": agent_text("0", "import sys\nsys.exit(0)")})
    with pytest.raises(fbgym.SettingError, match=r"script\.py: it exits while it is imported"):
        run_of("script.py:Mine")


def test_imports_and_compilation_are_off_the_clock(project):
    """The run's clock is replaced by one that only a slow import and a slow compilation move."""
    clock = "import time\nNOW = [0.0]\ntime.perf_counter = lambda: NOW[0]"
    slow = """
import numba
from numba.core import compiler_lock
from fake_clock import NOW
NOW[0] += 100
def work():
    with compiler_lock.global_compiler_lock:
        NOW[0] += 100
    NOW[0] += 1
    return 0
"""
    project({"fake_clock.py": clock, "slow.py": slow})
    project({"mine.py": agent_text("importlib.import_module('slow').work()")})

    def make():
        importlib.import_module("fake_clock")
        return gym.make(ENV, **WORLD)

    gym.register("Clocked-v0", make)
    assert run_of("mine.py:Mine", env_id="Clocked-v0", env_kwargs={}).seconds == 1


def first_slots(*agents):
    task = Task(ENV, WORLD)
    runs = Executor().run([Job(task, AgentConfig(agent), 0) for agent in agents])
    return [run.actions[0] for run in runs]


@pytest.mark.parametrize("forks", [True, False])
def test_importing_one_agent_does_not_change_another(project, request, forks):
    if not forks:
        request.getfixturevalue("no_forks")
    project({"base.py": "W = 1", "plain.py": agent_text("base.W", "import base")})
    project({"variant.py": agent_text("base.W", "import base\nbase.W = 2")})
    assert first_slots("variant.py:Mine", "plain.py:Mine") == [2, 1]


def test_two_versions_of_a_project_each_get_their_own_modules(project):
    for version in 1, 2:
        text = agent_text("lib.W + importlib.import_module('late').W", "import lib")
        project({f"v{version}/agent.py": text})
        project({f"v{version}/{name}.py": f"W = {version}" for name in ("lib/__init__", "late")})
    assert first_slots("v1/agent.py:Mine", "v2/agent.py:Mine") == [2, 4]


def test_a_file_that_patches_a_built_in_agent_is_refused(project, monkeypatch):
    from fbgym_agents import Random

    monkeypatch.setattr(Random, "act", Random.act)
    project({"mine.py": "from fbgym_agents import Random\nRandom.act = lambda *_: 0"})
    with pytest.raises(fbgym.SettingError, match="Override it in a subclass"):
        run_of("mine.py:Random")


def test_runs_have_their_own_place_in_the_callers_files_and_their_writes_are_kept(project):
    project({"slots": "123"})
    with open("slots", "rb", buffering=0) as slots, open("trace", "w") as trace:  # noqa: PTH123

        class Reader(Fixed):
            def __init__(self, problem, rng):
                self.slot = int(slots.read(1))
                trace.write("read ")

        trace.write("start ")
        assert first_slots(Reader, Reader) == [1, 1]
    assert Path("trace").read_text() == "start read read "


def test_a_thread_pool_that_the_caller_has_used_works_in_a_run():
    with ThreadPoolExecutor(1) as pool:

        class Pooled(Fixed):
            def __init__(self, problem, rng):
                self.slot = pool.submit(int, "2").result()

        assert Pooled(None, None).slot == run_of(Pooled, time_limit=60).actions[0] == 2


def test_a_world_that_a_partial_fixes_is_kept_and_noted():
    def make(world_seed=0, **arguments):
        return gym.make(ENV, world_seed=world_seed, **arguments)

    gym.register("Seven-v0", partial(make, world_seed=7))
    run = run_of(Fixed, env_id="Seven-v0", seed=1)
    assert run.env_settings["world_seed"] == 7
    assert "Every seed plays world 7" in run.notes[-1]
