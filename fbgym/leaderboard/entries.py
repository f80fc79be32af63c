"""From an agent and its runs to a submission, and from a submission back to a sample."""

import inspect
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import ValidationError

from fbgym.arrays import Floats
from fbgym.envs.metrics import Totals
from fbgym.errors import DataError, SettingError
from fbgym.execution.jobs import AgentConfig, Run
from fbgym.execution.settings import plain
from fbgym.experiments.ranking import Sample
from fbgym.experiments.summary import Summary, blocks_of, scored, thinned
from fbgym.leaderboard.boards import BOARDS
from fbgym.leaderboard.documents import cause_of
from fbgym.leaderboard.provenance import code_of, today, versions_of
from fbgym.leaderboard.submission import (
    CURVE_POINTS,
    Entry,
    Environment,
    Result,
    Submission,
    Sums,
    is_local_path,
)
from fbgym.registry import AgentSpec, agent_class, agent_name

_OPAQUE = re.compile(r"<\S+ [0-9a-f]{16}>")  # how a run records an object


def entry_of(
    config: AgentConfig,
    author: str,
    tuning: dict[str, Any],
    name: str | None = None,
    url: str | None = None,
) -> Entry:
    """Refuses, before any run, whatever could not be submitted afterwards."""
    agent, params = agent_name(config.agent), plain(config.params)
    for text in _texts(params):
        if is_local_path(text):
            raise SettingError(
                f"The setting {text!r} is a path on this machine, which nobody else could rerun. "
                "Give it from the root of your repository."
            )
        if _OPAQUE.fullmatch(text):
            raise SettingError(f"The setting {text} cannot be written as JSON, for others to rerun")
    fields = {
        "name": (name or config.label.replace(agent, agent.rpartition(":")[2], 1)).strip(),
        "author": author.strip() if isinstance(author, str) else author,
        "params": params,
        "tuning": tuning,
    }
    try:
        return Entry.model_validate(fields | {"code": code_of(config.agent, url)})
    except ValidationError as error:
        raise SettingError(f"Cannot submit {config.label}: {cause_of(error)}") from error


def submission_of(
    entry: Entry, agent: AgentSpec, environment: Environment, runs: Sequence[Run], hardware: str
) -> Submission:
    return Submission(
        format=2,
        date=today(),
        entry=entry,
        description=description_of(agent),
        settings={
            name: "<a path>" if any(map(is_local_path, _texts(value))) else value
            for name, value in runs[0].agent_settings.items()
        },
        environment=environment,
        metric=runs[0].metric.name,
        versions=versions_of(agent),
        hardware=hardware,
        results=[result_of(run) for run in runs],
    )


def result_of(run: Run) -> Result:
    if not np.isfinite(run.score):
        raise DataError(f"{run.agent} has no score on seed {run.seed}: no pick was accepted")
    sums = {name: _short(total, 10) for name, total in run.totals._asdict().items()}
    counts = {"rounds": int(run.totals.rounds), "accepted": int(run.totals.accepted)}
    return Result(
        seed=run.seed,
        score=_short(run.score, 10),
        steps=run.steps,
        seconds=_short(run.seconds, 4),
        actions=run.actions_digest(),
        sums=Sums(**sums | counts),
        curve=[
            _short(score, 5) for score in run.metric.score(thinned(run.checkpoints, CURVE_POINTS))
        ],
        blocks=[[_short(total, 8) for total in row] for row in blocks_of(run)],
    )


def description_of(agent: AgentSpec) -> str | None:
    """The first line of its docstring."""
    line = inspect.cleandoc(agent_class(agent).__doc__ or "").partition("\n\n")[0]
    line = textwrap.shorten(line, 300, placeholder="…")
    return line if line and line.isprintable() else None


def sample_of(submission: Submission, **place: Any) -> Sample:
    """Its results as `fbgym.compare` would summarise the runs. `place` overrides their labels."""
    board, entry, runs = BOARDS[submission.environment.id], submission.entry, []
    place = {"task": board.env_id, "agent": entry.name, "name": entry.name, **place}
    for result in sorted(submission.results, key=lambda result: result.seed):
        totals, blocks = Totals(*result.sums.row().tolist()), _blocks(submission, result)
        rounds = np.arange(1, CURVE_POINTS + 1) * totals.rounds / CURVE_POINTS
        summary = Summary(
            env_id=board.env_id,
            seed=result.seed,
            steps=result.steps,
            seconds=result.seconds,
            curve=np.array([rounds, result.curve], dtype=np.float64),
            windows=np.zeros((2, 0)),
            params=entry.params,
            env_kwargs=submission.environment.kwargs,
            env_settings={},
            agent_settings=submission.settings or {},
            **scored(board.metric, result.score, totals, blocks, board.whole_log is not None),
            **place,
        )
        runs.append(summary)
    return Sample(runs)


def _blocks(submission: Submission, result: Result) -> Floats:
    if not submission.stretches:
        return result.block_totals()
    # Format 1 keeps a real log's periods only as running sums over all seeds, without regret.
    periods = np.diff(submission.stretches, axis=0, prepend=0) / len(submission.results)
    return np.pad(periods, [(0, 0), (0, 1)], constant_values=np.nan)


def _short(value: float, digits: int) -> Any:
    return float(f"{value:.{digits}g}") if np.isfinite(value) else None


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
