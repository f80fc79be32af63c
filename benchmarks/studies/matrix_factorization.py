"""MatrixFactorization on MovieLens latest-small: its defaults, its terms and its speed.

Needs scikit-surprise, and ml-latest-small.zip in $FBGYM_DATA.
"""

import os
import time
import zipfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fbgym_agents.factorization.estimator import MatrixFactorization

NEIGHBOURS: dict[str, list[float]] = {
    "n_factors": [32, 128],
    "n_epochs": [15, 60],
    "learning_rate": [0.02, 0.08],
    "regularization": [10, 22],
    "bias_regularization": [2, 10],
    "trait_regularization": [7, 30],
    "time_regularization": [10, 100],
    "n_time_bins": [10, 100],
}
MODELS: dict[str, dict[str, Any]] = {
    "factors": {"biases": False, "implicit": False, "temporal": False},
    "biases": {"n_factors": 0, "implicit": False, "temporal": False},
    "factors + biases": {"implicit": False, "temporal": False},
    "factors + biases, by ALS": {"solver": "als"},
    "+ implicit feedback": {"temporal": False},
    "+ temporal dynamics (the defaults)": {},
}


def read_ratings(archive: Path) -> pd.DataFrame:
    with zipfile.ZipFile(archive) as files, files.open("ml-latest-small/ratings.csv") as file:
        return pd.read_csv(file, header=0, names=["user", "item", "rating", "time"])


def split(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows to fit, and every fifth row from the first on."""
    held_out = np.arange(len(table)) % 5 == 0
    return table[~held_out], table[held_out]


def rmse(fitting: pd.DataFrame, held_out: pd.DataFrame, **params: Any) -> float:
    predicted = MatrixFactorization(**params).fit(fitting).predict(held_out)
    return float(np.sqrt(np.mean((predicted - held_out["rating"].to_numpy()) ** 2)))


def show_defaults(training: pd.DataFrame) -> None:
    fitting, validation = split(training)
    print(f"Validation RMSE, training rows only. Defaults: {rmse(fitting, validation):.4f}")
    for name, values in NEIGHBOURS.items():
        errors = [f"{value}: {rmse(fitting, validation, **{name: value}):.4f}" for value in values]
        print(f"  {name:22}", *errors, sep="  ")


def show_terms(training: pd.DataFrame, held_out: pd.DataFrame) -> None:
    print("Held-out RMSE, mean ± sd over 5 seeds")
    for name, params in MODELS.items():
        errors = [rmse(training, held_out, random_state=seed, **params) for seed in range(5)]
        print(f"  {name:36} {np.mean(errors):.4f} ± {np.std(errors, ddof=1):.4f}")


def show_speed(training: pd.DataFrame, held_out: pd.DataFrame) -> None:
    """Surprise's clock leaves out building its training set; ours starts from the table."""
    surprise = import_module("surprise")

    triples = ["user", "item", "rating"]
    reader = surprise.Reader(rating_scale=(0.5, 5))
    trainset = surprise.Dataset.load_from_df(training[triples], reader).build_full_trainset()
    testset = list(held_out[triples].itertuples(index=False))
    rivals = {
        "SVD": (surprise.SVD(random_state=0), False),
        "SVD++": (surprise.SVDpp(random_state=0, cache_ratings=True), True),
    }
    print("CPU seconds to fit, best of 3, at Surprise's default factors and epochs")
    for name, (rival, implicit) in rivals.items():
        params = {"n_factors": rival.n_factors, "n_epochs": rival.n_epochs, "implicit": implicit}
        ours = _seconds(partial(MatrixFactorization(**params).fit, training[triples]))
        theirs = _seconds(partial(rival.fit, trainset))
        print(
            f"  {name} {params}: Surprise {theirs:.2f} s, "
            f"RMSE {surprise.accuracy.rmse(rival.test(testset), verbose=False):.4f}; "
            f"fbgym {ours:.3f} s, RMSE {rmse(training[triples], held_out, **params):.4f}; "
            f"{theirs / ours:.1f} times as fast"
        )


def _seconds(work: Callable[[], object]) -> float:
    spans = []
    for _ in range(3):
        start = time.process_time()
        work()
        spans.append(time.process_time() - start)
    return min(spans)


def main() -> None:
    training, held_out = split(read_ratings(Path(os.environ["FBGYM_DATA"], "ml-latest-small.zip")))
    show_defaults(training)
    show_terms(training, held_out)
    show_speed(training, held_out)


if __name__ == "__main__":
    main()
