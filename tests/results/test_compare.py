import functools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbgym
from fbgym.experiments import tuned
from fbgym.experiments.design import env_ids
from fbgym.experiments.tune import budget
from tests.execution.toys import WORLD, Fixed, Unlucky
from tests.in_process import in_process  # noqa: F401

pytestmark = pytest.mark.usefixtures("in_process")

TASK, OTHER = "SyntheticDiverse-v0", "SyntheticFactor-v0"
compare = functools.partial(fbgym.compare, env_kwargs=WORLD, workers=1, progress=False)


class Greedy:
    search_space = {"prior": fbgym.Range(0.01, 1.0, log=True)}  # noqa: RUF012

    def __init__(self, problem, rng, prior=0.5):
        self.totals, self.picks = np.full(problem.n_items, prior), np.ones(problem.n_items)

    def act(self, obs):
        return (self.totals / self.picks)[obs["items"]].argmax()

    def update(self, obs, action, reward):
        self.totals[obs["items"][action]] += reward
        self.picks[obs["items"][action]] += 1


class Broken(Greedy):
    def act(self, obs):
        raise KeyError("lost")


class Open:
    act, update = Fixed.act, Fixed.update

    def __init__(self, problem, rng, **anything):
        self.slot = anything.get("slot", 0)


class Heir(Greedy):
    def __init__(self, problem, rng, **inherited):
        super().__init__(problem, rng, **inherited)


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("runs/*")}


def test_a_sweep_gives_the_scores_of_evaluate_resumes_and_reopens(tmp_path):
    agents = {"Ours": Greedy, "First": (Fixed, {"slot": 1})}
    sweep = {"env.noise": [0.1, 0.5], "Ours.prior": np.array([0.1, 0.9])}
    results = compare(agents, [TASK, OTHER], 2, sweep=sweep, store=tmp_path)
    assert list(results.table().index) == ["Ours prior=0.1", "Ours prior=0.9", "First"]
    assert list(results.table())[:2] == [f"{TASK} noise=0.1", f"{TASK} noise=0.5"]
    runs = results.runs
    assert (len(runs), list(runs)[-2:]) == (24, ["env.noise", "Ours.prior"])
    own = runs[(runs["env"] == OTHER) & (runs["env.noise"] == 0.5) & (runs["Ours.prior"] == 0.9)]
    alone = fbgym.evaluate(Greedy, OTHER, 2, {"prior": 0.9}, WORLD | {"noise": 0.5})
    assert own["score"].tolist() == alone["score"].tolist()
    assert own["env_settings"].iloc[0].items() >= (WORLD | {"noise": 0.5}).items()

    before = stamps(tmp_path)
    again = compare(agents, [TASK, OTHER], 2, sweep=sweep, store=tmp_path)
    assert (len(before), stamps(tmp_path)) == (24, before)
    for other in again, fbgym.load_results(tmp_path):
        pd.testing.assert_frame_equal(other.runs, runs)
        assert other.to_latex() == results.to_latex()
    stored = fbgym.load_results(tmp_path / "runs")
    assert sorted(stored.scores()["mean"]) == sorted(results.scores()["mean"])


def test_a_sweep_leaves_an_ablation_alone_and_has_short_labels():
    agents = {"Ours": Greedy, "No prior": (Greedy, {"prior": 0})}
    results = compare(agents, TASK, 1, sweep={"prior": [1 / 3, 0.33334]})
    assert results.agents == ["Ours prior=0.33333", "Ours prior=0.33334", "No prior"]
    joined = results.runs.merge(
        results.scores(), left_on=["task", "row"], right_on=["task", "agent"]
    )
    assert joined["score"].tolist() == joined["mean"].tolist()
    assert [params["prior"] for params in joined["params"]] == [1 / 3, 0.33334, 0]


def test_a_failed_run_is_a_gap_everywhere(tmp_path, caplog):
    agents = {"Flaky": Unlucky, "Broken": Broken, "Ours": Greedy, "First": Fixed}
    compare(agents, [TASK, OTHER], 4, store=tmp_path)
    results = fbgym.load_results(tmp_path)
    assert "gaps in the results" in caplog.text
    assert len(results.runs) + len(results.failures) == 32
    assert results.table().loc["Flaky", TASK].endswith("of 4 seeds)")
    assert results.table().loc["Broken", TASK] == "failed"
    means = results.scores().groupby("agent")["mean"].count().to_dict()
    assert means == {"Flaky": 0, "Broken": 0, "Ours": 2, "First": 2}
    assert results.aggregate()["iqm"].dropna().index.tolist() == ["Ours", "First"]
    assert [line.get_label() for line in results.plot_curves(TASK).axes[0].lines] == [
        "Ours",
        "First",
    ]
    with pytest.raises(fbgym.SettingError, match="lacks runs"):
        results.probability_of_improvement("Flaky", "Ours")


def test_results_of_nothing_but_failures_still_show_and_save(tmp_path):
    results = compare(Broken, TASK, 2)
    results.save(tmp_path)
    assert "failed" in str(fbgym.load_results(tmp_path))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"sweep": {"env.nois": [1]}}, "Did you mean 'noise'"),
        ({"sweep": {"env.noise": [0.1, -1]}}, "noise must be"),
        ({"sweep": {"Ours.prio": [1]}}, "Did you mean 'prior'"),
        ({"sweep": {"Our.prior": [1]}}, "Did you mean 'Ours'"),
        ({"sweep": {"Open.slt": [1]}}, "among that agent's own settings"),
        ({"sweep": {"Heir.prio": [1]}}, "Did you mean 'prior'"),
        ({"sweep": {"noise": [1]}}, "Unknown parameter"),
        ({"sweep": {"Ours.prior": 0.1}}, "needs a list"),
        ({"sweep": {"Ours.prior": []}}, "has no values"),
        ({"sweep": {"Ours.prior": [1, 1]}}, "named twice"),
        ({"sweep": {"prior": range(2000), "env.noise": range(2000)}}, "at most 1,000,000"),
        ({"seeds": [42, 1001]}, "tuned on seed 1001"),
        ({"take": "nowhere"}, "no folder of leaderboards"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs_or_is_tuned(arguments, cause, tmp_path):
    agents = {"Ours": Greedy, "Open": Open, "Heir": Heir}
    with pytest.raises(fbgym.SettingError, match=cause):
        compare(agents, TASK, tuned=True, store=tmp_path, **arguments)
    assert not list(tmp_path.iterdir())


def test_tuned_gives_everyone_one_budget_and_tunes_only_once(tmp_path, monkeypatch):
    record = {"params": {"alpha": 0.25}, "runs": budget(), "seed": 1000}
    monkeypatch.setattr(tuned, "_tasks", lambda: {TASK: {"item-ucb": record}})
    agents = {"Ours": Greedy, "Rival": "item-ucb", "First": (Fixed, {"slot": 1})}
    results = compare(agents, TASK, 2, tuned=True, store=tmp_path)
    before = stamps(tmp_path)
    found = fbgym.tune(Greedy, TASK, env_kwargs=WORLD, store=tmp_path / "runs", workers=1)
    assert stamps(tmp_path) == before
    params = results.runs.groupby("agent")["params"].first()
    assert (params["Ours"], params["Rival"]) == (found.params, {"alpha": 0.25})
    notes = " ".join(results.notes)
    assert "Ours: 30 (tuned here, on other seeds). Rival: 30 (shipped settings)" in notes
    assert "First: 0 (not tuned" in notes
    assert "not for your n_users" in notes


def test_an_agent_that_cannot_be_tuned_costs_only_its_own_runs():
    results = compare([Broken, Fixed], TASK, 2, tuned=True)
    assert (len(results.runs), len(results.failures)) == (2, 2)
    assert "Broken: tuning failed" in " ".join(results.notes)


def test_core_names_the_suite():
    assert env_ids(["Core", TASK]) == fbgym.envs.catalog.suites()["core"]


def test_a_class_from_a_notebooks_cell_runs_and_its_results_open_without_it(tmp_path):
    cell = f"""
import fbgym
class Mine:
    def __init__(self, problem, rng): pass
    def act(self, obs): return 1
    def update(self, obs, action, reward): pass
fbgym.compare(Mine, {TASK!r}, 2, env_kwargs={WORLD}, store="results")
"""
    done = subprocess.run(
        [sys.executable, "-c", cell], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, "2/2 [" in done.stderr) == (0, True), done.stderr
    expected = fbgym.evaluate(Fixed, TASK, 2, {"slot": 1}, WORLD)["score"].tolist()
    assert fbgym.load_results(tmp_path / "results").runs["score"].tolist() == expected


def test_a_folder_of_format_1_opens_whole_with_unlike_runs_apart():
    """Two comparisons by release 0.1.0: one of 60 rounds, and one of 90 with another setting."""
    folder = Path(__file__).with_name("format-1")
    results = fbgym.load_results(folder)
    assert (len(results.runs), results.table().shape) == (8, (2, 2))
    latest = pd.read_csv(folder / "runs.csv").groupby("agent")["score"].mean()
    scores = results.scores().query(f"task == '{TASK} (90 rounds)'").set_index("agent")["mean"]
    assert scores.to_dict() == pytest.approx(latest.to_dict())


def test_stored_runs_of_other_settings_or_code_are_never_averaged(tmp_path):
    for slot in (0, 1):
        fbgym.evaluate(Fixed, TASK, 2, {"slot": slot}, WORLD, store=tmp_path)
    edited = type("Fixed", (Fixed,), {"act": lambda self, obs: 2})
    fbgym.evaluate(edited, TASK, 2, {"slot": 1}, WORLD, store=tmp_path)
    (tmp_path / "damaged.npz").write_bytes(b"PK")
    results = fbgym.load_results(tmp_path)
    assert results.agents == ["Fixed slot=0", "Fixed slot=1", "Fixed slot=1 (version 2)"]
    assert "damaged.npz" in str(results)


def test_a_folder_without_results_or_with_damaged_ones_is_named(tmp_path):
    with pytest.raises(fbgym.DataNotFoundError, match="no results"):
        fbgym.load_results(tmp_path)
    (tmp_path / "results.npz").write_bytes(b"")
    with pytest.raises(fbgym.DataError, match="opens the stored runs"):
        fbgym.load_results(tmp_path)
