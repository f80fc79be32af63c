"""The checks that run none of the submitter's code, and need no data."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from fbgym.envs.metrics import Totals
from fbgym.experiments.summary import N_PERIODS
from fbgym.experiments.tune import TUNING_SEED
from fbgym.leaderboard.boards import BOARDS, SEEDS, Board
from fbgym.leaderboard.references import Limits, reference_of, size_faults
from fbgym.leaderboard.submission import Environment, Result, Submission

_FASTEST = 1e7  # rounds a second; a Python loop that does nothing else is not much faster


def faults_of(submission: Submission) -> list[str]:
    """Why this submission cannot stand on its board; nothing if it can."""
    board = BOARDS.get(submission.environment.id)
    if board is None:
        return [f"There is no board for {submission.environment.id!r}."]
    faults = list(environment_faults(board, submission.environment))
    if submission.metric != board.metric.name:
        faults.append(f"The metric is {submission.metric!r}, not {board.metric.name!r}.")
    if (seed := submission.entry.tuning.seed) is not None and seed < TUNING_SEED:
        faults.append(f"It was tuned on seed {seed}; tuning seeds start at {TUNING_SEED}.")
    if (seeds := sorted(result.seed for result in submission.results)) != list(SEEDS):
        faults.append(f"The seeds are {seeds}, not each of {SEEDS[0]} to {SEEDS[-1]} once.")
    if faults:
        return faults
    limits = _limits(board, submission)
    for result in submission.results:
        found = _result_faults(board, result, limits[result.seed], submission.environment.steps)
        if submission.format > 1:
            found = chain(found, _block_faults(board, result, limits[result.seed]))
        faults += [f"Seed {result.seed}: {fault}." for fault in found]
    return [*faults, *_format_faults(board, submission, limits[SEEDS[0]])]


def environment_faults(board: Board, environment: Environment) -> Iterator[str]:
    if environment.kwargs != board.env_kwargs:
        yield f"The environment's arguments are {environment.kwargs}, not {board.env_kwargs}."
    yield from size_faults(board, environment)
    reference = reference_of(board)
    if reference and not environment.plays_as(reference.environment):
        yield "The fingerprint is not the board's: the data or the rounds are different."


def close(first: float, second: float, within: float = 1e-5) -> bool:
    return math.isclose(first, second, rel_tol=within, abs_tol=1e-3 * within)


def _limits(board: Board, submission: Submission) -> dict[int, Limits]:
    if reference := reference_of(board):
        return {limits.seed: limits for limits in reference.limits}
    # Seeds do not vary a real log, so they must at least agree with each other.
    rounds, baseline = submission.environment.steps, submission.results[0].sums.baseline
    highest = rounds / baseline if baseline > 0 else 0.0
    return {
        seed: Limits(seed=seed, rounds=rounds, baseline=baseline, highest=min(highest, rounds))
        for seed in SEEDS
    }


def _result_faults(board: Board, result: Result, limits: Limits, steps: int) -> Iterator[str]:
    sums, curve = result.sums, np.array(result.curve, dtype=np.float64)
    # A simulator's baseline is a sum of both signs, so its error goes with the rounds.
    drift = abs(sums.baseline - limits.baseline) / max(limits.rounds, 1)
    # Only a warm start plays more rounds than it scores.
    if sums.rounds != limits.rounds or result.steps not in (sums.rounds, steps) or drift > 1e-6:
        yield "its rounds are not the board's"
    lowest, highest = board.metric.bounds[0], limits.highest
    if not lowest <= result.score <= highest * (1 + 1e-5):
        yield f"a score of {result.score:g} is outside the possible {lowest:g} to {highest:g}"
    if not close(result.score, float(board.metric.score(sums.row())), 1e-7):
        yield "the score does not follow from its sums"
    if not close(result.score, curve[-1], 1e-4):
        yield "the curve does not end at the score"
    if board.metric.cumulative:
        if not (np.diff(curve, prepend=0) >= 0).all():
            yield f"{board.metric.name} falls or has a gap"
    elif (curve < 0).any() or not 0 <= sums.reward <= min(sums.accepted, sums.weighted_reward):
        yield "its clicks are impossible"
    if sums.accepted > sums.rounds:
        yield "it accepts more rounds than there are"
    if result.steps / result.seconds > _FASTEST:
        yield f"{result.steps:,} rounds cannot be played in {result.seconds:g} s"


def _block_faults(board: Board, result: Result, limits: Limits) -> Iterator[str]:
    blocks = result.block_totals()
    own, kind = Totals(*blocks.T), "periods" if board.metric.replayed else "groups of users"
    expected = N_PERIODS if board.metric.replayed else len(limits.group_rounds)
    if len(blocks) != expected or (
        limits.group_rounds and own.rounds.tolist() != limits.group_rounds
    ):
        yield f"its {kind} are not the board's"
    elif expected:
        if not np.allclose(blocks.sum(axis=0), result.sums.row(), 1e-5, 1e-6, equal_nan=True):
            yield f"its {kind} do not add up to its sums"
        if (blocks < 0).any() or (own.reward > own.accepted).any():
            yield f"the clicks of its {kind} are impossible"


def _format_faults(board: Board, submission: Submission, limits: Limits) -> Iterator[str]:
    stretches = np.array(submission.stretches)
    if submission.format > 1:
        if submission.settings is None:
            yield "It does not record its settings."
    elif any(result.blocks for result in submission.results):
        yield "Format 1 has no blocks."
    elif board.is_core and limits.group_rounds:
        yield "This board's intervals cover the users, which needs format 2."
    if board.whole_log is None or submission.format > 1:
        if len(stretches):
            yield "Only a real log has stretches, and only in format 1."
        return
    total = sum(result.sums.row()[:-1] for result in submission.results)
    if not (
        len(stretches) == N_PERIODS
        and np.allclose(stretches[-1], total, rtol=1e-7)
        and (np.diff(stretches, axis=0, prepend=0) >= 0).all()
    ):
        yield "The stretches of the log do not add up to the seeds' sums."
