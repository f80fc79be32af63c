import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

import fbgym as package
from fbgym.envs.catalog import CATALOG, suites
from fbgym.envs.fingerprint import source_of
from fbgym.envs.levels import score_levels
from fbgym.errors import DataError
from fbgym.leaderboard.boards import BOARDS, core_ids
from fbgym.leaderboard.entries import sample_of
from fbgym.leaderboard.folder import SCHEMA, check_files
from fbgym.leaderboard.references import environment_here, reference_of
from fbgym.leaderboard.submission import Submission, schema
from fbgym.leaderboard.verify import faults_of

PUBLISHED = Path(__file__).parents[2] / "leaderboards"
NEEDS = {"LastFM": "hetrec2011-lastfm-2k", "MovieL": "ml-latest-small.zip", "KuaiRe": "kuairec"}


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
    levels, limits = score_levels(source, 9), reference.limits[9]
    assert (levels.rounds, levels.baseline, levels.highest) == pytest.approx(
        (limits.rounds, limits.baseline, limits.highest), abs=1e-2
    )


def test_each_core_task_has_a_board_that_earns_its_verdicts_and_does_not_leak():
    assert core_ids() == suites()["core"]
    for env_id in core_ids():
        reference = reference_of(BOARDS[env_id])
        assert reference.verdicts == dict.fromkeys(CATALOG[env_id].measures, True), env_id
        assert not reference.leaks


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


def test_a_real_log_is_checked_by_its_size_and_has_intervals_over_time(
    real_log, tmp_path, monkeypatch
):
    agents, env_id = ["random", "item-ucb"], real_log.env_id
    paths = package.submit(agents, env_id, "A", into=tmp_path, store=tmp_path)
    one, other = map(Submission.read, paths)
    assert faults_of(one) == []
    compared = package.compare(agents, env_id, env_kwargs=real_log.env_kwargs, store=tmp_path)
    [expected] = [each.score for each in compared.standings[env_id] if each.agent == "item-ucb"]
    assert vars(sample_of(other).estimate) == pytest.approx(vars(expected))

    # Format 1 held running sums over all the seeds.
    pooled = sum(result.block_totals() for result in other.results).cumsum(axis=0)[:, :-1]
    results = [result.model_copy(update={"blocks": []}) for result in other.results]
    old = other.model_copy(update={"format": 1, "results": results, "stretches": pooled.tolist()})
    assert faults_of(old) == []
    assert vars(sample_of(old).estimate) == pytest.approx(vars(expected), rel=0.15)
    assert "do not add up" in faults_of(old.model_copy(update={"stretches": 2 * pooled}))[0]

    elsewhere = other.environment.model_copy(update={"data": "0" * 32})
    other.model_copy(update={"environment": elsewhere}).write(paths[1])
    assert "different data" in check_files(dict.fromkeys(paths))[1][0]
    whole = replace(real_log.whole_log, rounds=range(10**6, 10**7))
    with pytest.raises(DataError, match="needs two days"):
        environment_here(replace(real_log, whole_log=whole))
    min((tmp_path / "log").iterdir()).unlink()
    with pytest.raises(DataError, match="Day 1 is missing"):
        environment_here(real_log)
    monkeypatch.setitem(BOARDS, env_id, replace(real_log, whole_log=whole))
    assert "is a sample or another log" in faults_of(one)[0]
