"""Picking a slot, fairly among ties and never a padded one."""

from typing import Any

import numpy as np

from fbgym import Observation
from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel

TIE = 1e-12  # BLAS rounds equal rows differently, so scores this close, relatively, are tied


class Chooser:
    """An agent's random choices. It draws ahead, since one draw at a time costs a microsecond."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._draws: list[float] = []

    def uniform(self) -> float:
        if not self._draws:
            self._draws = self._rng.random(1024).tolist()
        return self._draws.pop()

    def best(self, scores: Floats, mask: Ints) -> int:
        """The offered slot of highest score."""
        return _best(scores, mask, self.uniform())

    def any(self, obs: Observation) -> int:
        """A uniform offered slot."""
        return _best(obs["mask"], obs["mask"], self.uniform())


@kernel
def _best(scores: Any, mask: Ints, uniform: float) -> int:
    if len(scores) != len(mask):
        raise ValueError("The observation's mask and items differ in length")
    top = -np.inf
    for slot in range(len(scores)):
        if mask[slot] and scores[slot] > top:
            top = scores[slot]
    floor, n_tied = top * (1 - np.sign(top) * TIE), 0
    for slot in range(len(scores)):
        n_tied += mask[slot] != 0 and scores[slot] >= floor
    to_skip = int(uniform * n_tied)
    for slot in range(len(scores)):
        if mask[slot] and scores[slot] >= floor:
            if to_skip == 0:
                return slot
            to_skip -= 1
    raise ValueError("No slot can be picked: none is on offer, or every score is NaN")
