"""From an agent's name to an agent."""

import functools
import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from importlib import metadata
from types import ModuleType
from typing import Any, TypeAlias

from fbgym import checks
from fbgym.agent import Agent
from fbgym.errors import SettingError
from fbgym.loading import load_module
from fbgym.origins import origin_of, set_origin
from fbgym.problem import Problem
from fbgym.seeding import agent_stream

AgentClass: TypeAlias = Callable[..., Agent]
AgentSpec: TypeAlias = str | AgentClass

_EXTRAS = {"torch": "neural", "vowpalwabbit": "vw"}  # by the library that each one installs


class MissingExtraError(SettingError):
    """A built-in agent whose library is not installed."""


def make_agent(agent: AgentSpec, problem: Problem, seed: int = 0, **params: Any) -> Agent:
    """Build an agent from its registered name, `module:Class`, `file.py:Class` or its class."""
    found = agent_class(agent)
    check_params(agent, params)
    # Compiled routines such as LAPACK's overwrite even a read-only array, so it gets a copy.
    graphs = {name: deepcopy(getattr(problem, name)) for name in ("influence", "adjacency")}
    own = replace(problem, **graphs)
    built = found(own, agent_stream(seed), **params)
    for holder in own, built:
        set_origin(holder, origin_of(problem))
    return built


@functools.cache
def registered_agents() -> Mapping[str, str]:
    """Each name in the entry-point group `fbgym.agents`, with its `module:Class`."""
    points = metadata.entry_points(group="fbgym.agents")
    return {point.name: point.value for point in sorted(points, key=lambda point: point.name)}


def is_built_in(agent: AgentSpec) -> bool:
    return registered_agents().get(str(agent), "").startswith("fbgym_agents.")


def built_in_agents() -> list[str]:
    return [name for name in registered_agents() if is_built_in(name)]


def usable_agents() -> tuple[list[str], list[str]]:
    """The built-in agents that can run here, and a note on each one that is left out."""
    usable, notes = [], []
    for name in built_in_agents():
        try:
            agent_class(name)
            usable.append(name)
        except MissingExtraError as error:
            notes.append(f"{name} is left out. {error}")
    return usable, notes


def agent_class(agent: AgentSpec) -> AgentClass:
    found: AgentClass = getattr(*agent_place(agent)) if isinstance(agent, str) else agent
    if not callable(found):
        raise SettingError(f"An agent is given by its name or its class, not as {found!r}")
    for method in ("act", "update"):
        if inspect.isclass(found) and not callable(getattr(found, method, None)):
            raise SettingError(f"{agent_name(agent)} is not an agent: it has no {method} method")
    return found


def agent_name(agent: AgentSpec) -> str:
    return agent if isinstance(agent, str) else getattr(agent, "__name__", repr(agent))


def agent_parameters(agent: AgentSpec) -> list[inspect.Parameter]:
    """The parameters that follow `problem` and `rng`."""
    return list(inspect.signature(agent_class(agent)).parameters.values())[2:]


def check_params(agent: AgentSpec, params: Mapping[str, Any]) -> None:
    """Refuse parameter names that the agent does not take, or lacks."""
    parameters = agent_parameters(agent)
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
        for name in params:
            checks.known(f"{agent_name(agent)} parameter", name, [p.name for p in parameters])
    try:
        inspect.signature(agent_class(agent)).bind("problem", "rng", **params)
    except TypeError as error:
        raise SettingError(
            f"{agent_name(agent)} cannot be built as Class(problem, rng, **params): {error}"
        ) from None


def agent_place(name: str) -> tuple[ModuleType, str]:
    """The module that a name points to, and the name of the class in it."""
    if name.endswith(".py"):
        raise SettingError(f"Name the class as well as the file: {name}:MyAgent")
    if ":" not in name:
        name = registered_agents()[checks.known("agent", name, registered_agents())]
    place, _, class_name = name.rpartition(":")
    try:
        module = load_module(place)
    except SettingError as error:
        lacking = getattr(error.__cause__, "name", None)
        if place.startswith("fbgym_agents.") and lacking in _EXTRAS:
            raise MissingExtraError(
                f"{class_name} needs {lacking}. Install fbgym's `{_EXTRAS[lacking]}` extra: "
                f'pip install ".[{_EXTRAS[lacking]}]" in a clone of fbgym.'
            ) from None
        raise
    if not hasattr(module, class_name):
        classes = [key for key, value in vars(module).items() if hasattr(value, "act")]
        checks.known(f"class of {place}", class_name, classes)
    return module, class_name
