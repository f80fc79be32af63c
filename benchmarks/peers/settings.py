"""Each peer's regret over its grid of settings, on a seed that the comparison does not use.

A set-up that ignores the user is tried where users are alike, and the other where they differ.
"""

import argparse
from itertools import product

import fbgym
from benchmarks.peers.field import GRIDS, PEERS
from benchmarks.workloads import WORLDS
from fbgym.experiments.tune import TUNING_SEED


def search(name: str, horizon: int) -> None:
    peer = PEERS[name]
    grid, env_id = GRIDS[peer.library], WORLDS["diverse" if peer.personal else "simulator"]
    for values in product(*grid.values()):
        settings = dict(zip(grid, values, strict=True))
        params = peer.params | settings
        run = fbgym.evaluate(peer.agent, env_id, [TUNING_SEED], params, {"horizon": horizon}).iloc[
            0
        ]
        mark = "  <- in use" if settings == peer.settings else ""
        print(f"{name} {settings}: {run['regret']:.0f} in {run['seconds']:.1f} s{mark}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--horizon", type=int, default=20_000)
    options = parser.parse_args()
    for name in options.peers:
        search(name, options.horizon)
