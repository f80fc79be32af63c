"""Whether an agent's round grows dearer with the history, or with the users and the items."""

import argparse
from functools import partial

import gymnasium as gym
from threadpoolctl import threadpool_limits

from benchmarks.clock import least_seconds
from benchmarks.workloads import WORLDS, play, world_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="+")
    parser.add_argument("--horizon", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    make = partial(gym.make, WORLDS["diverse"])
    envs = {
        "usual": make(horizon=options.horizon),
        "longer": make(horizon=10 * options.horizon),
        "larger": make(horizon=options.horizon, **world_size(10)),
    }
    print("| Agent | Rounds a second | Cost at 10 × rounds | At 10 × users and items |")
    print("|---|--:|--:|--:|")
    for agent in options.agents:
        play(agent, make(horizon=300))  # compiles, and loads its libraries
        with threadpool_limits(1):
            works = {size: partial(play, agent, env) for size, env in envs.items()}
            usual, longer, larger = least_seconds(options.repeats, works).values()
        cells = f"{options.horizon / usual:,.0f} | {longer / 10 / usual:.2f} | {larger / usual:.2f}"
        print(f"| `{agent}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
