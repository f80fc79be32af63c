"""Proposing an agent's settings from the space that it declares."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

from fbgym.agent import Range, SearchSpace
from fbgym.errors import SettingError
from fbgym.execution.jobs import AgentConfig
from fbgym.registry import agent_class, agent_parameters, check_params

RANDOM_TRIALS = 7  # before the sampler starts to model the results
_EDGE = 0.05  # of a range's width


def search_space(config: AgentConfig) -> SearchSpace:
    """The declared space, less the parameters that the config fixes."""
    declared = getattr(agent_class(config.agent), "search_space", {})
    for name, values in declared.items():
        ranged = isinstance(values, Range) and -math.inf < values.low <= values.high < math.inf
        listed = isinstance(values, tuple) and len(values) > 0
        if not (listed or (ranged and (values.low > 0 or not values.log))):
            raise SettingError(
                f"{config.label}'s search_space[{name!r}] must be a tuple of choices, or an "
                f"fbgym.Range from low to high (above 0 if log), not {values!r}"
            )
    check_params(config.agent, {**declared, **config.params})
    return {name: values for name, values in declared.items() if name not in config.params}


class Search:
    """Optuna's TPE sampler. Its first proposal is the agent's defaults, in the space or not."""

    def __init__(self, config: AgentConfig, seed: int) -> None:
        try:
            import optuna
        except ImportError:
            raise SettingError("Tuning needs Optuna: install fbgym's `tune` extra") from None
        self._space = search_space(config)
        if not self._space:
            raise SettingError(f"{config.label} has nothing to tune: give it a search_space")
        self._parameters = {each.name: each for each in agent_parameters(config.agent)}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
        self._study = optuna.create_study(sampler=sampler)
        self._defaults = {
            name: parameter.default
            for name, parameter in self._parameters.items()
            if name in self._space and parameter.default is not parameter.empty
        }
        inside = {name: value for name, value in self._defaults.items() if self._holds(name, value)}
        self._study.enqueue_trial(inside)
        self._trials: list[Any] = []

    def ask(self) -> dict[str, Any]:
        self._trials.append(trial := self._study.ask())
        drawn = {name: self._suggest(trial, name) for name in self._space}
        if len(self._trials) > 1:
            return drawn
        required = {name: value for name, value in drawn.items() if name in self._parameters}
        return required | self._defaults

    def tell(self, number: int, loss: float) -> None:
        """The result of a proposal, counted from 0."""
        self._study.tell(self._trials[number], loss)

    def at_edge(self, params: Mapping[str, Any]) -> list[str]:
        """The parameters that lie at an end of their range, beyond which may be better values."""
        found = []
        for name, values in self._space.items():
            if isinstance(values, Range) and self._holds(name, params.get(name)):
                scale = math.log if values.log else float
                low, value, high = map(scale, (values.low, params[name], values.high))
                if min(value - low, high - value) < _EDGE * (high - low):
                    found.append(name)
        return found

    def _holds(self, name: str, value: Any) -> bool:
        if isinstance(values := self._space[name], Range):
            return isinstance(value, int | float) and values.low <= value <= values.high
        return value in values

    def _suggest(self, trial: Any, name: str) -> Any:
        if not isinstance(values := self._space[name], Range):
            return trial.suggest_categorical(name, values)
        if _is_whole(values, self._parameters.get(name)):
            return trial.suggest_int(name, values.low, values.high, log=values.log)
        drawn = trial.suggest_float(name, values.low, values.high, log=values.log)
        # Short enough to quote, but fine enough for a narrow range such as 0.999 to 1.
        width = (
            min(values.high - values.low, abs(drawn)) if values.log else values.high - values.low
        )
        rounded = round(drawn, 3 - math.floor(math.log10(width or 1)))
        return float(min(max(rounded, values.low), values.high))


def _is_whole(values: Range, parameter: inspect.Parameter | None) -> bool:
    """`Range(1, 10)` means whole numbers, unless the parameter shows that it takes fractions."""
    if not (isinstance(values.low, int) and isinstance(values.high, int)):
        return False
    default, annotation = (
        (parameter.default, str(parameter.annotation)) if parameter else (None, "")
    )
    if isinstance(default, float) or "float" in annotation:
        return False
    return isinstance(default, int) or "int" in annotation or values.high - values.low > 1
