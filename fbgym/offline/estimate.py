"""`fbgym.estimate`: what a policy would have earned on a log's visits."""

import copy
import inspect
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from fbgym import checks
from fbgym.envs.building import source_arguments
from fbgym.envs.fingerprint import source_of
from fbgym.envs.source import Source
from fbgym.envs.sources.replay import replay_source
from fbgym.errors import DataError, SettingError
from fbgym.execution.jobs import Task
from fbgym.offline.intervals import MIN_USERS, N_PERIODS, Clusters
from fbgym.offline.policies import Policy
from fbgym.offline.recipes import Recipe, is_several, named_policies
from fbgym.offline.record import RECORDED_ON
from fbgym.offline.scan import scan
from fbgym.offline.table import LOGGING, estimate_table
from fbgym.offline.view import SAME_LOG, View
from fbgym.origins import kept_problem, origin_of
from fbgym.tables.balance import UnfitForReplayError
from fbgym.tables.log import ClickLog, Events
from fbgym.tables.own_log import load_log
from fbgym.tables.table import Tabular


def estimate(
    policy: Any,
    log: Tabular | ClickLog,
    *,
    params: Mapping[str, Any] | None = None,
    baseline: str | None = None,
    env: str | gym.Env[Any, Any] | None = None,
    skip: int = 0,
    level: float = 0.95,
    seed: int | None = None,
    horizon: int | None = None,
    **arguments: Any,
) -> pd.DataFrame:
    """Estimate a policy's mean reward by `ips`, `snips`, `dm`, `dr` and `dr-shrunk`.

    `policy` is an object with `probabilities(obs)` or `act(obs)`, which is judged as it stands, or
    an agent's name or class, which is built with `params` and learns from each event after it has
    been judged on it. A list or dict of policies gives a table indexed by policy and estimator.

    `log`, `horizon` and `arguments` are those of Replay-v0. The `difference` columns are paired
    with `baseline`: by default the first of several policies, and otherwise "logging". `env` gives
    the agents that task's numbering, features and graph. The first `skip` events only train.
    `attrs["notes"]` of the result says what was dropped or assumed.
    """
    level = checks.positive("level", level, below=1)
    agents = named_policies(policy, params)
    baseline = _baseline(baseline, list(agents))
    recorded_on = log.attrs.get(RECORDED_ON, {}) if isinstance(log, pd.DataFrame) else {}
    data = log if isinstance(log, ClickLog) else _load(log, arguments)
    replay, notes = replay_source(data, horizon), list(data.notes)
    skip = checks.count("skip", skip, least=0, most=replay.problem.horizon - 1)

    task = _task(env, recorded_on, seed) or replay
    seed = 0 if seed is None else checks.count("seed", seed, least=0)
    maker = _PolicyMaker(data, replay, task, seed, notes)
    policies = [maker.policy(name, agent) for name, agent in agents.items()]
    if env is None and recorded_on:
        notes += _unused_task_notes(agents, recorded_on["env_id"])
    events, skip = _playable(_joined(data)[: replay.problem.horizon], skip, policies, notes)
    features = data.item_features if env is None else policies[0].view.item_features
    terms = scan(data, events, policies, features, skip, seed)
    notes += _assumptions(events, policies)
    table = estimate_table(terms, _clusters(data, events[skip:], notes), baseline, level)

    verdicts = {name: table["note"][name].iloc[0] for name in agents}
    for note in *notes, *(f"{name}: {verdict}" for name, verdict in verdicts.items() if verdict):
        logging.getLogger("fbgym.notes").warning(note)
    table = table if is_several(policy) else table.droplevel("policy")
    table.attrs = {"notes": tuple(notes), "baseline": baseline, "rows": len(events) - skip}
    return table


def _baseline(given: str | None, names: list[str]) -> str:
    if LOGGING in names:
        raise SettingError(
            f"{LOGGING!r} is the policy that wrote the log. Give yours another name."
        )
    if given is None:
        return names[0] if len(names) > 1 else LOGGING
    return checks.known("baseline", str(given), [*names, LOGGING])


def _load(log: Tabular, arguments: dict[str, Any]) -> ClickLog:
    own = inspect.signature(estimate).parameters.keys() - {"arguments", "policy"}
    for name in arguments:
        checks.known("argument", name, sorted({*own, *source_arguments(load_log)}))
    try:
        return load_log(log, **arguments)
    except UnfitForReplayError:
        arguments["allow_bias"] = True
        return load_log(log, **arguments)


def _joined(log: ClickLog) -> Events:
    first, *others = log.blocks
    if not others:
        return first
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(block, name) for block in (first, *others)])
        for name, column in vars(first).items()
        if column is not None
    }
    return Events(**columns)


def _task(
    env: str | gym.Env[Any, Any] | None, recorded_on: Mapping[str, Any], seed: int | None
) -> Source | None:
    """An id stands for the very world that the log was recorded on, if the log remembers it."""
    if not isinstance(env, str):
        return None if env is None else source_of(env)
    if recorded_on.get("env_id") == Task(env).env_id:
        return source_of(Task(env, recorded_on["env_kwargs"]).make(recorded_on["seed"]))
    made, follows_seed = Task(env).make_world(seed or 0)
    if follows_seed and seed is None:
        raise SettingError(
            f"{env} is another world for each seed, and the log does not say which. Pass the seed "
            "that it was recorded with, or the environment itself as env=."
        )
    return source_of(made)


@dataclass(frozen=True, eq=False)
class _PolicyMaker:
    """Builds an agent or copies a trained one, and gives it its view of the log."""

    log: ClickLog
    replay: Source
    task: Source  # whose numbering an agent gets, unless it is known to have learned another
    seed: int
    notes: list[str]

    def policy(self, name: str, given: Any) -> Policy:
        return self._new(name, given) if isinstance(given, Recipe) else self._trained(name, given)

    def _new(self, name: str, recipe: Recipe) -> Policy:
        view = View(name, self.log, self.replay.origin, self.task.origin, is_new=True)
        if view.n_unknown_items:
            raise DataError(f"{view.n_unknown_items:,} of the log's items are not among env's.")
        n_events = self.replay.problem.horizon
        problem = replace(
            self.task.problem,
            horizon=n_events,
            n_candidates=max(self.task.problem.n_candidates, self.replay.problem.n_candidates),
            n_user_features=self.replay.problem.n_user_features,
            batch_size=None,
            slate_size=None,
        )
        agent = recipe.build(problem, self.seed)
        retrain_every = max(1, n_events // N_PERIODS) if hasattr(agent, "update") else None
        return Policy(name, agent, view, retrain_every)

    def _trained(self, name: str, agent: Any) -> Policy:
        origin, kept = origin_of(agent), kept_problem(agent)
        sizes = attrgetter("n_users", "n_items", "n_features")
        if kept and not origin and sizes(kept) != sizes(self.task.problem):
            raise SettingError(
                f"{name} was built for {kept.n_users:,} users, {kept.n_items:,} items and "
                f"{kept.n_features} features. Pass the environment that it was trained on as env=."
            )
        if not origin and self.task is self.replay and hasattr(agent, "update"):
            self.notes.append(
                f"{name} saw users and items numbered as Replay-v0 numbers this log. If it was "
                "trained on other data, its estimates are wrong: pass that environment as env=."
            )
        view = View(name, self.log, self.replay.origin, origin or self.task.origin, is_new=False)
        if unknown := view.n_unknown_items:
            self.notes.append(f"Items that {name} does not know, and never picks: {unknown:,}")
        try:
            agent = copy.deepcopy(agent)  # even `act` changes an agent, by drawing random numbers
        except (TypeError, RuntimeError, copy.Error) as error:
            self.notes.append(f"{name} cannot be copied ({error}), so it was asked itself.")
        return Policy(name, agent, view, retrain_every=None)


def _unused_task_notes(agents: Mapping[str, Any], env_id: str) -> list[str]:
    names = [
        name
        for name, agent in agents.items()
        if isinstance(agent, Recipe) and hasattr(agent.factory, "update")
    ]
    note = (
        f"{', '.join(names)} saw the log as Replay-v0 shows it. For the numbering, features and "
        f"graph of the task that it was recorded on, pass env={env_id!r}."
    )
    return [note] if names else []


def _assumptions(events: Events, policies: Sequence[Policy]) -> list[str]:
    notes = [
        f"{each.name} favours the same slots whatever they hold, and the slots are shuffled, so it "
        "is a uniform policy. Look each slot's item up in obs['item_ids'] or obs['items']."
        for each in policies
        if each.ignores_items
    ]
    if events.propensities is None:
        notes.append("The log has no propensities, so it is taken to have chosen uniformly.")
    return notes


def _playable(
    events: Events, skip: int, policies: Sequence[Policy], notes: list[str]
) -> tuple[Events, int]:
    """The events that every policy can play, and how many of them are to be skipped."""
    playable = np.all([each.view.can_play(events) for each in policies], axis=0)
    if playable.all():
        return events, skip
    if not playable[skip:].any():
        raise DataError(f"The log's users are not those that the agent was built for. {SAME_LOG}")
    notes.append(f"Rows left out for a user that an agent does not know: {(~playable).sum():,}")
    return events[np.flatnonzero(playable)], int(playable[:skip].sum())


def _clusters(log: ClickLog, events: Events, notes: list[str]) -> Clusters:
    if not log.has_user_ids:
        return Clusters(len(events), None)
    if (n_users := np.count_nonzero(np.bincount(events.users))) < MIN_USERS:
        notes.append(f"The intervals hold for more visits by these {n_users} users, not by others.")
    return Clusters(len(events), events.users)
