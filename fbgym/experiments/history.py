"""What happened round by round, rebuilt from a run's actions."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from fbgym import checks
from fbgym.arrays import Floats, Ints
from fbgym.envs.fingerprint import source_of
from fbgym.envs.outcomes import Outcomes
from fbgym.envs.rounds import first
from fbgym.envs.source import Source
from fbgym.errors import SettingError
from fbgym.execution.jobs import Run, Task


@dataclass(frozen=True, kw_only=True, eq=False)
class History:
    """The rounds that count in the score: not a warm start's, nor those that a replay rejects."""

    rounds: Ints  # each one's place among the scored rounds, from 0
    users: Ints
    items: Ints  # the pick, or the last item read of a slate; -1 for a padded slot
    skipped: Ints  # (n, slate_size - 1): the items read before that one; -1 pads
    rewards: Floats
    weights: Floats  # in the score
    n_rounds: int  # scored, whether accepted or not
    on_offer: Floats  # (n_items,): each item's known rewards in the scored rounds, picked or not
    arrivals_digest: int  # equal for two histories of the same scored rounds
    source: Source = field(repr=False)


def history_of_actions(env: gym.Env[Any, Any], seed: int, actions: ArrayLike) -> History:
    """For a loop of your own: every action taken since `env.reset(seed=seed)`, in order."""
    source, taken = source_of(env), np.asarray(actions)
    problem = source.problem
    slate = () if problem.slate_size is None else (problem.slate_size,)
    if problem.batch_size and taken.shape[1:] == (problem.batch_size, *slate):
        taken = taken.reshape(-1, *slate)[: problem.horizon]
    if not (taken.ndim and taken.size and taken.shape[1:] == slate and taken.dtype.kind in "iu"):
        each = f"the {slate[0]} slots" if slate else "the slot"
        raise SettingError(f"actions must be a list of whole numbers: {each} picked in each round")
    checks.count("the number of actions", len(taken), most=problem.horizon)
    for extreme in (taken.min(), taken.max()):
        checks.count("an action", extreme, least=0, most=problem.n_candidates - 1)
    return _histories(source, checks.count("seed", seed, least=0), [taken])[0]


def history_of_run(run: Run, env_kwargs: dict[str, Any] | None = None) -> History:
    """For a stored run. Give `env_kwargs` again if one was a table in memory, which a run does
    not hold, or if the run is of format 1."""
    arguments = run.env_kwargs if env_kwargs is None else env_kwargs
    return histories_of_runs(Task(run.env_id, arguments), [run])[0]


def histories_of_runs(task: Task, runs: Sequence[Run]) -> list[History]:
    """For runs of one seed, whose rounds are drawn only once."""
    seed = runs[0].seed
    source = source_of(task.make(seed))
    problem = source.problem
    shape = (min(runs[0].steps, problem.horizon), *filter(None, [problem.slate_size]))
    if all(run.actions.shape == shape and run.actions.max() < problem.n_candidates for run in runs):
        histories = _histories(source, seed, [run.actions for run in runs])
        if all(map(_adds_up, histories, runs)):
            return histories
    raise SettingError(
        f"This run of {task.env_id} did not meet the rounds that env_kwargs={task.env_kwargs} "
        "gives. Pass the env_kwargs that it was made with."
    )


def _adds_up(history: History, run: Run) -> bool:
    rebuilt = history.n_rounds, history.rewards.sum(), history.weights.sum()
    return np.allclose(
        rebuilt, (run.totals.rounds, run.totals.reward, run.totals.weight), rtol=1e-7
    )


def _histories(source: Source, seed: int, all_actions: Sequence[Ints]) -> list[History]:
    parts: list[list[dict[str, Any]]] = [[] for _ in all_actions]
    on_offer = np.zeros(source.problem.n_items)
    played = n_scored = digest = 0
    for block in first(len(all_actions[0]), source.episode(seed)):
        places = n_scored + block.scored.cumsum() - 1
        outcomes = Outcomes(block)
        for own, actions in zip(parts, all_actions, strict=True):
            own.append(_picks(outcomes, actions[played : played + len(block)], places))
        known = block.accepted & block.scored[:, None]
        np.add.at(on_offer, block.items[known], block.rewards[known])
        digest = zlib.crc32(block.users[block.scored].astype("<i8").tobytes(), digest)
        played, n_scored = played + len(block), int(places[-1]) + 1
    return [
        History(
            **{name: np.concatenate([part[name] for part in own]) for name in own[0]},
            n_rounds=n_scored,
            on_offer=on_offer,
            arrivals_digest=digest,
            source=source,
        )
        for own in parts
    ]


def _picks(outcomes: Outcomes, actions: Ints, places: Ints) -> dict[str, Any]:
    block, found = outcomes.rounds, outcomes.of(actions)
    shown = np.take_along_axis(block.items, actions.reshape(len(block), -1).astype(int), axis=1)
    last = found.get("n_read", np.ones(len(block), dtype=int))[:, None] - 1
    columns = {
        "rounds": places,
        "users": block.users,
        "items": np.take_along_axis(shown, last, axis=1)[:, 0],
        "skipped": np.where(np.arange(shown.shape[1] - 1) < last, shown[:, :-1], -1),
        "rewards": found["rewards"],
        "weights": found["weight"],
    }
    counted = found["scored"] & (found["weight"] > 0)
    return {name: column[counted] for name, column in columns.items()}
