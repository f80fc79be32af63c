"""Checking that an agent keeps the contract."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from fbgym.agent import Agent, Batch, Observation, optional_method
from fbgym.arrays import Bools, Floats, Ints
from fbgym.envs.sources.synthetic import diverse_world
from fbgym.errors import FbgymError
from fbgym.problem import Problem
from fbgym.registry import AgentSpec, agent_name, check_params, make_agent

_ROUNDS = 300
_BATCH_ENDS = (1, 3, 20, 60, 130, 200, 280, _ROUNDS)
_Script: TypeAlias = list[tuple[Observation, list[float]]]  # each round, and what its slots pay


class ContractError(FbgymError, AssertionError):
    """An agent that breaks the contract."""


def check_agent(agent: AgentSpec, **params: Any) -> None:
    """Raise `ContractError` unless the agent keeps the contract on two small problems.

    It must pick valid slots, never padded ones, learn from slots that it did not pick, repeat
    its run when it is given the same seed. Its optional methods must agree with `act` and `update`.
    """
    check_params(agent, params)
    for name, problem, rounds in _cases():
        first, second = (_play(agent, params, name, problem, deepcopy(rounds)) for _ in range(2))
        check_repeats(agent_name(agent), name, np.array(first), np.array(second))
        _check_batches(agent, params, name, problem, rounds)


def check_repeats(agent: str, case: str, first: Ints, second: Ints) -> None:
    """Raise `ContractError` unless the actions of two runs with one seed are the same."""
    if len(differences := np.nonzero(first != second)[0]):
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
    agent = _build(spec, params, case, problem)
    actions, policy = [], _PolicyCheck(agent)
    for t, (obs, rewards) in enumerate(rounds):
        with _blamed(f"{agent_name(spec)} broke the contract {case}, at round {t + 1}"):
            other = _some_slot(obs, t)
            actions.append(policy.act(obs))
            if t % 7 != 6:  # as in a replay, some picks get no answer
                taught = actions[-1] if t % 5 else other
                agent.update(obs, taught, rewards[taught])
    with _blamed(f"{agent_name(spec)} broke the contract {case}"):
        policy.conclude()
    return actions


def _build(spec: AgentSpec, params: dict[str, Any], case: str, problem: Problem) -> Agent:
    with _blamed(f"{agent_name(spec)} failed in __init__ {case}"):
        return make_agent(spec, problem, 0, **params)


def _some_slot(obs: Observation, t: int) -> int:
    offered = np.flatnonzero(obs["mask"])
    return int(offered[t % len(offered)])


class _PolicyCheck:
    """Plays an agent, and compares its picks with its `probabilities`, or else its `scores`."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._scores = optional_method(agent, "scores")
        self._probabilities = optional_method(agent, "probabilities")
        self._latest_scores: Any = None
        self._picked_best: list[bool] = []
        self._excess, self._variance = np.zeros(2), np.zeros(2)
        if self._scores and hasattr(agent, "__dict__"):  # to see the very draw that `act` uses
            vars(agent)["scores"] = self._recorded_scores

    def act(self, obs: Observation) -> int:
        offered = obs["mask"] == 1
        given = [_valid_scores(self._scores(deepcopy(obs)), offered) for _ in "12" if self._scores]
        chances = self._probabilities(deepcopy(obs)) if self._probabilities else None
        self._latest_scores = None
        action = _valid(self._agent.act(obs), offered)
        if chances is not None:
            self._add_chances(np.asarray(chances, dtype=np.float64), offered, action)
        elif given and (self._latest_scores is not None or np.array_equal(given[0], given[1])):
            scores = given[0] if self._latest_scores is None else self._latest_scores
            best = np.isclose(scores, scores[offered].max(), rtol=1e-6, atol=0)
            if not best[offered].all():
                self._picked_best.append(best[action])
        return action

    def conclude(self) -> None:
        # Half leaves room for an agent that sometimes explores at random.
        if len(self._picked_best) >= 20 and np.mean(self._picked_best) < 0.5:
            raise ContractError(
                f"act picked a slot of highest score in only {np.mean(self._picked_best):.0%} of "
                "rounds. scores must be what act maximises (for Thompson sampling, a draw), "
                "unless the agent gives its chances through probabilities."
            )
        if (abs(self._excess) > 5 * np.sqrt(self._variance) + 1e-3).any():
            raise ContractError("act does not pick slots with the chances that probabilities gives")

    def _recorded_scores(self, *args: Any, **kwargs: Any) -> Any:
        assert self._scores
        scores = self._scores(*args, **kwargs)
        self._latest_scores = np.array(scores, dtype=np.float64)
        return scores

    def _add_chances(self, chances: Floats, offered: Bools, action: int) -> None:
        sound = chances.shape == offered.shape and (chances >= 0).all()
        if not sound or chances[~offered].any() or abs(chances.sum() - 1) > 1e-5:
            raise ContractError(
                f"probabilities must give each slot a chance, 0 if it is padded, and they must "
                f"sum to 1, not {chances!r}"
            )
        if chances[action] == 0:
            raise ContractError(f"act picked slot {action}, to which probabilities gives no chance")
        # Two statistics of a pick, its chance and its slot, against their expectations.
        centred = np.array([chances, np.arange(len(chances))])
        centred -= (centred @ chances)[:, None]
        self._excess += centred[:, action]
        self._variance += centred**2 @ chances


def _check_batches(
    spec: AgentSpec, params: dict[str, Any], case: str, problem: Problem, rounds: _Script
) -> None:
    """One copy learns in batches and one round by round. They must then behave alike."""
    batched = _build(spec, params, case, problem)
    update_batch = optional_method(batched, "update_batch")
    if not update_batch and not optional_method(batched, "act_batch"):
        return
    single, picks = _build(spec, params, case, problem), []
    for start, end in pairwise((0, *_BATCH_ENDS)):
        shown = [obs for obs, _ in rounds[start:end]]
        with _blamed(f"{agent_name(spec)} broke the contract {case}, in rounds {start + 1}-{end}"):
            (own, scores), (expected, expected_scores) = (
                _behaviour(agent, shown) for agent in (batched, single)
            )
            if (
                not np.allclose(scores, expected_scores, atol=1e-5)
                or (own != expected).mean() > 0.1
            ):
                raise ContractError(
                    "update_batch must leave the agent as update would, taking the rounds in order"
                )
            picks.append(own)
            actions = [_some_slot(obs, t) for t, obs in enumerate(shown)]
            rewards = [paid[a] for (_, paid), a in zip(rounds[start:end], actions, strict=True)]
            for agent in [single] if update_batch else [single, batched]:
                for step in zip(deepcopy(shown), actions, rewards, strict=True):
                    agent.update(*step)
            if update_batch:
                update_batch(_stacked(shown), np.array(actions), np.array(rewards))
    # A random agent agrees with itself only so often, and a batch may spread its picks.
    first, second, in_batch = np.hstack(picks)
    if (in_batch == first).sum() < (second == first).sum() / 2 - 10:
        raise ContractError(
            f"{agent_name(spec)} broke the contract {case}: act_batch picks the slot that act "
            f"does in only {(in_batch == first).mean():.0%} of rounds"
        )


def _behaviour(agent: Agent, shown: list[Observation]) -> tuple[Ints, Floats]:
    """The picks of `act`, of `act` again and of `act_batch`; and any scores of offered slots."""
    offered = [obs["mask"] == 1 for obs in shown]
    picks = [[agent.act(obs) for obs in deepcopy(shown)] for _ in range(2)]
    act_batch, scores = optional_method(agent, "act_batch"), optional_method(agent, "scores")
    picks.append(act_batch(_stacked(shown)) if act_batch else picks[1])
    if np.shape(picks[2]) != (len(shown),):
        raise ContractError(f"act_batch must give one slot for each round, not {picks[2]!r}")
    for action, slots in zip(picks[2], offered, strict=True):
        _valid(action, slots, "act_batch")
    scored = np.array([scores(obs) for obs in deepcopy(shown)])[np.array(offered)] if scores else []
    return np.array(picks), np.asarray(scored)


def _stacked(shown: list[Any]) -> Batch:
    return {key: np.array([obs[key] for obs in shown]) for key in shown[0]}


def _valid(action: Any, offered: Bools, method: str = "act") -> int:
    whole = np.ndim(action) == 0 and np.asarray(action).dtype.kind in "iu"
    if not whole or not 0 <= action < len(offered):
        raise ContractError(
            f"{method} returned {action!r}; it must be a slot, a whole number from 0 to "
            f"{len(offered) - 1}. Return the position in obs['items'], not the item."
        )
    if not offered[action]:
        raise ContractError(
            f'{method} picked slot {action}, which is padded: obs["mask"] is 0 there'
        )
    return operator.index(action)


def _valid_scores(given: Any, offered: Bools) -> Floats:
    scores = np.array(given, dtype=np.float64)
    if scores.shape != offered.shape or np.isnan(scores[offered]).any():
        raise ContractError(f"scores must give one number for each slot, not {scores!r}")
    return scores


@contextmanager
def _blamed(where: str) -> Iterator[None]:
    try:
        yield
    except ContractError as error:
        raise ContractError(f"{where}: {error}") from None
    except Exception as error:
        raise ContractError(f"{where}: {type(error).__name__}: {error}") from error
