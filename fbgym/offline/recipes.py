"""From the policies that a user names to objects, or to recipes for building them."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fbgym.errors import SettingError
from fbgym.experiments.design import parse_settings, settings_text
from fbgym.problem import Problem
from fbgym.registry import agent_place, make_agent
from fbgym.seeding import agent_stream


@dataclass(frozen=True)
class Recipe:
    """A policy that is still to be built, as `Class(problem, rng, **params)`."""

    name: str
    factory: Callable[..., Any]
    params: Mapping[str, Any]

    def build(self, problem: Problem, seed: int) -> Any:
        """Unlike an agent of a benchmark, it need not learn, nor take the problem."""
        if hasattr(self.factory, "act") and hasattr(self.factory, "update"):
            return make_agent(self.factory, problem, seed, **self.params)
        signature = inspect.signature(self.factory)
        unset = [each for each in signature.parameters.values() if each.name not in self.params]
        takes_problem = len(unset) >= 2 and unset[0].default is unset[0].empty
        leading = (problem, agent_stream(seed)) if takes_problem else ()
        try:
            signature.bind(*leading, **self.params)
        except TypeError as error:
            raise SettingError(
                f"{self.name} cannot be built as Class(problem, rng, **params) or Class(**params): "
                f"{error}. A policy is a class or an object with probabilities(obs) or act(obs)."
            ) from None
        return self.factory(*leading, **self.params)


def is_several(given: Any) -> bool:
    return isinstance(given, Mapping | list | tuple) and not _has_params(given)


def named_policies(given: Any, params: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Each policy under its label: a `Recipe` if it is still to be built, or else itself."""
    if not is_several(given):
        return dict([_resolved(given, params or {})])
    if params:
        raise SettingError("params is for one agent. Of several, give each as (agent, params).")
    if isinstance(given, Mapping):
        pairs = [(str(label), _resolved(each, {})[1]) for label, each in given.items()]
    else:
        pairs = [_resolved(each, {}) for each in given]
    labels = [label for label, _ in pairs]
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise SettingError(f"Two policies are called {repeated[0]!r}. Name each in a dict.")
    if not pairs:
        raise SettingError("Give at least one policy")
    return dict(pairs)


def _resolved(given: Any, params: Mapping[str, Any]) -> tuple[str, Any]:
    if _has_params(given):
        given, params = given[0], {**given[1], **params}
    name = given if isinstance(given, str) else getattr(given, "__name__", type(given).__name__)
    label = f"{name} {settings_text(params)}".strip()
    if isinstance(given, str):
        name, *settings = re.split(r"\s+(?=\w+=)", given.strip())
        given, params = getattr(*agent_place(name)), parse_settings(settings) | dict(params)
    is_policy = hasattr(given, "act") or hasattr(given, "probabilities")
    if is_policy and not inspect.isclass(given):
        if params:
            raise SettingError(f"{name} is already built, so it takes no params")
        return label, given
    if inspect.isfunction(given) and len(inspect.signature(given).parameters) == 1:
        raise SettingError(
            "A policy is a class or an object with probabilities(obs) or act(obs). Give a function "
            "as types.SimpleNamespace(probabilities=function), or with act= if it returns a slot."
        )
    if is_policy or (callable(given) and not inspect.isclass(given)):
        return label, Recipe(name, given, params)
    raise SettingError(
        f"A policy has probabilities(obs) or act(obs), and {name} has neither. For arrays of "
        "probabilities, use fbgym.offline.arrays.estimate_arrays."
    )


def _has_params(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Mapping)
