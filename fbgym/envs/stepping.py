"""Playing through one block of rounds: by single picks, by slates or by batches.

Each is a generator that takes checked actions and gives steps, and so keeps its place in fast
local variables. It starts after the `actions` already taken, appends to them, and leaves the
block's last step to `finish`. The first two are the scalar form of `Outcomes.of`.
"""

from collections.abc import Callable, Generator, Iterator
from itertools import chain, count, repeat
from typing import Any, TypeAlias

from fbgym.envs.outcomes import Outcomes
from fbgym.envs.source import Source
from fbgym.envs.spaces import observe, observe_each

Step: TypeAlias = tuple[Any, float, bool, bool, dict[str, Any]]
Steps: TypeAlias = Generator[Step, Any, None]
Finish: TypeAlias = Callable[[float, dict[str, Any]], Step]

_PAGE_BYTES = 1 << 17  # features are gathered this much at a time, so that they stay in cache


def step_picks(source: Source, outcomes: Outcomes, actions: list[Any], finish: Finish) -> Steps:
    block, n_slots, record = outcomes.rounds, source.problem.n_candidates, actions.append
    rewards, accepted, weights = map(_cells, (block.rewards, block.accepted, block.weights))
    means, reward = _cells(outcomes.means), 0.0
    info: dict[str, Any] = {}
    for first_cell, obs, scored, baseline, best in _rounds(source, outcomes, len(actions), n_slots):
        slot = yield obs, reward, False, False, info
        record(slot)
        cell = first_cell + slot
        reward = rewards[cell]
        info = {
            "accepted": accepted[cell],
            "scored": scored,
            "weight": weights[cell],
            "baseline": baseline,
        }
        if best is not None:
            info["regret"] = best - means[cell]
    yield finish(reward, info)


def step_slates(source: Source, outcomes: Outcomes, actions: list[Any], finish: Finish) -> Steps:
    from fbgym.envs.cascade import read_slate  # it loads numba

    likes, chances, patience = outcomes.rounds.rewards, outcomes.means, outcomes.rounds.patience
    assert patience is not None
    reward = 0.0
    info: dict[str, Any] = {}
    for row, obs, scored, baseline, best in _rounds(source, outcomes, len(actions), 1):
        slate = yield obs, reward, False, False, info
        actions.append(slate)
        reward, n_read, expected = read_slate(likes, chances, patience, row, slate)
        info = {
            "accepted": True,
            "scored": scored,
            "weight": 1.0,
            "baseline": baseline,
            "n_read": n_read,
        }
        if best is not None:
            info["regret"] = best - expected if best > expected else 0.0
    yield finish(reward, info)


def step_batches(source: Source, outcomes: Outcomes, actions: list[Any], finish: Finish) -> Steps:
    block, size = outcomes.rounds, source.problem.batch_size or 1
    reward = 0.0
    info: dict[str, Any] = {}
    for start in range(len(actions) * size, len(block), size):
        picks = yield observe(source, block, slice(start, start + size)), reward, False, False, info
        actions.append(picks)
        info = outcomes.of(picks, start)
        reward = float(info["rewards"].sum())
    yield finish(reward, info)


def _rounds(source: Source, outcomes: Outcomes, start: int, stride: int) -> Iterator[Any]:
    """From row `start`: row × stride, the observation, `scored`, the baseline and the best mean."""
    block, problem = outcomes.rounds, source.problem
    round_bytes = 4 * problem.n_candidates * max(1, problem.n_features)
    size = max(16 if round_bytes < _PAGE_BYTES else 1, _PAGE_BYTES // round_bytes)
    pages = (slice(row, row + size) for row in range(start, len(block), size))
    return zip(
        count(start * stride, stride),
        chain.from_iterable(observe_each(source, block, page) for page in pages),
        block.scored[start:].tolist(),
        block.baselines[start:].tolist(),
        repeat(None) if outcomes.best is None else outcomes.best[start:].tolist(),
    )


def _cells(table: Any) -> Any:
    """A flat view that gives Python's own floats and bools, faster than an array does."""
    return table.ravel().data
