"""fbgym's agents and other libraries' on the same rounds: speed, regret and the speed targets.

Speed is rounds per CPU second of a whole `fbgym.evaluate` call, after compilation, at best of
the repeats. Repeat i plays seed i, and regret is their mean. Needs the extra `peers`.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import TypeAlias

import fbgym
from benchmarks.clock import best_of
from benchmarks.peers.field import PEERS, TARGETS
from benchmarks.workloads import WORLDS
from fbgym import checks
from fbgym.registry import registered_agents

Entry: TypeAlias = tuple[str, str]  # a world, and an agent or a peer

_WARM_UP = 300


def chosen_entries(worlds: Sequence[str], names: Sequence[str] | None) -> list[Entry]:
    """By default every peer, and the agents that have a target. An agent brings its rivals."""
    entries = []
    for world in worlds:
        targets = [target for target in TARGETS if target.world == world]
        wanted = names or [*(target.agent for target in targets), *PEERS]
        rivals = [name for target in targets if target.agent in wanted for name in target.rivals]
        entries += [(world, name) for name in dict.fromkeys([*wanted, *rivals])]
    return entries


def play(entry: Entry, seed: int, horizon: int) -> tuple[float, float]:
    """The CPU seconds and the regret of one run."""
    world, name = entry
    peer = PEERS.get(name)
    agent, params = (peer.agent, peer.params) if peer else (name, {})
    started = time.process_time()
    table = fbgym.evaluate(agent, WORLDS[world], [seed], params, {"horizon": horizon})
    return time.process_time() - started, table["regret"].item()


def race(
    entries: Sequence[Entry], horizon: int, repeats: int
) -> tuple[dict[Entry, float], dict[Entry, float]]:
    """Each entry's rounds per second, and its regret."""
    regrets: dict[Entry, list[float]] = defaultdict(list)

    def next_seed(entry: Entry) -> float:
        seconds, regret = play(entry, len(regrets[entry]), horizon)
        regrets[entry].append(regret)
        return seconds

    for entry in entries:
        play(entry, 0, min(horizon, _WARM_UP))
    seconds = best_of(repeats, {entry: partial(next_seed, entry) for entry in entries})
    rates = {entry: horizon / seconds[entry] for entry in entries}
    return rates, {entry: fmean(regrets[entry]) for entry in entries}


def print_targets(rates: Mapping[Entry, float]) -> None:
    print("\n| World | Agent | Target | Reached | |\n|---|---|---|--:|---|")
    for target in TARGETS:
        if (target.world, target.agent) in rates:
            rival, rate = max(
                ((name, rates[target.world, name]) for name in target.rivals),
                key=lambda pair: pair[1],
            )
            ratio = rates[target.world, target.agent] / rate
            print(
                f"| {target.world} | {target.agent} | {target.ratio:g} × {rival} "
                f"| {ratio:.2f} | {'met' if ratio >= target.ratio else 'MISSED'} |"
            )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"agents, each with its target's peer, or any of {', '.join(PEERS)}",
    )
    parser.add_argument("--world", choices=WORLDS, help="default: both")
    parser.add_argument("--no-coba", action="store_true", help="it takes most of the time")
    parser.add_argument("--horizon", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    try:
        for name in options.names:
            checks.known("agent", name, [*registered_agents(), *PEERS])
        checks.count("--repeats", options.repeats)
        entries = chosen_entries([options.world] if options.world else list(WORLDS), options.names)
        if options.no_coba:
            entries = [entry for entry in entries if not entry[1].startswith("coba")]
        rates, regrets = race(entries, options.horizon, options.repeats)
    except fbgym.SettingError as error:
        parser.error(str(error))
    print("| World | Agent | Rounds a second | Regret |\n|---|---|--:|--:|")
    for entry in entries:
        print(f"| {' | '.join(entry)} | {rates[entry]:,.0f} | {regrets[entry]:,.0f} |")
    print_targets(rates)


if __name__ == "__main__":
    main()
