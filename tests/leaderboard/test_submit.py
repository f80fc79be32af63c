import getpass
import json
import shutil
import socket
import subprocess
from importlib import metadata
from pathlib import Path

import pytest

import fbgym as package
from fbgym.experiments import tuned
from fbgym.leaderboard import provenance
from fbgym.leaderboard.boards import BOARDS
from fbgym.leaderboard.entries import sample_of
from fbgym.leaderboard.provenance import code_of
from fbgym.leaderboard.submission import Submission
from tests.leaderboard.players import Averager

pytestmark = pytest.mark.usefixtures("tiny")

PLAYERS = Path(__file__).with_name("players.py")
SUBMIT = ("submit", "SyntheticFactor-v0", "--author", "Zoë", "--workers", 1)


def stamps(pattern):
    return {path: path.stat().st_mtime_ns for path in Path().glob(pattern)}


def test_a_newcomer_submits_a_file_from_the_runs_that_compare_stored(fbgym, tmp_path):
    mine = Path(shutil.copy(PLAYERS, tmp_path / "mine.py"))
    agents = ("--agent", f"{mine}:Averager explore=0.2", "--agent", "random")
    arguments = BOARDS["SyntheticFactor-v0"].env_kwargs
    world = [f"--env-param={name}={value}" for name, value in arguments.items()]
    fbgym("compare", "SyntheticFactor-v0", *agents, *world, "--seeds", 10, "--workers", 1)
    runs = stamps("results/runs/*")

    done = fbgym(*SUBMIT, *agents, "--tuning-runs", 7)
    assert (done.status, len(runs), stamps("results/runs/*")) == (0, 20, runs)
    assert "in no commit or package" in done.out
    path, _ = files = sorted(Path("leaderboards/submissions/SyntheticFactor-v0").iterdir())
    submission, text = Submission.read(path), path.read_text("utf-8")
    entry = submission.entry
    assert (entry.key, entry.code.agent) == (("Averager explore=0.2", "Zoë"), "mine.py:Averager")
    assert (entry.tuning.runs, entry.tuning.source) == (7, "declared")
    table = package.evaluate(
        "mine.py:Averager", "SyntheticFactor-v0", 10, {"explore": 0.2}, dict(arguments)
    )
    assert submission.scores == pytest.approx(table["score"].to_numpy())
    assert len(text) < 6000
    for private in (str(tmp_path), f'"{getpass.getuser()}"', f'"{socket.gethostname()}'):
        assert private not in text
    assert fbgym("verify", path, "--rerun", "--workers", 1).status == 0

    before = [each.read_bytes() for each in files]
    assert fbgym(*SUBMIT, *agents, "--tuning-runs", 7).out.count("Kept") == 2
    refused = fbgym(*SUBMIT, *agents, "--tuning-runs", 8)
    assert (refused.status, "differs in tuning" in refused.err) == (2, True)
    assert [each.read_bytes() for each in files] == before
    assert fbgym(*SUBMIT, *agents, "--tuning-runs", 8, "--replace").status == 0
    assert Submission.read(path).entry.tuning.runs == 8

    mine.write_text(mine.read_text() + "# edited\n")
    assert "differs in code" in fbgym(*SUBMIT, *agents, "--tuning-runs", 8).err
    assert "differ from those submitted" in fbgym("verify", path, "--rerun", "--workers", 1).out


def test_an_agent_that_fails_gets_no_file_and_costs_the_others_nothing(fbgym, monkeypatch):
    monkeypatch.setenv("MACHINE", "1")
    agents = ("--agent", f"{PLAYERS}:Brittle", "--agent", f"{PLAYERS}:Averager")
    done = fbgym(*SUBMIT, *agents, "--tuning-runs", 0)
    assert (done.status, "not on this machine" in done.err) == (1, True)
    assert [path.name[:8] for path in Path("leaderboards").rglob("*.json")] == ["averager"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--agent", f"{PLAYERS}:Averager"], "--tuning-runs N"),
        (["--agent", "item-ucb alpha=1"], "--tuning-runs N"),
        (
            ["--agent", f"{PLAYERS}:Averager note=~/model.bin", "--tuning-runs", 0],
            "a path on this machine",
        ),
        (["--agent", "random", "--agent", "item-ucb", "--name", "same"], "one name"),
        (["--agent", "random", "--name", "x" * 81], "at most 80"),
        (["--agent", "random", "--url", "https://me:secret@example.org/"], "url"),
        (["--agent", f"{PLAYERS}:Careless", "--tuning-runs", 0], "is not repeatable"),
    ],
)
def test_what_could_not_be_submitted_is_refused_before_any_run(words, cause, fbgym):
    done = fbgym(*SUBMIT, *words)
    assert (done.status, cause in done.err, list(Path().iterdir())) == (2, True, [])


def test_an_agent_that_seeds_the_global_generator_from_its_own_is_accepted(fbgym):
    done = fbgym(*SUBMIT, "--agent", f"{PLAYERS}:Careless seeded=true", "--tuning-runs", 0)
    assert done.status == 0, done.err


def test_tuned_says_that_an_agent_without_a_space_keeps_its_defaults(fbgym):
    mine = f"{PLAYERS}:Averager explore=0.2"
    done = fbgym(*SUBMIT, "--agent", mine, "--tuned", "--tuning-runs", 0)
    assert f"{mine}: 0 (not tuned: it declares no search_space" in done.out


def test_the_tuning_budget_is_the_shipped_one_plus_what_is_declared(monkeypatch):
    record = {"params": {"alpha": 0.5}, "runs": 20, "seed": 1000}
    monkeypatch.setattr(tuned, "_tasks", lambda: {"SyntheticDiverse-v0": {"item-ucb": record}})
    agents = ["item-ucb", "item-ucb alpha=0.6", "random"]
    paths = package.submit(agents, "SyntheticDiverseWarm-v0", "A", tuned=True, tuning_runs=5)
    submissions = list(map(Submission.read, paths))
    budgets = [(each.entry.tuning.runs, each.entry.tuning.source) for each in submissions]
    assert budgets == [(20, "shipped"), (25, "declared"), (0, "shipped")]
    assert submissions[0].settings.keys() > submissions[0].entry.params.keys()


def test_a_class_is_submitted_from_python_and_can_be_rerun(fbgym):
    [path] = package.submit(
        Averager, "SyntheticFactor-v0", "Zoë", tuning_runs=0, defaults_effort="3 runs"
    )
    submission = Submission.read(path)
    assert submission.entry.code.agent == "tests.leaderboard.players:Averager"
    assert submission.entry.tuning.defaults == "3 runs"
    assert submission.description.startswith("Picks the best mean")
    assert "10 of 10 seeds repeat" in fbgym("verify", path, "--rerun", "--workers", 1).out
    with pytest.raises(package.SettingError, match="cannot be written as JSON"):
        package.submit((Averager, {"note": len}), "SyntheticFactor-v0", "Zoë", tuning_runs=0)


def test_an_entry_is_taken_only_for_the_same_task_seeds_and_settings():
    task, world = "SyntheticFactor-v0", dict(BOARDS["SyntheticFactor-v0"].env_kwargs)
    package.submit("item-ucb alpha=0.5", task, "A", tuning_runs=0)

    def compare(agents="item-ucb alpha=0.5", seeds=3, take="leaderboards", **changes):
        return package.compare(agents, task, seeds, env_kwargs=world | changes, take=take)

    taken = compare({"Rival": "item-ucb alpha=0.5", "Other": "item-ucb"})
    assert taken.scores().set_index("agent")["taken"].to_dict() == {"Rival": True, "Other": False}
    assert "†" in taken.table().loc["Rival", task]
    scores = taken.runs.query("agent == 'Rival'")["score"].tolist()
    assert scores == pytest.approx(compare(take=None).runs["score"].tolist())
    for other in compare(seeds=[0, 10]), compare(noise=0.3):
        assert not other.scores()["taken"].any()


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_code_is_clean_only_while_the_files_that_the_agent_imports_are_committed(tmp_path):
    def git(*words):
        who = ["-c", "user.name=T", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *who, *words], text=True).strip()

    Path("src").mkdir()
    Path("src/agent.py").write_text(PLAYERS.read_text() + "import its_neighbour\n")
    Path("src/its_neighbour.py").write_text("")
    spec = f"{tmp_path}/src/agent.py:Averager"
    git("init", "-q")
    assert (code_of(spec).commit, code_of(spec).agent) == (None, "agent.py:Averager")
    git("add", "src/agent.py")
    git("commit", "-qm", "One")
    assert code_of(spec).clean is False
    git("add", "src/its_neighbour.py")
    git("commit", "-qm", "Two")
    Path("unrelated.txt").write_text("")
    code = code_of(spec)
    assert (code.commit, code.clean) == (git("rev-parse", "HEAD"), True)
    assert code.agent == "src/agent.py:Averager"


def test_an_installed_agent_is_known_by_its_package(monkeypatch):
    monkeypatch.setattr(provenance, "_git", lambda *_: None)
    code = code_of("random")
    assert (code.package, code.commit) == (f"fbgym=={metadata.version('fbgym')}", None)


def test_one_slow_run_does_not_move_the_speed(submitted, edit):
    def clock(fields):
        for result in fields["results"]:
            result["seconds"] = 0.5 if result["seed"] else 60

    path = edit(submitted(), clock)
    assert (
        sample_of(Submission.read(path)).speed
        == json.loads(path.read_text())["results"][0]["steps"] * 2
    )
