"""One pass over a log, which keeps three numbers for each row and policy."""

from collections.abc import Iterator, Sequence

import numpy as np

from fbgym.arrays import Bools, Floats, Ints
from fbgym.envs.sources.sampling import shuffled_slots
from fbgym.offline.estimators import Terms, terms_of
from fbgym.offline.policies import Policy
from fbgym.offline.reward_model import CrossFitted, folds_of
from fbgym.seeding import stable_stream
from fbgym.tables.log import ClickLog, Events

_BLOCK_CELLS = 1 << 17  # rows × slots at a time
_MAX_BLOCK_FEATURES = 1 << 22
_MAX_ROUNDING = 0.05
_MIN_MISSED = 15  # an item is taken to have no chance if it missed this many expected showings


def scan(
    log: ClickLog,
    events: Events,
    policies: Sequence[Policy],
    item_features: Floats,
    skip: int,
    seed: int,
) -> dict[str, Terms]:
    """The terms of each policy for the events after the first `skip`, which only train."""
    propensities = _propensities(log, events)
    folds = folds_of(events, propensities, log.has_user_ids)
    model = CrossFitted(events, folds, len(log.user_ids), item_features)
    never_shown = _never_shown(log, events, float(propensities.min()))
    columns, unsupported = np.empty((len(policies), 3, len(events))), np.zeros(len(policies))
    n_features = max(policy.view.item_features.shape[1] for policy in policies)
    size = min(_BLOCK_CELLS, _MAX_BLOCK_FEATURES // max(1, n_features)) // log.pools.shape[1]
    rng = stable_stream(seed, "slots")
    for rows in (*_blocks(0, skip, size), *_blocks(skip, len(events), size)):
        block = events[rows]
        candidates = shuffled_slots(rng, log.pools.take(block.pools, axis=0))
        if rows.start < skip:
            for policy in policies:
                policy.learn(block, candidates)
            continue
        is_shown = candidates == block.shown[:, None]
        slots, predictions = is_shown.argmax(axis=1), model.predict(rows.start, block, candidates)
        impossible = _impossible(never_shown, candidates, is_shown, propensities[rows])
        for number, policy in enumerate(policies):
            chances = policy.play(rows.start, block, candidates)
            columns[number, :, rows] = terms_of(slots, propensities[rows], chances, predictions)
            if impossible is not None:
                unsupported[number] += chances[impossible].sum() / (len(events) - skip)
    rewards = events.clicks[skip:].astype(np.float64)
    return {
        policy.name: Terms(rewards, weights, predicted, direct, float(share))
        for policy, (weights, predicted, direct), share in zip(
            policies, columns[:, :, skip:], unsupported, strict=True
        )
    }


def _propensities(log: ClickLog, events: Events) -> Floats:
    """The log's own; or exactly 1 / K if it has none, or has that rounded to a few decimals."""
    uniform: Floats = 1 / np.count_nonzero(log.pools >= 0, axis=1)
    if (given := events.propensities) is None:
        return uniform[events.pools]
    for decimals in range(2, 7):
        rounded = uniform.round(decimals)
        rounded[np.abs(rounded / uniform - 1) > _MAX_ROUNDING] = np.nan
        if given[0] == rounded[events.pools[0]] and (given == rounded[events.pools]).all():
            return uniform[events.pools]
    return given


def _blocks(start: int, stop: int, size: int) -> Iterator[slice]:
    size = max(1, size)
    return (slice(row, min(row + size, stop)) for row in range(start, stop, size))


def _never_shown(log: ClickLog, events: Events, least_propensity: float) -> Bools:
    """The items that were often on offer, and that the logging policy evidently could not pick."""
    n_items, offered = len(log.item_ids), log.pools >= 0
    uses = np.bincount(events.pools, minlength=len(log.pools)).repeat(offered.sum(axis=1))
    expected = least_propensity * np.bincount(log.pools[offered], uses, n_items)
    never: Bools = (expected >= _MIN_MISSED) & (np.bincount(events.shown, minlength=n_items) == 0)
    return never


def _impossible(
    never_shown: Bools, candidates: Ints, is_shown: Bools, propensities: Floats
) -> Bools | None:
    """The slots that had no chance: those items, and any beside one that was certain."""
    certain = propensities == 1
    if not (never_shown.any() or certain.any()):
        return None
    slots: Bools = never_shown[candidates] | (certain[:, None] & ~is_shown)
    return slots
