"""`fusion` against its targets: margins from the leaderboards, then speeds, which are measured.

python -m benchmarks.studies.fusion_targets [margins | speed | users]
"""

import argparse
from functools import partial
from pathlib import Path

import fbgym
from benchmarks.clock import least_seconds
from benchmarks.peers.field import PEERS
from benchmarks.workloads import playing
from fbgym.experiments.tune import TUNING_SEED
from fbgym.leaderboard.boards import BOARDS
from fbgym.leaderboard.folder import read_boards
from fbgym.leaderboard.ranking import estimate, places
from fbgym.reproduction.plan import AGENTS as PAPERS_AGENTS

# The most regret, or the least reward, as a multiple of the best of the paper's agents'.
TARGETS = {
    "SyntheticFactor-v0": 0.9,
    "SyntheticFactorClick-v0": 0.8,
    "SyntheticDiverse-v0": 0.8,
    "LastFM-v0": 1.2,
    "LastFMStrict-v0": 1.2,
    "MovieLens-v0": 1.2,
}
REPEATS = 2


def margins() -> None:
    print("| Board | Rank | `fusion` | Best of the paper's | Difference | Ratio | Target |")
    print("|---|---|--:|---|--:|--:|---|")
    boards = read_boards(Path("leaderboards"))
    for env_id in filter(boards.__contains__, BOARDS):
        ranked = {place.filed.submission.entry.name: place for place in places(boards[env_id])}
        best = next(name for name in ranked if name in PAPERS_AGENTS)
        ours, theirs = ranked["fusion"], ranked[best]
        gap = estimate(ours.filed.submission, minus=theirs.filed.submission)
        ratio, verdict = ours.score.mean / theirs.score.mean, ""
        if target := TARGETS.get(env_id):
            is_met = gap.excludes_zero and (ratio >= target if target > 1 else ratio <= target)
            verdict = f"{target}, {'met' if is_met else 'missed'}"
        tie = "=" * (sum(place.rank == ours.rank for place in ranked.values()) > 1)
        print(
            f"| `{env_id}` | {ours.rank}{tie} | {ours.score.mean:.4g} "
            f"| {theirs.score.mean:.4g}, `{best}` | {gap.low:.3g} to {gap.high:.3g} "
            f"| {ratio:.3f} | {verdict} |"
        )


def speed() -> None:
    print("| Board | `fusion`, rounds a second | Over Vowpal Wabbit's |\n|---|--:|--:|")
    peer = PEERS["vw"]
    for env_id in (env_id for env_id, board in BOARDS.items() if not board.whole_log):
        ours = partial(fbgym.evaluate, "fusion", env_id, [TUNING_SEED])
        theirs = partial(fbgym.evaluate, peer.agent, env_id, [TUNING_SEED], peer.params)
        steps = ours()["steps"].item()  # also compiles, and prepares the data
        our_seconds, their_seconds = least_seconds(REPEATS, ours, theirs)
        ratio = their_seconds / our_seconds
        print(f"| `{env_id}` | {steps / our_seconds:,.0f} | {ratio:.2f} |", flush=True)


def users() -> None:
    """The time of `random`, which is that of building and stepping the world, is taken off."""
    print("| Users | Rounds | µs a round |\n|--:|--:|--:|")
    playing("fusion", "SyntheticDiverse-v0", horizon=100)()
    for horizon in 20_000, 200_000:
        for n_users in 100, 1000, 10_000:
            sizes = {"n_users": n_users, "horizon": horizon}
            works = (playing(name, "SyntheticDiverse-v0", **sizes) for name in ("fusion", "random"))
            whole, world = least_seconds(REPEATS, *works)
            cost = 1e6 * (whole - world) / horizon
            print(f"| {n_users:,} | {horizon:,} | {cost:.0f} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (margins, speed, users)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="default: all")
    chosen = parser.parse_args().part
    for name in [chosen] if chosen else parts:
        parts[name]()
