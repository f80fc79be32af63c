"""What is known of each board in advance, so that checking needs neither data nor time.

`python -m fbgym.leaderboard.references ENV...` makes these files, which ship in the wheel.
"""

import sys
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from fbgym.envs.fingerprint import fingerprint, source_of
from fbgym.envs.source import REGRET, REWARD_RATIO, Source
from fbgym.errors import DataError
from fbgym.leaderboard.boards import SEEDS, Board, board_of
from fbgym.leaderboard.documents import Document, Part
from fbgym.leaderboard.submission import Environment

FOLDER = Path(__file__).with_name("pinned")


class Limits(Part):
    """What holds on one seed whatever the agent does."""

    seed: int
    rounds: int  # those that are scored
    baseline: float
    highest: float  # no score is higher, and none is below 0


class Probe(Part):
    name: str
    score: float
    low: float | None
    high: float | None
    reads_truth: bool
    leak: bool


class Reference(Document):
    kind: ClassVar[str] = "board's reference"

    format: Literal[1] = 1
    environment: Environment
    limits: list[Limits]
    probe_seeds: int
    probes: list[Probe]
    findings: list[str]


def reference_of(board: Board) -> Reference | None:
    """None for a real log that no maintainer has pinned yet."""
    path = FOLDER / f"{board.env_id}.json"
    return None if board.whole_log and not path.exists() else Reference.read(path)


def environment_here(board: Board) -> Environment:
    """The board's environment as this machine makes it. Part of a real log is refused."""
    env = board.task().make(SEEDS[0])
    source, rounds = source_of(env), fingerprint(env)
    environment = Environment(
        id=board.env_id,
        kwargs=dict(board.env_kwargs),
        steps=source.problem.horizon,
        n_items=source.problem.n_items,
        data=source.digest[:32] or None,
        integers=rounds.integers,
        floats=list(rounds.floats),
    )
    # Without R6A's first day the scored days are whole, but the user groups are others.
    lacking = [note for note in source.notes if note.startswith("Day 1 is missing")]
    if faults := [*lacking, *size_faults(board, environment)]:
        raise DataError(f"The data here is not that of the {board.env_id} board. {faults[0]}")
    return environment


def size_faults(board: Board, environment: Environment) -> list[str]:
    whole = board.whole_log
    if whole is None or (
        environment.steps in whole.rounds and environment.n_items in whole.n_items
    ):
        return []
    return [
        f"A log of {environment.steps:,} rounds and {environment.n_items:,} items is a sample or "
        f"another log: the board needs {whole.needs}."
    ]


def limits_of(source: Source, seed: int) -> Limits:
    rounds, baseline, most = 0, 0.0, 0.0
    for whole in source.episode(seed):
        block = whole[whole.scored]
        values = block.regrets() if source.metric == REGRET else block.rewards
        rounds, baseline = rounds + len(block), baseline + block.baselines.sum()
        most += np.asarray(values).max(axis=1).sum()
    if source.metric != REGRET:  # on a replay, at best every accepted event is a click
        most = (most if source.metric == REWARD_RATIO else rounds) / baseline
    return Limits(seed=seed, rounds=rounds, baseline=round(baseline, 6), highest=round(most, 6))


def pin(board: Board) -> None:
    from fbgym.experiments.audit import audit, findings

    environment, task = environment_here(board), board.task()
    table = audit(board.env_id, SEEDS[: board.probe_seeds], board.env_kwargs)
    columns = table.rename(columns={"probe": "name"})[list(Probe.model_fields)].round(6)
    rows = columns.replace({np.nan: None}).to_dict("records")
    Reference(
        environment=environment,
        limits=[limits_of(source_of(task.make(seed)), seed) for seed in SEEDS],
        probe_seeds=board.probe_seeds,
        probes=[Probe.model_validate(row) for row in rows],
        findings=findings(table),
    ).write(FOLDER / f"{board.env_id}.json")


if __name__ == "__main__":
    for chosen in [board_of(env_id) for env_id in sys.argv[1:]]:
        pin(chosen)
