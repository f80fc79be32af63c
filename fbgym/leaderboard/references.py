"""What is known of each board in advance, so that checking needs neither data nor time.

`python -m fbgym.leaderboard.references ENV...` makes these files, which ship in the wheel.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from fbgym.envs.fingerprint import fingerprint, source_of
from fbgym.envs.levels import score_levels
from fbgym.errors import DataError
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig
from fbgym.experiments.running import Condition, play
from fbgym.leaderboard.boards import SEEDS, Board, board_of
from fbgym.leaderboard.documents import Document, Part
from fbgym.leaderboard.submission import Environment

FOLDER = Path(__file__).with_name("pinned")


class Limits(Part):
    """What holds on one seed whatever the agent does."""

    seed: int
    rounds: int  # those that are scored
    baseline: float
    highest: float  # no score is higher
    group_rounds: list[int] = Field(default=[])  # the scored rounds of each group of users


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
    n_users: int
    n_candidates: int
    limits: list[Limits]
    probe_seeds: int
    probes: list[Probe]
    findings: list[str]
    verdicts: dict[str, bool] = Field(default={})  # whether it rewards each thing that was audited

    @property
    def leaks(self) -> bool:
        return self.probe_seeds > 1 and any(probe.leak for probe in self.probes)

    @property
    def shortcomings(self) -> list[str]:
        """What a reader would take it to measure, and it does not."""
        return [name for name, holds in self.verdicts.items() if not holds]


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


def limits_of(board: Board, seeds: Sequence[int] = SEEDS) -> list[Limits]:
    task, found = board.task(), []
    groups = {seed: list[int]() for seed in seeds}
    if not board.metric.replayed:
        [played] = play([Condition(task, AgentConfig("random"), seeds)], Executor())
        groups = {run.seed: run.groups[:, 0].astype(int).tolist() for run in played.runs}
    for seed in seeds:
        levels = score_levels(source_of(task.make(seed)), seed)
        sizes = {"baseline": round(levels.baseline, 6), "highest": round(levels.highest, 6)}
        found.append(Limits(seed=seed, rounds=levels.rounds, group_rounds=groups[seed], **sizes))
    return found


def pin(board: Board) -> None:
    from fbgym.experiments.audit import audit, findings

    environment, problem = environment_here(board), source_of(board.task().make(0)).problem
    seeds = SEEDS[: board.probe_seeds]
    table = audit(board.env_id, seeds, board.env_kwargs, abilities=board.abilities)
    columns = table.rename(columns={"probe": "name"})[list(Probe.model_fields)].round(6)
    rows = columns.replace({np.nan: None}).to_dict("records")
    Reference(
        environment=environment,
        n_users=problem.n_users,
        n_candidates=problem.n_candidates,
        limits=limits_of(board),
        probe_seeds=board.probe_seeds,
        probes=[Probe.model_validate(row) for row in rows],
        findings=findings(table),
        verdicts={name: each.holds for name, each in table.attrs["verdicts"].items()},
    ).write(FOLDER / f"{board.env_id}.json")


if __name__ == "__main__":
    for chosen in [board_of(env_id) for env_id in sys.argv[1:]]:
        pin(chosen)
