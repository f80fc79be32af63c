"""`fbgym.estimate`: what a policy would have earned on a log's visits."""

import copy
import inspect
import logging
from collections.abc import Mapping
from dataclasses import replace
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
from fbgym.execution.jobs import AgentConfig, Task
from fbgym.offline.intervals import MIN_USERS, N_PERIODS, Clusters
from fbgym.offline.policies import Policy, has_settings, named_policies
from fbgym.offline.record import RECORDED_ON
from fbgym.offline.scan import scan
from fbgym.offline.table import LOGGING, estimate_table
from fbgym.offline.view import View
from fbgym.origins import kept_problem, origin_of
from fbgym.registry import make_agent
from fbgym.tables.balance import SupportError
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
    seed: int = 0,
    horizon: int | None = None,
    **arguments: Any,
) -> pd.DataFrame:
    """Estimate a policy's mean reward by `ips`, `snips`, `dm`, `dr` and `dr-shrunk`.

    `policy` is an object with `probabilities(obs)` or `act(obs)`, which is judged as it stands, or
    an agent's name or class, which is built with `params` and learns from each event after it has
    been judged on it. A list or dict of policies gives a table indexed by policy and estimator.

    `log` and `arguments` are those of Replay-v0. The `difference` columns are paired with
    `baseline`: by default the first of several policies, and otherwise "logging". `env` gives the
    agents that task's numbering, features and graph. The first `skip` events only train.
    `attrs["notes"]` of the result says what was dropped or assumed.
    """
    level, seed = checks.positive("level", level, below=1), checks.count("seed", seed, least=0)
    is_several = isinstance(policy, Mapping | list | tuple) and not has_settings(policy)
    agents = named_policies(policy if is_several else [policy], params)
    if LOGGING in agents:
        raise SettingError(
            f"{LOGGING!r} stands for the policy that wrote the log. Use another name."
        )
    is_several |= len(agents) > 1
    if baseline is None:
        baseline = next(iter(agents)) if len(agents) > 1 else LOGGING
    checks.known("baseline", baseline, [*agents, LOGGING])
    data = log if isinstance(log, ClickLog) else _load(log, arguments)
    replay = replay_source(data, horizon)
    events, notes = _joined(data)[: replay.problem.horizon], list(data.notes)
    skip = checks.count("skip", skip, least=0, most=len(events) - 1)
    task = None if env is None else _task(env, log, seed)
    policies = [
        _policy(name, agent, data, replay, task, seed, notes) for name, agent in agents.items()
    ]
    if task is None and RECORDED_ON in getattr(log, "attrs", {}):
        notes += _unused_task_notes(agents, log.attrs[RECORDED_ON]["env_id"])  # type: ignore[union-attr]

    playable = np.all([each.view.can_play(events) for each in policies], axis=0)
    if not playable[skip:].any():
        raise DataError("The log's users and items are not those that the agent was built for.")
    if not playable.all():
        notes.append(f"Rows left out for a user that an agent does not know: {(~playable).sum():,}")
        events, skip = events[np.flatnonzero(playable)], int(playable[:skip].sum())
    features = data.item_features if task is None else policies[0].view.item_features
    terms = scan(data, events, policies, features, skip, seed)
    users = events.users[skip:] if data.graph is not None or data.influence is None else None
    if users is not None and 1 < (n_users := np.count_nonzero(np.bincount(users))) < MIN_USERS:
        notes.append(
            f"The intervals hold for more visits by these {n_users} users, not for others."
        )
    table = estimate_table(terms, Clusters(len(events) - skip, users), baseline, level)

    verdicts = {name: table["note"][name].iloc[0] for name in agents}
    for note in *notes, *(f"{name}: {verdict}" for name, verdict in verdicts.items() if verdict):
        logging.getLogger("fbgym.notes").warning(note)
    table = table if is_several else table.droplevel("policy")
    table.attrs = {"notes": tuple(notes), "baseline": baseline, "rows": len(events) - skip}
    return table


def _load(log: Tabular, arguments: dict[str, Any]) -> ClickLog:
    own = inspect.signature(estimate).parameters.keys() - {"arguments", "policy"}
    for name in arguments:
        checks.known("argument", name, sorted({*own, *source_arguments(load_log)}))
    try:
        return load_log(log, **arguments)
    except SupportError:  # that spoils a replay, but only the estimates of a policy that goes there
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


def _task(env: str | gym.Env[Any, Any], log: object, seed: int) -> Source:
    """An id stands for the very world that the log was recorded on, if the log remembers it."""
    if not isinstance(env, str):
        return source_of(env)
    recorded = getattr(log, "attrs", {}).get(RECORDED_ON, {})
    if recorded.get("env_id") == Task(env).env_id:
        return source_of(Task(env, recorded["env_kwargs"]).make(recorded["seed"]))
    return source_of(Task(env).make(seed))


def _policy(
    name: str,
    given: Any,
    log: ClickLog,
    replay: Source,
    task: Source | None,
    seed: int,
    notes: list[str],
) -> Policy:
    """Build an agent, or copy a trained one. Adds to `notes`."""
    own, source = replay.origin, task or replay
    if isinstance(given, AgentConfig):
        view, n_events = View(name, log, own, source.origin, is_new=True), replay.problem.horizon
        if view.n_unknown_items:
            raise DataError(f"{view.n_unknown_items:,} of the log's items are not among env's.")
        problem = replace(
            source.problem,
            horizon=n_events,
            n_user_features=own.n_user_features,
            batch_size=None,
            slate_size=None,
        )
        agent = make_agent(given.agent, problem, seed, **given.params)
        return Policy(name, agent, view, retrain_every=max(1, n_events // N_PERIODS))

    origin, kept = origin_of(given), kept_problem(given)
    sizes = "n_users", "n_items", "n_features"
    if not origin and kept and any(getattr(kept, n) != getattr(source.problem, n) for n in sizes):
        raise SettingError(
            f"{name} was built for {kept.n_users:,} users, {kept.n_items:,} items and "
            f"{kept.n_features} features. Pass the environment that it was trained on as env=."
        )
    view = View(name, log, own, origin or source.origin, is_new=False)
    if view.n_unknown_items:
        notes.append(f"Items that {name} does not know, and never picks: {view.n_unknown_items:,}")
    try:
        agent = copy.deepcopy(given)  # even `act` changes an agent, by drawing random numbers
    except (TypeError, RuntimeError, copy.Error) as error:
        agent = given
        notes.append(f"{name} cannot be copied ({error}), so it was asked itself, but not updated.")
    return Policy(name, agent, view, retrain_every=None)


def _unused_task_notes(agents: Mapping[str, Any], env_id: str) -> list[str]:
    names = [
        name
        for name, agent in agents.items()
        if isinstance(agent, AgentConfig) or (hasattr(agent, "update") and not origin_of(agent))
    ]
    note = (
        f"{', '.join(names)} saw the log as Replay-v0 shows it. For the numbering, features and "
        f"graph of the task that it was recorded on, pass env={env_id!r}."
    )
    return [note] if names else []
