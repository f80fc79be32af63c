"""From a job to its run."""

import functools
import sys
import time
import traceback
from array import array
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from threadpoolctl import ThreadpoolController

from fbgym.envs.env import InvalidActionError
from fbgym.envs.fingerprint import source_of
from fbgym.errors import SettingError
from fbgym.execution.code import agent_code
from fbgym.execution.jobs import Failure, Job, Run
from fbgym.execution.loop import play
from fbgym.registry import AgentSpec, agent_class, make_agent


class StaleImportError(Exception):
    """A file has changed since this process may have imported it."""


class Runner:
    """Runs jobs in this process on one thread, keeping the last environment for the next job."""

    def __init__(self) -> None:
        self._made: tuple[object, gym.Env[Any, Any]] | None = None
        self._imported: dict[Path, bytes] = {}

    def run(self, job: Job) -> Run | Failure:
        """Raises `FbgymError` if the agent cannot be loaded, or the environment made."""
        found = agent_class(job.config.agent)  # first, so that the limit reaches its libraries
        sent_whole = found.__module__ == "__main__"  # a script's class is not imported here
        if job.code is not None and not sent_whole and self._digest(job.config.agent) != job.code:
            cause = "its code or libraries here differ from those that the runs started with"
            return Failure(job.config.label, job.seed, cause)
        with _thread_pools(len(sys.modules)).limit(limits=1):
            return _attempt(job, self._env_for(job))

    def _digest(self, agent: AgentSpec) -> str:
        """Of the agent's code on disk, which must be the code that this process first saw."""
        code = agent_code(agent)
        self._imported = {**code.files, **self._imported}
        if any(self._imported[path] != text for path, text in code.files.items()):
            raise StaleImportError
        return code.digest

    def _env_for(self, job: Job) -> gym.Env[Any, Any]:
        key = job.task.token, job.task.world(job.seed)
        if self._made is None or self._made[0] != key:
            self._made = None  # free the old one first
            self._made = key, job.task.make(job.seed)
        return self._made[1]


@functools.lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding the pools takes milliseconds, so look again only after new imports."""
    return ThreadpoolController()


def _attempt(job: Job, env: gym.Env[Any, Any]) -> Run | Failure:
    source, config = source_of(env), job.config
    agent, actions = None, array("H")
    # Copies, so that what one run does to them cannot reach the next.
    problem, params = replace(source.problem), deepcopy(dict(config.params))
    started = time.perf_counter()
    try:
        agent = make_agent(config.agent, problem, job.seed, **params)
        tally = play(env, agent, job.seed, actions)
    except (Exception, SystemExit) as error:
        if agent is None and isinstance(error, SettingError):
            return Failure(config.label, job.seed, str(error), refused=True)
        failed_round = None if agent is None else len(actions) + 1
        cause = f"{type(error).__name__}: {error}"
        return Failure(config.label, job.seed, cause, failed_round, _trace(error))
    return Run(
        env_id=job.task.env_id,
        agent=config.label,
        seed=job.seed,
        params={**config.params, **getattr(agent, "chosen_params", {})},
        metric=source.metric,
        seconds=time.perf_counter() - started,
        actions=np.asarray(actions, dtype=np.min_scalar_type(source.problem.n_candidates)),
        marks=tally.marks(),
        windows=tally.windows(),
        real_log=source.real_log,
        notes=source.notes,
    )


def _trace(error: BaseException) -> str:
    """Nothing for an action that the environment refused: no frame would be the agent's."""
    names = (frame.name for frame in traceback.extract_tb(error.__traceback__))
    if isinstance(error, InvalidActionError) and ("play", "step") in pairwise(names):
        return ""
    return "".join(traceback.format_exception(error))
