"""The one run loop, for single rounds, slates and batches."""

import math
from array import array
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from fbgym.agent import Agent, Batch, Observation, optional_method, rounds_of
from fbgym.arrays import Floats, Ints
from fbgym.envs.fingerprint import source_of
from fbgym.envs.spaces import checked_slot, checked_slots
from fbgym.envs.tally import Tally
from fbgym.errors import SettingError
from fbgym.execution.score import tally_of
from fbgym.execution.slates import SlateChooser
from fbgym.problem import Problem


def play(env: gym.Env[Any, Any], agent: Agent, seed: int, actions: "array[int]") -> Tally:
    """Play one episode. The agent sees neither `env` nor `info`.

    `actions` gains the slots of each round; after an error, those of the rounds before it. The
    agent learns from the rewards that wrappers give, and the tally counts the environment's own.
    """
    problem = source_of(env).problem
    obs, _ = env.reset(seed=seed)
    tally = tally_of(env)
    if problem.batch_size is not None:
        _play_batches(env, agent, obs, problem, actions)
    elif problem.slate_size is not None:
        _play_slates(env, agent, obs, problem, actions)
    else:
        _play_picks(env, agent, obs, actions)
    tally_of(env)  # counts the last rounds, if a wrapper ended the episode early
    return tally


def stored_actions(problem: Problem, actions: "array[int]") -> Ints:
    """What `play` appended, as a slot for each round or a row for each slate."""
    slots = np.array(actions, dtype=np.min_scalar_type(problem.n_candidates))
    return slots if problem.slate_size is None else slots.reshape(-1, problem.slate_size)


def _play_picks(env: gym.Env[Any, Any], agent: Agent, obs: Any, actions: "array[int]") -> None:
    act, update, step, record = agent.act, agent.update, env.step, actions.append
    reward: Any
    terminated = truncated = False
    while not (terminated or truncated):
        action = act(obs)
        following, reward, terminated, truncated, info = step(action)
        if info["accepted"]:
            update(obs, action, reward)
        record(action)
        obs = following


def _play_slates(
    env: gym.Env[Any, Any], agent: Agent, obs: Any, problem: Problem, actions: "array[int]"
) -> None:
    chooser, update, step = SlateChooser(agent, problem), agent.update, env.step
    reward: Any
    terminated = truncated = False
    while not (terminated or truncated):
        offered = obs["mask"].tolist()  # before the agent can change it
        slate = chooser.choose(obs)
        following, reward, terminated, truncated, info = step(slate)
        slots, last = slate.tolist(), info["n_read"] - 1
        for slot in slots[:last]:
            if offered[slot]:
                update(obs, slot, 0.0)
        if offered[slots[last]]:
            update(obs, slots[last], reward)
        actions.fromlist(slots)
        obs = following


def _play_batches(
    env: gym.Env[Any, Any], agent: Agent, obs: Any, problem: Problem, actions: "array[int]"
) -> None:
    size, width, n_slots = problem.batch_size or 1, problem.slate_size or 1, problem.n_candidates
    # Batches of one take the calls of single rounds, and so give exactly the same run.
    act_batch = optional_method(agent, "act_batch") if size > 1 and not problem.slate_size else None
    update_batch = optional_method(agent, "update_batch") if size > 1 else None
    pick = _picker(agent, problem)
    played, terminated, truncated = 0, False, False
    while not (terminated or truncated):
        n_rounds = min(size, problem.horizon - played)
        batch = {key: _by_round(values, size)[:n_rounds] for key, values in obs.items()}
        offered = batch["mask"] != 0  # before the agent can change it
        rounds = [] if act_batch and update_batch else rounds_of(batch)
        if act_batch:
            actions.fromlist(checked_slots(act_batch(batch), (n_rounds,), n_slots).tolist())
        else:
            for each in rounds:
                actions.fromlist(pick(each))
        picks = np.array(actions[played * width :], dtype=np.int64).reshape(n_rounds, width)
        action = picks if problem.slate_size else picks[:, 0]
        padded = action if n_rounds == size else np.resize(action, (size, *action.shape[1:]))
        obs, reward, terminated, truncated, info = env.step(padded)
        rows, slots, rewards = _feedback(picks, offered, float(reward), info)
        row = 0
        try:
            if update_batch is None:
                feedback = zip(rows.tolist(), slots.tolist(), rewards.tolist(), strict=True)
                for row, slot, paid in feedback:
                    agent.update(rounds[row], slot, paid)
            elif len(rows):
                update_batch(_rows_of(batch, rows), slots, rewards)
        except BaseException:
            del actions[(played + row) * width :]
            raise
        played += n_rounds


def _by_round(values: Any, size: int) -> Any:
    """A key that a wrapper adds for the whole step, such as the time, goes to every round."""
    return values if np.shape(values)[:1] == (size,) else np.repeat([values], size, axis=0)


def _picker(agent: Agent, problem: Problem) -> Callable[[Observation], list[int]]:
    """A function from a round to its checked slots."""
    if problem.slate_size is None:
        return lambda obs: [checked_slot(agent.act(obs), problem.n_candidates)]
    chooser = SlateChooser(agent, problem)
    return lambda obs: list(chooser.choose(obs).tolist())


def _feedback(
    picks: Ints, offered: Any, total: float, info: dict[str, Any]
) -> tuple[Ints, Ints, Floats]:
    """The round, slot and reward of each pick that has an answer, in order."""
    rewards = info["rewards"]
    if len(rewards) == 1:
        rewards = np.array([total])
    elif not math.isclose(total, rewards.sum(), rel_tol=1e-6, abs_tol=1e-9):
        raise SettingError(
            "A wrapper changed a batch's total reward, which cannot be shared among its rounds. "
            "Have it change info['rewards'] to match."
        )
    n_read = info.get("n_read", info["accepted"])[: len(picks)]
    rows, positions = np.nonzero(np.arange(picks.shape[1]) < n_read[:, None])
    slots, paid = picks[rows, positions], np.where(positions + 1 == n_read[rows], rewards[rows], 0)
    shown = offered[rows, slots]
    return rows[shown], slots[shown], paid[shown]


def _rows_of(batch: Batch, rows: Ints) -> Batch:
    if np.array_equal(rows, np.arange(len(batch["user"]))):
        return batch
    return {key: values[rows] for key, values in batch.items()}
