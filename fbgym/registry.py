"""From an agent's name to an agent."""

import functools
import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Mapping
from importlib import import_module, metadata, util
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from fbgym import checks
from fbgym.agent import Agent
from fbgym.errors import SettingError
from fbgym.problem import Problem
from fbgym.seeding import agent_stream

AgentClass: TypeAlias = Callable[..., Agent]
AgentSpec: TypeAlias = str | AgentClass


def make_agent(agent: AgentSpec, problem: Problem, seed: int = 0, **params: Any) -> Agent:
    """Build an agent from its registered name, `module:Class`, `file.py:Class` or its class."""
    found = agent_class(agent)
    check_params(agent, params)
    return found(problem, agent_stream(seed), **params)


@functools.cache
def registered_agents() -> Mapping[str, str]:
    """Each name in the entry-point group `fbgym.agents`, with its `module:Class`."""
    points = metadata.entry_points(group="fbgym.agents")
    return {point.name: point.value for point in sorted(points, key=lambda point: point.name)}


def is_built_in(agent: AgentSpec) -> bool:
    return registered_agents().get(str(agent), "").startswith("fbgym_agents.")


def built_in_agents() -> list[str]:
    return [name for name in registered_agents() if is_built_in(name)]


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
    if place.endswith(".py") and not os.path.isfile(os.path.expanduser(place)):  # noqa: PTH111, PTH113
        raise SettingError(f"Cannot load {place}: there is no such file.")
    try:
        module = _import_file(Path(place)) if place.endswith(".py") else import_module(place)
    except Exception as error:
        raise SettingError(f"Cannot load {place}: {type(error).__name__}: {error}") from error
    if not hasattr(module, class_name):
        classes = [key for key, value in vars(module).items() if hasattr(value, "act")]
        checks.known(f"class of {place}", class_name, classes)
    return module, class_name


def _import_file(path: Path) -> ModuleType:
    """Run a file as a module, again whenever its text changes. It may import its neighbours."""
    path = path.expanduser().resolve()
    text = path.read_bytes()
    name = f"_fbgym_agent_{hashlib.sha256(bytes(path) + text).hexdigest()[:16]}"
    if name not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        _check_neighbours(path, text)
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(text, path, "exec"), vars(module))  # no .pyc, which a quick edit outruns
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _check_neighbours(path: Path, text: bytes) -> None:
    """Python would quietly give two agents, each with its own helper.py, the same one."""
    for found in re.findall(rb"^\s*(?:from|import) +(\w+)", text, re.MULTILINE):
        beside = path.with_name(f"{found.decode()}.py")
        spec = util.find_spec(beside.stem) if beside.is_file() else None
        if spec and spec.origin and Path(spec.origin).resolve() != beside:
            raise ImportError(f"it imports {beside}, but {spec.origin} has that name. Rename one")
