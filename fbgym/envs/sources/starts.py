"""Cold and warm starts: a filter on any source."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np

from fbgym import checks
from fbgym.arrays import Bools
from fbgym.envs.rounds import Rounds, first
from fbgym.envs.source import Source
from fbgym.envs.sources.maxcut import max_cut
from fbgym.errors import DataError, SettingError

_LONGEST_WAIT = 1000  # for a group's next round, as a multiple of the expected wait


def with_start(source: Source, start: str) -> Source:
    """Score only the testing group. A warm start also plays the learning group, unscored.

    Each group gets its share of the source's horizon, so the new horizon is known in advance.
    """
    checks.one_of("start", start, ("cold", "warm"))
    problem, notes = source.problem, source.notes
    if problem.n_users > 1 and not problem.adjacency.sum():
        learning = np.arange(problem.n_users) % 2 == 0
        notes += (f"There is no user graph to cut, so the {start} start takes every other user",)
    else:
        learning = max_cut(problem.adjacency)
    horizon = source.problem.horizon
    n_testing = horizon * int(source.arrivals[~learning].sum()) // int(source.arrivals.sum())
    if n_testing == 0:
        raise SettingError(f"The testing group has no round among the first {horizon:,}")
    if start == "cold":
        draw, horizon = partial(_rounds_of, source, ~learning), n_testing
    elif source.in_log_order or source.evolves:
        draw = partial(_in_place, source, learning, horizon - n_testing, n_testing)
    else:
        draw = partial(_learning_first, source, learning, horizon - n_testing)
    return replace(
        source,
        problem=replace(source.problem, horizon=horizon),
        draw=draw,
        notes=notes,
        arrivals=source.arrivals * ~learning if start == "cold" else source.arrivals,
        learning_users=np.flatnonzero(learning),
        testing_users=np.flatnonzero(~learning),
    )


def _rounds_of(source: Source, group: Bools, rng: np.random.RandomState) -> Iterator[Rounds]:
    return filter(len, (block[group[block.users]] for block in _blocks(source, [group], rng)))


def _learning_first(
    source: Source, learning: Bools, n_learning: int, rng: np.random.RandomState
) -> Iterator[Rounds]:
    if n_learning:
        for block in first(n_learning, _rounds_of(source, learning, deepcopy(rng))):
            yield replace(block, scored=np.zeros(len(block), dtype=bool))
    yield from _rounds_of(source, ~learning, rng)


def _in_place(
    source: Source, learning: Bools, n_learning: int, n_testing: int, rng: np.random.RandomState
) -> Iterator[Rounds]:
    """Playing the learning group first would show the agent the future of every item."""
    awaited = [~learning, learning] if n_learning else [~learning]
    for block in _blocks(source, awaited, rng):
        learns = learning[block.users]
        kept = np.where(learns, learns.cumsum() <= n_learning, (~learns).cumsum() <= n_testing)
        n_learning, n_testing = n_learning - learns.sum(), n_testing - (~learns).sum()
        block = replace(block, scored=~learns)
        if kept.any():
            yield block if kept.all() else block[kept]


def _blocks(source: Source, awaited: list[Bools], rng: np.random.RandomState) -> Iterator[Rounds]:
    """The source's rounds, for as long as the `awaited` groups need to get their shares.

    By chance that may be longer than the horizon, so a simulator that stops is drawn from again.
    """
    if source.in_log_order:
        yield from source.draw(rng)
        return
    rarest = min(source.arrivals[group].sum() for group in awaited) / source.arrivals.sum()
    limit, waits = max(source.problem.horizon, _LONGEST_WAIT / rarest), np.zeros(len(awaited))
    while True:
        drawn = 0
        for block in source.draw(rng):
            drawn += len(block)
            waits = (waits + len(block)) * [not group[block.users].any() for group in awaited]
            if waits.max() > limit:
                raise DataError(
                    f"No user of one group of the cold or warm start came in {waits.max():,.0f} "
                    "rounds. Give the Source arrivals that say how often each user comes."
                )
            yield block
        if drawn < source.problem.horizon:  # `Source.episode` reports it
            return
        if source.evolves:
            raise DataError(
                "A cold or warm start needs more rounds than the horizon to give each group its "
                "share, and a world that evolves cannot start again. Have draw go on for ever."
            )
