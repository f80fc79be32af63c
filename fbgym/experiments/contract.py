"""Checking that an agent keeps the contract."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from fbgym.agent import Agent, Observation
from fbgym.arrays import Ints
from fbgym.envs.sources.synthetic import diverse_world
from fbgym.errors import FbgymError
from fbgym.problem import Problem
from fbgym.registry import AgentSpec, agent_name, check_params, make_agent

_ROUNDS = 300
_Script: TypeAlias = list[tuple[Observation, list[float]]]  # each round, and what its slots pay


class ContractError(FbgymError, AssertionError):
    """An agent that breaks the contract."""


def check_agent(agent: AgentSpec, **params: Any) -> None:
    """Raise `ContractError` unless the agent keeps the contract on two small problems.

    It must pick valid slots, never padded ones, learn from slots that it did not pick, repeat
    its run when it is given the same seed, and give sound `scores` if it has them.
    """
    check_params(agent, params)
    for name, problem, rounds in _cases():
        first, second = (_play(agent, params, name, problem, deepcopy(rounds)) for _ in range(2))
        check_repeats(agent_name(agent), name, np.array(first), np.array(second))


def check_repeats(agent: str, case: str, first: Ints, second: Ints) -> None:
    """Raise `ContractError` unless the actions of two runs with one seed are the same."""
    if len(differences := np.flatnonzero(first != second)):
        raise ContractError(
            f"{agent} is not repeatable {case}: two runs with one seed differ at round "
            f"{differences[0] + 1}. Draw only from the rng that __init__ is given, and keep no "
            "state in the class or the module."
        )


def _cases() -> Iterator[tuple[str, Problem, _Script]]:
    source = diverse_world(n_users=13, n_items=41, n_features=4, n_candidates=7, horizon=_ROUNDS)
    [block], rng = source.episode(0), np.random.default_rng(0)
    full = source.problem
    identity = np.eye(full.n_users)
    padded = replace(
        full,
        influence=np.asarray(full.influence @ identity),
        adjacency=np.asarray(full.adjacency @ identity),
        n_user_features=3,
        clicks=True,
    )
    offered = rng.permuted(np.arange(7) <= rng.integers(7, size=(_ROUNDS, 1)), axis=1)
    for name, problem, items, rewards in [
        ("with a sparse graph and real rewards", full, block.items, block.rewards),
        (
            "with a dense graph, clicks and padded slots",
            padded,
            np.where(offered, block.items, -1),
            (block.rewards > 0.1).astype(float),
        ),
    ]:
        rounds = []
        for user, row, paid in zip(block.users.tolist(), items, rewards.tolist(), strict=True):
            features: Any = source.features_of(row)
            obs = Observation(
                user=user, items=row.copy(), features=features, mask=(row >= 0).astype(np.int8)
            )
            if problem.n_user_features:
                obs["user_features"] = rng.random(problem.n_user_features, dtype=np.float32)
            rounds.append((obs, paid))
        yield name, problem, rounds


def _play(
    spec: AgentSpec, params: dict[str, Any], case: str, problem: Problem, rounds: _Script
) -> list[int]:
    with _blamed(f"{agent_name(spec)} failed in __init__ {case}"):
        agent = make_agent(spec, problem, 0, **params)
    actions = []
    for t, (obs, rewards) in enumerate(rounds):
        with _blamed(f"{agent_name(spec)} broke the contract {case}, at round {t + 1}"):
            offered = np.flatnonzero(obs["mask"]).tolist()
            _check_scores(agent, deepcopy(obs))
            actions.append(_valid(agent.act(obs), problem.n_candidates, offered))
            if t % 7 != 6:  # as in a replay, some picks get no answer
                taught = actions[-1] if t % 5 else offered[t % len(offered)]
                agent.update(obs, taught, rewards[taught])
    return actions


def _valid(action: Any, n_slots: int, offered: list[int]) -> int:
    whole = np.ndim(action) == 0 and np.asarray(action).dtype.kind in "iu"
    if not whole or not 0 <= action < n_slots:
        raise ContractError(
            f"act returned {action!r}; it must be a slot, a whole number from 0 to {n_slots - 1}. "
            "Return the position in obs['items'], not the item."
        )
    if action not in offered:
        raise ContractError(f'act picked slot {action}, which is padded: obs["mask"] is 0 there')
    return operator.index(action)


def _check_scores(agent: Agent, obs: Observation) -> None:
    if callable(method := getattr(agent, "scores", None)):
        offered, scores = obs["mask"] == 1, np.asarray(method(obs), dtype=np.float64)
        if scores.shape != offered.shape or np.isnan(scores[offered]).any():
            raise ContractError(f"scores must give one number for each slot, not {scores!r}")


@contextmanager
def _blamed(where: str) -> Iterator[None]:
    try:
        yield
    except ContractError as error:
        raise ContractError(f"{where}: {error}") from None
    except Exception as error:
        raise ContractError(f"{where}: {type(error).__name__}: {error}") from error
