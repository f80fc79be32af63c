"""Slates: any source whose every slot has a reward, read under the cascade model."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np

from fbgym import checks
from fbgym.envs.checked import check_probabilities
from fbgym.envs.metrics import REWARD_RATIO, is_built_in
from fbgym.envs.rounds import Rounds
from fbgym.envs.source import Source
from fbgym.errors import SettingError
from fbgym.seeding import stable_stream

MAX_SLATE = 1000


def with_slates(source: Source, size: int) -> Source:
    """The same users and candidates. The reward is the slate's click."""
    problem = source.problem
    if source.in_log_order:
        raise SettingError(
            "slate_size needs a reward for every slot, and a replayed log has one only for the "
            "item that it showed. Use a table of interactions or a simulator."
        )
    if not problem.clicks and source.click_chances is None:
        raise SettingError(
            "slate_size needs clicks, and this source's rewards are real numbers. "
            "Give the Source click_chances, which turns expected rewards into probabilities."
        )
    size = checks.count("slate_size", size, most=min(problem.n_candidates, MAX_SLATE))
    return replace(
        source,
        problem=replace(problem, slate_size=size, clicks=True),
        metric=REWARD_RATIO if is_built_in(source.metric) else source.metric,
        draw=partial(_draw, source, size),
    )


def _draw(source: Source, size: int, rng: np.random.RandomState) -> Iterator[Rounds]:
    from fbgym.envs.cascade import PERSISTENCE, random_and_best

    # Likes and abandonment have a random stream of their own, so the source's rounds do not change.
    readers = stable_stream(int(deepcopy(rng).randint(2**62, dtype=np.int64)), "readers")
    for block in source.draw(rng):
        offered = np.ascontiguousarray(block.items >= 0)
        likes = chances = np.ascontiguousarray(block.rewards)
        if source.click_chances or not (block.means is None or block.means is block.rewards):
            means = block.rewards if block.means is None else block.means
            chances = np.ascontiguousarray((source.click_chances or np.asarray)(means) * offered)
            check_probabilities("Each result of click_chances", chances)
            # A simulator's clicks may share one random number in a round, so draw independent ones.
            likes = (readers.random_sample(chances.shape) < chances).astype(np.float64)
        random, best = random_and_best(chances, offered, size)
        yield replace(
            block,
            rewards=likes,
            means=None if block.means is None else chances,
            baselines=random,
            patience=readers.geometric(1 - PERSISTENCE, len(block)).astype(np.int64),
            best_slates=None if block.means is None else best,
        )
