"""`fusion` on the tuning seeds: with each of its parts taken away, then whole on every board."""

import time
from typing import Any

import fbgym

FIRST_SEED = 1000
ABLATED = {"SyntheticFactorClick": 2, "SyntheticDiverse": 2, "MovieLens": 2, "LastFMStrict": 1}
OTHERS = {
    "SyntheticFactor": 3,
    "LastFM": 1,
    "SyntheticDiverseCold": 1,
    "SyntheticDiverseWarm": 1,
    "LastFMCold": 1,
    "LastFMWarm": 1,
    "YahooReplaySim": 1,
}
VARIANTS: dict[str, dict[str, Any]] = {
    "whole": {},
    "no neighbours": {"n_neighbours": 0},
    "no places in the graph": {"graph_dim": 0},
    "no latent factors": {"latent_dim": 0},
    "no bonus": {"exploration": 0},
    "variances not learned": {"learn_variances": False},
    "refits at each tripling": {"refit_growth": 3},
}


def report(variant: str, task: str, n_seeds: int, **sizes: int) -> None:
    seeds, started = range(FIRST_SEED, FIRST_SEED + n_seeds), time.process_time()
    runs = fbgym.evaluate("fusion", f"{task}-v0", seeds, VARIANTS[variant], sizes)
    microseconds = 1e6 * (time.process_time() - started) / runs["steps"].sum()
    scores = ", ".join(f"{score:.4g}" for score in runs["score"])
    print(
        f"{variant:24}{task:22}{runs['score'].mean():8.4g} ({scores})  "
        f"{microseconds:.0f} µs a round with the environment {sizes or ''}",
        flush=True,
    )


def report_special_cases() -> None:
    """Worlds that need one part most, and the cost of more users and more rounds."""
    report("no bonus", "SyntheticFactor", 3)
    for variant in "whole", "no neighbours":
        report(variant, "SyntheticDiverse", 2, n_users=1000)
    report("whole", "SyntheticFactor", 1, n_users=2000)
    report("whole", "SyntheticDiverse", 1, n_users=10_000)
    report("whole", "SyntheticDiverse", 1, horizon=200_000)


if __name__ == "__main__":
    fbgym.check_agent("fusion")  # compiles the kernels outside the clock
    for variant in VARIANTS:
        for task, n_seeds in ABLATED.items():
            report(variant, task, n_seeds)
    for task, n_seeds in OTHERS.items():
        report("whole", task, n_seeds)
    report_special_cases()
