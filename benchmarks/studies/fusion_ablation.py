"""`fusion` on the tuning seeds, with each of its parts taken away.

Prints each variant's score as a change from the whole agent's, where a loss is negative, with the
half-width of its paired 95% interval.
"""

from typing import Any, NamedTuple

import numpy as np

import fbgym
from fbgym.arrays import Floats
from fbgym.experiments.statistics import half_width
from fbgym.experiments.tune import TUNING_SEED
from fbgym.leaderboard.boards import BOARDS


class Trial(NamedTuple):
    env_id: str
    n_seeds: int
    sizes: dict[str, int] | None = None


TRIALS = {
    "Simulator": Trial("SyntheticFactor-v0", 10),
    "Diverse": Trial("SyntheticDiverse-v0", 10),
    "Diverse, large": Trial("SyntheticDiverse-v0", 3, {"n_users": 1000, "horizon": 100_000}),
    "MovieLens": Trial("MovieLens-v0", 10),
    "Last.fm, strict": Trial("LastFMStrict-v0", 4),
    "Last.fm": Trial("LastFM-v0", 3),
}
VARIANTS: dict[str, dict[str, Any]] = {
    "Variances not learned": {"learn_variances": False},
    "Rare refits (`refit_growth=3`)": {"refit_growth": 3},
    "No places in the graph": {"graph_dim": 0},
    "No neighbours": {"n_neighbours": 0},
    "No latent factors": {"latent_dim": 0},
    "No bonus": {"exploration": 0},
}


def scores(trial: Trial, params: dict[str, Any]) -> Floats:
    seeds = range(TUNING_SEED, TUNING_SEED + trial.n_seeds)
    return np.asarray(fbgym.evaluate("fusion", trial.env_id, seeds, params, trial.sizes)["score"])


def change(trial: Trial, params: dict[str, Any], whole: Floats) -> str:
    sign = 1 if BOARDS[trial.env_id].metric.higher_is_better else -1
    gains = 100 * sign * (scores(trial, params) - whole) / whole.mean()
    return f"{gains.mean():+.1f}% ± {half_width(gains):.1f}"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    trials = TRIALS.values()
    wholes = [scores(trial, {}) for trial in trials]
    print_row("", *TRIALS)
    print_row("---", *["--:"] * len(trials))
    print_row("Seeds", *(str(trial.n_seeds) for trial in trials))
    print_row("The whole agent's score", *(f"{whole.mean():.4g}" for whole in wholes))
    for name, params in VARIANTS.items():
        pairs = zip(trials, wholes, strict=True)
        print_row(name, *(change(trial, params, whole) for trial, whole in pairs))
