"""Playing through one block of rounds: by single picks, by slates or by batches.

Each is a generator that takes checked actions and gives steps, and so keeps its place in fast
local variables. It starts after the `actions` already taken, appends to them, and leaves the
block's last step to `finish`. The first two are the scalar form of `Outcomes.of`.
"""

from collections.abc import Callable, Generator, Iterator
from itertools import chain
from typing import Any, TypeAlias

from fbgym.envs.outcomes import Outcomes
from fbgym.envs.rounds import Rounds
from fbgym.envs.source import Source
from fbgym.envs.spaces import observe, observe_each

Step: TypeAlias = tuple[Any, float, bool, bool, dict[str, Any]]
Steps: TypeAlias = Generator[Step, Any, None]
Finish: TypeAlias = Callable[[float, dict[str, Any]], Step]

_PAGE_BYTES = 1 << 17  # features are gathered this much at a time, so that they stay in cache


def step_picks(source: Source, outcomes: Outcomes, actions: list[Any], finish: Finish) -> Steps:
    block, n_slots, record = outcomes.rounds, source.problem.n_candidates, actions.append
    rewards, accepted, weights = map(_cells, (block.rewards, block.accepted, block.weights))
    baselines, scored = _cells(block.baselines), _cells(block.scored)
    means, best = _cells(outcomes.means), None if outcomes.best is None else _cells(outcomes.best)
    reward = 0.0
    info: dict[str, Any] = {}
    for row, obs in _observations(source, block, len(actions)):
        slot = yield obs, reward, False, False, info
        record(slot)
        cell = row * n_slots + slot
        reward = rewards[cell]
        info = {
            "accepted": accepted[cell],
            "scored": scored[row],
            "weight": weights[cell],
            "baseline": baselines[row],
        }
        if best is not None:
            info["regret"] = best[row] - means[cell]
    yield finish(reward, info)


def step_slates(source: Source, outcomes: Outcomes, actions: list[Any], finish: Finish) -> Steps:
    from fbgym.envs.cascade import read_slate

    block, record = outcomes.rounds, actions.append
    likes, chances, patience = block.rewards, outcomes.means, block.patience
    assert patience is not None
    baselines, scored = _cells(block.baselines), _cells(block.scored)
    best = None if outcomes.best is None else _cells(outcomes.best)
    reward = 0.0
    info: dict[str, Any] = {}
    for row, obs in _observations(source, block, len(actions)):
        slate = yield obs, reward, False, False, info
        record(slate)
        reward, n_read, expected = read_slate(likes, chances, patience, row, slate)
        info = {
            "accepted": True,
            "scored": scored[row],
            "weight": 1.0,
            "baseline": baselines[row],
            "n_read": n_read,
        }
        if best is not None:
            info["regret"] = best[row] - expected if best[row] > expected else 0.0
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


def _observations(source: Source, block: Rounds, start: int) -> Iterator[tuple[int, Any]]:
    """Each round's row and observation, from row `start`."""
    problem = source.problem
    round_bytes = 4 * problem.n_candidates * max(1, problem.n_features)
    size = max(16 if round_bytes < _PAGE_BYTES else 1, _PAGE_BYTES // round_bytes)
    pages = (slice(row, row + size) for row in range(start, len(block), size))
    return enumerate(chain.from_iterable(observe_each(source, block, p) for p in pages), start)


def _cells(table: Any) -> Any:
    """A flat view that gives Python's own floats and bools, faster than an array does."""
    return table.ravel().data
