"""Proposing an agent's settings from the space that it declares."""

import inspect
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from fbgym.agent import Range, SearchSpace
from fbgym.arrays import Floats
from fbgym.errors import SettingError
from fbgym.execution.jobs import AgentConfig
from fbgym.registry import agent_class, agent_parameters, check_params

RANDOM_TRIALS = 7  # the defaults and a Latin hypercube, before the results are modelled
_CANDIDATES = 1000  # among which the next trial is chosen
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
    """Bayesian optimisation: a Gaussian process models the losses, and each trial is where the
    expected improvement is highest.

    Its first proposal is the agent's defaults, in the space or not. A point has a coordinate from
    0 to 1 for each parameter.
    """

    def __init__(self, config: AgentConfig, seed: int) -> None:
        from scipy.stats import qmc

        space = search_space(config)
        if not space:
            raise SettingError(f"{config.label} has nothing to tune: give it a search_space")
        parameters = {each.name: each for each in agent_parameters(config.agent)}
        self._axes = {name: _Axis(values, parameters.get(name)) for name, values in space.items()}
        self._rng = np.random.default_rng(seed)
        self._design = qmc.LatinHypercube(len(space), rng=self._rng).random(RANDOM_TRIALS - 1)
        self._defaults = {  # one that `**kwargs` takes has an unknown default, and is left out
            name: self._axes[name].value(0.5) if each.default is each.empty else each.default
            for name, each in parameters.items()
            if name in space
        }
        self._points: list[Floats] = []
        self._losses: dict[int, float] = {}

    def ask(self) -> dict[str, Any]:
        params = self._defaults
        if (number := len(self._points)) > 0:
            point = self._design[number - 1] if number < RANDOM_TRIALS else self._most_promising()
            params = {
                name: self._axes[name].value(at) for name, at in zip(self._axes, point, strict=True)
            }
        self._points.append(self._point_of(params))
        return params

    def tell(self, number: int, loss: float) -> None:
        """The result of a proposal, counted from 0."""
        self._losses[number] = loss

    def at_edge(self, params: Mapping[str, Any]) -> list[str]:
        """The parameters that lie at an end of their range, beyond which may be better values."""
        return [
            name
            for (name, axis), at in zip(self._axes.items(), self._point_of(params), strict=True)
            if isinstance(axis.values, Range) and min(at, 1 - at) < _EDGE
        ]

    def _point_of(self, params: Mapping[str, Any]) -> Floats:
        return np.array([axis.coordinate(params.get(name)) for name, axis in self._axes.items()])

    def _most_promising(self) -> Floats:
        from sklearn.gaussian_process import GaussianProcessRegressor, kernels

        known = [number for number in self._losses if not np.isnan(self._points[number]).any()]
        points = np.array([self._points[number] for number in known])
        gains = _gains(np.array([self._losses[number] for number in known]))
        shape = _CANDIDATES // 2, len(self._axes)
        nearby = points[gains.argmax()] + self._rng.normal(0, 0.15, shape)
        candidates = np.vstack([self._rng.random(shape), nearby.clip(0, 1)])
        for column, axis in zip(candidates.T, self._axes.values(), strict=True):
            column[:] = axis.snapped(column)

        kernel = kernels.Matern(np.full(shape[1], 0.5), (0.15, 2), nu=2.5)
        with warnings.catch_warnings(action="ignore"):  # of length scales at their bounds
            model = GaussianProcessRegressor(kernel, alpha=0.01).fit(points, gains)
        mean, deviation = model.predict(candidates, return_std=True)
        z = (mean - model.predict(points).max()) / deviation
        improvement = deviation * (
            z * special.ndtr(z) + np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
        )
        improvement[np.isclose(candidates[:, None], points).all(axis=2).any(axis=1)] = -1  # tried
        return np.asarray(candidates[improvement.argmax()])


class _Axis:
    """Maps a parameter's values to coordinates from 0 to 1. Choices get equal shares, in order."""

    def __init__(
        self, values: Range | tuple[Any, ...], parameter: inspect.Parameter | None
    ) -> None:
        self.values = values
        self._is_whole = isinstance(values, Range) and _is_whole(values, parameter)

    def value(self, at: float) -> Any:
        if not isinstance(values := self.values, Range):
            return values[min(int(at * len(values)), len(values) - 1)]
        low, high = values.low, values.high
        exact = float(low * (high / low) ** at if values.log else low + (high - low) * at)
        if self._is_whole:
            return round(exact)
        # Short enough to quote, but fine enough for a narrow range such as 0.999 to 1.
        width = min(high - low, exact) if values.log else high - low
        return float(min(max(round(exact, 3 - math.floor(math.log10(width or 1))), low), high))

    def coordinate(self, value: Any) -> float:
        """NaN for a value outside the space."""
        if not isinstance(values := self.values, Range):
            return (values.index(value) + 0.5) / len(values) if value in values else math.nan
        if not (isinstance(value, int | float) and values.low <= value <= values.high):
            return math.nan
        scale = math.log if values.log else float
        low, own, high = map(scale, (values.low, value, values.high))
        return (own - low) / (high - low) if high > low else 0.5

    def snapped(self, coordinates: Floats) -> Floats:
        """Those of the nearest values that the parameter can take."""
        if isinstance(self.values, Range) and not self._is_whole:
            return coordinates
        return np.array([self.coordinate(self.value(at)) for at in coordinates])


def _gains(losses: Floats) -> Floats:
    """Standardised, with the worst quarter winsorised. A failure is a little worse than those."""
    finite = losses[np.isfinite(losses)]
    capped = losses.clip(max=np.quantile(finite, 0.75) if len(finite) else 0)
    capped[np.isinf(losses)] += capped.std() or 1
    return np.asarray((capped.mean() - capped) / (capped.std() or 1))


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
