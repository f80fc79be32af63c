"""What an environment can and cannot measure."""

from array import array
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from scipy import stats

from fbgym.agent import Agent
from fbgym.arrays import Floats
from fbgym.envs.fingerprint import source_of
from fbgym.envs.source import REGRET, Source
from fbgym.execution.jobs import Task, checked_seeds
from fbgym.execution.loop import play
from fbgym.execution.score import score_of
from fbgym.experiments.probes import (
    ORACLE,
    REWARD_BLIND,
    USER_BLIND,
    LowestIndex,
    by_item,
    probes_for,
)
from fbgym.experiments.statistics import mean_estimate
from fbgym.seeding import agent_stream

_ENOUGH_OFFERS = 20
_MATERIAL = 0.1  # a probe must beat chance by this share, as well as beyond doubt


def audit(
    env_id: str,
    seeds: int | Iterable[int] = 5,
    env_kwargs: Mapping[str, Any] | None = None,
    on_done: Callable[[], None] = lambda: None,
) -> pd.DataFrame:
    """Run the probes, and give a row for each: its mean `score` with `low` and `high` of the 95%
    interval, the `chance` score, whether it `reads_truth`, and whether it shows a `leak`."""
    task, seeds = Task(env_id, env_kwargs or {}), checked_seeds(seeds)
    scores: dict[str, list[float]] = {}
    chances, follows_seed = [], True
    for seed in seeds:
        if follows_seed:
            env, follows_seed = task.make_world(seed)
        source = source_of(env)
        for probe, agent in probes_for(source, seed):
            scores.setdefault(probe, []).append(_score(env, agent, seed))
        chances.append(_chance(source, seed))
        on_done()
    rows = []
    for probe, values in scores.items():
        estimate, reads_truth = mean_estimate(values), probe not in REWARD_BLIND
        gains = (np.array(values) / chances - 1) * (1 if source.metric.higher_is_better else -1)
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
    table.attrs = {"notes": source.notes, "offers": _mean_offers(source, seeds[-1])}
    return table


def findings(table: pd.DataFrame) -> list[str]:
    """An audit in plain words."""
    rows = table.set_index("probe")
    scores, chance = rows["score"].to_dict(), float(table["chance"].iloc[0])
    leaks = [f'"{probe}" scores {scores[probe]:.3g}' for probe in rows.index[rows["leak"]]]
    said = ["No reward-blind probe beats chance: a better score comes from learning."]
    if leaks:
        said = [
            f"The candidates leak: without reading a reward, {' and '.join(leaks)}, where chance "
            f"is {chance:.3g}. An agent can score well here without learning from clicks."
        ]
    if ORACLE not in scores:
        return [*said, "The truth is unknown, so there is no oracle to compare with."]
    if scores[ORACLE] == chance:
        return [*said, "Even the oracle is at chance: there is nothing to learn here."]
    if table.attrs["offers"] < _ENOUGH_OFFERS:  # each item's mean then knows who was offered it
        return [*said, "Items are offered too seldom to tell whether personalisation matters."]
    share = (scores[USER_BLIND] - chance) / (scores[ORACLE] - chance)
    verdict = "cannot measure personalisation" if share > 0.95 else "rewards personalisation"
    return [
        *said,
        f"A policy that ignores the user gets {share:.1%} of the way from chance to the oracle: "
        f"this environment {verdict}.",
    ]


def _score(env: gym.Env[Any, Any], agent: Agent, seed: int) -> float:
    tally = play(env, agent, seed, array("H"))
    return float(score_of(source_of(env).metric, tally.marks()[-1]))


def _chance(source: Source, seed: int) -> float:
    """A random policy's expected score."""
    if source.metric != REGRET:
        return 1.0
    return sum(
        float(np.mean(regrets, axis=1, where=block.items >= 0)[block.scored].sum())
        for block in source.episode(seed)
        if (regrets := block.regrets()) is not None
    )


def _mean_offers(source: Source, seed: int) -> float:
    """How often an item that is offered at all is offered."""
    offers = sum(
        np.bincount(block.items[block.items >= 0], minlength=source.problem.n_items)
        for block in source.episode(seed)
    )
    return float(np.sum(offers) / np.count_nonzero(offers))


def _beats_other_numberings(env: gym.Env[Any, Any], seed: int, score: float) -> bool:
    """Among few items, any fixed order favours some by luck. A leak beats 19 random orders."""
    source, rng = source_of(env), agent_stream(seed)
    sign = 1 if source.metric.higher_is_better else -1
    for _ in range(19):
        probe = by_item(rng.permutation(source.problem.n_items), source, seed)
        if sign * _score(env, probe, seed) >= sign * score:
            return False
    return True


def _beats_chance(gains: Floats) -> bool:
    if len(gains) < 2 or np.ptp(gains) == 0:
        return bool(gains.mean() > _MATERIAL)
    # One-sided, at 1% for each probe, so that five of them rarely raise a false alarm.
    doubt = stats.ttest_1samp(gains, 0, alternative="greater").pvalue
    return bool(gains.mean() > _MATERIAL and (doubt < 0.01 or gains.min() > 5 * _MATERIAL))
