"""`fbgym.record_log`: an agent's ε-greedy play of a task, as a log with exact propensities."""

import copy
from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fbgym import checks
from fbgym.agent import Observation, optional_method
from fbgym.arrays import Floats, Ints, Labels
from fbgym.envs.fingerprint import source_of
from fbgym.envs.rounds import Rounds
from fbgym.envs.source import Source
from fbgym.errors import SettingError
from fbgym.execution.jobs import Task
from fbgym.execution.loop import play
from fbgym.offline.policies import checked_probabilities, refuse_slot
from fbgym.offline.recipes import Recipe, is_several, named_policies
from fbgym.origins import Origin, origin_of
from fbgym.seeding import stable_stream

RECORDED_ON = "recorded_on"  # the key, in a log's `attrs`, of its task, arguments and seed


def record_log(
    agent: Any,
    env_id: str,
    seed: int = 0,
    epsilon: float = 0.1,
    *,
    params: Mapping[str, Any] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    learn: bool = True,
) -> pd.DataFrame:
    """Play one episode, picking uniformly with probability `epsilon` and otherwise as `agent` does.

    The agent is a name or class, or a trained agent, of which a copy plays. With `learn` it is
    updated on every reward, explored or not. The log has the task's own ids of users and items.

    The propensity is (1 - ε) π(item) + ε / K. If the agent has no `probabilities`, π is 1 for the
    slot that it picked. For a random agent that is the propensity given its draw, which is
    independent of the reward, so the estimators stay unbiased.
    """
    epsilon, seed = checks.number("epsilon", epsilon, most=1), checks.count("seed", seed, least=0)
    task = Task(env_id, dict(env_kwargs or {}))
    env = task.make(seed)
    source = source_of(env)
    if source.problem.slate_size is not None:
        raise SettingError(
            f"{env_id} shows slates, where an item's click depends on the items above it, and a "
            "log's row holds one independent pick. Pass env_kwargs={'slate_size': None}."
        )
    if env is not env.unwrapped:
        raise SettingError(
            f"{env_id} is made with a wrapper, {type(env).__name__}, which may change its rounds. "
            "Record the task without it. To shorten a log, pass env_kwargs={'horizon': N}."
        )
    origin = source.origin
    item_texts = _listable(origin.item_ids)
    name, player = _player(agent, params, source, seed)
    explorer, actions = _Explorer(name, player, origin, epsilon, learn, seed), array("l")
    play(env, explorer, seed, actions)

    slots, propensities = np.asarray(actions), np.asarray(explorer.propensities)
    rng, parts, start = stable_stream(seed, "thinning"), [], 0
    for rounds in source.episode(seed):
        times = np.arange(start, start + len(rounds))
        kept = _recorded(source, rounds, slots[times], rng.random_sample(len(rounds)))
        times, rounds, start = times[kept], rounds[kept], start + len(rounds)
        picked = np.arange(len(rounds)), slots[times]
        rewards = rounds.rewards[picked].astype(np.int64 if source.problem.clicks else np.float64)
        columns = {
            "timestamp": times,
            "user": origin.user_ids[rounds.users],
            "item": origin.item_ids[rounds.items[picked]],
            "click" if source.problem.clicks else "reward": rewards,
            "propensity": propensities[times],
            "candidates": _joined(item_texts, rounds.items),
        }
        if rounds.user_features is not None:
            columns |= {f"user_feature_{n}": each for n, each in enumerate(rounds.user_features.T)}
        parts.append(pd.DataFrame(columns))
    log = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    # Only plain arguments: pandas copies `attrs` at every step, and writes them to Parquet as JSON.
    if all(isinstance(each, str | int | float | None) for each in task.env_kwargs.values()):
        log.attrs[RECORDED_ON] = {
            "env_id": task.env_id,
            "env_kwargs": task.env_kwargs,
            "seed": seed,
        }
    return log


class _Explorer:
    """An agent with ε-exploration, which keeps the propensity of each pick."""

    def __init__(
        self, name: str, agent: Any, origin: Origin, epsilon: float, learn: bool, seed: int
    ) -> None:
        self._name, self._agent, self._epsilon = name, agent, epsilon
        self._probabilities = optional_method(agent, "probabilities")
        if epsilon == 0 and self._probabilities is None:
            raise SettingError(
                f"With epsilon=0, only {name}'s own pick has a known propensity, and nothing can "
                "be estimated. Give an epsilon above 0, or give the agent probabilities(obs)."
            )
        self._learns = learn and hasattr(agent, "update")
        self._ids = None if hasattr(agent, "update") else origin  # as `estimate` gives them
        self._uniform = stable_stream(seed, "exploration").random_sample
        self.propensities = array("d")

    def act(self, obs: Any) -> int:
        if ids := self._ids:
            obs = obs | {
                "user_id": ids.user_ids[obs["user"]],
                "item_ids": ids.item_ids[obs["items"]],
            }
        offered, epsilon = obs["mask"].nonzero()[0].tolist(), self._epsilon
        if self._probabilities is None:
            slot = pick = self._agent.act(obs)
            if not (isinstance(pick, int | np.integer) and pick in offered):
                refuse_slot(self._name, pick)
            if self._uniform() < epsilon:
                slot = offered[int(self._uniform() * len(offered))]
            chance = epsilon / len(offered) + (1 - epsilon) * (slot == pick)
        else:
            mask = obs["mask"] != 0
            own = checked_probabilities(self._name, [self._probabilities(obs)], mask[None])[0]
            chances = epsilon / len(offered) * mask + (1 - epsilon) / own.sum() * own
            totals = chances.cumsum()
            slot = totals.searchsorted(self._uniform() * totals[-1], side="right")
            chance = chances[slot]
        self.propensities.append(min(1.0, chance))
        return int(slot)

    def update(self, obs: Observation, action: int, reward: float) -> None:
        if self._learns:
            self._agent.update(obs, action, reward)


def _player(
    given: Any, params: Mapping[str, Any] | None, source: Source, seed: int
) -> tuple[str, Any]:
    if is_several(given):
        raise SettingError(f"A log is recorded by one agent, not by {given!r}")
    [(name, agent)] = named_policies(given, params).items()
    if isinstance(agent, Recipe):
        return name, agent.build(source.problem, seed)
    own, known = source.origin, origin_of(agent)
    if known and not all(
        np.array_equal(getattr(known, ids), getattr(own, ids)) for ids in ("user_ids", "item_ids")
    ):
        raise SettingError(f"{name} was built on a task that numbers users and items differently.")
    return name, copy.deepcopy(agent)


def _recorded(source: Source, rounds: Rounds, slots: Ints, draws: Floats) -> Any:
    """The scored rounds that have a reward. A replay that accepts small pools more often than
    large ones is thinned, so that the log's visits are a fair sample."""
    picked = np.arange(len(rounds)), slots
    kept = rounds.scored & rounds.accepted[picked]
    if source.in_log_order:
        kept &= draws * source.problem.n_candidates < rounds.weights[picked]
    return kept


def _listable(item_ids: Labels) -> pa.Array:
    texts = [str(each) for each in item_ids.tolist()]
    for text in (text for text in texts if "|" in text):
        raise SettingError(f"The item {text!r} cannot be listed among candidates: its id has a |")
    return pa.array(texts)


def _joined(item_texts: pa.Array, items: Ints) -> Any:
    """Each round's candidates as a|b|c, in the order of their slots."""
    offered = items >= 0
    offsets = np.append(0, offered.sum(axis=1).cumsum())
    lists = pa.ListArray.from_arrays(offsets, item_texts.take(items[offered]))
    return pc.binary_join(lists, "|").to_pandas()
