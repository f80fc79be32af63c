"""What an environment can and cannot measure."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from scipy import stats

from fbgym.agent import Agent, Observation
from fbgym.arrays import Floats
from fbgym.envs.fingerprint import source_of
from fbgym.envs.rounds import Rounds
from fbgym.envs.source import REGRET, Source
from fbgym.evaluation.jobs import Task, checked_seeds
from fbgym.evaluation.loop import play
from fbgym.evaluation.probes import REWARD_BLIND, LowestIndex
from fbgym.evaluation.score import score_of
from fbgym.evaluation.statistics import mean_estimate
from fbgym.seeding import agent_stream

USER_BLIND = "best that ignores the user"
ORACLE = "oracle"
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
    task, scores, chances = Task(env_id, env_kwargs or {}), dict[str, list[float]](), []
    env = None
    for seed in checked_seeds(seeds):
        env = task.make(seed) if env is None or task.world(seed) else env
        source = source_of(env)
        for probe, agent in _probes(source, seed):
            scores.setdefault(probe, []).append(_score(env, agent, seed))
        chances.append(_chance(source, seed))
        on_done()
    rows = []
    for probe, values in scores.items():
        estimate, reads_truth = mean_estimate(values), probe not in REWARD_BLIND
        gains = (np.array(values) / chances - 1) * (1 if source.metric.higher_is_better else -1)
        leak = not reads_truth and _beats_chance(gains)
        if leak and REWARD_BLIND[probe] is LowestIndex and env is not None:
            leak = _beats_other_numberings(env, seed, values[-1])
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
    offers = sum(
        np.bincount(b.items[b.items >= 0], minlength=source.problem.n_items)
        for b in source.episode(seed)
    )
    table.attrs = {"notes": source.notes, "offers": np.sum(offers) / np.count_nonzero(offers)}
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


class _Scripted:
    """Plays the slots that a rule picks from the truth, which no agent may see."""

    def __init__(self, blocks: Iterable[Rounds], values: Callable[[Rounds], Any]) -> None:
        self._slots = (
            slot
            for block in blocks
            for slot in np.where(block.items >= 0, values(block), -np.inf).argmax(axis=1).tolist()
        )

    def act(self, obs: Observation) -> int:
        return int(next(self._slots))

    def update(self, obs: Observation, action: int, reward: float) -> None:
        pass


def _probes(source: Source, seed: int) -> Iterator[tuple[str, Agent]]:
    for name, probe in REWARD_BLIND.items():
        yield name, probe(source.problem, agent_stream(seed))
    if next(source.episode(seed)).means is not None:
        means = _item_means(source, seed)
        yield USER_BLIND, _Scripted(source.episode(seed), partial(_by_item, means))
        yield ORACLE, _Scripted(source.episode(seed), lambda block: block.means)


def _item_means(source: Source, seed: int) -> Floats:
    """Each item's expected reward over all who are offered it in the episode."""
    totals, offers = np.zeros((2, source.problem.n_items + 1))
    for block in source.episode(seed):
        np.add.at(totals, block.items, np.asarray(block.means))
        np.add.at(offers, block.items, 1)
    means: Floats = totals / offers.clip(min=1)
    return means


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


def _beats_other_numberings(env: gym.Env[Any, Any], seed: int, score: float) -> bool:
    """Among few items, any fixed order favours some by luck. A leak beats 19 random orders."""
    source, rng = source_of(env), agent_stream(seed)
    sign = 1 if source.metric.higher_is_better else -1
    for _ in range(19):
        order = partial(_by_item, rng.permutation(source.problem.n_items))
        if sign * _score(env, _Scripted(source.episode(seed), order), seed) >= sign * score:
            return False
    return True


def _by_item(values: Any, block: Rounds) -> Any:
    return values[block.items]


def _beats_chance(gains: Floats) -> bool:
    if len(gains) < 2 or np.ptp(gains) == 0:
        return bool(gains.mean() > _MATERIAL)
    # One-sided, at 1% for each probe, so that five of them rarely raise a false alarm.
    doubt = stats.ttest_1samp(gains, 0, alternative="greater").pvalue
    return bool(gains.mean() > _MATERIAL and (doubt < 0.01 or gains.min() > 5 * _MATERIAL))
