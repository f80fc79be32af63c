"""The time and memory that large simulated tables take to become an environment.

python -m benchmarks.studies.own_data [ROWS]
"""

import logging
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

import fbgym  # noqa: F401  (registers the environments)

N_USERS, N_ITEMS, N_EDGES, N_WORDS = 100_000, 50_000, 1_000_000, 5_000


def named(prefix: str, numbers: Any) -> Any:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def write_tables(folder: Path, n_rows: int) -> None:
    rng = np.random.default_rng(0)
    users = named("user-", rng.integers(N_USERS, size=n_rows))
    times = 1_700_000_000 + rng.integers(10**7, size=n_rows)
    ratings = pa.table(
        {
            "user": users,
            "item": named("item-", (N_ITEMS * rng.random(n_rows) ** 3).astype(int)),
            "rating": rng.integers(1, 11, size=n_rows) / 2,
            "time": times,
        }
    )
    pa.parquet.write_table(ratings, folder / "ratings.parquet")
    tags = [named("tag", (N_WORDS * rng.random(N_ITEMS) ** 2).astype(int)) for _ in range(5)]
    tables = {
        "ratings": ratings,
        "friends": {
            end: named("user-", rng.integers(N_USERS, size=N_EDGES)) for end in ("user", "friend")
        },
        "items": {
            "item": named("item-", np.arange(N_ITEMS)),
            "price": rng.lognormal(3, 2, N_ITEMS),
            "tags": pc.binary_join_element_wise(*tags, "|"),
        },
        "log": {
            "time": times,
            "user": users,
            "item": named("item-", rng.integers(80, size=n_rows)),
            "click": (rng.random(n_rows) < 0.03).astype(int),
        },
    }
    for name, table in tables.items():
        pa.csv.write_csv(pa.table(table), folder / f"{name}.csv")


def measure(env_id: str, arguments: dict[str, Any]) -> tuple[float, float]:
    """CPU seconds up to the first observation, and the whole process's peak memory in GB."""
    logging.disable()
    start = time.process_time()
    gym.make(env_id, **arguments).reset(seed=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main(n_rows: int = 10_000_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_new_process(write_tables, folder, n_rows)
        ratings = {"interactions": folder / "ratings.csv", "threshold": 3}
        extras = {"graph": folder / "friends.csv", "item_features": folder / "items.csv"}
        cases = {
            "CSV": ("Interactions-v0", ratings),
            "Parquet": ("Interactions-v0", ratings | {"interactions": folder / "ratings.parquet"}),
            "CSV, graph and features": ("Interactions-v0", ratings | extras),
            "CSV, out of time order": ("Replay-v0", {"log": folder / "log.csv"}),
        }
        for case, (env_id, arguments) in cases.items():
            seconds, gigabytes = in_new_process(measure, env_id, arguments)
            print(f"| `{env_id}` | {case} | {seconds:.1f} s | {gigabytes:.2f} GB |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
