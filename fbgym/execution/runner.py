"""What happens in a worker: making a task's environment, and playing one run on it."""

import inspect
import logging
import os
import sys
import traceback
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import gymnasium as gym
from threadpoolctl import threadpool_limits

from fbgym.envs.env import InvalidActionError
from fbgym.envs.fingerprint import Fingerprint, fingerprint, source_of
from fbgym.envs.source import Metric
from fbgym.errors import FbgymError, SettingError
from fbgym.execution.inputs import Inputs
from fbgym.execution.jobs import Failure, Job, Run, Task
from fbgym.execution.libraries import preparations, prepare_loaded
from fbgym.execution.loop import play, stored_actions
from fbgym.execution.processes import ONE_THREAD
from fbgym.execution.recorder import Recorder
from fbgym.execution.settings import plain
from fbgym.execution.warmup import Stopwatch, Warmth
from fbgym.loading import forget_files
from fbgym.registry import agent_class, agent_parameters
from fbgym.seeding import agent_stream


class Order(NamedTuple):
    """A job whose agent is loaded, with the files that its task and its agent name."""

    job: Job
    task_paths: Sequence[Path] = ()
    agent_paths: Sequence[Path] = ()


@dataclass(frozen=True)
class Plan:
    orders: Sequence[Order]
    time_limit: float | None
    records_inputs: bool


class Request(NamedTuple):
    position: int  # in the plan
    stage: Literal["make the environment", "build the agent", "play"]  # how far to go


@dataclass(frozen=True)
class TaskFacts:
    """What is known of a task once its environment has been made."""

    follows_seed: bool  # whether each seed has a simulated world of its own
    metric: Metric
    fingerprint: Fingerprint | None  # of data that all seeds share


@dataclass(frozen=True)
class Reply:
    outcome: Run | Failure | FbgymError | None = None  # None for a stage that passed
    facts: TaskFacts | None = None
    inputs: Inputs | None = None
    warmth: Warmth = field(default_factory=Warmth)


class Runner:
    """Changes its process for good, and `reply` may change anything in it: fork before each."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._known_modules = plan, set(sys.modules)
        logging.getLogger("fbgym.notes").disabled = True  # they travel with the runs
        sys.dont_write_bytecode = True  # a quick edit would leave a .pyc looking current
        os.environ.update(ONE_THREAD)
        threadpool_limits(1)
        forget_files()
        self._recorder = Recorder() if plan.records_inputs else None

    def make(self, request: Request) -> Reply:
        """Make the environment. The reply has an outcome only if that failed."""
        job, paths, _ = self._plan.orders[request.position]
        prepare_loaded(0)
        if self._recorder:
            self._recorder.count_as_read(paths)
        try:
            self._env, follows_seed = job.task.make_world(job.seed)
            source = source_of(self._env)
            rounds = fingerprint(self._env) if self._recorder and not follows_seed else None
        except FbgymError as error:
            return self._with_inputs(Reply(error))
        except (Exception, SystemExit) as error:
            cause = f"making the environment raised {type(error).__name__}: {error}"
            return self._with_inputs(Reply(job.failure(cause, traceback=traceback.format_exc())))
        self._settings = plain(_env_settings(job.task, self._env))
        self._facts = TaskFacts(follows_seed, source.metric, rounds)
        return Reply(facts=self._facts, warmth=Warmth.here(self._known_modules))

    def reply(self, request: Request) -> Reply:
        job, _, paths = self._plan.orders[request.position]
        if self._recorder:
            self._recorder.count_as_read(paths)
        outcome = None if request.stage == "make the environment" else self._attempt(job, request)
        warmth = Warmth.here(self._known_modules)
        return self._with_inputs(Reply(outcome, self._facts, warmth=warmth))

    def _world_notes(self, job: Job) -> tuple[str, ...]:
        world = self._settings.get("world_seed")
        if world is None or self._facts.follows_seed or "world_seed" in job.task.env_kwargs:
            return ()
        return (f"Every seed plays world {world}, so no interval covers other worlds.",)

    def _with_inputs(self, reply: Reply) -> Reply:
        return replace(reply, inputs=self._recorder.finish() if self._recorder else None)

    def _attempt(self, job: Job, request: Request) -> Run | Failure | None:
        source, config = source_of(self._env), job.config
        given = plain(config.params)  # before the agent can change them
        agent, actions, stopwatch = None, array("H"), Stopwatch(preparations(job.seed))
        try:
            agent = agent_class(config.agent)(
                source.problem, agent_stream(job.seed), **config.params
            )
            if request.stage == "build the agent":
                return None
            tally = play(self._env, agent, job.seed, actions)
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            if agent is None and isinstance(error, SettingError):
                return job.failure(str(error), refused=True)
            n_played = len(stored_actions(source.problem, actions))
            failed_round = None if agent is None else n_played + 1
            cause = f"{type(error).__name__}: {error}"
            return job.failure(cause, round=failed_round, traceback=_trace(error))
        seconds, chosen = stopwatch.seconds, plain(getattr(agent, "chosen_params", {}))
        return Run(
            env_id=job.task.env_id,
            env_kwargs={name: self._settings.get(name) for name in job.task.env_kwargs},
            env_settings=self._settings,
            agent=config.label,
            seed=job.seed,
            params=given | chosen,
            agent_settings=plain(_defaults(agent_parameters(config.agent))) | given | chosen,
            metric=source.metric,
            seconds=seconds,
            actions=stored_actions(source.problem, actions),
            checkpoints=tally.checkpoints(),
            windows=tally.windows(),
            groups=tally.groups(),
            real_log=source.real_log,
            notes=source.notes + self._world_notes(job),
        )


def _env_settings(task: Task, env: gym.Env[Any, Any]) -> dict[str, Any]:
    """A user's entry point may take arguments that the environment inside never sees."""
    own = _defaults(task.entry_parameters().values()) | task.spec.kwargs | dict(task.env_kwargs)
    settings = own | env.get_wrapper_attr("arguments")
    return {
        name: value for name, value in settings.items() if name not in ("source", "render_mode")
    }


def _defaults(parameters: Iterable[inspect.Parameter]) -> dict[str, Any]:
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _trace(error: BaseException) -> str:
    """Nothing for an action that the environment refused: no frame would be the agent's."""
    names = (frame.name for frame in traceback.extract_tb(error.__traceback__))
    if isinstance(error, InvalidActionError) and {"act", "update"}.isdisjoint(names):
        return ""
    return "".join(traceback.format_exception(error))
