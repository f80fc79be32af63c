"""The off-policy estimators' speed beside obp's, and the memory of `fbgym.estimate` on a long log.

obp runs in an environment of its own, whose Python is named by $FBGYM_OBP_PYTHON.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.clock import least_seconds
from fbgym.offline.arrays import estimate_arrays

N_ITEMS, N_USERS = 80, 100_000

# Its intervals take 100 bootstrap samples, its default here, and do not allow for users.
OBP = """
import sys, time
import numpy as np
from obp import ope
given = np.load(sys.argv[1])
feedback = {"action": given["actions"], "reward": given["rewards"], "position": None}
feedback |= {"pscore": given["propensities"], "context": given["users"][:, None]}
tables = {"action_dist": given["probabilities"][..., None]}
tables["estimated_rewards_by_reg_model"] = given["predictions"][..., None]
estimators = [
    ope.InverseProbabilityWeighting(), ope.SelfNormalizedInverseProbabilityWeighting(),
    ope.DirectMethod(), ope.DoublyRobust(), ope.DoublyRobust(lambda_=1000.0, estimator_name="cut"),
]
seconds = []
for _ in range(2):
    start = time.process_time()
    ope.OffPolicyEvaluation(feedback, estimators).summarize_off_policy_estimates(**tables)
    seconds.append(time.process_time() - start)
print(min(seconds))
"""

WHOLE_CALL = """
import sys, time
import fbgym
fbgym.estimate("item-ucb", sys.argv[1])
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"{time.process_time():.0f} s, and a peak of {int(peak.split()[1]) * 1024 / 1e9:.2f} GB")
"""


def simulated_log(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    logging = rng.dirichlet(np.full(N_ITEMS, 5))
    items = rng.choice(N_ITEMS, n_rows, p=logging)
    columns = {"user": rng.integers(N_USERS, size=n_rows), "item": items}
    clicks = (rng.random(n_rows) < 0.02 + 0.001 * items).astype(np.int8)
    times = 1_700_000_000 + np.arange(n_rows) // 10
    return pd.DataFrame(columns).assign(click=clicks, propensity=logging[items], timestamp=times)


def race(folder: Path, n_rows: int) -> str:
    log, rng = simulated_log(n_rows), np.random.default_rng(1)
    names = {"actions": "item", "rewards": "click", "propensities": "propensity", "users": "user"}
    arrays: dict[str, Any] = {name: log[column].to_numpy() for name, column in names.items()}
    arrays["probabilities"] = rng.dirichlet(np.ones(N_ITEMS), n_rows)
    arrays["predictions"] = 0.1 * rng.random((n_rows, N_ITEMS))
    ours = least_seconds(3, {"ours": lambda: estimate_arrays(**arrays)})["ours"]
    if not (python := os.environ.get("FBGYM_OBP_PYTHON")):
        return f"{ours:.2f} s; set $FBGYM_OBP_PYTHON to time obp"
    np.savez(folder / "arrays.npz", **arrays)
    theirs = float(subprocess.check_output([python, "-c", OBP, folder / "arrays.npz"]))
    return f"{ours:.2f} s against obp's {theirs:.1f} s, a ratio of {ours / theirs:.3f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print("estimate_arrays on 1,000,000 rows:", race(Path(name), 1_000_000), flush=True)
        for n_rows in 1_000_000, 10_000_000:
            simulated_log(n_rows).to_parquet(path := Path(name, "log.parquet"))
            print(f"estimate on {n_rows:,} rows: ", end="", flush=True)
            subprocess.run([sys.executable, "-c", WHOLE_CALL, path], check=True)
