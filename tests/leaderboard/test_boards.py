import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.r6a import simulate_day
from fbgym.envs.fingerprint import source_of
from fbgym.errors import DataError
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Job
from fbgym.experiments.statistics import score_estimate
from fbgym.leaderboard.boards import BOARDS, SEEDS, WholeLog
from fbgym.leaderboard.folder import SCHEMA, check_files
from fbgym.leaderboard.ranking import estimate
from fbgym.leaderboard.references import environment_here, limits_of, reference_of
from fbgym.leaderboard.submission import Submission, schema
from fbgym.leaderboard.submit import entry_of, submission_of
from fbgym.leaderboard.verify import faults_of

PUBLISHED = Path(__file__).parents[2] / "leaderboards"
NEEDS = {"LastFM": "hetrec2011-lastfm-2k", "MovieL": "ml-latest-small.zip"}


@pytest.mark.parametrize("env_id", [key for key, board in BOARDS.items() if not board.whole_log])
def test_a_board_plays_the_rounds_that_are_pinned_for_it(env_id, public_data):
    if needed := NEEDS.get(env_id[:6]):
        public_data(needed)
    board = BOARDS[env_id]
    reference = reference_of(board)
    assert environment_here(board).plays_as(reference.environment)
    assert reference.environment.kwargs == board.env_kwargs
    source = source_of(board.task().make(9))
    assert source.metric == board.metric
    assert dict(limits_of(source, 9)) == pytest.approx(dict(reference.limits[9]), abs=1e-2)


def test_the_limits_bound_an_agent_that_always_picks_the_worst(tiny):
    board = BOARDS["SyntheticDiverseWarm-v0"]
    env, worst = board.task().make(4), 0.0
    env.reset(seed=4)
    for block in source_of(env).episode(4):
        for slot in block.means.argmin(axis=1).tolist():
            info = env.step(slot)[-1]
            worst += info["regret"] * info["scored"]
    assert reference_of(board).limits[4].highest == pytest.approx(worst)


def test_a_version_1_submission_still_opens_and_verifies():
    submission = Submission.read(Path(__file__).with_name("version-1.json"))
    assert submission.entry.key == ("item-ucb", "A test fixture")
    assert faults_of(submission) == []


def test_the_published_schema_is_the_one_that_is_enforced():
    assert json.loads((PUBLISHED / SCHEMA).read_text()) == schema()


def test_the_published_tables_are_those_of_the_published_submissions(fbgym):
    done = fbgym("leaderboard", PUBLISHED, "--check")
    assert done.status == 0, done.err


def test_the_open_bandit_sample_is_refused(public_data):
    public_data("open_bandit_dataset")
    if (
        Path(os.environ["FBGYM_DATA"], "open_bandit_dataset/random/all/all.csv").stat().st_size
        > 1e8
    ):
        pytest.skip("the whole set is here")
    with pytest.raises(DataError, match=r"10,000 rounds .* needs the whole Open Bandit"):
        environment_here(BOARDS["OpenBanditReplay-v0"])


def test_a_real_log_is_checked_by_its_size_and_has_intervals_over_time(tmp_path, monkeypatch):
    days = [simulate_day(day, 3000).write(tmp_path / "log", level=1) for day in (1, 2)]
    arguments = {"days": [2], "n_groups": 3, "data_dir": str(tmp_path / "log")}
    real = replace(BOARDS["YahooReplay-v0"], env_kwargs=arguments)
    with pytest.raises(DataError, match="needs all ten days"):
        environment_here(real)
    board = replace(real, whole_log=WholeLog(range(2900, 3001), range(100), "two days"))
    monkeypatch.setitem(BOARDS, board.env_id, board)
    task, runs, submissions = board.task(), [], []
    for agent in ("random", "item-ucb"):
        runs.append(Executor().run([Job(task, AgentConfig(agent), seed) for seed in SEEDS]))
        entry = entry_of(board, AgentConfig(agent), "A")
        submissions.append(submission_of(entry, agent, environment_here(board), runs[-1], "a test"))
    one, other = submissions
    assert faults_of(one) == []
    # The stretches end a few rounds from where `compare` ends them.
    for ours, theirs in [
        (estimate(one), score_estimate(runs[0])),
        (estimate(one, other), score_estimate(*runs)),
    ]:
        assert ours.mean == pytest.approx(theirs.mean)
        assert ours.high - ours.low == pytest.approx(theirs.high - theirs.low, rel=0.3)
    doubled = (2 * np.array(one.stretches)).tolist()
    assert "do not add up" in faults_of(one.model_copy(update={"stretches": doubled}))[0]

    elsewhere = other.environment.model_copy(update={"data": "0" * 32})
    one.write(tmp_path / "one.json")
    other.model_copy(update={"environment": elsewhere}).write(tmp_path / "other.json")
    assert "different data" in check_files(dict.fromkeys(sorted(tmp_path.glob("*.json"))))[1][0]
    days[0].unlink()
    with pytest.raises(DataError, match="Day 1 is missing"):
        environment_here(board)
    monkeypatch.setitem(BOARDS, board.env_id, real)
    assert "is a sample or another log" in faults_of(one)[0]
