"""How often `fbgym verify --rerun` objects when no seed repeats its actions. Scores are simulated.

python -m benchmarks.studies.rerun
"""

from collections.abc import Callable

import numpy as np

from fbgym.arrays import Floats
from fbgym.leaderboard import rerun

HONEST_TRIALS, DISHONEST_TRIALS = 5000, 300

# Regrets, drawn anew for every run: two runs of a seed share nothing, which is the worst case.
SPREADS: dict[str, Callable[[np.random.Generator, tuple[int, ...]], Floats]] = {
    "normal": lambda rng, shape: rng.normal(100, 10, shape),
    "skewed": lambda rng, shape: rng.lognormal(4, 1, shape),
    "sometimes stuck": lambda rng, shape: (
        rng.normal(100, 3, shape) * np.where(rng.random(shape) < 0.1, 10, 1)
    ),
}


def objections(trials: Floats) -> int:
    """Each trial holds the claimed, the repeated and the fresh scores."""
    return sum(any(rerun.objections(trial[0], trial[1], trial[2], sign=-1)) for trial in trials)


def main() -> None:
    rng = np.random.default_rng(0)
    for name, draw in SPREADS.items():
        found = objections(draw(rng, (HONEST_TRIALS, 3, 10)))
        print(f"honest, {name}: {found} of {HONEST_TRIALS}")
    for name, moved in [("edited", [1, 0, 0]), ("memorised", [1, 1, 0])]:
        for deviations in (1, 2, 3, 4):
            gain = 10 * deviations * np.array(moved)[:, None]
            found = objections(SPREADS["normal"](rng, (DISHONEST_TRIALS, 3, 10)) - gain)
            print(f"{name} by {deviations} standard deviations: {found / DISHONEST_TRIALS:.0%}")


if __name__ == "__main__":
    main()
