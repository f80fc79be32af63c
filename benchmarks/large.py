"""The largest inputs that fbgym is meant for, all simulated. Each is timed once."""

import os
import shutil
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from benchmarks import workloads
from benchmarks.common import Timed, version_of
from benchmarks.r6a import simulate_day

version = version_of("large", "r6a", "workloads")

N_ROWS, N_USERS, N_ITEMS, N_EDGES, N_TAGS = 10_000_000, 100_000, 50_000, 1_000_000, 5_000
N_EVENTS = 4_600_000  # as many as a real day of R6A

_RATINGS = {"interactions": Path("ratings.csv"), "threshold": 3}
_TABLES: dict[str, tuple[str, dict[str, Any]]] = {
    "csv": ("Interactions-v0", _RATINGS),
    "parquet": ("Interactions-v0", _RATINGS | {"interactions": Path("ratings.parquet")}),
    "graph and features": (
        "Interactions-v0",
        _RATINGS | {"graph": Path("friends.csv"), "item_features": Path("items.csv")},
    ),
    "unordered log": ("Replay-v0", {"log": Path("log.csv")}),
}


class _Once(Timed):
    repeat = (1, 1, 1.0)
    rounds = 1
    warmup_time = 0


class Tables(_Once):
    """From a user's ten million rows with text ids to the first observation."""

    param_names = ("table",)
    params = (list(_TABLES),)

    def setup_cache(self) -> Path:
        _write_tables(Path.cwd())
        return Path.cwd()

    def time_make(self, folder: Path, table: str) -> None:
        env_id, arguments = _TABLES[table]
        files: dict[str, Any] = {
            name: folder / path for name, path in arguments.items() if isinstance(path, Path)
        }
        gym.make(env_id, **arguments | files).reset(seed=0)

    def peakmem_make(self, folder: Path, table: str) -> None:
        self.time_make(folder, table)


class YahooDay(_Once):
    """From a gzipped day in R6A's format to the first observation."""

    param_names = ("cache",)
    params = (["empty", "filled"],)

    def setup_cache(self) -> Path:
        simulate_day(1, N_EVENTS).write(Path.cwd())
        self.setup(Path.cwd(), "filled")
        self.time_make(Path.cwd(), "filled")
        return Path.cwd()

    def setup(self, folder: Path, cache: str) -> None:
        os.environ["FBGYM_CACHE"] = str(folder / cache)
        shutil.rmtree(folder / "empty", ignore_errors=True)

    def time_make(self, folder: Path, cache: str) -> None:
        gym.make("YahooReplay-v0", data_dir=folder).reset(seed=0)

    def peakmem_make(self, folder: Path, cache: str) -> None:
        self.time_make(folder, cache)


class World(_Once):
    """Building a diverse world of 100,000 users and items, and `factorucb-sparse` in it."""

    def time_run(self) -> None:
        sizes = {"n_users": N_USERS, "n_items": N_USERS, "horizon": 2 * N_USERS}
        workloads.playing("factorucb-sparse", workloads.WORLDS["diverse"], **sizes)()

    def peakmem_run(self) -> None:
        self.time_run()


def _write_tables(folder: Path) -> None:
    rng = np.random.default_rng(0)
    users = _ids("user-", rng.integers(N_USERS, size=N_ROWS))
    times = 1_700_000_000 + rng.integers(10**7, size=N_ROWS)
    tags = [_ids("tag", (N_TAGS * rng.random(N_ITEMS) ** 2).astype(int)) for _ in range(5)]
    tables = {
        "ratings": {
            "user": users,
            "item": _ids("item-", (N_ITEMS * rng.random(N_ROWS) ** 3).astype(int)),
            "rating": rng.integers(1, 11, size=N_ROWS) / 2,
            "time": times,
        },
        "friends": {
            end: _ids("user-", rng.integers(N_USERS, size=N_EDGES)) for end in ("user", "friend")
        },
        "items": {
            "item": _ids("item-", np.arange(N_ITEMS)),
            "price": rng.lognormal(3, 2, N_ITEMS),
            "tags": pc.binary_join_element_wise(*tags, "|"),
        },
        "log": {
            "time": times,
            "user": users,
            "item": _ids("item-", rng.integers(80, size=N_ROWS)),
            "click": (rng.random(N_ROWS) < 0.03).astype(int),
        },
    }
    for name, columns in tables.items():
        pa.csv.write_csv(pa.table(columns), folder / f"{name}.csv")
    pa.parquet.write_table(pa.table(tables["ratings"]), folder / "ratings.parquet")


def _ids(prefix: str, numbers: Any) -> Any:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")
