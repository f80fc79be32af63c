"""What an environment can and cannot measure."""

from array import array
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from scipy import stats

from fbgym import checks
from fbgym.agent import Agent
from fbgym.arrays import Floats
from fbgym.envs.fingerprint import source_of
from fbgym.envs.levels import chance_score
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import Task, checked_seeds
from fbgym.execution.loop import play
from fbgym.experiments.contests import Referee
from fbgym.experiments.probes import REWARD_BLIND, LowestIndex, by_item, probes_for
from fbgym.experiments.statistics import mean_estimate
from fbgym.experiments.verdicts import ABILITIES, contest_verdicts, predictor_verdicts
from fbgym.seeding import agent_stream

_MATERIAL = 0.1  # a probe must beat chance by this share, and significantly
_CONTEST_SEEDS = 5  # fewer would leave a contest undecided


def audit(
    env_id: str,
    seeds: int | Iterable[int] = 5,
    env_kwargs: Mapping[str, Any] | None = None,
    on_done: Callable[[], None] = lambda: None,
    *,
    abilities: Collection[str] = ABILITIES,
    workers: int | None = None,
) -> pd.DataFrame:
    """Run the probes, and give a row for each: its mean `score` with `low` and `high` of the 95%
    interval, the `chance` score, whether it `reads_truth`, and whether it shows a `leak`.

    `attrs["verdicts"]` has a verdict on each of the `abilities`, by its name: whether it `holds`,
    and a `sentence` with the evidence. `on_done` is called after each seed and each verdict.
    """
    task, seeds = Task(env_id, env_kwargs or {}), checked_seeds(seeds)
    abilities = [abilities] if isinstance(abilities, str) else abilities
    abilities = [checks.known("ability", name, ABILITIES) for name in abilities]
    executor = Executor(workers)
    scores: dict[str, list[float]] = {}
    chances, follows_seed = [], True
    for seed in seeds:
        if follows_seed:
            env, follows_seed = task.make_world(seed)
        source = source_of(env)
        for probe, agent in probes_for(source, seed):
            scores.setdefault(probe, []).append(_score(env, agent, seed))
        chances.append(chance_score(source, seed))
        on_done()
    rows = []
    for probe, values in scores.items():
        estimate, reads_truth = mean_estimate(values), probe not in REWARD_BLIND
        gains = source.metric.sign * (np.array(values) - chances) / np.abs(chances).clip(min=1e-12)
        leak = not reads_truth and _beats_chance(gains)
        if leak and REWARD_BLIND[probe] is LowestIndex:
            leak = _beats_other_numberings(env, seeds[-1], values[-1])
        rows.append(
            {
                "probe": probe,
                "score": estimate.mean,
                "low": estimate.low,
                "high": estimate.high,
                "chance": np.mean(chances),
                "reads_truth": reads_truth,
                "leak": leak,
                "metric": source.metric.name,
            }
        )
    table = pd.DataFrame(rows)
    table.attrs = {"notes": source.notes, "verdicts": {}}
    more = range(max(seeds) + 1, max(seeds) + 1 + _CONTEST_SEEDS - len(seeds))
    referee = Referee(task, [*seeds, *more], executor)
    for verdict in chain(
        predictor_verdicts(source, seeds[-1], abilities),
        contest_verdicts(source, referee, float(np.mean(chances)), abilities),
    ):
        table.attrs["verdicts"][verdict.name] = verdict
        on_done()
    return table


def findings(table: pd.DataFrame) -> list[str]:
    """An audit in plain words: whether the candidates leak, and then each verdict."""
    leaks = [f'"{row.probe}" scores {row.score:.3g}' for row in table[table["leak"]].itertuples()]
    said = "No reward-blind probe beats chance: a better score comes from learning."
    if leaks:
        said = (
            f"The candidates leak: without reading a reward, {' and '.join(leaks)}, where chance "
            f"is {table['chance'].iloc[0]:.3g}. An agent can score well here without learning "
            "from clicks."
        )
    return [said, *(verdict.sentence for verdict in table.attrs["verdicts"].values())]


def _score(env: gym.Env[Any, Any], agent: Agent, seed: int) -> float:
    tally = play(env, agent, seed, array("H"))
    return float(source_of(env).metric.score(tally.checkpoints()[-1]))


def _beats_other_numberings(env: gym.Env[Any, Any], seed: int, score: float) -> bool:
    """Among few items, any fixed order favours some by luck. A leak beats 19 random orders."""
    source, rng = source_of(env), agent_stream(seed)
    sign = source.metric.sign
    for _ in range(19):
        probe = by_item(rng.permutation(source.problem.n_items), source, seed)
        if sign * _score(env, probe, seed) >= sign * score:
            return False
    return True


def _beats_chance(gains: Floats) -> bool:
    if len(gains) < 2 or np.ptp(gains) == 0:
        return bool(gains.mean() > _MATERIAL)
    # One-sided, at 1% for each probe, so that five of them rarely raise a false alarm.
    p_value = stats.ttest_1samp(gains, 0, alternative="greater").pvalue
    return bool(gains.mean() > _MATERIAL and (p_value < 0.01 or gains.min() > 5 * _MATERIAL))
