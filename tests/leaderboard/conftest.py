import functools
import json
import logging
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.r6a import simulate_day
from fbgym.cli.app import main
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig
from fbgym.experiments.running import Condition, play
from fbgym.leaderboard import references
from fbgym.leaderboard.boards import BOARDS, SEEDS, WholeLog
from fbgym.leaderboard.entries import entry_of, submission_of
from fbgym.leaderboard.submission import place_of
from tests.in_process import in_process, play_in_process  # noqa: F401
from tests.leaderboard.players import HORIZON, WORLD

TINY = {
    env_id: replace(BOARDS[env_id], env_kwargs={**WORLD, "horizon": HORIZON}, probe_seeds=2)
    for env_id in ("SyntheticFactor-v0", "SyntheticDiverse-v0", "SyntheticDiverseWarm-v0")
}


@pytest.fixture(scope="session")
def tiny_references(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pinned")
    for path in references.FOLDER.iterdir():
        (folder / path.name).write_bytes(path.read_bytes())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(references, "FOLDER", folder)
        play_in_process(patch)
        for board in TINY.values():
            references.pin(board)
    return folder


@pytest.fixture
def tiny(tiny_references, in_process, monkeypatch, tmp_path):  # noqa: F811
    """Shrinks three boards, and works in an empty folder."""
    monkeypatch.setattr(references, "FOLDER", tiny_references)
    for env_id, board in TINY.items():
        monkeypatch.setitem(BOARDS, env_id, board)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def fbgym(monkeypatch, capsys):
    """Runs the command in this process."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["fbgym", *map(str, words)])
        monkeypatch.setattr(sys, "path", sys.path.copy())
        monkeypatch.setattr(logging.getLogger("fbgym.notes"), "disabled", False)  # restored later
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code, out=out, err=err)

    return run


@functools.cache
def _played(env_id, agent, params):
    board, config = BOARDS[env_id], AgentConfig(agent, json.loads(params))
    [played] = play([Condition(board.task(), config, SEEDS)], Executor())
    entry = entry_of(config, "Tester", {"runs": 0, "source": "declared"})
    return submission_of(entry, agent, references.environment_here(board), played.runs, "a test")


@pytest.fixture
def submitted(tiny):
    """Writes an honest submission under ./leaderboards. Its runs are played only once."""

    def submit(
        player="Averager", env_id="SyntheticFactor-v0", name=None, author="Tester", **params
    ):
        submission = _played(env_id, f"tests.leaderboard.players:{player}", json.dumps(params))
        entry = submission.entry.model_copy(update={"name": name or player, "author": author})
        path = place_of(env_id, entry, Path("leaderboards"))
        submission.model_copy(update={"entry": entry}).write(path)
        return path

    return submit


@pytest.fixture
def real_log(in_process, tmp_path, monkeypatch):  # noqa: F811
    """Shrinks Yahoo's board to a small file of its format, and gives the board."""
    for day in (1, 2):
        simulate_day(day, 15_000 if day > 1 else 3000).write(tmp_path / "log", level=1)
    monkeypatch.setenv("FBGYM_DATA", str(tmp_path / "log"))
    board = replace(
        BOARDS["YahooReplay-v0"],
        env_kwargs={"days": [2], "n_groups": 3},
        whole_log=WholeLog(range(14_000, 15_001), range(100), "two days"),
    )
    monkeypatch.setitem(BOARDS, board.env_id, board)
    return board


@pytest.fixture
def edit():
    def change(path, how):
        fields = json.loads(path.read_bytes())
        how(fields)
        path.write_text(json.dumps(fields))
        return path

    return change
