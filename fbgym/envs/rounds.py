"""Blocks of rounds, with the outcome of every possible action."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fbgym.arrays import Bools, Floats, Ints
from fbgym.errors import DataError


@dataclass(frozen=True, kw_only=True, eq=False)
class Rounds:
    """B rounds of C slots. In a simulator of your own, make them with `Rounds.of`."""

    users: Ints  # (B,)
    items: Ints  # (B, C); -1 pads
    rewards: Floats  # (B, C)
    accepted: Bools  # (B, C): whether the slot's reward is known
    weights: Floats  # (B, C): the round's weight in the score, if this slot is picked
    baselines: Floats  # (B,): their mean estimates a random policy's reward per round
    scored: Bools  # (B,)
    # (B, C): expected rewards, if they are known. Padding has 0, or the worst mean if that is less.
    means: Floats | None = None
    user_features: Floats | None = None  # (B, p)
    # Only with slates, where `rewards` are the likes and `baselines` a random slate's mean:
    patience: Ints | None = None  # (B,): the most positions that the user will read
    best_slates: Floats | None = None  # (B,): the best slate's expected reward

    @staticmethod
    def of(
        users: ArrayLike, items: ArrayLike, rewards: ArrayLike, means: ArrayLike | None = None
    ) -> "Rounds":
        """Rounds in which every candidate has a reward: (B,) users and (B, C) for the others.

        `means` are the expected rewards, by default the rewards themselves. Item -1 pads.
        """
        users, items = np.array(users), np.array(items)
        given = [
            np.asarray(each, dtype=np.float64) for each in (rewards, means) if each is not None
        ]
        if items.ndim != 2 or users.shape != items.shape[:1] or not items.size:
            raise DataError(
                f"users must be (B,) and items (B, C), not {users.shape}, {items.shape}"
            )
        if any(each.shape != items.shape for each in given):
            raise DataError(f"rewards and means must have the shape of items, {items.shape}")
        tables = [np.where(items >= 0, each, 0.0) for each in given]
        if not (np.isfinite(tables).all() and (items >= 0).any(axis=1).all()):
            raise DataError("Every round needs a candidate, and every candidate a finite reward")
        rounds, worst = answered(users, items, tables[0], tables[-1]), tables[-1].min(axis=1)
        if items.min() < 0 and worst.min() < 0:  # or picking a padded slot would lower the regret
            return replace(rounds, means=np.where(items >= 0, tables[-1], worst[:, None]))
        return rounds

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: int | slice | Bools | Ints) -> "Rounds":
        fields: dict[str, Any] = {
            name: field[rows] for name, field in vars(self).items() if field is not None
        }
        if self.means is self.rewards:  # on a table they are one array, and stay one
            fields["means"] = fields["rewards"]
        return Rounds(**fields)

    def best_means(self) -> Floats | None:
        """(B,): the best expected reward on offer; with slates, that of the best slate."""
        if self.means is None or self.patience is not None:
            return self.best_slates
        by_slot = self.means.T.copy()  # NumPy reduces a short last axis slowly
        if self.items.min(initial=0) < 0:
            offered = self.items >= 0
            by_slot[~offered.T & offered.any(axis=1)] = -np.inf
        best: Floats = by_slot.max(axis=0)
        return best

    def regrets(self) -> Floats | None:
        """(B, C): the best expected reward minus that of each slot alone."""
        best = self.best_means()
        return None if best is None or self.means is None else best[:, None] - self.means


def answered(users: Ints, items: Ints, rewards: Floats, means: Floats) -> Rounds:
    """Rounds in which every candidate has a reward. Padded slots must hold 0."""
    offered = items >= 0
    return Rounds(
        users=users,
        items=items,
        rewards=rewards,
        accepted=offered,
        weights=np.broadcast_to(1.0, items.shape),
        baselines=np.einsum("ij->i", means) / (items.shape[1] if offered.all() else offered.sum(1)),
        scored=np.ones(len(users), dtype=bool),
        means=means,
    )


def logged(
    users: Ints,
    items: Ints,
    shown: Ints,
    clicks: Floats,
    *,
    weights: Floats,
    baselines: Floats,
    means: Floats | None = None,
    user_features: Floats | None = None,
) -> Rounds:
    """Logged rounds, where only the reward of the item `shown` is known, or none if that is -2.

    An accepted event weighs `weights` and any other 0, except that a padded pick weighs 1,
    so that abstaining cannot raise the click rate.
    """
    accepted = items == shown[:, None]
    return Rounds(
        users=users,
        items=items,
        rewards=accepted * clicks[:, None],
        accepted=accepted,
        weights=np.where(accepted, weights[:, None], items < 0),
        baselines=baselines,
        scored=np.ones(len(users), dtype=bool),
        means=means,
        user_features=user_features,
    )


def combine(blocks: Sequence[Rounds], join: Callable[[list[Any]], Any]) -> Rounds:
    """Apply `join` to the list of each field's arrays."""
    fields: dict[str, Any] = {}
    for name, first in vars(blocks[0]).items():
        if name == "means" and all(block.means is block.rewards for block in blocks):
            fields[name] = fields["rewards"]
        else:
            fields[name] = None if first is None else join([vars(each)[name] for each in blocks])
    return Rounds(**fields)


def first(n_rounds: int, blocks: Iterable[Rounds]) -> Iterator[Rounds]:
    """The blocks, cut off after `n_rounds` rounds."""
    for block in blocks:
        if len(block) >= n_rounds:
            yield block[:n_rounds]
            return
        yield block
        n_rounds -= len(block)


def resized(size: int, blocks: Iterable[Rounds]) -> Iterator[Rounds]:
    """The same rounds in blocks of exactly `size`, except for the last."""
    for block in aligned(size, blocks):
        for start in range(0, len(block), size):
            yield block[start : start + size]


def aligned(size: int, blocks: Iterable[Rounds]) -> Iterator[Rounds]:
    """The same rounds in blocks of a multiple of `size`, except for the last.

    Only the rounds that straddle two blocks are copied.
    """
    parts: list[Rounds] = []
    missing = 0
    for block in blocks:
        if not missing and not len(block) % size:
            yield block
            continue
        start = min(missing, len(block))
        if start:
            parts, missing = [*parts, block[:start]], missing - start
            if missing:
                continue
            yield combine(parts, np.concatenate)
        stop = len(block) - (len(block) - start) % size
        if start < stop:
            yield block[start:stop]
        parts, missing = [block[stop:]], (stop - len(block)) % size
    if missing:
        yield combine(parts, np.concatenate)


def padded(size: int, blocks: Iterable[Rounds]) -> Iterator[Rounds]:
    """Fill each block up to a multiple of `size` with empty, unscored rounds."""
    for block in blocks:
        if missing := -len(block) % size:
            padding = combine([block[np.zeros(missing, dtype=int)]], lambda f: np.zeros_like(f[0]))
            padding.items.fill(-1)
            block = combine([block, padding], np.concatenate)
        yield block
