import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbgym as package
from benchmarks.studies.rerun import SPREADS, objections
from fbgym.envs.metrics import REWARD_RATIO
from fbgym.leaderboard import references
from fbgym.leaderboard.boards import BOARDS, Board
from fbgym.leaderboard.rerun import objections as objections_to

RERUN = ("--rerun", "--workers", 1)
RECORD = ("--record", "leaderboards/reruns.json")


def forge(result, factor, digest=None):
    """An edit that keeps the file consistent with itself."""
    result["score"] *= factor
    result["sums"]["regret"] *= factor
    result["curve"] = [point * factor for point in result["curve"]]
    result["actions"] = digest or result["actions"]


EDITS = {
    "does not follow from its sums": lambda f: f["results"][3].update(score=1.0),
    "The seeds are [0, 1, 2, 3, 5": lambda f: f["results"].pop(4),
    "The seeds are [0, 0, 1": lambda f: f["results"][9].update(seed=0),
    "arguments are": lambda f: f["environment"]["kwargs"].update(noise=0),
    "fingerprint": lambda f: f["environment"].update(integers="0" * 32),
    "the data or the rounds": lambda f: f["environment"]["floats"].__setitem__(0, 0.5),
    "no board": lambda f: f["environment"].update(id="Replay-v0"),
    "The metric": lambda f: f.update(metric="reward over random"),
    "tuned on seed 3": lambda f: f["entry"]["tuning"].update(seed=3),
    "outside the possible": lambda f: forge(f["results"][0], -1),
    "possible 0 to": lambda f: forge(f["results"][0], 100),
    "regret falls": lambda f: f["results"][0]["curve"].__setitem__(2, 0.0),
    "curve does not end": lambda f: f["results"][0]["curve"].__setitem__(-1, 1e3),
    "Seed 1: its rounds": lambda f: f["results"][1]["sums"].update(rounds=100),
    "Seed 2: its rounds": lambda f: f["results"].__setitem__(2, f["results"][5] | {"seed": 2}),
    "cannot be played": lambda f: f["results"][0].update(seconds=2e-6),
    "Only a real log": lambda f: f.update(stretches=[[1] * 6]),
    "reads up to 2": lambda f: f.update(format=3),
    "not record its settings": lambda f: f.update(settings=None),
    "groups of users are not": lambda f: f["results"][0].update(blocks=[[1] * 7]),
    "'verified': Extra inputs": lambda f: f.update(verified=True),
    "NaN": lambda f: f["results"][0].update(score=float("nan")),
    "printable": lambda f: f["entry"].update(name="two\nlines"),
    "code.url": lambda f: f["entry"]["code"].update(url="javascript:alert(1)"),
    "root of its repository": lambda f: f["entry"]["code"].update(agent="../up.py:Agent"),
    "larger than": lambda f: f["entry"]["params"].update(note="x" * 100_000),
}


@pytest.mark.parametrize("cause", EDITS)
def test_an_edited_file_is_refused_with_the_cause(cause, submitted, edit, fbgym):
    done = fbgym("verify", edit(submitted(), EDITS[cause]))
    assert (done.status, cause in done.err) == (1, True), done.err


@pytest.mark.parametrize("text", ["", "[]", '{"a": 1, "a": 2}', "[" * 50_000, "<<<<<<< HEAD"])
def test_an_unreadable_file_fails_both_commands_by_name(text, submitted, fbgym):
    submitted().with_name("broken.txt").write_text(text)
    for command in ("verify", "leaderboard"):
        done = fbgym(command)
        assert done.status
        assert "broken.txt is not a submission" in done.err


def test_honest_files_pass_without_their_code_being_loaded(submitted, edit, fbgym):
    Path("trap.py").write_text("open('sprung', 'w').close()")
    path = edit(submitted(), lambda f: f["entry"]["code"].update(agent="trap.py:Agent"))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes() + b"\r\n")  # as Notepad saves it
    submitted(env_id="SyntheticDiverseWarm-v0")
    done = fbgym("verify")
    assert (done.status, done.out[:6], Path("sprung").exists()) == (0, "2 of 2", False)
    done = fbgym("verify", path, *RERUN, *RECORD)
    assert "about to run trap.py:Agent" in done.out
    assert (done.status, "could not be rerun" in done.err) == (1, True)
    assert (Path("sprung").exists(), Path(RECORD[1]).exists()) == (True, False)


def test_a_folder_with_no_submission_does_not_pass(tiny, fbgym):
    Path("leaderboards").mkdir()
    done = fbgym("verify")
    assert (done.status, "no submission in leaderboards" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("code", "way"),
    [
        ({"url": "https://example.org/a", "commit": "c" * 40}, "org/a at commit " + "c" * 40),
        ({"commit": None, "package": None}, "Get the author's code and run"),
        ({"agent": "absent:Agent", "package": "absent==2"}, "Install absent==2"),
    ],
)
def test_a_rerun_without_the_code_says_where_to_get_it(code, way, submitted, edit, fbgym):
    changes = {"agent": "absent.py:Agent", "package": None} | code
    done = fbgym("verify", edit(submitted(), lambda f: f["entry"]["code"].update(changes)), *RERUN)
    assert (done.status, way in done.err, "--agent FILE:CLASS" in done.err) == (1, True, True)
    assert "FileNotFoundError" not in done.err


@pytest.mark.parametrize(("machine", "repeated"), [("0", 10), ("1", 0)])
def test_a_rerun_passes_an_honest_agent(machine, repeated, submitted, fbgym, monkeypatch):
    path = submitted()
    monkeypatch.setenv("MACHINE", machine)
    done = fbgym("verify", path, *RERUN)
    assert done.status == 0, done.err
    assert f"{repeated} of 10 seeds repeat" in done.out


def test_a_rerun_catches_a_score_edited_by_a_thousandth(submitted, edit, fbgym):
    path = edit(submitted(), lambda f: forge(f["results"][6], 0.999))
    assert fbgym("verify", path).status == 0
    done = fbgym("verify", path, *RERUN)
    assert (done.status, "Seed 6 repeats the recorded actions" in done.err) == (1, True)


def test_a_rerun_catches_edits_that_hide_behind_other_digests(submitted, edit, fbgym):
    def shave(fields):
        for result in fields["results"]:
            forge(result, 0.98, digest="ab" * 8)

    done = fbgym("verify", edit(submitted(), shave), *RERUN)
    assert (done.status, "more than chance explains" in done.err) == (1, True)


def test_a_rerun_catches_memorised_seeds_and_the_record_keeps_them_off_the_board(submitted, fbgym):
    path = submitted("Memoriser")
    assert fbgym("verify", path).status == 0
    done = fbgym("verify", path, *RERUN, *RECORD)
    assert (done.status, "memorised the public seeds" in done.err) == (1, True)
    assert "Its last rerun failed" in fbgym("leaderboard", "--check").err


def test_an_agent_that_crashes_fails_its_rerun(submitted, fbgym, monkeypatch):
    path = submitted("Brittle")
    monkeypatch.setenv("MACHINE", "1")
    done = fbgym("verify", path, *RERUN)
    assert (done.status, "not on this machine" in done.err) == (1, True)


def test_a_sample_reruns_so_many_from_each_board_on_seeds_that_are_never_the_same(submitted, fbgym):
    for name in "abc":
        submitted(name=name)
    submitted(env_id="SyntheticDiverse-v0")
    assert fbgym("verify", *RERUN, *RECORD, "--sample", 1).status == 0
    rows = json.loads(Path(RECORD[1]).read_text())["reruns"]
    assert [row["file"].split("/")[0] for row in rows] == [
        "SyntheticDiverse-v0",
        "SyntheticFactor-v0",
    ]
    assert len({seed for row in rows for seed in row["rerun"]["fresh_seeds"]}) == 20


@pytest.mark.parametrize("spread", SPREADS)
def test_honest_runs_that_share_nothing_but_their_distribution_are_not_accused(spread):
    assert objections(SPREADS[spread](np.random.default_rng(0), (200, 3, 10))) == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_one_wild_claim_cannot_hide_in_the_spread_that_it_makes(sign):
    again, fresh = SPREADS["normal"](np.random.default_rng(0), (2, 10))
    claimed = again + sign * 95 * np.eye(10)[3]
    assert len(list(objections_to(claimed, again, fresh, sign))) == 1
    assert not list(objections_to(claimed, again, fresh, -sign))  # claiming too little is no fault


@pytest.mark.parametrize("protocol", [{"slate_size": 3}, {"batch_size": 40}])
def test_a_rerun_checks_slates_batches_and_groups_of_users(
    protocol, tiny, edit, fbgym, monkeypatch, tmp_path
):
    rng = np.random.default_rng(0)
    likes = pd.DataFrame({"user": rng.integers(23, size=200), "item": rng.integers(30, size=200)})
    likes.to_csv("likes.csv", index=False)
    arguments = {"interactions": "likes.csv", "n_candidates": 5, **protocol}
    board = Board("Interactions-v0", REWARD_RATIO, arguments, probe_seeds=1)
    monkeypatch.setitem(BOARDS, board.env_id, board)
    references.pin(board)
    [path] = package.submit("item-ucb", board.env_id, "A", store="results", workers=1)
    compared = package.compare("item-ucb", board.env_id, env_kwargs=arguments, store="results")
    low, high = compared.scores().loc[0, ["low", "high"]]
    done = fbgym("verify", path, *RERUN)
    assert f"({low:.3f} to {high:.3f})" in done.out
    assert "10 seeds and the users" in done.out
    assert (done.status, "10 of 10 seeds repeat" in done.out) == (0, True)

    def move_a_click(fields):  # between two groups, which changes only the interval
        blocks = sorted(fields["results"][4]["blocks"], key=lambda block: block[2] / block[0])
        for block, change in [(blocks[0], 1), (blocks[-1], -1)]:
            block[2:4] = block[2] + change, block[3] + change

    assert fbgym("verify", edit(path, move_a_click)).status == 0
    assert "Seed 4 repeats the recorded actions" in fbgym("verify", path, *RERUN).err
    edit(path, lambda fields: fields["results"][0]["blocks"][0].__setitem__(3, 999))
    assert "groups of users do not add up" in fbgym("verify", path).err


def test_a_board_keeps_its_fingerprint_when_the_data_here_is_another(submitted, fbgym, monkeypatch):
    path, board = submitted(), BOARDS["SyntheticFactor-v0"]
    other = replace(board, env_kwargs={**board.env_kwargs, "noise": 0.5}).task()
    monkeypatch.setattr(type(board), "task", lambda _: other)
    assert "cannot be rerun" in fbgym("verify", path, *RERUN).err
    done = fbgym("submit", board.env_id, "--agent", "random", "--author", "A")
    assert (done.status, "fingerprint is not the board's" in done.err) == (2, True)
