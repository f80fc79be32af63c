"""A stored run is served only to the experiment that made it."""

import importlib
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial, update_wrapper
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fbgym.execution.snapshot import Snapshot
from tests.execution.toys import ENV, WORLD, Fixed, agent_text, run_of

ROOT = str(Path(__file__).parents[2])
READ = "pathlib.Path({}).read_text()".format
NATIVE = "__import__('pyarrow').OSFile({}).read()".format  # no audit event tells of it
INNER = "fbgym.make_agent(setting, problem).slot"

# The agent's slot as an expression, the top of its file, its setting, and the file to put N in.
ON_DISK = {
    "a fixed path": (READ("'w.txt'"), "", None, "w.txt", "N"),
    "a path read on import": ("W", "W = " + READ("'w.txt'"), None, "w.txt", "N"),
    "a folder": (READ("setting, 'w'"), "", "model", "model/w", "N"),
    "a list": (READ("setting[0]"), "", ["model/w"], "model/w", "N"),
    "a dict, read by compiled code": (NATIVE("setting['a'][0]"), "", {"a": ["w"]}, "w", "N"),
    "a folder, read by compiled code": (NATIVE("setting + '/w'"), "", "model", "model/w", "N"),
    "a fixed path, read by compiled code": (NATIVE("'w.bin'"), "", None, "w.bin", "N"),
    "a computed path, read by compiled code": (
        "pyarrow.input_stream(f'w{1}').read()",
        "import pyarrow",
        None,
        "w1",
        "N",
    ),
    "a folder that the run also writes to": (
        "(open(setting + '/log.txt', 'a'), " + NATIVE("setting + '/w'") + ")[1]",
        "",
        "model",
        "model/w",
        "N",
    ),
    "a listing": ("len(os.listdir('m' + str(1)))", "", None, "m1/N", ""),
    "a file that appears": ("1 + os.path.exists('flag' + str(len('ab')))", "", None, "flagN", ""),
    "a helper": ("helper.W", "import helper", None, "helper.py", "W = N"),
    "a late import": ("importlib.import_module('a.b').W", "", None, "a/b.py", "W = N"),
    "a file run by its path": (
        "__import__('runpy').run_path('s' + '.py')['W']",
        "",
        None,
        "s.py",
        "W = N",
    ),
    "a wrapped agent": (INNER, "", "inner.py:Mine", "inner.py", agent_text("N")),
    "a wrapped module": (INNER, "", "inner:Mine", "inner.py", agent_text("N")),
}


def check_follows(change, run):
    """After each change the run is new, and it is served until the next."""
    for slot in (1, 2):
        change(slot)
        first, second = run(), run()
        assert set(first.actions) == {slot}
        assert (second.path, second.seconds) == (first.path, first.seconds)


@pytest.mark.parametrize("case", ON_DISK)
def test_a_change_on_disk_gives_a_new_run(project, case):
    slot, top, setting, name, text = ON_DISK[case]
    project({"mine.py": agent_text(slot, top)})

    def change(slot):
        project({name.replace("N", str(slot)): text.replace("(N)", f"({slot})")})
        if "(N)" not in text:
            project({name.replace("N", str(slot)): text.replace("N", str(slot))})

    check_follows(change, lambda: run_of("mine.py:Mine", {"setting": setting}, store="runs"))
    assert len(list(Path("runs").iterdir())) == 2


IN_MEMORY = {
    "a class attribute": ("self.COLUMN", "", lambda held, n: setattr(held.Mine, "COLUMN", n)),
    "a global": ("W", "", lambda held, n: setattr(held, "W", n)),
    "a global found by name": ("globals()['W']", "", lambda held, n: setattr(held, "W", n)),
    "an array": ("W[0]", "import numpy\nW = numpy.zeros(9)", lambda held, n: held.W.fill(n)),
    "a helper's global": ("knobs.W", "import knobs", lambda held, n: setattr(held.knobs, "W", n)),
    "a module imported late": (
        "importlib.import_module('knobs').W",
        "",
        lambda held, n: setattr(importlib.import_module("knobs"), "W", n),
    ),
    "a method": (
        "0",
        "",
        lambda held, n: setattr(held.Mine, "act", lambda self, obs: n),
    ),
    "a global in a query": (
        "len(pd.DataFrame({'k': range(5)}).query('k < @W'))",
        "import pandas as pd",
        lambda held, n: setattr(held, "W", n),
    ),
    "a global in a cached kernel": (
        "slot()",
        "from fbgym.jit import kernel\n@kernel\ndef slot():\n    return W",
        lambda held, n: setattr(held, "W", n),
    ),
    "a copy of the environment": (
        "dict(os.environ).get('FBGYM_TEST' + '_SLOT', 1)",
        "",
        lambda held, n: os.environ.update({"FBGYM_TEST_SLOT": "2"} if n == 2 else {}),
    ),
    "an environment variable": (
        "os.getenv('FBGYM_TEST' + '_SLOT', 1)",
        "",
        lambda held, n: os.environ.update({"FBGYM_TEST_SLOT": "2"} if n == 2 else {}),
    ),
}


@pytest.mark.parametrize("case", IN_MEMORY)
def test_a_change_in_memory_gives_a_new_run(project, monkeypatch, case):
    slot, top, change = IN_MEMORY[case]
    monkeypatch.setenv("FBGYM_TEST_SLOT", "so that it is restored")
    monkeypatch.delenv("FBGYM_TEST_SLOT")
    project({"held.py": agent_text(slot, top), "knobs.py": ""})
    held = importlib.import_module("held")
    check_follows(lambda n: change(held, n), lambda: run_of(held.Mine, store="runs"))


def test_a_function_in_a_setting_counts_by_its_code_and_what_it_holds(project):
    project({"mine.py": agent_text("setting()")})
    held = [0]
    for slot, function in enumerate([lambda: held[0], lambda: held[0] + 1, lambda: held[0]]):
        held[0] = 2 * (slot == 2)
        assert set(run_of("mine.py:Mine", {"setting": function}, store="runs").actions) == {slot}


def test_a_new_version_of_an_indirect_library_gives_a_new_run(project, monkeypatch):
    site = Path("site-packages")
    project({"mine.py": agent_text("importlib.import_module('direct').W")})
    project({"site-packages/direct.py": "from indirect import W"})
    monkeypatch.syspath_prepend(site.absolute())

    def install(version):
        for record in site.glob("*.dist-info"):
            record.rename(site / f"indirect-{version}.dist-info")
        project({f"site-packages/indirect-{version}.dist-info/RECORD": "indirect.py,,"})
        project({"site-packages/indirect.py": f"W = int('{version}')"})
        for name in ("direct", "indirect"):
            sys.modules.pop(name, None)

    for version in (1, 2):
        install(version)
        assert set(run_of("mine.py:Mine", store="runs").actions) == {version}


def test_an_edit_to_the_users_wrapper_gives_a_new_run(project):
    text = f"""
import gymnasium as gym
class Forced(gym.ActionWrapper):
    def action(self, action): return SLOT
gym.registry.pop("Mine-v0", None)
gym.register("Mine-v0", lambda: Forced(gym.make({ENV!r}, **{WORLD})))
"""
    for slot in (1, 2):
        project({"my_env.py": text.replace("SLOT", str(slot))})
        run = run_of(Fixed, env_id="my_env:Mine-v0", env_kwargs={}, store="runs")
        assert run.score == run_of(Fixed, {"slot": slot}).score


def test_an_edit_to_the_users_table_gives_a_new_run(project):
    rng = np.random.default_rng(0)
    for _ in range(2):
        table = pd.DataFrame(rng.integers(30, size=(200, 2)), columns=["user", "item"])
        table.to_csv("clicks.csv", index=False)
        task = {"env_id": "Interactions-v0", "env_kwargs": {"interactions": "clicks.csv"}}
        first, second = (run_of(Fixed, store="runs", **task) for _ in range(2))
        assert first.score == run_of(Fixed, **task).score
        assert first.seconds == second.seconds


def test_a_script_that_is_edited_while_it_runs_keeps_its_score_to_itself(project):
    ending = """
from tests.execution.toys import run_of
me = pathlib.Path(__file__)
me.write_text(me.read_text().replace("int(1)", "int(" + "2)"))
run = run_of(Mine, store="runs")
print(run.actions[0], run.seconds)
"""
    project({"script.py": agent_text("1", "NAMES = {'a', 'b', 'c'}\n") + ending})
    printed = [
        subprocess.check_output(
            [sys.executable, "script.py"], text=True, env=os.environ | {"PYTHONPATH": ROOT}
        ).split()
        for _ in range(3)
    ]
    assert [slot for slot, _ in printed] == ["1", "2", "2"]
    assert printed[1] == printed[2]


def test_an_agents_own_logs_do_not_stop_a_run_from_being_served(project):
    logs = "[open(name, 'a').write('x') for name in ('log.txt', setting + '/log')][0]"
    project({"mine.py": agent_text(logs), "logs/log": "", "log.txt": ""})
    for _ in range(2):
        run_of("mine.py:Mine", {"setting": "logs"}, store="runs")
    assert Path("log.txt").read_text() == "x"


@pytest.mark.parametrize(
    ("slot", "top", "reason"),
    [
        ("os.popen('cat w' + '.txt').read()", "", "starts another process"),
        ("next(W)", "W = (n for n in [int(open('w.txt').read())])", "state of a generator"),
    ],
)
def test_a_run_that_cannot_be_vouched_for_is_played_again(project, caplog, slot, top, reason):
    project({"mine.py": agent_text(slot, top)})
    for slot in (1, 2):
        project({"w.txt": str(slot)})
        assert set(run_of("mine.py:Mine", store="runs").actions) == {slot}
    assert reason in caplog.text


def test_a_changed_registration_gives_a_new_run(tmp_path):
    gym.register("Outer-v0", lambda: gym.make("Inner-v0"))
    for noise in (0.1, 0.5):
        gym.registry.pop("Inner-v0", None)
        gym.register(
            "Inner-v0", lambda noise: gym.make(ENV, **WORLD, noise=noise), kwargs={"noise": noise}
        )
        run = run_of(Fixed, env_id="Outer-v0", env_kwargs={}, store=tmp_path)
        assert run.env_settings["noise"] == noise


VALUES = st.recursive(
    st.none() | st.integers(2, 5) | st.text("ab", max_size=2) | st.binary(max_size=1),
    lambda inner: (
        st.lists(inner, max_size=3) | st.tuples(inner) | st.dictionaries(st.text("a"), inner)
    ),
    max_leaves=5,
)


@given(VALUES, VALUES)
def test_two_values_have_one_digest_only_if_they_are_written_alike(one, other):
    assert (Snapshot(one).digest == Snapshot(other).digest) == (repr(one) == repr(other))
    assert Snapshot(one).digest == Snapshot(eval(repr(one))).digest


def test_a_checkpoint_that_appears_gives_a_new_run(project):
    slot = f"{READ('setting')} if os.path.exists(setting) else open(setting, 'w').write('1')"
    project({"mine.py": agent_text(slot)})
    assert set(run_of("mine.py:Mine", {"setting": "saved"}, store="runs").actions) == {1}
    project({"saved": "2"})
    assert set(run_of("mine.py:Mine", {"setting": "saved"}, store="runs").actions) == {2}


def test_a_change_that_sqlite_holds_in_its_journal_gives_a_new_run(project):
    slot = "sqlite3.connect('w.db').execute('select max(w) from t').fetchone()[0]"
    project({"mine.py": agent_text(slot, "import sqlite3")})
    with closing(sqlite3.connect("w.db", isolation_level=None)) as database:
        database.executescript("pragma journal_mode=wal; create table t(w)")
        for slot in 1, 2:
            database.execute(f"insert into t values ({slot})")
            assert set(run_of("mine.py:Mine", store="runs").actions) == {slot}


def test_a_partial_that_bears_its_functions_name_counts_by_its_arguments():
    one, two = (update_wrapper(partial(agent_text, slot), agent_text) for slot in (1, 2))
    assert Snapshot(one).digest != Snapshot(two).digest


def test_a_method_called_eval_does_not_make_every_global_count(project):
    project({"held.py": agent_text("setting.eval() if setting else 1", "STARTED = 1")})
    held = importlib.import_module("held")
    before, held.STARTED = Snapshot(held.Mine).digest, 2
    assert Snapshot(held.Mine).digest == before


def test_a_helper_of_two_agents_is_loaded_again_for_both_after_an_edit(project):
    project(dict.fromkeys(["a.py", "b.py"], agent_text("helper.W", "import helper")))
    for slot, order in (1, "ab"), (2, "ba"):
        project({"helper.py": f"W = {slot}"})
        assert [run_of(f"{name}.py:Mine").actions[0] for name in order] == [slot, slot]
