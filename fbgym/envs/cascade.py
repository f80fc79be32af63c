"""The cascade model of how a user reads a slate (Craswell et al. 2008), with abandonment.

The user reads from the top, clicks the first item that they like and stops. After each miss they
read on with probability `PERSISTENCE`. A repeated or padded slot is a miss.
"""

from typing import Any

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel

PERSISTENCE = 0.8
_TIE = 1e-12  # BLAS rounds equal rows differently, so scores this close, relatively, are tied


@kernel
def read_slate(
    likes: Floats, chances: Floats, patience: Ints, row: int, slate: Ints
) -> tuple[float, int, float]:
    """In round `row`: the click, the number of positions read, and the expected click."""
    click, n_read = 0.0, 0
    while click == 0 and n_read < min(len(slate), patience[row]):
        click, n_read = likes[row, slate[n_read]], n_read + 1
    return click, n_read, _expected_click(chances[row], slate)


@kernel
def read_slates(
    likes: Floats, chances: Floats, patience: Ints, start: int, slates: Ints
) -> tuple[Floats, Ints, Floats]:
    """`read_slate` for consecutive rounds from `start`."""
    n = len(slates)
    clicks, n_read, expected = np.empty(n), np.empty(n, np.int64), np.empty(n)
    for i in range(n):
        clicks[i], n_read[i], expected[i] = read_slate(
            likes, chances, patience, start + i, slates[i]
        )
    return clicks, n_read, expected


@kernel
def random_and_best(chances: Floats, offered: Any, size: int) -> tuple[Floats, Floats]:
    """Each round's expected click for a uniformly random slate, and for the best slate."""
    random, best = np.zeros(len(chances)), np.empty(len(chances))
    # misses[j] is the probability that j distinct random candidates are all disliked.
    misses = np.empty(size + 1)
    for row in range(len(chances)):
        misses[0], misses[1:], n = 1.0, 0.0, 0
        for slot in range(chances.shape[1]):
            if offered[row, slot]:
                n += 1  # the n-th candidate is among j random ones with probability j / n
                miss, share = 1 - chances[row, slot], 1 / n
                for j in range(min(n, size), 0, -1):
                    misses[j] += j * share * (miss * misses[j - 1] - misses[j])
        for j in range(min(n, size)):
            random[row] += PERSISTENCE**j * (misses[j] - misses[j + 1])
        best[row] = _expected_click(chances[row], top_slots(chances[row], offered[row], size))
    return random, best


@kernel
def top_slots(scores: Any, offered: Any, size: int) -> Ints:
    """The slots of highest score, in order. Ties go to the earlier slot, and padding comes last."""
    if len(scores) != len(offered):
        raise ValueError("scores must give one number for each slot")
    slate, filled = np.empty(size, np.int64), 0
    for slot in range(len(scores)):
        if offered[slot]:
            score, place = scores[slot], filled
            if np.isnan(score):
                raise ValueError("A slate cannot be ranked, since a candidate's score is NaN")
            lowered = score * (1 - np.sign(score) * _TIE)
            while place > 0 and lowered > scores[slate[place - 1]]:
                if place < size:
                    slate[place] = slate[place - 1]
                place -= 1
            if place < size:
                slate[place], filled = slot, min(filled + 1, size)
    for slot in range(len(scores)):
        if filled < size and not offered[slot]:
            slate[filled], filled = slot, filled + 1
    return slate


@kernel
def _expected_click(chances: Floats, slate: Ints) -> float:
    expected, reached = 0.0, 1.0
    for position in range(len(slate)):
        chance = chances[slate[position]]
        for earlier in range(position):
            if slate[earlier] == slate[position]:
                chance = 0.0
        expected += reached * chance
        reached *= (1 - chance) * PERSISTENCE
    return expected
