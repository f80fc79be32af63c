"""Each peer's regret over its grid of settings, on a seed that the comparison does not use.

A set-up that ignores the user is tried where users are alike, and the other where they differ.
"""

import argparse
from itertools import product

import fbgym
from benchmarks.peers.setups import GRIDS, PEERS
from benchmarks.workloads import WORLDS

TUNING_SEED = 1000


def search(name: str, horizon: int) -> None:
    peer = PEERS[name]
    grid, env_id = GRIDS[peer.library], WORLDS[peer.world]
    for values in product(*grid.values()):
        settings = dict(zip(grid, values, strict=True))
        params = peer.params | settings
        runs = fbgym.evaluate(peer.agent, env_id, [TUNING_SEED], params, {"horizon": horizon})
        mark = "  <- in use" if settings == peer.settings else ""
        print(f"{name} {settings}: regret {runs['regret'].item():.0f}{mark}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--horizon", type=int, default=20_000)
    options = parser.parse_args()
    for name in options.peers:
        search(name, options.horizon)
