"""The files that benchmarks read: public data where it is at hand, and simulated tables."""

import os
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import require_env
from benchmarks.r6a import simulate_day
from benchmarks.workloads import world_size
from fbgym.datasets.lastfm import LASTFM
from fbgym.datasets.locate import Dataset, find
from fbgym.datasets.movielens import MOVIELENS
from fbgym.datasets.open_bandit import OPEN_BANDIT

_PUBLIC = {"LastFM": LASTFM, "MovieLens": MOVIELENS, "OpenBandit": OPEN_BANDIT}
with suppress(ImportError):  # asv also measures commits that lack it
    from fbgym.datasets.kuairec import KUAIREC

    _PUBLIC["KuaiRec"] = KUAIREC
_N_ROWS, _N_EVENTS = 100_000, 20_000


@dataclass(frozen=True)
class Inputs:
    folder: Path
    public: dict[str, Path | None]

    def use_cache(self, name: str = "cache") -> Path:
        """Keep away from the user's cache, whose arrays another commit prepared."""
        os.environ["FBGYM_CACHE"] = str(self.folder / name)
        return self.folder / name

    def arguments(self, env_id: str, scale: int = 1) -> dict[str, Any]:
        """For `gym.make`. Raises NotImplementedError, which asv takes for a skip."""
        require_env(env_id)
        for family, path in self.public.items():
            if env_id.startswith(family):
                if path is None:
                    raise NotImplementedError(f"{_PUBLIC[family].title} is absent: see fbgym data")
                return {"data_dir": path}
        files = self.folder / f"scale-{scale}"
        by_id: dict[str, dict[str, Any]] = {
            "Interactions-v0": {"interactions": files / "interactions.csv"},
            "Replay-v0": {"log": files / "log.csv"},
            "YahooReplay-v0": {"data_dir": files},
            "YahooReplaySim-v0": {"n_groups": 160 * scale},
        }
        return by_id.get(env_id, world_size(scale))

    def write(self, scale: int) -> None:
        files = simulate_day(1, _N_EVENTS * scale).write(self.folder / f"scale-{scale}", level=1)
        rng, n_rows = np.random.RandomState(0), _N_ROWS * scale
        users = rng.randint(1000 * scale, size=n_rows)
        liked = (2000 * scale * rng.random_sample(n_rows) ** 3).astype(int)
        shown, clicks = rng.randint(40, size=n_rows), rng.binomial(1, 0.03, n_rows)
        tables = {
            "interactions.csv": {"user": users, "item": liked},
            "log.csv": {"user": users, "item": shown, "click": clicks},
        }
        for name, columns in tables.items():
            pd.DataFrame(columns).to_csv(files.with_name(name), index=False)


def has_one_size(env_id: str) -> bool:
    return env_id.startswith(tuple(_PUBLIC))


def find_inputs() -> Inputs:
    """In the working folder, which asv makes and removes. Nothing is downloaded."""
    return Inputs(Path.cwd(), {family: _place(dataset) for family, dataset in _PUBLIC.items()})


def _place(dataset: Dataset) -> Path | None:
    found = find(dataset)
    return Path(str(found.root.filename)) if isinstance(found, zipfile.Path) else found
