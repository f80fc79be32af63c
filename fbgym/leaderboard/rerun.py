"""Running a submission's code again, on its own seeds and on seeds that nobody knew.

A last-bit difference between machines changes one pick and then all that follow, so an honest
run may end anywhere in its agent's usual spread. Where the actions repeat, the numbers must too.
Where they do not, the claim is held to what chance allows.
"""

import secrets
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import special, stats

from fbgym.arrays import Floats
from fbgym.errors import DataError, SettingError
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Failure, Run
from fbgym.experiments.running import Condition, play
from fbgym.leaderboard.boards import BOARDS, SEEDS
from fbgym.leaderboard.entries import result_of
from fbgym.leaderboard.provenance import code_of, today
from fbgym.leaderboard.record import Rerun
from fbgym.leaderboard.references import environment_here
from fbgym.leaderboard.submission import Code, Result, Submission
from fbgym.leaderboard.verify import close
from fbgym.registry import agent_place

SIGNIFICANCE = 1e-4  # the chance that one of the three tests accuses an honest submission
_FRESH = range(10**6, 2**31)


def rerun(
    submission: Submission,
    executor: Executor,
    agent: str | None = None,
    on_done: Callable[[Run | Failure], None] = lambda _: None,
) -> Rerun:
    """Runs the submitter's code, or `agent` in its place. The submission must verify."""
    board, entry = BOARDS[submission.environment.id], submission.entry
    if not environment_here(board).plays_as(submission.environment):
        raise DataError(f"The data here is not what {entry.name} was run on, so it cannot be rerun")
    agent = agent or _found_here(entry.code)
    fresh_seeds = secrets.SystemRandom().sample(_FRESH, len(SEEDS))
    setting: dict[str, Any] = {
        "date": today(),
        "same_code": code_of(agent).files == entry.code.files,
        "fresh_seeds": fresh_seeds,
    }
    config = AgentConfig(agent, entry.params, entry.name)
    [played] = play([Condition(board.task(), config, [*SEEDS, *fresh_seeds])], executor, on_done)
    if played.failures:
        return Rerun(faults=[str(failure) for failure in played.failures], **setting)
    results = [result_of(run) for run in played.runs]
    claims = sorted(submission.results, key=lambda result: result.seed)
    pairs = list(zip(claims, results[: len(SEEDS)], strict=True))
    repeated = [(claim, found) for claim, found in pairs if claim.actions == found.actions]
    faults = [
        f"Seed {claim.seed} repeats the recorded actions, but they score {found.score:.8g} and "
        f"the file says {claim.score:.8g}, or their curve or blocks differ."
        for claim, found in repeated
        if not _same_numbers(claim, found)
    ]
    again, fresh = np.split(np.array([result.score for result in results]), 2)
    faults += objections(submission.scores, again, fresh, board.metric.sign)
    return Rerun(
        faults=faults,
        repeated=len(repeated),
        score=float(again.mean()),
        fresh_score=float(fresh.mean()),
        **setting,
    )


def objections(claimed: Floats, again: Floats, fresh: Floats, sign: int) -> Iterator[str]:
    """Whether the claim beats the rerun, or the public seeds beat fresh ones, beyond chance.

    `sign` is 1 if higher is better, and -1 if lower is.
    """
    same = np.isclose(claimed, again, rtol=1e-5, atol=1e-8)
    gains = np.where(same, 0, sign * (claimed - again))
    n, seen = len(gains), np.concatenate([again, fresh])
    # A steady gain shows against the gains' own spread. A forger can inflate that, but not the
    # spread of the runs made here, which bounds how far two honest runs of a seed can part.
    steady = special.stdtrit(n - 1, 1 - SIGNIFICANCE) * gains.std(ddof=1) * np.sqrt(n)
    bounded = (
        special.stdtrit(2 * n - 1, 1 - SIGNIFICANCE) * seen.std(ddof=1) * np.sqrt(2 * (~same).sum())
    )
    if gains.sum() > min(steady, bounded):
        yield (
            f"The file claims a mean of {claimed.mean():.6g} and its seeds give "
            f"{again.mean():.6g} here, which is more than chance explains."
        )
    ranks = stats.mannwhitneyu(sign * again, sign * fresh, alternative="greater", method="exact")
    if ranks.pvalue < SIGNIFICANCE:
        yield (
            f"It scores {again.mean():.6g} on the public seeds and only {fresh.mean():.6g} on "
            "fresh ones: it has memorised the public seeds, or was fitted to them."
        )


def _found_here(code: Code) -> str:
    try:
        agent_place(code.agent)
    except SettingError as error:
        source = code.url or "the author's code"
        version = f" at commit {code.commit}" if code.commit else ""
        fetch = f"Get {source}{version} and run this from its root"
        way = f"Install {code.package}" if code.package else fetch
        raise SettingError(f"{error}\n{way}, or pass --agent FILE:CLASS.") from error
    return code.agent


def _same_numbers(claim: Result, found: Result) -> bool:
    ours, theirs = np.array([found.curve, claim.curve], dtype=np.float64)
    same_curve = np.allclose(ours, theirs, rtol=2e-4, atol=1e-6, equal_nan=True)
    same_blocks = not claim.blocks or np.allclose(
        found.block_totals(), claim.block_totals(), rtol=1e-4, atol=1e-6, equal_nan=True
    )
    return same_curve and same_blocks and close(claim.score, found.score)
