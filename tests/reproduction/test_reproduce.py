import re
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from benchmarks.r6a import simulate_day
from benchmarks.studies.reproduction import END, PAGE, START, update_page
from fbgym import SettingError
from fbgym.cli.app import app
from fbgym.cli.settings import parse_agents
from fbgym.execution.jobs import AgentConfig
from fbgym.experiments import tuned
from fbgym.experiments.budgets import shipped_choice, with_choice
from fbgym.reproduction import plan
from fbgym.reproduction.panels import EVERYTHING, chosen_figures, experiments_of
from fbgym.reproduction.report import WHOLE
from tests.in_process import play_in_process

MINE = """
class First:
    def __init__(self, problem, rng, fails=False):
        self.fails = fails

    def act(self, obs):
        return 1 // (not self.fails) - 1

    def update(self, obs, action, reward):
        pass
"""


@pytest.fixture(autouse=True)
def played(monkeypatch, tmp_path):
    """Tiny sizes, made-up tunings, no data and no download. Gives the jobs that are played."""
    sizes = {
        name: (env_id, n_seeds, 4000 if name.startswith("yahoo") else 120)
        for name, (env_id, n_seeds, _) in plan.SIZES.items()
    }
    tunings = {agent: {"params": {}} for agent in (*plan.AGENTS, "linucb")}
    tunings |= {agent: {"params": {"alpha_user": 0.07}} for agent in ("factorucb", "linucb")}
    tunings = {agent: own | {"runs": 30, "seed": 1000} for agent, own in tunings.items()}
    tasks = {tuned.tuning_task(env_id): tunings for env_id, *_ in sizes.values()}

    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(plan, "SIZES", sizes)
    monkeypatch.setattr(plan, "QUICK_SEEDS", 2)
    monkeypatch.setattr(tuned, "_tasks", lambda: tasks)
    monkeypatch.setattr("pooch.retrieve", offline)
    monkeypatch.delenv("FBGYM_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(MINE)
    return play_in_process(monkeypatch)


@pytest.fixture
def reproduce(tmp_path):
    def reproduce(figures, *words, status=0):
        asked = [word for figure in figures.split() for word in ("--figure", figure)]
        command = ["reproduce", "--quick", "--workers", "1", "--out", ".", *asked, *words]
        assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == status
        return (tmp_path / "report.md").read_text("utf-8")

    return reproduce


def test_one_figure_is_made_alone_and_a_second_time_runs_only_what_is_missing(
    reproduce, played, tmp_path
):
    report = reproduce("1a")
    assert sorted(path.name for path in tmp_path.glob("figure*")) == [
        f"figure-1a.{kind}" for kind in ("csv", "pdf", "png")
    ]
    assert "quick reproduction" in report
    assert "| holds |" not in report
    scores, curves = pd.read_csv("scores.csv"), pd.read_csv("figure-1a.csv")
    ends = curves.groupby("agent")["mean"].last()
    assert ends.to_dict() == pytest.approx(scores.groupby("agent")["score"].mean().to_dict())
    assert len(played) == 14

    next((tmp_path / "runs").iterdir()).unlink()
    assert reproduce("1a") == report
    assert len(played) == 15


def test_figures_share_the_runs_that_they_have_in_common(reproduce, played, monkeypatch):
    monkeypatch.setattr(plan, "QUICK_SEEDS", 1)
    reproduce("1b 1c")
    assert len(played) == 8 + 8 + 22 - 1
    dimensions, widths = pd.read_csv("figure-1b.csv"), pd.read_csv("figure-1c.csv")
    true_dimension = dimensions.query("agent == 'factorucb' and x == 5")["mean"]
    assert (
        widths.query("agent == 'factorucb' and x == 'tuned'")["mean"].item()
        == true_dimension.iloc[0]
    )
    assert true_dimension.nunique() == 2


def test_an_added_agent_joins_and_one_that_fails_costs_only_itself(reproduce):
    agents = "--agent", "mine.py:First", "--agent", "mine.py:First fails=true"
    report = reproduce("1a", *agents, status=1)
    assert set(pd.read_csv("figure-1a.csv")["agent"]) == {*plan.AGENTS, "mine.py:First"}
    assert re.search("Left out of SyntheticFactor-v0: .*fails=true.*ZeroDivisionError", report)


def test_missing_lastfm_is_left_out_with_the_reason(reproduce, tmp_path):
    report = reproduce("2b 3d ranking")
    assert "Left out: Could not download HetRec 2011 Last.fm" in report
    assert set(pd.read_csv("claims.csv")["verdict"]) == {"not testable without the data"}
    assert set(pd.read_csv("ranking.csv")["env"]) == {"SyntheticFactor-v0", "SyntheticDiverse-v0"}
    assert not list(tmp_path.glob("figure*"))


def test_the_per_item_and_per_user_panels_are_made_from_the_runs(reproduce, monkeypatch):
    for name in ("lastfm", "lastfm-cold", "lastfm-warm"):  # a stand-in that needs no data
        monkeypatch.setitem(plan.SIZES, name, ("SyntheticFactorClick-v0", 2, 120))
    reproduce("3c 3d", "--untuned", "--agent", "mine.py:First")
    assert pd.read_csv("figure-3c.csv").groupby("agent").size().tolist() == [5] * 8
    improved = pd.read_csv("figure-3d.csv")
    assert set(improved["agent"]) == {"factorucb", "factorucb-no-graph", "colin", "mine.py:First"}
    assert improved["x"].unique().tolist() == ["1%", "2%", "3%", "5%", "10%"]


def test_the_simulated_log_is_named_in_the_title_and_tests_no_claim(reproduce, monkeypatch):
    monkeypatch.setattr(plan, "QUICK_SEEDS", 1)
    assert "## Figure 2a: Click rate on a simulated log (not Yahoo's data)" in reproduce("2a")
    assert set(pd.read_csv("claims.csv")["verdict"]) == {"not testable without the data"}


def test_files_of_yahoos_are_replayed_once_from_the_second_day(
    reproduce, played, monkeypatch, tmp_path
):
    for day in (1, 2, 3):
        simulate_day(day, 4000).write(tmp_path / "data", level=1)
    monkeypatch.setenv("FBGYM_DATA", str(tmp_path / "data"))
    assert plan.make_plan(["yahoo"]).experiments["yahoo"].task.env_kwargs == {"days": [2, 3]}
    report = reproduce("2c 3a")
    assert "Precision by popularity on Yahoo, day 2" in report
    assert "settings tuned on the simulated log" in report
    assert {(job.task.env_id, job.seed) for job in played} == {
        (f"YahooReplay{start}-v0", 0) for start in ("", "Cold", "Warm")
    }


def test_full_size_jobs_are_those_of_compare(monkeypatch):
    monkeypatch.setattr(plan, "locate", lambda dataset: None)
    whole = plan.make_plan(experiments_of(EVERYTHING), [AgentConfig("linucb")])
    assert set(whole.experiments) == set(plan.SIZES)
    for name, experiment in whole.experiments.items():
        labels = [config.label for config in experiment.configs]
        expected = [
            with_choice(config, shipped_choice(config, experiment.task.env_id))
            for config in parse_agents(labels)
        ]
        assert experiment.configs == expected
        assert experiment.task.env_kwargs == ({"hidden": "bottom"} if name == "bottom" else {})


def test_missing_tunings_are_an_error_unless_defaults_are_asked_for(reproduce, monkeypatch):
    monkeypatch.setattr(tuned, "_tasks", dict)
    with pytest.raises(SettingError, match="--untuned"):
        reproduce("1a")
    assert not plan.make_plan(["simulator"], tuned=False).tuned


def test_a_report_of_someone_elses_is_not_overwritten(reproduce, played, tmp_path):
    (tmp_path / "report.md").write_text("My thesis")
    with pytest.raises(SettingError, match="would overwrite"):
        reproduce("1a")
    assert not played


def test_figures_are_named_as_the_paper_names_them():
    assert chosen_figures(["3(d)", "1", "2 B"]) == ["1a", "1b", "1c", "2b", "3d"]
    with pytest.raises(SettingError, match="Unknown figure '4a'"):
        chosen_figures(["4a"])


def test_the_page_takes_only_a_whole_report_and_keeps_its_own_words(reproduce, tmp_path):
    page = shutil.copy(PAGE, tmp_path / "page.md")
    before, report = page.read_text("utf-8"), reproduce("1a")
    with pytest.raises(SystemExit, match="quick"):
        update_page(tmp_path, page)
    (tmp_path / "report.md").write_text(WHOLE + report[report.index("\n") :], "utf-8")
    update_page(tmp_path, page)
    after = page.read_text("utf-8")
    assert after.startswith(before.partition(START)[0])
    assert after.endswith(before.partition(END)[2])
    links = re.findall(r"\]\((.*?)\)", after.partition(START)[2].partition(END)[0])
    assert links == ["figures/reproduction/figure-1a.png"]
    assert (tmp_path / links[0]).stat().st_size < 60_000
