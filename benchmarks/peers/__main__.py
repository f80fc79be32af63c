"""fbgym's agents and other libraries' on the same rounds: their speed and their regret.

Speed is rounds per CPU second of building the agent and playing an episode, after compilation, at
best of the repeats. Repeat i plays seed i, and regret is their mean. Needs the extra `peers`.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any

import gymnasium as gym
from threadpoolctl import threadpool_limits

from benchmarks.clock import least_seconds
from benchmarks.common import AGENTS
from benchmarks.peers.setups import PEERS
from benchmarks.workloads import WORLDS, play
from fbgym import SettingError, checks

_WARM_UP = 300


def print_table(names: Sequence[str], world: str, horizon: int, repeats: int) -> None:
    """A row for each name. The ratio is to the first of them that is another library's."""
    regrets: dict[str, list[float]] = {name: [] for name in names}

    def run(name: str, env: gym.Env[Any, Any], seed: int) -> float:
        peer = PEERS.get(name)
        return play(peer.agent, env, seed, **peer.params) if peer else play(name, env, seed)

    def next_seed(name: str) -> None:
        seed = len(regrets[name])
        regrets[name].append(run(name, envs[seed], seed))

    envs = [gym.make(WORLDS[world], horizon=horizon, world_seed=seed) for seed in range(repeats)]
    for name in names:
        run(name, gym.make(WORLDS[world], horizon=min(horizon, _WARM_UP)), 0)
    seconds = least_seconds(repeats, {name: partial(next_seed, name) for name in names})
    rival = next((name for name in names if name in PEERS), names[0])
    print(f"| `{WORLDS[world]}` | Rounds a second | Over `{rival}` | Regret |\n|---|--:|--:|--:|")
    for name in sorted(names, key=seconds.__getitem__):
        rate, ratio = horizon / seconds[name], seconds[rival] / seconds[name]
        print(f"| `{name}` | {rate:,.0f} | {ratio:.2f} | {fmean(regrets[name]):,.0f} |")
    print(flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    everyone = [*AGENTS, *PEERS]
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"agents, or any of {', '.join(PEERS)}"
    )
    parser.add_argument("--world", choices=WORLDS, help="default: both")
    parser.add_argument("--quick", action="store_true", help="leave out coba and eager-neural-ucb")
    parser.add_argument("--horizon", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    if options.quick:
        everyone = [name for name in everyone if not name.startswith(("coba", "eager"))]
    try:
        names = [checks.known("agent", name, everyone) for name in options.names or everyone]
        repeats = checks.count("--repeats", options.repeats)
        with threadpool_limits(1):
            for world in [options.world] if options.world else WORLDS:
                print_table(list(dict.fromkeys(names)), world, options.horizon, repeats)
    except SettingError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
