"""From an id's arguments to its source."""

import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from fbgym import checks
from fbgym.envs.catalog import Builder
from fbgym.envs.checked import checked_log, checked_table
from fbgym.envs.metrics import Metric
from fbgym.envs.source import Source, horizon_within
from fbgym.envs.sources.interactions import interaction_source
from fbgym.envs.sources.replay import replay_source
from fbgym.envs.sources.slates import with_slates
from fbgym.errors import SettingError
from fbgym.tables.interactions import Interactions
from fbgym.tables.log import ClickLog

MAX_BATCH = 1_000_000
MAX_STEP_SIZE = 100_000_000

_DEFAULT_WORLD: ContextVar[tuple[int, list[bool]] | None] = ContextVar("world", default=None)


@contextmanager
def default_world(seed: int) -> Iterator[list[bool]]:
    """Within this, a simulator that is given no `world_seed` takes `seed`, whatever wraps it.

    The list gains an entry for each environment that is built: whether it took `seed`.
    """
    built: list[bool] = []
    token = _DEFAULT_WORLD.set((seed, built))
    try:
        yield built
    finally:
        _DEFAULT_WORLD.reset(token)


def source_arguments(builder: Builder) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(_function(builder)).parameters


def build_source(builder: Builder, given: Mapping[str, Any]) -> tuple[Source, dict[str, Any]]:
    """The source, and every argument that took effect, defaults included."""
    common = _defaults(_adapted)
    common |= {name: given[name] for name in common if name in given}
    source, arguments = _built(builder, {k: v for k, v in given.items() if k not in common})
    source = _adapted(source, **common)
    if common["metric"] is None:
        del common["metric"]
    return source, arguments | common


def _adapted(
    source: Source,
    start: str | None = None,
    batch_size: int | None = None,
    slate_size: int | None = None,
    metric: Metric | None = None,
) -> Source:
    """Apply the arguments that every id takes."""
    if slate_size is not None:  # first, so that cold and warm starts meet the same readers
        source = with_slates(source, slate_size)
    if start is not None:
        from fbgym.envs.sources.starts import with_start  # it loads numba

        source = with_start(source, start)
    if batch_size is not None:
        size = checks.count("batch_size", batch_size, most=MAX_BATCH)
        source = replace(source, problem=replace(source.problem, batch_size=size))
    if metric is not None:
        source = replace(source, metric=metric)
    if not isinstance(source.metric, Metric):
        raise SettingError(f"metric must be a fbgym.Metric, not {source.metric!r}")
    if (n_numbers := source.step_size) > MAX_STEP_SIZE:
        raise SettingError(
            f"One step would show {n_numbers:,} numbers, and the limit is {MAX_STEP_SIZE:,}. "
            "Lower batch_size, n_candidates or the number of features."
        )
    return source


def _built(builder: Builder, given: Mapping[str, Any]) -> tuple[Source, dict[str, Any]]:
    """Arguments that `builder` does not take go to the protocol that makes rounds of its result."""
    function, given = _function(builder), dict(given)
    parameters = source_arguments(function)
    if reserved := sorted(parameters.keys() & {"render_mode", *_defaults(_adapted)}):
        raise SettingError(
            f"Every id takes {reserved[0]}=, so it would never reach the argument of that name of "
            f"{getattr(function, '__name__', function)}. Rename that argument."
        )
    if given.get("world_seed", 0) is None:  # it counts as not given
        del given["world_seed"]
    if world := _DEFAULT_WORLD.get():
        seed, built = world
        built.append("world_seed" in parameters and "world_seed" not in given)
        if built[-1]:
            given["world_seed"] = seed
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    own = {name: value for name, value in given.items() if takes_any or name in parameters}
    rest = {name: value for name, value in given.items() if name not in own}
    gives_source = inspect.signature(function).return_annotation in (Source, "Source")
    _check_names(rest, parameters, _shortened if gives_source else interaction_source)
    own = _defaults(function) | own
    for name, parameter in parameters.items():
        if name not in own and parameter.kind is not parameter.VAR_KEYWORD:
            raise SettingError(f"This environment needs the argument {name}=")

    data = function(**own)
    protocol = next((each for kind, each in _PROTOCOLS.items() if isinstance(data, kind)), None)
    if protocol is None:
        raise SettingError(
            f"{getattr(function, '__name__', function)} must return a fbgym.Source, "
            f"fbgym.Interactions or fbgym.ClickLog, not a {type(data).__name__}"
        )
    _check_names(rest, parameters, protocol)
    # A builder's `**kwargs` must not swallow the protocol's arguments, such as `split`.
    rest |= {name: given[name] for name in _defaults(protocol) if name in given.keys() - parameters}
    if not isinstance(data, Source):
        data = checked_log(data) if isinstance(data, ClickLog) else checked_table(data)
    return protocol(data, **rest), _defaults(protocol) | own | rest


def _shortened(source: Source, horizon: int | None = None) -> Source:
    if horizon is None:
        return source
    horizon = horizon_within(horizon, source.problem.horizon)
    return replace(source, problem=replace(source.problem, horizon=horizon))


_PROTOCOLS: dict[type, Callable[..., Source]] = {
    Source: _shortened,
    Interactions: interaction_source,
    ClickLog: replay_source,
}


def _function(builder: Builder) -> Callable[..., Any]:
    try:
        return pkgutil.resolve_name(builder) if isinstance(builder, str) else builder
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingError(f"Cannot load the source {builder}: {error}") from error


def _defaults(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = source_arguments(function).values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _check_names(
    given: Mapping[str, Any], parameters: Mapping[str, Any], protocol: Callable[..., Source]
) -> None:
    for name in given:
        if name == "drift":
            raise SettingError(
                "drift= moves the tastes of a built-in simulator, such as SyntheticDrift-v0. "
                "This environment has no such tastes to move."
            )
        known = {**parameters, **_defaults(protocol), **_defaults(_adapted)}
        checks.known("environment argument", name, known)
