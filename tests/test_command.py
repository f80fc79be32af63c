import json
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from matplotlib.image import imread

import fbgym
from fbgym.cli.settings import parse_agents, parse_sweep, parse_task
from fbgym.envs.catalog import CATALOG
from fbgym.registry import built_in_agents
from tests.execution import toys

WORLD = "SyntheticDiverse-v0 " + " ".join(f"--env-param {k}={v}" for k, v in toys.WORLD.items())
TOYS = shlex.quote(toys.__file__)


@pytest.fixture
def command(tmp_path):
    def run(words, encoding="utf-8"):
        arguments = [sys.executable, "-m", "fbgym", *shlex.split(words)]
        return subprocess.run(arguments, cwd=tmp_path, capture_output=True, encoding=encoding)

    return run


def test_compare_ranks_the_agents_keeps_what_finished_and_reports_what_failed(command, tmp_path):
    (tmp_path / "=[red]$x$.py").write_text(f"exec(open({toys.__file__!r}).read())")
    done = command(
        f"compare {WORLD} --agent linucb --agent '=[red]$x$.py:Fixed' --agent {TOYS}:Unlucky "
        "--param alpha_user=.5 --seeds 4 --out out"
    )
    assert done.returncode == 1
    assert "round 7: KeyError: 'lost'" in done.stderr
    assert done.stdout.index("linucb") < done.stdout.index("=[red]$x$.py:Fixed")
    assert "of 4 seeds" in done.stdout
    runs = pd.read_csv(tmp_path / "out/runs.csv").groupby("agent")
    expected = fbgym.evaluate("linucb", "SyntheticDiverse-v0", 4, {"alpha_user": 0.5}, toys.WORLD)
    assert runs.get_group("linucb")["score"].tolist() == pytest.approx(expected["score"].tolist())
    assert f"{expected['score'].mean():.2f}" in done.stdout
    assert len(runs.get_group("'=[red]$x$.py:Fixed")) == 4
    assert imread(tmp_path / "out/curves.png").std() > 0


def test_compare_sweeps_several_tasks_and_writes_a_papers_files_under_windows_encoding(
    command, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    shutil.copy(toys.__file__, tmp_path / "名.py")
    done = command(
        f"compare SyntheticFactor-v0 {WORLD} --agent random --agent 名.py:Fixed --seeds 2 "
        "--sweep Fixed.slot=0,1",
        encoding="cp1252",
    )
    assert (done.returncode, "±" in done.stdout) == (0, True), done.stderr
    runs = pd.read_csv(tmp_path / "results/runs.csv")
    assert runs.groupby("Fixed.slot").size().to_dict() == {0: 4, 1: 4}
    assert json.loads(runs["env_settings"][0]).keys() > {*toys.WORLD, "noise"}
    for name in "table.tex", "table.md", "aggregate.csv", "curves.pdf", "speed.pdf", "sweep.pdf":
        assert (tmp_path / "results" / name).stat().st_size


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (
            f"compare {WORLD} --agent random --agent 'linucb lambda_user=0'",
            "linucb lambda_user=0: ",
        ),
        (f"compare {WORLD} --agent linucb --param latent_dim=3", "Unknown parameter"),
        ("compare LastFM-v0 --agent random --env-param data_dir=nowhere", "does not exist"),
        ("data lastfn", "Did you mean 'lastfm'"),
    ],
)
def test_wrong_settings_end_in_one_message_before_any_work(command, tmp_path, words, cause):
    done = command(words)
    assert done.returncode == 2
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_more_specific_setting_wins():
    agents = ["linucb", "linucb alpha_user=3", "factorucb", "random"]
    params = ["factorucb.alpha_user=theory", "alpha_user=2", "latent_dim=4"]
    assert [config.params for config in parse_agents(agents, params)] == [
        {"alpha_user": 2},
        {"alpha_user": 3},
        {"alpha_user": "theory", "latent_dim": 4},
        {},
    ]


def test_a_setting_finds_an_agent_by_its_class_unless_two_have_that_name():
    agents = ["tests.execution.toys:Fixed", "random"]
    assert [each.params for each in parse_agents(agents, ["Fixed.slot=2"])] == [{"slot": 2}, {}]
    with pytest.raises(fbgym.SettingError, match="Give the name in full"):
        parse_agents([*agents, f"{toys.__file__}:Fixed"], ["Fixed.slot=2"])


def test_an_agent_that_takes_any_name_does_not_hide_a_mistyped_one():
    agents = ["linucb", "tests.results.test_compare:Open", "tests.results.test_compare:Heir"]
    with pytest.raises(fbgym.SettingError, match="Did you mean 'alpha_user'"):
        parse_agents(agents, ["alpha_usr=5"])
    configs = parse_agents(agents, ["alpha_user=5", "prior=2", "Open.slot=1"])
    assert [list(each.params) for each in configs] == [
        ["alpha_user"],
        ["alpha_user", "prior", "slot"],
        ["prior"],
    ]


@pytest.mark.parametrize("text", ["a=.5,2,x", "a = 0.5, 2, x,", 'a=[0.5, 2, "x"]', "a=[.5,2,x]"])
def test_a_sweep_is_read_as_people_type_it(text):
    assert parse_sweep([text]) == {"a": [0.5, 2, "x"]}


def test_a_data_folder_that_is_named_like_a_number_keeps_its_name():
    task = parse_task("LastFM-v0", ["data_dir=2024.10", "horizon=2024"])
    assert task.env_kwargs == {"data_dir": "2024.10", "horizon": 2024}


def test_list_shows_every_environment_and_agent(command):
    first_words = {line.split()[0] for line in command("list").stdout.splitlines() if line}
    assert first_words >= {*CATALOG, *built_in_agents()}


def test_data_shows_where_a_data_set_is(command, lastfm_folder):
    assert f"Found in {lastfm_folder}" in command("data lastfm").stdout


def test_tune_writes_the_settings_with_their_budget(command, tmp_path):
    done = command(f"tune {WORLD} --agent item-ucb --trials 3 --workers 1")
    stored = json.loads((tmp_path / "results/tuned.json").read_text())
    record = stored["tasks"]["SyntheticDiverse-v0"]["item-ucb"]
    assert (record["trials"], record["seed"]) == (3, 1000)
    assert f"alpha={record['params']['alpha']}" in done.stdout
