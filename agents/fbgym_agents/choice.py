"""Picking a slot: uniformly among ties, and never a padded one."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fbgym import Observation
from fbgym.arrays import Bools, Floats, Ints
from fbgym.jit import kernel

TIE = 1e-12  # BLAS rounds equal rows differently, so scores this close, relatively, are tied
_CONTESTED = 1e-9  # a runner-up this close, relatively, always costs a random number
_BLOCK = 1024


class Chooser:
    """An agent's random choices. It draws in blocks, since a single draw costs a microsecond.

    Each pick uses up one random number or, with `only_on_ties`, only a contested pick does.
    The policy is the same either way, but the run that a seed gives is not.
    """

    def __init__(self, rng: np.random.Generator, only_on_ties: bool = False) -> None:
        self._rng, self._always = rng, not only_on_ties
        self._draws: list[float] = []  # the next is the last

    def uniform(self) -> float:
        return (self._draws or self._refill(1)).pop()

    def best(self, scores: ArrayLike, mask: Ints) -> int:
        """The offered slot of highest score."""
        draws = self._draws or self._refill(1)
        slot, contested = _best(np.asarray(scores), mask, draws[-1])
        if contested or self._always:
            draws.pop()
        return slot

    def best_of_each(self, scores: ArrayLike, mask: Ints) -> Ints:
        """What `best` would give for each row in turn."""
        draws, slots = self._refill(len(mask)), np.empty(len(mask), np.int64)
        uniforms = np.array(draws[: -len(mask) - 1 : -1])
        n_used = _best_of_each(np.asarray(scores), mask, uniforms, self._always, slots)
        del draws[len(draws) - n_used :]
        return slots

    def any(self, obs: Observation) -> int:
        """An offered slot, uniformly."""
        return _any(obs["mask"], (self._draws or self._refill(1)).pop())

    def _refill(self, count: int) -> list[float]:
        while len(self._draws) < count:
            self._draws[:0] = self._rng.random(_BLOCK).tolist()
        return self._draws


@kernel
def tied_for_best(scores: Any, mask: Ints) -> Bools:
    """The slots among which `Chooser.best` picks uniformly."""
    tied: Bools = (mask != 0) & (scores >= _tie_floor(_top_two(scores, mask)[1]))
    return tied


@kernel
def _top_two(scores: Any, mask: Ints) -> tuple[int, float, float]:
    """The best offered slot, its score, and the runner-up's."""
    if scores.shape != mask.shape:
        raise ValueError("There must be one score for each slot of the observation's mask")
    best, top, second = -1, -np.inf, -np.inf
    for slot in range(len(scores)):
        score = scores[slot] if mask[slot] and scores[slot] > -np.inf else -np.inf  # NaN too
        best = slot if score > top else best
        top, second = max(top, score), max(second, min(top, score))
    return best, top, second


@kernel
def _tie_floor(top: float) -> float:
    return float(top * (1 - np.sign(top) * TIE))


@kernel
def _best(scores: Any, mask: Ints, uniform: float) -> tuple[int, bool]:
    """The slot, and whether it was contested."""
    best, top, second = _top_two(scores, mask)
    if top - second > _CONTESTED * abs(top):
        return best, False
    return _any_above(scores, _tie_floor(top), mask, uniform), True


@kernel
def _any(mask: Ints, uniform: float) -> int:
    return _any_above(mask, 0.0, mask, uniform)


@kernel
def _any_above(scores: Any, floor: float, mask: Ints, uniform: float) -> int:
    count = 0
    for slot in range(len(scores)):
        count += (mask[slot] != 0) & (scores[slot] >= floor)
    to_skip = int(uniform * count)
    for slot in range(len(scores)):
        if mask[slot] and scores[slot] >= floor:
            if to_skip == 0:
                return slot
            to_skip -= 1
    raise ValueError("No slot can be picked: none is on offer, or every score is NaN")


@kernel
def _best_of_each(scores: Any, mask: Ints, uniforms: Floats, always: bool, slots: Ints) -> int:
    """Fill `slots`, and give the number of `uniforms` used up."""
    if len(scores) != len(mask):
        raise ValueError("There must be one row of scores for each round of the batch")
    n_used = 0
    for row in range(len(mask)):
        slots[row], contested = _best(scores[row], mask[row], uniforms[n_used])
        n_used += contested or always
    return n_used
