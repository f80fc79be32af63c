"""From configs and their runs to submissions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from fbgym.arrays import Floats
from fbgym.errors import DataError, SettingError
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Job, Run, Task
from fbgym.execution.score import Totals, score_of
from fbgym.experiments.contract import check_repeats
from fbgym.experiments.tuned import tuned_params, tuning_record
from fbgym.leaderboard.boards import SEEDS, Board
from fbgym.leaderboard.documents import cause_of
from fbgym.leaderboard.provenance import code_of, today, versions_of
from fbgym.leaderboard.submission import (
    CURVE_POINTS,
    STRETCHES,
    Entry,
    Environment,
    Result,
    Submission,
    Sums,
    Tuning,
    is_local_path,
)
from fbgym.leaderboard.verify import faults_of
from fbgym.registry import is_built_in

_TRIAL_ROUNDS = 300
_TRIAL_SECONDS = 30


def entry_of(
    board: Board,
    config: AgentConfig,
    author: str,
    *,
    name: str | None = None,
    url: str | None = None,
    tuned: bool = False,
    tuning_runs: int | None = None,
) -> Entry:
    """Refuses, before any run, whatever could not be submitted afterwards."""
    agent = str(config.agent)
    if text := next(filter(is_local_path, _texts(dict(config.params))), None):
        raise SettingError(
            f"The setting {text!r} is a path on this machine, which nobody else could rerun. "
            "Give it from the root of your repository."
        )
    try:
        return Entry(
            name=(name or config.label.replace(agent, agent.rpartition(":")[2], 1)).strip(),
            author=author.strip(),
            code=code_of(agent, url),
            params=dict(config.params),
            tuning=_tuning(board, config, tuned, tuning_runs),
        )
    except ValidationError as error:
        raise SettingError(f"Cannot submit {config.label}: {cause_of(error)}") from error


def check_repeatable(
    board: Board, config: AgentConfig, time_limit: float | None, scheduler: str | None
) -> None:
    """Refuses an agent that plays a short episode of the board in two ways.

    `check_agent` asks more than a board does. One that fails or is slow here is left to its runs.
    """
    if is_built_in(config.agent):
        return
    job = Job(Task(board.env_id, {**board.env_kwargs, "horizon": _TRIAL_ROUNDS}), config, SEEDS[0])
    limit = _TRIAL_SECONDS if time_limit is None else min(time_limit, _TRIAL_SECONDS)
    with Executor(1, None, limit, scheduler) as executor:
        [first] = executor.run([job])
        if isinstance(first, Run) and isinstance(second := executor.run([job])[0], Run):
            check_repeats(config.label, f"on {board.env_id}", first.actions, second.actions)


def is_submitted(entry: Entry, path: Path) -> bool:
    """Whether `path` holds this very entry already. A file that holds anything else is refused."""
    if not path.exists():
        return False
    try:
        earlier = Submission.read(path)
        # A later commit that leaves the agent's files alone changes nothing.
        ours, theirs = (
            each.model_dump(exclude={"code": {"commit"}}) for each in (entry, earlier.entry)
        )
        changed = [part for part in ours if ours[part] != theirs[part]]
        if not changed and not faults_of(earlier):
            return True
        cause = f"differs in {' and '.join(changed)}" if changed else "does not verify"
    except DataError:
        cause = "cannot be read"
    raise SettingError(
        f"{entry.name} by {entry.author} is already in {path}, which {cause}. "
        "Add --replace to overwrite it, or choose another --name."
    )


def submission_of(
    entry: Entry, agent: str, environment: Environment, runs: Sequence[Run], hardware: str
) -> Submission:
    pooled = np.sum([_thinned(run.marks, STRETCHES) for run in runs], axis=0)
    stretches = pooled[:, :-1].tolist() if runs[0].real_log else []
    return Submission(
        format=1,
        date=today(),
        entry=entry,
        environment=environment,
        metric=runs[0].metric.name,
        versions=versions_of(agent),
        hardware=hardware,
        results=[result_of(run) for run in runs],
        stretches=[[_short(total, 10) for total in row] for row in stretches],
    )


def result_of(run: Run) -> Result:
    if not np.isfinite(run.score):
        raise DataError(f"{run.agent} has no score on seed {run.seed}: no pick was accepted")
    sums = {name: _short(total, 10) for name, total in run.totals._asdict().items()}
    counts = {"rounds": int(run.totals.rounds), "accepted": int(run.totals.accepted)}
    curve = score_of(run.metric, _thinned(run.marks, CURVE_POINTS))
    return Result(
        seed=run.seed,
        score=_short(run.score, 10),
        steps=run.steps,
        seconds=_short(run.seconds, 4),
        actions=run.actions_digest(),
        sums=Sums(**sums | counts),
        curve=[_short(score, 5) for score in curve],
    )


def _tuning(board: Board, config: AgentConfig, tuned: bool, declared: int | None) -> Tuning:
    shipped, params = Tuning(runs=0, source="shipped"), {}
    if tuned and is_built_in(config.agent):
        params = tuned_params(config.agent, board.env_id)
        if record := tuning_record(config.agent, board.env_id):
            shipped = Tuning(
                runs=record["trials"],
                source="shipped",
                seed=record["seed"],
                env_kwargs=record.get("env_kwargs", {}),
            )
    if is_built_in(config.agent) and config.params == params:
        return shipped
    if declared is None:
        raise SettingError(
            f"Say how many runs went into choosing the settings of {config.label}, by search or "
            "by hand: --tuning-runs N, where N may be 0."
        )
    return Tuning(runs=shipped.runs + declared, source="declared")


def _thinned(marks: Floats, n_rows: int) -> Floats:
    """The first mark at or after each of `n_rows` even shares of the rounds."""
    rounds = Totals(*marks.T).rounds
    thinned: Floats = marks[rounds.searchsorted(np.arange(1, n_rows + 1) * rounds[-1] / n_rows)]
    return thinned


def _short(value: float, digits: int) -> Any:
    return float(f"{value:.{digits}g}") if np.isfinite(value) else None


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
