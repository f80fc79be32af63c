"""Searching the space that an agent declares, with the same budget for everyone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fbgym import checks
from fbgym.agent import Range, SearchSpace
from fbgym.errors import FbgymError, SettingError
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Failure, Job, Run, Task
from fbgym.registry import agent_class, agent_parameters, check_params

TRIALS = 20
TUNING_SEED = 1000  # scores are reported on the seeds below it
_RANDOM_TRIALS = 7  # before the sampler starts to model the results


@dataclass(frozen=True)
class Tuning:
    params: dict[str, Any]
    trials: int  # of one run each
    seed: int
    score: float  # of the best trial, which flatters it
    failed: int


def search_space(config: AgentConfig) -> SearchSpace:
    """The declared space, less the parameters that the config fixes."""
    declared = getattr(agent_class(config.agent), "search_space", {})
    for name, values in declared.items():
        ranged = isinstance(values, Range) and values.low <= values.high
        if not (ranged and (values.low > 0 or not values.log)) and not isinstance(values, tuple):
            raise SettingError(
                f"{config.label}'s search_space[{name!r}] must be a tuple of choices, or an "
                f"fbgym.Range from low to high (above 0 if log), not {values!r}"
            )
    check_params(config.agent, {**declared, **config.params})
    return {name: values for name, values in declared.items() if name not in config.params}


def tune_all(
    task: Task,
    configs: Sequence[AgentConfig],
    executor: Executor,
    trials: int = TRIALS,
    seed: int = TUNING_SEED,
    on_done: Callable[[Run | Failure], None] = lambda _: None,
) -> list[Tuning]:
    """For each config, the best of `trials` settings, the first of which are its defaults.

    A search depends only on its earlier results, so with a store it resumes by replaying them.
    """
    checks.count("trials", trials, most=10_000)
    checks.count("The tuning seed", seed, least=TUNING_SEED)
    searches = [_Search(config, seed) for config in configs]
    for _ in range(trials):
        jobs = [Job(task, search.ask(), seed) for search in searches]
        for search, outcome in zip(searches, executor.run(jobs, on_done), strict=True):
            search.tell(outcome)
    return [search.best() for search in searches]


class _Search:
    def __init__(self, config: AgentConfig, seed: int) -> None:
        try:
            import optuna
        except ImportError:
            raise SettingError("Tuning needs Optuna: install fbgym's `tune` extra") from None
        self._entrant, self._space = config, search_space(config)
        if not self._space:
            raise SettingError(f"{config.label} has nothing to tune: give it a search_space")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        self._study = optuna.create_study(sampler=sampler)
        self._study.enqueue_trial(dict(_defaults(config, self._space)))
        self._tried: list[tuple[float, dict[str, Any], Run | Failure]] = []

    def ask(self) -> AgentConfig:
        self._trial = self._study.ask()
        drawn = {name: _suggest(self._trial, name, values) for name, values in self._space.items()}
        self._params = {**self._entrant.params, **drawn}
        return replace(self._entrant, params=self._params)

    def tell(self, outcome: Run | Failure) -> None:
        loss = math.inf
        if isinstance(outcome, Run) and math.isfinite(outcome.score):
            loss = -outcome.score if outcome.metric.higher_is_better else outcome.score
        self._study.tell(self._trial, loss)
        self._tried.append((loss, self._params, outcome))

    def best(self) -> Tuning:
        loss, params, outcome = min(self._tried, key=lambda tried: tried[0])
        if isinstance(outcome, Failure) or math.isinf(loss):
            cause = outcome if isinstance(outcome, Failure) else "No event was accepted."
            raise FbgymError(f"No trial of {self._entrant.label} gave a score. {cause}")
        failed = sum(math.isinf(loss) for loss, *_ in self._tried)
        return Tuning(params, len(self._tried), outcome.seed, outcome.score, failed)


def _defaults(config: AgentConfig, space: SearchSpace) -> Mapping[str, Any]:
    return {
        parameter.name: parameter.default
        for parameter in agent_parameters(config.agent)
        if parameter.name in space and _holds(space[parameter.name], parameter.default)
    }


def _holds(values: Range | tuple[Any, ...], value: Any) -> bool:
    if isinstance(values, Range):
        return isinstance(value, int | float) and values.low <= value <= values.high
    return value in values


def _suggest(trial: Any, name: str, values: Range | tuple[Any, ...]) -> Any:
    if not isinstance(values, Range):
        return trial.suggest_categorical(name, values)
    if isinstance(values.low, int) and isinstance(values.high, int):
        return trial.suggest_int(name, values.low, values.high, log=values.log)
    drawn = trial.suggest_float(name, values.low, values.high, log=values.log)
    return min(max(float(f"{drawn:.4g}"), values.low), values.high)  # short enough to quote
