import functools
import json
import logging
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from fbgym.cli.app import main
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Job
from fbgym.leaderboard import references
from fbgym.leaderboard.boards import BOARDS, SEEDS
from fbgym.leaderboard.submission import place_of
from fbgym.leaderboard.submit import entry_of, submission_of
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
        for board in TINY.values():
            references.pin(board)
    return folder


@pytest.fixture
def tiny(tiny_references, monkeypatch, tmp_path):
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
    task = board.task()
    runs = Executor().run([Job(task, config, seed) for seed in SEEDS])
    entry = entry_of(board, config, "Tester", tuning_runs=0)
    return submission_of(entry, agent, references.environment_here(board), runs, "a test")


@pytest.fixture
def submitted(tiny):
    """Files an honest submission under ./leaderboards, without starting a worker."""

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
def edit():
    def change(path, how):
        fields = json.loads(path.read_bytes())
        how(fields)
        path.write_text(json.dumps(fields))
        return path

    return change
